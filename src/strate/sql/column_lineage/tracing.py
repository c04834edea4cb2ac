"""Follows the columns of a prepared query back through its scopes."""

from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, walk_in_scope

from strate.sql.column_lineage import Input, Origin
from strate.sql.column_lineage.preparing import INPUT, PIVOT, RENAMED, WILDCARDS

_CHOOSING_ROWS = ("where", "group", "having", "qualify", "distinct", "connect")


def output_names(scope: Scope) -> list[str]:
    return _names_in(scope.expression)


def _names_in(query: exp.Expr) -> list[str]:
    if isinstance(query, exp.SetOperation):
        names = _names_in(query.this)
        more = _names_in(query.expression) if query.args.get("by_name") else []
        return names + [name for name in more if name not in names]
    if isinstance(query, exp.Subquery):
        return _names_in(query.this)
    return list(map(_name, query.selects)) if isinstance(query, exp.Select) else []


def _name(selected: exp.Expr) -> str:
    """A wildcard stays one, whatever a list of columns has called it."""
    value = selected.unalias()
    if value.is_star and not isinstance(value, exp.Query):
        return "*"
    is_mark = isinstance(value, exp.Var | exp.Column) and value.name.lower() in WILDCARDS
    return value.name.lower() if is_mark else selected.output_name


def _wildcard_reason(names: Sequence[str]) -> str | None:
    return next((WILDCARDS[name] for name in names if name in WILDCARDS), None)


class Tracer:
    def __init__(self, inputs: Sequence[Input], scopes: Sequence[Scope]) -> None:
        self._inputs, self._root = inputs, scopes[-1]
        self._scopes = {id(scope.expression): scope for scope in scopes}
        self._names = {key: output_names(scope) for key, scope in self._scopes.items()}
        self._known: dict[tuple[int, int], frozenset[Origin]] = {}
        self._earlier: dict[tuple[int, int], frozenset[Origin]] = {}
        self._is_recursive = False

    def whole(self) -> tuple[list[frozenset[Origin]], set[Origin]]:
        """The origins of each column of the query, and those that choose its rows."""
        while True:
            outputs = [self._of_output(self._root, place) for place in range(len(self._names_of(self._root)))]
            filters = {origin for scope in self._scopes.values() for origin in self._choosing_rows(scope)}
            if not self._is_recursive or self._known == self._earlier:
                return outputs, filters
            self._earlier, self._known = self._known, {}

    def _names_of(self, scope: Scope) -> list[str]:
        return self._names[id(scope.expression)]

    def _of_output(self, scope: Scope, place: int) -> frozenset[Origin]:
        key, query = (id(scope.expression), place), scope.expression
        if key not in self._known:
            # A recursive query that reads itself gets what the pass before found.
            self._known[key] = self._earlier.get(key, frozenset())
            if isinstance(query, exp.SetOperation):
                sides = (query.this,) if isinstance(query, exp.Except) else (query.this, query.expression)
                self._known[key] = frozenset(self._of_sides(scope, sides, place))
            elif isinstance(query, exp.Subquery):
                self._known[key] = self._of_output(self._scopes[id(query.unnest())], place)
            else:
                assert isinstance(query, exp.Select)
                self._known[key] = frozenset(self._of_expression(scope, query.selects[place]))
        return self._known[key]

    def _choosing_rows(self, scope: Scope) -> Iterator[Origin]:
        query = scope.expression
        is_cut = query.args.get("limit") or query.args.get("offset")
        if isinstance(query, exp.SetOperation):
            if query.args.get("distinct") or not isinstance(query, exp.Union):
                for place in range(len(self._names_of(scope))):
                    yield from self._of_sides(scope, (query.this, query.expression), place)
            elif is_cut:
                yield from self._of_order(scope)
        elif isinstance(query, exp.Unnest) or (isinstance(query, exp.Lateral) and isinstance(query.this, exp.Func)):
            yield from self._of_arguments(scope)
        elif isinstance(query, exp.Select):
            group, distinct = query.args.get("group"), query.args.get("distinct")
            clauses = list(map(query.args.get, _CHOOSING_ROWS))
            for join in _joins(query):
                clauses += [join.args.get("on"), join.args.get("match_condition")]
                if join.method == "NATURAL" and not join.args.get("on"):
                    yield "", "it has a natural join of columns that are not known"
            if is_cut or (distinct and distinct.args.get("on")):
                yield from self._of_order(scope)
            if (distinct and not distinct.args.get("on")) or (group and group.args.get("all")):
                clauses += [each for each in query.selects if distinct or not each.find(exp.AggFunc)]
            for clause in filter(None, clauses):
                yield from self._of_expression(scope, clause)

    def _of_order(self, scope: Scope) -> Iterator[Origin]:
        order = scope.expression.args.get("order")
        for key in (each.this for each in order.expressions) if order else ():
            if key.is_int:
                yield from self._of_output(scope, int(key.name) - 1)
            elif isinstance(key, exp.Var):  # ORDER BY ALL
                for place in range(len(self._names_of(scope))):
                    yield from self._of_output(scope, place)
            else:
                yield from self._of_expression(scope, key)

    def _of_sides(self, scope: Scope, sides: Sequence[exp.Expr], place: int) -> Iterator[Origin]:
        own = self._names_of(scope)
        for number, side in enumerate(self._scopes[id(part.unnest())] for part in sides):
            names = self._names_of(side)
            if scope.expression.args.get("by_name"):
                if own[place] in names or _wildcard_reason(names):
                    yield from self._of_name(side, own[place])
            # After a wildcard on either side, the positions are not known.
            elif number and (reason := _wildcard_reason(own[:place] + names[: place + 1])):
                yield "", reason
            else:
                yield from self._of_output(side, place)

    def _of_expression(self, scope: Scope, expression: exp.Expr) -> Iterator[Origin]:
        for node in walk_in_scope(expression):
            if isinstance(node, exp.Column) and not node.is_star:
                yield from self._of_column(scope, node)
            elif reason := _why_not_followed(node):
                yield "", reason
            elif isinstance(node, exp.Window) and node.alias:
                for window in scope.expression.args.get("windows") or ():
                    if window.name == node.alias:
                        yield from self._of_expression(scope, window)
            elif isinstance(node, exp.Query) and (inner := self._scopes.get(id(node))) and inner is not scope:
                yield from self._of_subquery(inner)

    def _of_subquery(self, scope: Scope) -> Iterator[Origin]:
        """Its rows make one value, so that value also comes from what chooses them."""
        query = scope.expression
        if not isinstance(query.parent, exp.Exists):
            for place in range(len(self._names_of(scope))):
                yield from self._of_output(scope, place)
            yield from self._of_order(scope)
        for node in query.walk():
            if inner := self._scopes.get(id(node)):
                yield from self._choosing_rows(inner)

    def _of_column(self, scope: Scope, column: exp.Column) -> Iterator[Origin]:
        outer: Scope | None = scope
        while outer and column.table not in outer.sources:
            outer = outer.parent
        if column.table and outer:
            yield from self._of_source(outer, column.table, column.name)
        elif not column.table and column.name in self._names_of(scope) and _may_name_output(column, scope):
            yield from self._of_output(scope, self._names_of(scope).index(column.name))
        elif not column.table and len(scope.selected_sources) == 1:
            yield from self._of_source(scope, next(iter(scope.selected_sources)), column.name)
        elif any(pivot.alias == column.table for pivot in scope.pivots):
            yield "", WILDCARDS[PIVOT]
        else:
            yield "", f"it is not clear which input has {column.name.lower()}"

    def _of_source(self, scope: Scope, alias: str, name: str) -> Iterator[Origin]:
        source = scope.sources[alias]
        written = scope.selected_sources.get(alias, (source,))[0]
        if isinstance(written, exp.Expr) and (written.args.get("pivots") or _is_pivoted(written)):
            yield "", WILDCARDS[PIVOT]
        elif isinstance(source, Scope):
            query = source.expression
            # Inside a recursive CTE, its name is bound only to its first part.
            while isinstance(query.parent, exp.SetOperation):
                query, self._is_recursive = query.parent, True
            yield from self._of_name(self._scopes[id(query)], name)
        elif source.name.lower().startswith(INPUT):
            read = self._inputs[int(source.name.lower().removeprefix(INPUT))]
            if name == alias and not read.columns:
                yield "", f"{name.lower()} may be a whole row"
            else:
                yield from self._of_input(read, name.lower())
        elif _reads_only_arguments(source.this):
            yield from self._of_expression(scope, source.this)
        else:
            yield "", f"it reads {exp.table_name(source).lower() or 'a function'} without ref or source"

    def _of_input(self, read: Input, name: str) -> Iterator[Origin]:
        is_known = not read.columns or name in map(str.lower, read.columns)
        yield (read.unique_id, name) if is_known else ("", f"{read.path[-1]} has no column {name}")

    def _of_name(self, scope: Scope, name: str) -> Iterator[Origin]:
        names, query = self._names_of(scope), scope.expression
        before = names[: names.index(name)] if name in names else names
        if not isinstance(query, exp.Query):
            yield from self._of_generated(scope, name)
        elif query.meta.get(RENAMED) and _wildcard_reason(before):
            yield "", "it renames columns by position, and their order is not known"
        elif name in names:
            yield from self._of_output(scope, names.index(name))
        elif isinstance(query, exp.Select) and [each for each in names if each in WILDCARDS] == ["*"]:
            yield from self._through_star(scope, query.selects[names.index("*")], name)
        else:
            yield "", _wildcard_reason(names) or f"it is not clear which input has {name.lower()}"

    def _through_star(self, scope: Scope, selected: exp.Expr, name: str) -> Iterator[Origin]:
        star, aliases = selected.this if isinstance(selected, exp.Column) else selected, list(scope.selected_sources)
        changes = [*(star.args.get("replace") or ()), *(star.args.get("rename") or ())]
        if changed := next((each for each in changes if each.alias == name), None):
            yield from self._of_expression(scope, changed)
        elif isinstance(star, exp.Star) and len(aliases) == 1 and selected.text("table") in ("", *aliases):
            yield from self._of_source(scope, aliases[0], name)
        else:
            yield "", f"it is not clear which input has {name.lower()}"

    def _of_generated(self, scope: Scope, name: str) -> Iterator[Origin]:
        """A column of LATERAL, UNNEST, VALUES and the like."""
        source = scope.expression
        listed = source.alias_column_names
        place = listed.index(name) if name in listed else None
        body = source.this.unnest() if isinstance(source, exp.Lateral) else source
        if isinstance(body, exp.Query):
            inner = self._scopes[id(body)]
            if place is None:
                yield from self._of_name(inner, name)
            elif reason := _wildcard_reason(self._names_of(inner)[: place + 1]):
                yield "", reason
            else:
                yield from self._of_output(inner, place)
        elif isinstance(body, exp.Values) and place is not None:
            for row in body.expressions:
                yield from self._of_expression(scope, row.expressions[place] if isinstance(row, exp.Tuple) else row)
        elif isinstance(body, exp.Unnest) and place is not None and place < len(body.expressions):
            yield from self._of_expression(scope, body.expressions[place])
        else:
            yield from self._of_arguments(scope)

    def _of_arguments(self, scope: Scope) -> Iterator[Origin]:
        for part in scope.expression.iter_expressions():
            yield from self._of_expression(scope, part)


def _why_not_followed(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Var):
        return WILDCARDS.get(node.name)
    if isinstance(node, exp.PositionalColumn) or (isinstance(node, exp.Parameter) and node.name.isdigit()):
        return "it takes a column by its position"
    if isinstance(node, exp.DynamicIdentifier):
        return "it names a column by a string"
    if isinstance(node, exp.Columns | exp.TableColumn) or (
        isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count)
    ):
        return "it takes a whole row, or columns by a pattern"
    return None


def _may_name_output(column: exp.Column, scope: Scope) -> bool:
    clause = column.find_ancestor(exp.Order, exp.Distinct, exp.AggFunc)
    return isinstance(clause, exp.Order | exp.Distinct) and clause.parent is scope.expression


def _joins(select: exp.Select) -> Iterator[exp.Join]:
    """Also those in brackets."""
    for part in filter(None, (select.args.get("from_"), *(select.args.get("joins") or ()))):
        yield from (node for node in walk_in_scope(part) if isinstance(node, exp.Join))


def _reads_only_arguments(function: exp.Expr) -> bool:
    if isinstance(function, exp.Anonymous):
        return function.name.lower().startswith(("json", "regexp_"))
    return isinstance(function, exp.Func) and not function.sql_name().lower().startswith("read")


def _is_pivoted(source: exp.Expr) -> bool:
    return isinstance(source.parent, exp.Subquery) and bool(source.parent.args.get("pivots"))

"""Which columns of its inputs each column of a query comes from. What cannot be followed is said to be unknown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope, walk_in_scope
from sqlglot.schema import MappingSchema

from strate.sql.parsing import UnreadableError, parse_query

_CHOOSING_ROWS = ("where", "group", "having", "qualify", "distinct")
_INPUT = "strate_input_"
_PARSER_FAULTS = (RecursionError, AssertionError, AttributeError, IndexError, KeyError, TypeError, ValueError)


class Input(NamedTuple):
    unique_id: str
    path: tuple[str, ...]
    """The parts of its name."""
    columns: Sequence[str]
    """Empty if they are not known."""


Origin = tuple[str, str]
"""An input's unique id and one of its columns. With an empty id, the second says why the trail ends."""


class ColumnLineage(msgspec.Struct, frozen=True):
    """Names of columns are in lower case."""

    columns: dict[str, list[Origin]] = {}
    filters: list[Origin] = []
    """The columns that decide which rows there are."""
    others: str | None = None
    """Why the query's other columns, if it may have any, are not known."""


def column_lineage(sql: str, dialect: str, inputs: Sequence[Input]) -> ColumnLineage:
    try:
        query, schema = _with_plain_names(parse_query(sql, dialect)[0], dialect, inputs)
        scopes = traverse_scope(
            qualify(query, dialect=dialect, schema=schema, validate_qualify_columns=False, quote_identifiers=False)
        )
        tracer, root = _Tracer(inputs, scopes), scopes[-1]
        names = [name.lower() for name in _names(root)]
        # Of two columns with one name, the first keeps it.
        columns = {name: sorted(tracer.of_output(root, names.index(name))) for name in names if name != "*"}
        filters = {origin for scope in scopes for origin in tracer.choosing_rows(scope) if origin[0]}
    except (UnreadableError, SqlglotError, *_PARSER_FAULTS):
        # The error quotes a piece of the SQL, and a piece of a secret would get past the mask.
        return ColumnLineage(others="its SQL could not be analysed")
    others = "it selects * from something whose columns are not known" if "*" in names else None
    return ColumnLineage(columns, sorted(filters), others)


def _with_plain_names(query: exp.Query, dialect: str, inputs: Sequence[Input]) -> tuple[exp.Query, MappingSchema]:
    """Case is ignored, and each input gets a name of one part."""
    reader = Dialect.get_or_raise(dialect)

    def folded(name: str) -> str:
        return reader.normalize_identifier(exp.Identifier(this=name.lower(), quoted=False)).name

    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", folded(identifier.name))
        identifier.set("quoted", False)
    places = {tuple(part.lower() for part in each.path): place for place, each in enumerate(inputs)}
    for table in query.find_all(exp.Table):
        if (place := places.get(tuple(part.name.lower() for part in table.parts))) is not None:
            if not table.alias:
                table.set("alias", exp.TableAlias(this=table.this))
            table.set("this", exp.Identifier(this=folded(f"{_INPUT}{place}"), quoted=False))
            table.set("db", None)
            table.set("catalog", None)
    tables: dict[str, object] = {
        folded(f"{_INPUT}{place}"): dict.fromkeys(map(folded, each.columns), "unknown")
        for place, each in enumerate(inputs)
        if each.columns
    }
    return query, MappingSchema(tables, dialect=dialect, normalize=False)


def _names(scope: Scope) -> list[str]:
    query = scope.expression
    return list(query.named_selects) if isinstance(query, exp.Query) else []


class _Tracer:
    def __init__(self, inputs: Sequence[Input], scopes: Sequence[Scope]) -> None:
        self._inputs = inputs
        self._scopes = {id(scope.expression): scope for scope in scopes}
        self._known: dict[tuple[int, int], frozenset[Origin]] = {}

    def of_output(self, scope: Scope, place: int) -> frozenset[Origin]:
        key, query = (id(scope.expression), place), scope.expression
        if key not in self._known:
            self._known[key] = frozenset()  # a recursive query adds nothing by reading itself
            if isinstance(query, exp.SetOperation):
                self._known[key] = frozenset(self._of_sides(scope, query, place))
            elif isinstance(query, exp.Subquery):
                self._known[key] = self.of_output(self._scopes[id(query.unnest())], place)
            else:
                assert isinstance(query, exp.Select)
                self._known[key] = frozenset(self._of_expression(scope, query.selects[place]))
        return self._known[key]

    def choosing_rows(self, scope: Scope) -> Iterator[Origin]:
        if not isinstance(query := scope.expression, exp.Select):
            return
        group, distinct = query.args.get("group"), query.args.get("distinct")
        clauses = [
            *map(query.args.get, _CHOOSING_ROWS),
            *(join.args.get("on") for join in query.args.get("joins") or ()),
        ]
        if query.args.get("limit") or (distinct and distinct.args.get("on")):
            clauses.append(query.args.get("order"))
        if (distinct and not distinct.args.get("on")) or (group and group.args.get("all")):
            clauses += [each for each in query.selects if not each.find(exp.AggFunc)]
        for clause in filter(None, clauses):
            yield from self._of_expression(scope, clause)

    def _of_sides(self, scope: Scope, query: exp.SetOperation, place: int) -> Iterator[Origin]:
        name = _names(scope)[place]
        for side in (self._scopes[id(part.unnest())] for part in (query.this, query.expression)):
            names = _names(side)
            if "*" in names:
                yield from self._of_name(side, name)
            elif not query.args.get("by_name"):
                yield from self.of_output(side, place)
            elif name in names:
                yield from self.of_output(side, names.index(name))

    def _of_expression(self, scope: Scope, expression: exp.Expr) -> Iterator[Origin]:
        for node in walk_in_scope(expression):
            if isinstance(node, exp.Column) and not node.is_star:
                yield from self._of_column(scope, node)
            elif isinstance(node, exp.Columns | exp.PositionalColumn | exp.TableColumn) or (
                isinstance(node, exp.Column) and node.is_star
            ):
                yield "", "it takes a whole row, or columns by a pattern"
            elif isinstance(node, exp.Query) and (inner := self._scopes.get(id(node))) and inner is not scope:
                for place in range(0 if isinstance(node.parent, exp.Exists) else len(_names(inner))):
                    yield from self.of_output(inner, place)

    def _of_column(self, scope: Scope, column: exp.Column) -> Iterator[Origin]:
        outer: Scope | None = scope
        while outer and column.table not in outer.sources:
            outer = outer.parent
        if outer:
            yield from self._of_source(outer, column.table, column.name)
        elif not column.table and len(scope.selected_sources) == 1:
            yield from self._of_source(scope, next(iter(scope.selected_sources)), column.name)
        else:
            yield "", f"it is not clear which input has {column.name.lower()}"

    def _of_source(self, scope: Scope, alias: str, name: str) -> Iterator[Origin]:
        source = scope.sources[alias]
        written = scope.selected_sources.get(alias, (source,))[0]
        if isinstance(written, exp.Expr) and (written.args.get("pivots") or _is_pivoted(written)):
            yield "", "it comes from a pivot"
        elif isinstance(source, Scope):
            yield from self._of_name(self._scopes.get(id(source.expression), source), name)
        elif source.name.lower().startswith(_INPUT):
            yield from self._of_input(self._inputs[int(source.name.lower().removeprefix(_INPUT))], name.lower())
        elif isinstance(source.this, exp.Func) and not source.this.sql_name().lower().startswith(("read", "anonymous")):
            yield from self._of_expression(scope, source.this)
        else:
            yield "", f"it reads {exp.table_name(source).lower() or 'a function'} without ref or source"

    def _of_input(self, read: Input, name: str) -> Iterator[Origin]:
        is_known = not read.columns or name in map(str.lower, read.columns)
        yield (read.unique_id, name) if is_known else ("", f"{read.path[-1]} has no column {name}")

    def _of_name(self, scope: Scope, name: str) -> Iterator[Origin]:
        names, query = _names(scope), scope.expression
        if not isinstance(query, exp.Query):
            # UNNEST, VALUES and the like make all of their columns from their arguments.
            for part in query.iter_expressions():
                yield from self._of_expression(scope, part)
        elif name in names:
            yield from self.of_output(scope, names.index(name))
        elif "*" in names and isinstance(query, exp.Select) and len(scope.selected_sources) == 1:
            yield from self._of_source(scope, next(iter(scope.selected_sources)), name)
        else:
            yield "", f"it is not clear which input has {name.lower()}"


def _is_pivoted(source: exp.Expr) -> bool:
    return isinstance(source.parent, exp.Subquery) and bool(source.parent.args.get("pivots"))

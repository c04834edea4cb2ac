"""Rewrites a query so that each column names its table, and marks what sqlglot would misread."""

from collections.abc import Sequence

from sqlglot import Dialect, exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import walk_in_scope
from sqlglot.schema import MappingSchema

from strate.sql.column_lineage import Input
from strate.sql.parsing import UnreadableError, parse_query

INPUT = "strate_input_"
RENAMED = "strate_renamed"
_WRITTEN = "strate_written"
UNNAMED = "_col_"
_PATTERN, PIVOT = "strate_pattern", "strate_pivot"
# Each of these names stands for any number of columns.
WILDCARDS = {
    PIVOT: "it comes from a pivot",
    _PATTERN: "it selects columns by a pattern",
    "*": "it selects * from something whose columns are not known",
}
_NAMING = (exp.Column, exp.Table, exp.TableAlias, exp.DataType)
_BUILT_IN_SCHEMAS = ("main", "pg_catalog", "system", "temp")


def prepared(sql: str, dialect: str, inputs: Sequence[Input]) -> exp.Query:
    query = _parsed(sql, dialect)
    _restore_receivers(query, dialect, inputs)
    _mark_wildcards(query, dialect)
    _mark_column_lists(query)
    query, schema = _with_plain_names(query, dialect, inputs)
    return _qualified(query, dialect, schema)


def _parsed(sql: str, dialect: str) -> exp.Query:
    try:
        return parse_query(sql, dialect)[0]
    except UnreadableError:
        if "pivot" not in sql.lower():
            raise
        # DuckDB's PIVOT statement counts as a query only inside another.
        return parse_query(f"select * from ({sql}\n)", dialect)[0]


def _restore_receivers(query: exp.Query, dialect: str, inputs: Sequence[Input]) -> None:
    """The parser takes all that comes before the dot of `name.upper()` for the function's schema."""
    for call in [dot for dot in query.find_all(exp.Dot) if isinstance(dot.expression, exp.Func)]:
        if (parts := _dotted_name(call.this)) and (dialect != "duckdb" or _is_schema(parts, call.expression, inputs)):
            continue
        for node in list(call.this.walk(prune=lambda node: isinstance(node, _NAMING) or bool(_dotted_name(node)))):
            if (parts := _dotted_name(node)) and _is_value(node, parts[0].name.lower()):
                table = parts.pop(0).copy() if len(parts) > 1 else None
                column = exp.Column(this=parts[0].copy(), table=table)
                node.replace(exp.Dot.build([column, *parts[1:]]) if parts[1:] else column)


def _dotted_name(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier) and (parts := _dotted_name(node.this)):
        return [*parts, node.expression]
    return [node] if isinstance(node, exp.Identifier) else []


def _is_schema(parts: Sequence[exp.Expr], function: exp.Expr, inputs: Sequence[Input]) -> bool:
    schemas = {*_BUILT_IN_SCHEMAS, *(part.lower() for each in inputs for part in each.path[:-1])}
    name = parts[-1].name.lower()
    is_column = any(name == column.lower() for each in inputs for column in each.columns)
    return name in schemas and bool(function.expressions) and not is_column


def _is_value(node: exp.Expr, name: str) -> bool:
    """False for an alias, a field, a key, a lambda's parameter and the schema of an inner call."""
    parent, key = node.parent, node.arg_key
    if key == "alias" or (key == "this" and isinstance(parent, exp.PropertyEQ | exp.Kwarg)):
        return False
    while node.parent and (function := node.find_ancestor(exp.Lambda)):
        if name in (each.name.lower() for each in function.expressions):
            return False
        node = function
    return not (key == "expression" and isinstance(parent, exp.Dot))


def _mark_wildcards(query: exp.Query, dialect: str) -> None:
    """The marks are names, so they also pass through a `select *`."""

    def marked(name: str) -> exp.Alias:
        return exp.Alias(this=exp.Var(this=name), alias=exp.to_identifier(name))

    for pivot in list(query.find_all(exp.Pivot)):
        if pivot.arg_key == "this":
            pivot.replace(exp.Select(expressions=[marked(PIVOT)]))
    for select in list(query.find_all(exp.Select)):
        for place, each in enumerate(list(select.expressions)):
            if _is_pattern(each):
                each.replace(marked(_PATTERN))
            elif isinstance(each, exp.Literal) or (isinstance(each, exp.Cast) and dialect == "duckdb"):
                # Else it would take the name of its text, or of the column that it casts.
                each.replace(exp.alias_(each, f"{UNNAMED}{place}"))


def _is_pattern(selected: exp.Expr) -> bool:
    operand = selected.this if isinstance(selected, exp.Not) else selected
    if isinstance(operand, exp.Binary) and not isinstance(operand, exp.Dot) and operand.this.is_star:
        return isinstance(operand.this, exp.Star | exp.Column)
    return any(isinstance(node, exp.Columns) and not node.args.get("unpack") for node in walk_in_scope(selected))


def _mark_column_lists(query: exp.Query) -> None:
    """`t(a, b)` renames by position, which `qualify` does only for a subquery."""
    for alias in list(query.find_all(exp.TableAlias)):
        owner = alias.parent
        if alias.columns and isinstance(owner, exp.Table) and isinstance(owner.this, exp.Identifier):
            table = exp.Table(**{part: owner.args.get(part) for part in ("this", "db", "catalog")})
            around = {part: owner.args.get(part) for part in ("alias", "joins", "laterals", "pivots")}
            owner = owner.replace(exp.Subquery(this=exp.select("*").from_(table), **around))
        if alias.columns and isinstance(owner, exp.CTE | exp.Subquery):
            _shield_stars(owner.this)
            owner.this.unnest().meta[RENAMED] = True


def _shield_stars(query: exp.Expr) -> None:
    """Else `qualify` takes the new names for those of a table whose columns it does not know."""
    if isinstance(query := query.unnest(), exp.SetOperation):
        _shield_stars(query.this)
        _shield_stars(query.expression)
    elif isinstance(query, exp.Select) and query.is_star:
        query.replace(exp.select("*")).from_(exp.Subquery(this=query), copy=False)


def _qualified(query: exp.Query, dialect: str, schema: MappingSchema) -> exp.Query:
    for written in query.find_all(exp.Coalesce):
        written.meta[_WRITTEN] = True
    query = qualify(
        query,
        dialect=dialect,
        schema=schema,
        allow_partial_qualification=True,
        validate_qualify_columns=False,
        quote_identifiers=False,
    )
    # A column of USING has become a COALESCE of all sides, but the optional side of a join never gives its value.
    for made in list(query.find_all(exp.Coalesce)):
        if not made.meta.get(_WRITTEN) and (select := made.parent_select):
            sides = {join.alias_or_name: join.side for join in select.args.get("joins") or ()}
            kept = [made.this]
            for column in made.expressions:
                side = sides.get(column.text("table"))
                kept = [column] if side == "RIGHT" else kept if side == "LEFT" else [*kept, column]
            made.set("this", kept[0])
            made.set("expressions", kept[1:])
    return query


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
            table.set("this", exp.Identifier(this=folded(f"{INPUT}{place}"), quoted=False))
            table.set("db", None)
            table.set("catalog", None)
    tables: dict[str, object] = {
        folded(f"{INPUT}{place}"): dict.fromkeys(map(folded, each.columns), "unknown")
        for place, each in enumerate(inputs)
        if each.columns
    }
    return query, MappingSchema(tables, dialect=dialect, normalize=False)

"""Whether a model's SQL selects fewer rows when it runs incrementally."""

from collections import Counter
from typing import Literal

from sqlglot import exp

from strate.sql.parsing import UnreadableError, parse_query
from strate.templating.relation import Relation

_FILTERS = (exp.Where, exp.Having, exp.Qualify)
_SHIFTS = (exp.Sub, exp.Interval, exp.IntervalOp, exp.DateTrunc, exp.TimestampTrunc, exp.TimestampAdd, exp.TimestampSub)
_NEVER = {exp.Literal.number(0), exp.Literal.number(1)}


def narrowing(
    full: str | None, incremental: str | None, dialect: str, this: Relation
) -> Literal["no", "possible", "certain"]:
    try:
        before, after = (parse_query(sql or "", dialect)[0] for sql in (full, incremental))
    except UnreadableError:
        return "possible"
    own = _readings(after, this)
    carried = [table for table in own if not _is_watermark(table)]
    if carried:
        return "no" if any(_joins_new_rows(table, after) for table in carried) else "possible"
    old, new = _conditions(before), _conditions(after)
    tables = [
        Counter(table.name.lower() for table in query.find_all(exp.Table) if table not in own)
        for query in (before, after)
    ]
    if not new - old:
        # A condition that reads the same both times may compare with what the table holds.
        may_compare = own and (new or after.find(exp.Join))
        return "no" if tables[0] == tables[1] and not may_compare else "possible"
    if len(list(after.find_all(exp.Union))) > len(list(before.find_all(exp.Union))):
        # Another branch may give the rest.
        return "possible"
    added = new - old
    is_certain = not old - new and any(part in added and _limits_result(part, after) for part in after.walk())
    return "certain" if is_certain else "possible"


def selects_only_new_rows(sql: str | None, dialect: str, this: Relation) -> bool:
    """Whether it keeps just the rows beyond the table's greatest value, or none at all."""
    try:
        query = parse_query(sql or "", dialect)[0]
    except UnreadableError:
        return False
    for where in query.find_all(exp.Where):
        for part in _conjuncts(where) if _limits_result(where, query) else ():
            beyond = isinstance(part, exp.GT) and part.expression.find(exp.Max) and _readings(part.expression, this)
            is_never = part == exp.false() or (isinstance(part, exp.EQ) and {part.this, part.expression} == _NEVER)
            # Arithmetic on the greatest value reaches back.
            if is_never or (beyond and not part.expression.find(*_SHIFTS)):
                return not query.find(exp.Union)
    return False


def _readings(query: exp.Expr, this: Relation) -> list[exp.Table]:
    name = (str(this.schema).lower(), str(this.identifier).lower())
    return [table for table in query.find_all(exp.Table) if (table.db.lower(), table.name.lower()) == name]


def _uses(cte: exp.CTE, query: exp.Query) -> list[exp.Table]:
    """Only later parts of the query count, so a CTE that names itself ends a search."""
    order = [id(found) for found in query.find_all(exp.CTE, bfs=False)]
    named = (table for table in query.find_all(exp.Table) if not table.db and table.name.lower() == cte.alias.lower())
    return [
        use
        for use in named
        if (user := use.find_ancestor(exp.CTE)) is None or order.index(id(user)) > order.index(id(cte))
    ]


def _joins_new_rows(part: exp.Expr, query: exp.Query) -> bool:
    """Whether these old rows are selected again beside others, by a union or a full join."""
    node = part
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.CTE):
            return any(_joins_new_rows(use, query) for use in _uses(parent, query))
        if isinstance(parent, _FILTERS) or (isinstance(parent, exp.Join) and parent.side == "LEFT"):
            return False
        if isinstance(parent, exp.Union) or any(join.side == "FULL" for join in parent.args.get("joins") or ()):
            return True
        node = parent
    return False


def _limits_result(part: exp.Expr, query: exp.Query) -> bool:
    """Not if its rows are only looked up: by an outer join, in a condition or a projection, or not at all."""
    node = part
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.CTE):
            return any(_limits_result(use, query) for use in _uses(parent, query))
        is_optional = isinstance(parent, exp.Join) and (parent.side in ("LEFT", "FULL") or parent.kind == "ANTI")
        is_subtracted = isinstance(parent, exp.Except) and node.arg_key == "expression"
        is_value = isinstance(node, exp.Query) and not isinstance(parent, exp.From | exp.Join | exp.Query)
        if (
            is_optional
            or is_subtracted
            or is_value
            or (isinstance(parent, exp.Select) and node.arg_key == "expressions")
        ):
            return False
        node = parent
    return True


def _conjuncts(clause: exp.Expr) -> list[exp.Expr]:
    return list(clause.this.flatten()) if isinstance(clause.this, exp.And) else [clause.this.unnest()]


def _is_watermark(table: exp.Table) -> bool:
    """Read only to decide which rows are new."""
    select = table.parent_select
    one_row = (
        select
        and not select.args.get("group")
        and all(part.find(exp.AggFunc) and not part.find(exp.Window) for part in select.expressions)
    )
    return bool(one_row or table.find_ancestor(*_FILTERS))


def _conditions(query: exp.Query) -> Counter[exp.Expr]:
    conditions: Counter[exp.Expr] = Counter(query.find_all(exp.Limit))
    for clause in query.find_all(*_FILTERS):
        # A filter inside a condition, or on one aggregate, need not lower the number of rows.
        if isinstance(clause.parent, exp.Select) and not clause.find_ancestor(*_FILTERS):
            conditions.update(part for part in _conjuncts(clause) if part.find(exp.Column) and not _always_holds(part))
    return conditions


def _always_holds(condition: exp.Expr) -> bool:
    """As a template leaves it with `or true` or `or 1 = 1`."""
    inner = condition.unnest()
    if isinstance(inner, exp.Or):
        return any(map(_always_holds, inner.flatten()))
    is_constant = isinstance(inner, exp.EQ) and isinstance(inner.this, exp.Literal)
    return inner == exp.true() or (is_constant and inner.this == inner.expression)

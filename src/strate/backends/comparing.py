"""The difference between two sets of rows, worked out inside the warehouse."""

from collections.abc import Sequence

from strate.backends.expressions import Expressions
from strate.templating.column import Column

SURPLUS = "strate_surplus"
# A relative tolerance, and an absolute one for sums that cancel out. Summing in another order differs by far less.
_DOUBLE_TOLERANCE = (1e-9, 1e-10)
_SINGLE_TOLERANCE = (1e-5, 1e-6)


def difference(expressions: Expressions, columns: Sequence[Column], wanted: str, found: str) -> str:
    """A query for the rows that differ, as columns c0, c1... and a surplus: negative if `found` lacks the row.

    `wanted` and `found` are relations. NULLs are equal, duplicates count, and near floats are equal.
    """
    names = [f"c{index}" for index in range(len(columns))]
    listed = ", ".join(names)

    def side(relation: str, sign: int) -> str:
        values = (expressions.comparable(expressions.quote(column.name), column) for column in columns)
        return f"select {', '.join(map('{} as {}'.format, values, names))}, {sign} as sign from {relation} as compared"

    both = f"({side(wanted, -1)} union all {side(found, 1)}) as both_sides"
    rows = f"select {listed}, sum(sign) as net from {both} group by {listed} having sum(sign) <> 0"
    floats = {name: column for name, column in zip(names, columns, strict=True) if column.is_float()}
    if not floats:
        return f"select {listed}, net as {SURPLUS} from ({rows}) as unequal"
    # Among the rows that are not exactly equal, floats that lie close together get one number, column by column.
    groups = [name for name in names if name not in floats]
    for name, column in floats.items():
        over = f"over ({'partition by ' + ', '.join(groups) if groups else ''} order by {name})"
        relative, absolute = _SINGLE_TOLERANCE if expressions.is_single_precision(column) else _DOUBLE_TOLERANCE
        before = f"{name}_before"
        near = f"abs({name} - {before}) <= {relative} * least(abs({name}), abs({before})) + {absolute}"
        starts_group = f"case when ({expressions.same(name, before)}) or {near} then 0 else 1 end"
        rows = f"select *, lag({name}) {over} as {before} from ({rows}) as unequal"
        rows = f"select *, sum({starts_group}) {over} as {name}_group from ({rows}) as neighbours"
        groups.append(f"{name}_group")
    values = ", ".join(f"min({name}) as {name}" if name in floats else name for name in names)
    uneven = f"group by {', '.join(groups)} having sum(net) <> 0"
    return f"select {values}, sum(net) as {SURPLUS} from ({rows}) as grouped {uneven}"

"""The difference between two sets of rows that are paired by a key, in one pass inside the warehouse."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from strate.backends.comparing import are_near, same_values
from strate.backends.expressions import Expressions
from strate.templating.column import Column

KINDS = ("added", "removed", "changed")
_PLAIN_TYPES = ("date", "timestamp", "uuid")
"""Like text and numbers, these can be cast to text and back."""
_IS_ADDED, _IS_REMOVED = "o.strate_is_present is null", "n.strate_is_present is null"


class Counts(NamedTuple):
    added: int
    removed: int
    changed: int
    by_column: list[int]
    is_one_to_one: bool
    """False if a row met several of the other side, so that the counts mean nothing."""
    has_null_keys: bool
    """Whether both sides have rows that could be paired only by a NULL."""
    sample_keys: list[str | None]
    """Values of the first key, as text, at which there are differences of each kind."""


class KeyedComparison:
    def __init__(
        self, sql: Expressions, keys: Sequence[Column], others: Sequence[Column], old: str, new: str, *, null_keys: bool
    ) -> None:
        """`old` and `new` are FROM items with the same columns. `null_keys` makes the join slower."""
        self._sql, self._keys, self._sides, self._null_keys = sql, keys, (old, new), null_keys
        first = keys[0]
        self._has_plain_key = first.is_string() or first.is_number() or first.dtype.lower().startswith(_PLAIN_TYPES)
        self._differs = [self._differ(column) for column in others]
        is_changed = f"not ({_IS_ADDED} or {_IS_REMOVED}) and ({' or '.join(self._differs) or 'false'})"
        self._kinds = dict(zip(KINDS, (_IS_ADDED, _IS_REMOVED, is_changed), strict=True))

    def counting(self) -> str:
        """One row, for `counts`."""
        sql, first = self._sql, self._sql.quote(self._keys[0].name)
        text = sql.cast(f"coalesce(n.{first}, o.{first})" if self._has_plain_key else "null", sql.types["text"])
        sums = [
            *(f"(select count(*) from {side} as counted)" for side in self._sides),
            *(f"count({side}.strate_is_present)" for side in "on"),
            *(sql.count_where(self._lacks_key(side)) for side in "on"),
            *map(sql.count_where, self._kinds.values()),
            *(f"{end}(case when {kind} then {text} end)" for kind in self._kinds.values() for end in ("min", "max")),
            *(sql.count_where(f"not ({_IS_ADDED} or {_IS_REMOVED}) and {differs}") for differs in self._differs),
        ]
        return f"select {', '.join(f'{value} as c{index}' for index, value in enumerate(sums))} from {self._joined()}"

    def counts(self, row: Sequence[Any]) -> Counts:
        old, new, old_joined, new_joined, old_nulls, new_nulls, added, removed, changed = map(int, row[:9])
        is_one_to_one, ends = (old, new) == (old_joined, new_joined), list(row[9:15])
        by_column = list(map(int, row[15:]))
        return Counts(added, removed, changed, by_column, is_one_to_one, bool(old_nulls and new_nulls), ends)

    def sampling(self, counts: Counts, columns: Sequence[Column], most: int) -> str:
        """Rows of a kind, the keys, and then each column's old value, new value and whether they differ."""
        sql, first = self._sql, self._keys[0]
        name, values = sql.quote(first.name), dict.fromkeys(key for key in counts.sample_keys if key is not None)
        near = [f"{name} is null", *(f"{name} = {sql.cast(sql.text(value), first.exact_type)}" for value in values)]
        kind = f"case {' '.join(f'when {test} then {place}' for place, test in enumerate(self._kinds.values()))} end"
        shown = [kind, *(f"coalesce(n.{sql.quote(key.name)}, o.{sql.quote(key.name)})" for key in self._keys)]
        for column, differs in zip(columns, map(self._differ, columns), strict=True):
            shown += [f"o.{sql.quote(column.name)}", f"n.{sql.quote(column.name)}", f"case when {differs} then 1 end"]
        named = ", ".join(f"{value} as c{index}" for index, value in enumerate(shown))
        rows = f"select {named} from {self._joined(' or '.join(near) if self._has_plain_key else 'true')}"
        placed = f"select *, row_number() over (partition by c0 order by c1) as place from ({rows}) as paired"
        return f"select * from ({placed} where c0 is not null) as placed where place <= {most} order by c0, place"

    def _joined(self, condition: str = "true") -> str:
        sql = self._sql
        old, new = (
            f"(select *, 1 as strate_is_present from {side} as strate_side where {condition})" for side in self._sides
        )

        def match(key: Column) -> str:
            ours, theirs = f"o.{sql.quote(key.name)}", sql.comparable(f"n.{sql.quote(key.name)}", key)
            return same_values(sql, ours, theirs, key) if self._null_keys else f"{sql.comparable(ours, key)} = {theirs}"

        return f"{old} as o full join {new} as n on {' and '.join(map(match, self._keys))}"

    def _lacks_key(self, side: str) -> str:
        nulls = " or ".join(f"{side}.{self._sql.quote(key.name)} is null" for key in self._keys)
        return f"{side}.strate_is_present is not null and ({nulls})"

    def _differ(self, column: Column) -> str:
        sql = self._sql
        old, new = (sql.comparable(f"{side}.{sql.quote(column.name)}", column) for side in "on")
        return f"(not coalesce({are_near(sql, old, new, column) if column.is_float() else sql.same(old, new)}, false))"


def frequent_keys(sql: Expressions, keys: Sequence[Column], old: str, new: str) -> str:
    """Rows if a key is frequent among a side's first rows. A join on a key such as the day would never end."""
    names = [f"c{index}" for index in range(len(keys))]
    values = ", ".join(f"{sql.comparable(sql.quote(key.name), key)} as {n}" for key, n in zip(keys, names, strict=True))
    firsts = (f"(select {values} from {side} as strate_side limit 10000) as firsts" for side in (old, new))
    grouping = f"group by {', '.join(names)} having count(*) > 9"
    return " union all ".join(f"select 1 as found from {rows} {grouping}" for rows in firsts)

"""Literals and expressions: the smallest pieces of a warehouse's SQL."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from types import MappingProxyType
from typing import ClassVar, Literal, NamedTuple

from strate.planning.windows import Window, first_date_from
from strate.planning.writes import Partition
from strate.project.values import aware
from strate.templating.column import Column
from strate.templating.dialect import Dialect

TimeKind = Literal["date", "naive", "aware"]


class TimeColumn(NamedTuple):
    """An event time: the SQL that reads it, and which kind of constant it is compared with."""

    sql: str
    kind: TimeKind


def setting_text(value: object) -> str:
    """A value from YAML as a warehouse's options spell it."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class Expressions:
    types: Mapping[str, str] = MappingProxyType(
        {
            "text": "text",
            "integer": "integer",
            "bigint": "bigint",
            "huge": "decimal(38, 0)",
            "number": "float8",
            "boolean": "boolean",
            "date": "date",
            "datetime": "timestamp",
        }
    )
    """The types that strate gives to the columns of seeds and of its own tables."""
    time_types: ClassVar[dict[TimeKind, str]] = {"date": "date", "naive": "timestamp", "aware": "timestamptz"}

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def finished(self, sql: str) -> str:
        """Make the last changes to a statement, just before it is sent."""
        return sql

    def quote(self, name: str) -> str:
        return self.dialect.quote(name)

    def names(self, columns: Sequence[str]) -> str:
        return ", ".join(map(self.quote, columns))

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def literal(self, value: str | int | None) -> str:
        return "null" if value is None else self.text(value) if isinstance(value, str) else str(value)

    def cast(self, expression: str, data_type: str) -> str:
        return f"cast({expression} as {data_type})"

    def try_cast(self, text: str, data_type: str) -> str:
        """NULL for text that cannot be read as the type, where the warehouse has such a cast."""
        return f"try_cast({text} as {data_type})"

    def fixture_value(self, value: object, data_type: str) -> str:
        """A value from a unit test's YAML, as the column's type."""
        return self.cast(
            self.text(value) if isinstance(value, str) else "null" if value is None else str(value), data_type
        )

    def same(self, left: str, right: str) -> str:
        """Equal, or both NULL."""
        return f"{left} is not distinct from {right}"

    def same_key(self, left: str, right: str) -> str:
        """Like `same`, for joining many rows on two values of one type."""
        return self.same(left, right)

    def struct(self, fields: Mapping[str, str]) -> str | None:
        """A struct of these values. None where a cast matches fields by name, so that none has to be built."""
        return None

    def for_each(self, array: str, member: str, value: str) -> str | None:
        """The array with `value` in place of each `member`. None where a cast converts the members."""
        return None

    def count_where(self, condition: str) -> str:
        return f"count(case when {condition} then 1 end)"

    def time_kind(self, data_type: str) -> TimeKind | None:
        name = data_type.lower()
        if name.endswith("]") or not name.startswith(("date", "timestamp")):
            return None
        return "date" if name == "date" else "aware" if "with time zone" in name or name == "timestamptz" else "naive"

    def moment(self, moment: datetime, kind: TimeKind, zone: tzinfo = UTC) -> str:
        """A constant of the column's own type. A date is local to `zone`; a time without a zone is UTC."""
        if kind == "date":
            text = first_date_from(moment, zone).isoformat()
        else:
            instant = moment.astimezone(UTC)
            text = (instant if kind == "aware" else instant.replace(tzinfo=None)).isoformat(" ")
        return self.time_literal(text, kind)

    def time_literal(self, text: str, kind: TimeKind) -> str:
        return f"{self.time_types[kind]} '{text}'"

    def within(self, column: TimeColumn, window: Window, zone: tzinfo = UTC) -> str:
        """Compare the bare column with two constants, since every warehouse can prune by that form."""
        start, end = (self.moment(bound, column.kind, zone) for bound in window)
        return f"{column.sql} >= {start} and {column.sql} < {end}"

    def partition_of(self, partition: Partition, value: str) -> str:
        """The partition that a value falls in."""
        if partition.buckets:
            start, end, width = partition.buckets
            # What lies outside the range shares one partition.
            bucket = f"{value} - mod({value} - {start}, {width})"
            return f"case when {value} < {start} or {value} >= {end} then {start - 1} else {bucket} end"
        if partition.granularity and (partition.data_type, partition.granularity) != ("date", "day"):
            return self.truncated(value, partition.granularity, partition.data_type)
        return value

    def truncated(self, value: str, unit: str, data_type: str | None) -> str:
        return f"date_trunc('{unit}', {value})"

    # Time as whole numbers

    def epoch_seconds(self, column: TimeColumn) -> str:
        """Seconds since 1970, reading a date or a time without a zone as UTC. Any fraction is kept or cut off."""
        return f"extract(epoch from {column.sql})"

    def steps(self, column: TimeColumn, origin: int, width: int) -> str:
        """How many whole steps of `width` seconds a time lies after `origin`. The time is not before it."""
        return self.cast(f"floor(({self.epoch_seconds(column)} - ({origin})) / {width})", self.types["bigint"])

    def cut_points(self, column: TimeColumn, moments: Sequence[datetime], zone: tzinfo) -> list[int]:
        """The number that `epoch_seconds` gives for each of these times when it is stored in this column."""
        if column.kind == "date":
            moments = [aware(first_date_from(moment, zone)) for moment in moments]
        return [int(moment.timestamp()) for moment in moments]

    def position(self, column: TimeColumn, moments: Sequence[datetime], zone: tzinfo) -> str:
        """The index of the last of the ascending `moments` that is not after the time. The first never is."""
        cuts = self.cut_points(column, moments, zone)
        widths = {later - earlier for earlier, later in pairwise(cuts)}
        if len(widths) == 1 and (width := widths.pop()):
            return f"least({self.steps(column, cuts[0], width)}, {len(cuts) - 1})"

        def search(low: int, high: int) -> str:
            if high - low == 1:
                return str(low)
            middle = (low + high) // 2
            bound = self.moment(datetime.fromtimestamp(cuts[middle], UTC), column.kind)
            return f"case when {column.sql} < {bound} then {search(low, middle)} else {search(middle, high)} end"

        return search(0, len(cuts))

    # Comparing rows

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        """An aggregate: the exact sum of a whole-number hash of each row. Sums of parts must add up."""
        raise NotImplementedError

    def comparable(self, value: str, column: Column) -> str:
        """The value in a form that can be grouped by."""
        return self.cast(value, self.types["text"]) if "json" in column.dtype.lower() else value

    def is_single_precision(self, column: Column) -> bool:
        return column.dtype.lower() in column.SINGLE_FLOATS

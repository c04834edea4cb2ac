"""Literals and expressions: the smallest pieces of a warehouse's SQL."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from typing import ClassVar, Literal, NamedTuple

from strate.planning.windows import Window, first_date_from
from strate.planning.writes import Partition
from strate.templating.dialect import Dialect

TimeKind = Literal["date", "naive", "aware"]
_NAME = re.compile(r"""\s*(?:[^\W\d][\w$]*|"(?:[^"]|"")+"|`(?:[^`]|``)+`)\s*""")


class TimeColumn(NamedTuple):
    """An event time: the SQL that reads it, and which kind of constant it is compared with."""

    sql: str
    kind: TimeKind


def all_of(predicates: Iterable[str]) -> str:
    """Each is bracketed, so that an OR or a trailing comment inside one stays there."""
    return (
        " and ".join(f"({predicate}\n)" if "--" in predicate else f"({predicate})" for predicate in predicates)
        or "true"
    )


def bracketed(query: str) -> str:
    """On lines of their own, since the query may end in a comment."""
    return f"(\n{query}\n)"


def is_name(expression: str) -> bool:
    return bool(_NAME.fullmatch(expression))


def unquoted(name: str) -> str:
    name = name.strip()
    return name[1:-1].replace(name[0] * 2, name[0]) if is_name(name) and name[0] in '"`' else name


def setting_text(value: object) -> str:
    """A value from YAML as a warehouse's options spell it."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class Expressions:
    dialect: Dialect
    grammar: ClassVar[str]
    """sqlglot's name for this warehouse's SQL."""
    types: ClassVar[dict[str, str]] = {
        "text": "text",
        "integer": "integer",
        "bigint": "bigint",
        "huge": "decimal(38, 0)",
        "number": "float8",
        "boolean": "boolean",
        "date": "date",
        "datetime": "timestamp",
    }
    """The types that strate gives to the columns of seeds and of its own tables."""
    time_types: ClassVar[dict[TimeKind, str]] = {"date": "date", "naive": "timestamp", "aware": "timestamptz"}

    def quote(self, name: str) -> str:
        return self.dialect.quote(name)

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def literal(self, value: str | int | None) -> str:
        return "null" if value is None else self.text(value) if isinstance(value, str) else str(value)

    def cast(self, expression: str, data_type: str) -> str:
        return f"cast({expression} as {data_type})"

    def fixture_value(self, value: object, data_type: str) -> str:
        """A value from a unit test's YAML, as the column's type."""
        return self.cast(
            self.text(value) if isinstance(value, str) else "null" if value is None else str(value), data_type
        )

    def same(self, left: str, right: str) -> str:
        """Equal, or both NULL."""
        return f"{left} is not distinct from {right}"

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
        """The bare column between two constants: the form that every warehouse can prune by."""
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

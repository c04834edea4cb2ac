"""Snowflake's literals, types and functions."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import ClassVar

from strate.backends.expressions import Expressions, TimeColumn, TimeKind
from strate.backends.snowflake.dialect import DIALECT
from strate.templating.column import Column


class SnowflakeExpressions(Expressions):
    types = MappingProxyType({**Expressions.types, "number": "float", "datetime": "timestamp_ntz"})
    time_types: ClassVar = {"date": "date", "naive": "timestamp_ntz", "aware": "timestamp_tz"}

    def text(self, value: str) -> str:
        return super().text(value.replace("\\", "\\\\"))

    def time_kind(self, data_type: str) -> TimeKind | None:
        return "aware" if data_type.lower() in ("timestamp_ltz", "timestamp_tz") else super().time_kind(data_type)

    def time_literal(self, text: str, kind: TimeKind) -> str:
        return self.cast(f"'{text}'", self.time_types[kind])

    def epoch_seconds(self, column: TimeColumn) -> str:
        time = self.cast(column.sql, "timestamp_ntz") if column.kind == "date" else column.sql
        return f"date_part(epoch_second, {time})"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        return f"sum(hash({', '.join(f'{alias}.{column.quoted}' for column in columns)}))"


EXPRESSIONS = SnowflakeExpressions(DIALECT)

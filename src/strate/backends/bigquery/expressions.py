"""BigQuery's literals, types and functions."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import ClassVar

from strate.backends.bigquery.dialect import DIALECT, enclosed
from strate.backends.expressions import Expressions, TimeColumn, TimeKind
from strate.templating.column import Column


class BigQueryExpressions(Expressions):
    types = MappingProxyType(
        {
            "text": "string",
            "integer": "int64",
            "bigint": "int64",
            "huge": "bignumeric",
            "number": "float64",
            "boolean": "bool",
            "date": "date",
            "datetime": "datetime",
        }
    )
    time_types: ClassVar = {"date": "date", "naive": "datetime", "aware": "timestamp"}

    def text(self, value: str) -> str:
        return enclosed(value, "'")

    def fixture_value(self, value: object, data_type: str) -> str:
        """Text for an array or a struct is SQL, since nothing casts to those from a string."""
        if isinstance(value, str) and data_type.upper().startswith(("ARRAY", "STRUCT")):
            return self.cast(value, data_type)
        if isinstance(value, str) and data_type.upper() == "JSON":
            return f"parse_json({self.text(value)})"
        return super().fixture_value(value, data_type)

    def try_cast(self, text: str, data_type: str) -> str:
        return f"safe_cast({text} as {data_type})"

    def struct(self, fields: Mapping[str, str]) -> str:
        return f"struct({', '.join(f'{value} as {self.quote(name)}' for name, value in fields.items())})"

    def for_each(self, array: str, member: str, value: str) -> str:
        return f"array(select {value} from unnest({array}) as {member} with offset as {member}_at order by {member}_at)"

    def time_kind(self, data_type: str) -> TimeKind | None:
        return next((kind for kind, name in self.time_types.items() if name == data_type.lower()), None)

    def truncated(self, value: str, unit: str, data_type: str | None) -> str:
        return f"{data_type or 'timestamp'}_trunc({value}, {unit})"

    def epoch_seconds(self, column: TimeColumn) -> str:
        return f"unix_seconds({self.cast(column.sql, 'timestamp')})"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        row = ", ".join(f"{alias}.{column.quoted}" for column in columns)
        return f"sum(cast(farm_fingerprint(to_json_string(struct({row}))) as bignumeric))"

    def comparable(self, value: str, column: Column) -> str:
        nested = column.dtype.upper().startswith(("ARRAY", "STRUCT", "JSON", "GEOGRAPHY"))
        return f"to_json_string({value})" if nested else value


EXPRESSIONS = BigQueryExpressions(DIALECT)

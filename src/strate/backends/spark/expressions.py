"""Spark's literals, types and functions."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType
from typing import ClassVar

from strate.backends.expressions import Expressions, TimeColumn, TimeKind
from strate.backends.spark.dialect import DIALECT
from strate.sql.tokens import code_tokens
from strate.templating.column import Column

# Spark would fill in ${name} even inside a literal.
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "${": "$\\{"}
_ESCAPED = re.compile("|".join(map(re.escape, _ESCAPES)))
# JSON would otherwise keep only milliseconds.
_EXACT_TIMES = "map('timestampFormat', {0}, 'timestampNTZFormat', {0})".format("'yyyy-MM-dd HH:mm:ss.SSSSSS'")


class SparkExpressions(Expressions):
    types = MappingProxyType({**Expressions.types, "text": "string", "integer": "bigint", "number": "double"})
    time_types: ClassVar = {"date": "date", "naive": "timestamp_ntz", "aware": "timestamp"}

    def text(self, value: str) -> str:
        return "'" + _ESCAPED.sub(lambda found: _ESCAPES[found[0]], value) + "'"

    def same(self, left: str, right: str) -> str:
        return f"{left} <=> {right}"

    def struct(self, fields: Mapping[str, str]) -> str:
        return f"named_struct({', '.join(f'{self.text(name)}, {value}' for name, value in fields.items())})"

    def for_each(self, array: str, member: str, value: str) -> str:
        return f"transform({array}, {member} -> {value})"

    def time_kind(self, data_type: str) -> TimeKind | None:
        return next((kind for kind, name in self.time_types.items() if name == data_type.lower()), None)

    def epoch_seconds(self, column: TimeColumn) -> str:
        if column.kind == "date":
            return f"unix_date({column.sql}) * 86400L"
        if column.kind == "naive":
            return f"timestampdiff(second, timestamp_ntz '1970-01-01 00:00:00', {column.sql})"
        return f"unix_seconds({column.sql})"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        # The row is hashed as JSON, because a hash of several values skips NULLs and takes no map.
        values = ", ".join(f"{alias}.{self.quote(column.name)}" for column in columns)
        return f"sum(cast(xxhash64(to_json(struct({values}), {_EXACT_TIMES})) as decimal(38, 0)))"

    def comparable(self, value: str, column: Column) -> str:
        texts = [token.text for token in code_tokens(column.dtype.lower(), self.dialect.grammar)]
        return f"to_json({value})" if "variant" in texts or ("map", "<") in pairwise(texts) else value


EXPRESSIONS = SparkExpressions(DIALECT)

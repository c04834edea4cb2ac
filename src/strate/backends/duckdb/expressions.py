"""DuckDB's literals, types and functions."""

from collections.abc import Sequence

from strate.backends.duckdb.dialect import DIALECT
from strate.backends.expressions import Expressions, TimeColumn
from strate.templating.column import Column


class DuckDBExpressions(Expressions):
    def steps(self, column: TimeColumn, origin: int, width: int) -> str:
        return f"((epoch_us({column.sql}) - ({origin * 10**6})) // {width * 10**6})"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        return f"sum(hash({', '.join(f'{alias}.{self.quote(column.name)}' for column in columns)}))"


EXPRESSIONS = DuckDBExpressions(DIALECT)

"""Spark's names, literals, types and catalog."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from strate.templating.column import Column
from strate.templating.dialect import Dialect
from strate.templating.relation import Relation
from strate.warehouses.expressions import TimeColumn, TimeKind
from strate.warehouses.standard import Warehouse

# Spark would fill in ${name} even inside a literal.
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "${": "$\\{"}
_ESCAPED = re.compile("|".join(map(re.escape, _ESCAPES)))
# JSON would otherwise keep only milliseconds.
_EXACT_TIMES = "map('timestampFormat', {0}, 'timestampNTZFormat', {0})".format("'yyyy-MM-dd HH:mm:ss.SSSSSS'")
TABLE_KEYS = frozenset(
    {"file_format", "location_root", "partition_by", "clustered_by", "buckets", "options", "tblproperties"}
)


class SparkColumn(Column):
    TYPE_LABELS: ClassVar = {"TEXT": "string"}
    QUOTE = "`"

    @classmethod
    def string_type(cls, size: int) -> str:
        return "string"

    @classmethod
    def numeric_type(cls, dtype: str, precision: Any, scale: Any) -> str:
        return super().numeric_type("decimal", precision, scale)

    def literal(self, value: Any) -> str:
        return f"cast({value} as {self.data_type})"


def _idle_configs(config: Mapping[str, Any]) -> list[str]:
    warnings = []
    is_view = config.get("materialized") == "view"
    if is_view and (config.get("persist_docs") or {}).get("columns"):
        warnings.append("Spark cannot change the comments of a view's columns, so persist_docs leaves them out.")
    is_incremental = config.get("materialized") == "incremental"
    if is_incremental and (config.get("contract") or {}).get("enforced") and config.get("file_format") != "delta":
        warnings.append("Only Delta keeps constraints. Here they are checked when the table is made, and not later.")
    return warnings


class SparkDialect(Warehouse):
    dialect = Dialect(
        name="spark",
        quote_character="`",
        quotes_by_default=False,
        has_databases=False,
        column_class=SparkColumn,
        target_keys=frozenset({"method", "host", "port", "user", "cluster", "endpoint", "organization"}),
        config_keys=TABLE_KEYS,
        config_warnings=_idle_configs,
    )
    grammar = "spark"
    transactional_ddl = False
    has_transactions = False
    parallel_batches = False
    # A session remembers the files of each table that it has read, whatever other sessions have written since.
    reuses_connections = False
    has_grants = False
    longest_name = 128
    types: ClassVar = Warehouse.types | {"text": "string", "integer": "bigint", "number": "double"}
    time_types: ClassVar = {"date": "date", "naive": "timestamp_ntz", "aware": "timestamp"}

    def explain(self, query: str) -> str:
        return f"explain cost {query}"

    def estimated(self, explanation: str) -> tuple[int | None, int | None]:
        """The sizes of the plan's tables. Spark gives 8 EiB for one whose size it does not know."""
        sizes = re.findall(r"Relation.*Statistics\(sizeInBytes=([\d.E+]+) ([KMGTPE]?)i?B", explanation)
        cut_short = "more characters" in explanation.partition("== Physical Plan ==")[0]
        known = sizes and not cut_short and all(unit != "E" for _, unit in sizes)
        return sum(
            int(float(size) * 1024 ** " KMGTP".index(unit or " ")) for size, unit in sizes
        ) if known else None, None

    def text(self, value: str) -> str:
        return "'" + _ESCAPED.sub(lambda found: _ESCAPES[found[0]], value) + "'"

    def same(self, left: str, right: str) -> str:
        return f"{left} <=> {right}"

    def time_kind(self, data_type: str) -> TimeKind | None:
        return next((kind for kind, name in self.time_types.items() if name == data_type.lower()), None)

    def epoch_seconds(self, column: TimeColumn) -> str:
        if column.kind == "date":
            return f"unix_date({column.sql}) * 86400L"
        if column.kind == "naive":
            return f"timestampdiff(second, timestamp_ntz '1970-01-01 00:00:00', {column.sql})"
        return f"unix_seconds({column.sql})"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        # As JSON, because a hash of several values skips NULLs and takes no map.
        values = ", ".join(f"{alias}.{self.quote(column.name)}" for column in columns)
        return f"sum(cast(xxhash64(to_json(struct({values}), {_EXACT_TIMES})) as decimal(38, 0)))"

    def comparable(self, value: str, column: Column) -> str:
        return f"to_json({value})" if re.search(r"\bmap<|\bvariant\b", column.dtype.lower()) else value

    def list_schemas(self, database: str | None) -> str:
        return f"show schemas in {self.quote(database)}" if database else "show schemas"

    def list_relations(self, schema: Relation) -> str:
        return f"show table extended in {schema.without_identifier().render()} like '*'"

    def listed_relations(self, rows: Sequence[Sequence[Any]]) -> Sequence[Sequence[Any]]:
        relations = []
        for _, name, is_temporary, information in rows:
            # Reversed, so that a line of a comment or of a view's text does not stand in for the first.
            facts = dict(reversed(re.findall(r"^(Type|Provider): (\w+)$", information, re.MULTILINE)))
            kind = facts["Type"].lower() if facts.get("Type") in ("VIEW", "MATERIALIZED_VIEW") else "table"
            if not is_temporary:
                relations.append((name, kind, facts.get("Provider", "").lower() or None))
        return relations

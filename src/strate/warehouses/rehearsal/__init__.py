"""`--local`: a cloud warehouse's names, types and dialect, with the standard statements that DuckDB runs.

Statements are written in the warehouse's dialect like the user's SQL around them, so the connection translates
everything in one place.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError

from strate.errors import StrateError
from strate.planning.partitions import partition_columns
from strate.templating.column import Column
from strate.templating.relation import Policy, Relation
from strate.warehouses import duckdb
from strate.warehouses.design import Design
from strate.warehouses.expressions import TimeColumn, TimeKind
from strate.warehouses.standard import Warehouse

LISTING = re.compile(r"list (schemas|relations) of (\[.*\])")
"""Not SQL: only the connection knows which of the file's schemas stand for which database."""
_MAX_PARTITION = re.compile(r"\b_dbt_max_partition\b", re.IGNORECASE)
_DUCKDB = duckdb.WAREHOUSE


@cache
def type_in(data_type: str, read: str, write: str) -> str:
    try:
        return exp.DataType.build(data_type, dialect=read).sql(write)
    except SqlglotError:
        return data_type


class Rehearsal(Warehouse):
    locking = "file"
    has_grants = bills = False
    most_fused_batches = _DUCKDB.most_fused_batches
    # The cloud warehouses enforce no other.
    constraint_types = frozenset({"not_null"})

    def __init__(self, cloud: Warehouse) -> None:
        if not cloud.bills:
            hint = "It is for BigQuery, Snowflake, Databricks and Spark. Leave it out, or choose such a target."
            raise StrateError(f"--local does not rehearse {cloud.dialect.name}.", hint=hint)
        self._cloud = cloud
        self.dialect = replace(cloud.dialect, case_sensitive=False, complete_profile=self._complete_profile)
        vars(self).update({name: getattr(cloud, name) for name in ("grammar", "demands_all_columns")})
        # BigQuery's own type for these has more digits than DuckDB holds.
        vars(self)["types"] = {**cloud.types, "huge": _DUCKDB.types["huge"]}

    def _complete_profile(self, settings: dict[str, Any]) -> dict[str, Any]:
        named = {"database": settings.get("database") or "local"} if self._cloud.dialect.has_databases else {}
        return self._cloud.dialect.complete_profile(settings | named)

    def text(self, value: str) -> str:
        return self._cloud.text(value)

    def truncated(self, value: str, unit: str, data_type: str | None) -> str:
        return self._cloud.truncated(value, unit, data_type)

    def fixture_value(self, value: object, data_type: str) -> str:
        return self._cloud.fixture_value(value, data_type)

    def time_kind(self, data_type: str) -> TimeKind | None:
        return _DUCKDB.time_kind(type_in(data_type, self.grammar, "duckdb"))

    def time_literal(self, text: str, kind: TimeKind) -> str:
        return self.cast(f"'{text}'", type_in(_DUCKDB.time_types[kind], "duckdb", self.grammar))

    def epoch_seconds(self, column: TimeColumn) -> str:
        return f"(epoch_us({column.sql}) / 1000000)"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        return f"sum(md5_number_lower({self.cast(alias, self.types['text'])}))"

    def is_single_precision(self, column: Column) -> bool:
        return type_in(column.dtype, self.grammar, "duckdb") == "REAL"

    def stage(self, staging: Relation, query: str, design: Design, target: Relation | None = None) -> list[str]:
        if target and (columns := partition_columns(design.config)):
            query = _MAX_PARTITION.sub(lambda _: f"(select max({columns[0]}) from {target.render()})", query)
        return super().stage(staging, query, design, target)

    def create_table(
        self, relation: Relation, query: str, design: Design, existing: Relation | None = None
    ) -> list[str]:
        return super().create_table(relation, _MAX_PARTITION.sub("null", query), design, existing)

    def retype_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        return [f"alter table {relation.render()} alter column {self.quote(name)} set data type {data_type}"]

    def list_schemas(self, database: str | None) -> str:
        return f"list schemas of {json.dumps([database, None])}"

    def list_relations(self, schema: Relation) -> str:
        return f"list relations of {json.dumps([schema.database, schema.schema])}"


def on_duckdb(relation: Relation) -> Relation:
    return replace(relation, dialect=_DUCKDB.dialect, quote_policy=Policy())


def skipped_options(warehouse: Warehouse, config: Mapping[str, Any]) -> set[str]:
    """What says how a table is stored or who may read it. None of it changes a row."""
    shaping = re.compile("partition|merge|matched|alias|overwrite_columns")
    return {
        key for key in {*warehouse.dialect.config_keys, "grants"} if config.get(key) and not shaping.search(key)
    } | ({"partition_by"} if config.get("partition_by") else set())

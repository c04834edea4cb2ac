"""Incremental models that are built twice, with the rows that the second build must leave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from strate.backends import backend_named
from strate.backends.strategies import Strategy
from tests.conformance.sql import DATE, INT, TEXT, select

D1, D2, D3 = (date(2024, 1, day) for day in (1, 2, 3))
COLUMNS = {"id": INT, "dt": DATE, "val": TEXT}
OLD = [(1, D1, "old"), (2, D2, "old"), (3, D2, "old")]
NEW = [(2, D2, "new"), (4, D3, "new")]
UPSERTED = [OLD[0], OLD[2], *NEW]
NULLS = {"old": [*OLD, (None, None, "old")], "new": [(None, None, "new")], "expected": [*OLD, (None, None, "new")]}
# The insert fails on the text in `id`, after the delete has found its rows.
SPOILED = {"new_columns": COLUMNS | {"id": TEXT}, "new": [("x", D2, "new")], "expected": OLD, "error": ""}
WIDER, NARROWER = COLUMNS | {"extra": INT}, {"id": INT, "dt": DATE, "extra": INT}
KEY = {"unique_key": "id"}
BY_DAY = {"field": "dt", "data_type": "date"}
PARTITIONED = {
    "bigquery": {"partition_by": BY_DAY},
    "spark": {"partition_by": "dt"},
    "databricks": {"partition_by": "dt"},
}


def bigquery(listed: Sequence[str] = (), **partition_by: Any) -> dict[str, dict]:
    return {"bigquery": {"partition_by": BY_DAY | partition_by, "partitions": list(listed), "cluster_by": "val"}}


@dataclass(frozen=True)
class Case:
    name: str
    strategy: str
    expected: Sequence[tuple]
    config: Mapping[str, Any] = field(default_factory=dict)
    on: Mapping[str, Mapping[str, Any]] | None = None
    """The only warehouses that it runs on, each with more config. By default, all that have the strategy."""
    old: Sequence[tuple] = tuple(OLD)
    new: Sequence[tuple] | str = tuple(NEW)
    columns: Mapping[str, str] = field(default_factory=COLUMNS.copy)
    new_columns: Mapping[str, str] | None = None
    read: str = "id, dt, val"
    error: str | None = None
    """Part of the message with which the second build must fail."""

    def runs_on(self, warehouse: str) -> bool:
        return isinstance(backend_named(warehouse).strategies.named[self.strategy], Strategy) and (
            not self.on or warehouse in self.on
        )

    def query(self, step: int) -> str:
        if step == 1:
            return select(self.columns, self.old)
        return self.new if isinstance(self.new, str) else select(self.new_columns or self.columns, self.new)


def on(*warehouses: str) -> dict[str, dict]:
    return {warehouse: {} for warehouse in warehouses}


def changed(mode: str) -> dict[str, str]:
    return KEY | {"on_schema_change": mode}


CASES = [
    Case("append", "append", [*OLD, *NEW]),
    Case("append_empty", "append", OLD, new=[]),
    Case(
        "append_by_name",
        "append",
        [*OLD, NEW[1]],
        new_columns={"val": TEXT, "dt": DATE, "id": INT},
        new=[("new", D3, 4)],
    ),
    Case("merge", "merge", UPSERTED, KEY),
    Case("merge_without_key", "merge", [*OLD, *NEW], {"meta": {"strate": {"allow": ["merge-without-key"]}}}),
    Case("merge_two_keys", "merge", [*OLD, (2, D3, "new")], {"unique_key": ["id", "dt"]}, new=[(2, D3, "new")]),
    Case("merge_empty", "merge", OLD, KEY, new=[]),
    Case("merge_null_key", "merge", config=KEY, **NULLS),
    Case("merge_repeated_key", "merge", OLD, KEY, new=[(2, D2, "a"), (2, D2, "b")], error="id = 2"),
    Case(
        "merge_update_columns",
        "merge",
        [OLD[0], (2, D2, "new"), OLD[2]],
        KEY | {"merge_update_columns": ["val"]},
        new=[(2, D3, "new")],
    ),
    Case(
        "merge_predicates",
        "merge",
        [*UPSERTED, (1, D1, "new")],
        KEY | {"incremental_predicates": ["DBT_INTERNAL_DEST.id = 2 or DBT_INTERNAL_DEST.id = 3"]},
        new=[(1, D1, "new"), *NEW],
    ),
    Case("delete_insert", "delete+insert", UPSERTED, KEY),
    Case("delete_insert_group", "delete+insert", [OLD[0], *NEW], {"unique_key": "dt"}),
    Case("delete_insert_two_keys", "delete+insert", UPSERTED, {"unique_key": ["id", "dt"]}),
    Case("delete_insert_empty", "delete+insert", OLD, KEY, new=[]),
    Case("delete_insert_null_key", "delete+insert", config=KEY, **NULLS),
    Case("delete_insert_failure", "delete+insert", config={"unique_key": "dt"}, **SPOILED),
    Case("overwrite_partitions", "insert_overwrite", [OLD[0], *NEW], on=PARTITIONED),
    Case("overwrite_partitions_empty", "insert_overwrite", OLD, on=PARTITIONED, new=[]),
    Case("overwrite_null_partition", "insert_overwrite", on=PARTITIONED, **NULLS),
    Case("overwrite_partitions_failure", "insert_overwrite", on=PARTITIONED, **SPOILED),
    Case("overwrite_table", "insert_overwrite", NEW, on=on("snowflake", "spark", "databricks")),
    Case("overwrite_table_empty", "insert_overwrite", [], on=on("snowflake", "spark", "databricks"), new=[]),
    Case("overwrite_table_failure", "insert_overwrite", on=on("snowflake", "spark", "databricks"), **SPOILED),
    Case("overwrite_months", "insert_overwrite", NEW, on=bigquery(granularity="month")),
    Case("overwrite_by_copy", "insert_overwrite", [OLD[0], *NEW], on=bigquery(copy_partitions=True)),
    Case("overwrite_listed", "insert_overwrite", [NEW[0]], on=bigquery([f"date '{D1}'", f"date '{D2}'"]), new=NEW[:1]),
    Case("overwrite_outside_list", "insert_overwrite", OLD, on=bigquery([f"date '{D2}'"]), error="outside-partitions"),
    Case(
        "overwrite_ranges",
        "insert_overwrite",
        [OLD[0], *NEW],
        on=bigquery(field="id", data_type="int64", range={"start": 0, "end": 4, "interval": 2}),
        old=[*OLD, (-5, D1, "beyond the range, as 4 is")],
    ),
    *(
        Case(
            f"overwrite_{kind}_hours",
            "insert_overwrite",
            [(2,), (3,)],
            on=bigquery(data_type=kind, granularity="hour"),
            columns=COLUMNS | {"dt": kind},
            old=[(1, "2024-01-01 05:59:59", "old"), (2, "2024-01-01 06:00:00", "old")],
            new=[(3, "2024-01-01 05:00:00", "new")],
            read="id",
        )
        for kind in ("timestamp", "datetime")
    ),
    Case(
        "overwrite_ingestion_time",
        "insert_overwrite",
        [OLD[0], *NEW],
        on=bigquery(time_ingestion_partitioning=True),
        read="id, _PARTITIONDATE as dt, val",
    ),
    Case(
        "max_partition",
        "insert_overwrite",
        [OLD[0], (9, D2, "new")],
        on=bigquery(),
        new="select 9 as id, _dbt_max_partition as dt, 'new' as val",
    ),
    Case(
        "table_options",
        "merge",
        UPSERTED,
        KEY | {"cluster_by": ["dt"]},
        {
            "snowflake": {"transient": False, "copy_grants": True, "query_tag": "it's", "tmp_relation_type": "view"},
            "bigquery": {"partition_by": BY_DAY, "labels": {"team": "a"}, "hours_to_expiration": 2},
        },
    ),
    Case("replace_where", "replace_where", [OLD[0], *NEW], {"incremental_predicates": ["id >= 2"]}),
    Case("replace_where_empty", "replace_where", [OLD[0]], {"incremental_predicates": ["id >= 2"]}, new=[]),
    Case("replace_where_outside", "replace_where", OLD, {"incremental_predicates": ["id >= 3"]}, error="outside"),
    Case("schema_ignore", "merge", UPSERTED, KEY, new_columns=WIDER, new=[(*row, 7) for row in NEW], read="*"),
    Case("schema_fail", "merge", OLD, changed("fail"), new_columns=WIDER, new=[(*NEW[0], 7)], error="is new"),
    Case(
        "schema_append",
        "merge",
        [(*OLD[0], None), (*NEW[0], 7), (*OLD[2], None)],
        changed("append_new_columns"),
        new_columns=WIDER,
        new=[(*NEW[0], 7)],
        read="*",
    ),
    Case(
        "schema_sync",
        "merge",
        [(1, D1, None), (2, D2, 7), (3, D2, None)],
        changed("sync_all_columns"),
        new_columns=NARROWER,
        new=[(2, D2, 7)],
        read="*",
    ),
    Case(
        "schema_retype",
        "merge",
        [(1, "10"), (2, "text")],
        changed("sync_all_columns"),
        columns={"id": INT, "val": INT},
        old=[(1, 10), (2, 20)],
        new_columns={"id": INT, "val": TEXT},
        new=[(2, "text")],
        read="id, val",
    ),
    Case(
        "schema_longer_text",
        "merge",
        [(1, "ab"), (2, "abcdef")],
        KEY,
        on("postgres", "snowflake"),
        columns={"id": INT, "val": "varchar(2)"},
        old=[(1, "ab")],
        new_columns={"id": INT, "val": "varchar(6)"},
        new=[(2, "abcdef")],
        read="id, val",
    ),
]

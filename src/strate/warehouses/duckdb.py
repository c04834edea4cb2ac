"""DuckDB."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import PurePath
from typing import Any

from strate.project.values import listed
from strate.templating.column import Column
from strate.templating.dialect import Dialect
from strate.templating.relation import Relation
from strate.warehouses.design import Design
from strate.warehouses.expressions import TimeColumn
from strate.warehouses.standard import Warehouse


def _complete_profile(settings: dict[str, Any]) -> dict[str, Any]:
    path = str(settings.get("path") or ":memory:")
    if path.startswith(("md:", "motherduck:")):
        catalog = path.partition(":")[2].partition("?")[0] or "my_db"
    else:
        catalog = "memory" if path == ":memory:" else PurePath(path).name.lstrip(".").partition(".")[0]
    return {"schema": "main", "database": catalog} | settings | {"path": path}


def _source_location(relation: Relation, name: str, meta: Mapping[str, Any]) -> str | None:
    template = meta.get("external_location")
    if not template:
        return None
    names = {
        **meta,
        "name": name,
        "identifier": relation.identifier,
        "schema": relation.schema,
        "database": relation.database,
    }
    location = str(template)
    for key, value in names.items():
        for mark in (f"${{{key}}}", f"{{{key}}}", f"%({key})s"):
            location = location.replace(mark, str(value))
    return location if "(" in location or location.startswith("'") else WAREHOUSE.text(location)


def _after_name(definition: str) -> str:
    """A CREATE statement from its column list on. The name before that lacks the database."""
    return re.sub(r'^(?:"[^"]*"|[^("])+', "", definition)


class DuckDB(Warehouse):
    dialect = Dialect(
        name="duckdb",
        complete_profile=_complete_profile,
        target_keys=frozenset({"path", "external_root", "extensions", "disable_transactions"}),
        source_location=_source_location,
        seeds_take_single_quotes=True,
        config_keys=frozenset(
            {"indexes", "merge_update_condition", "merge_insert_condition", "merge_update_set_expressions"}
            | {"merge_on_using_columns", "merge_clauses", "external_location"}
            | {"location", "format", "delimiter", "options", "parquet_read_options", "csv_read_options"}
            | {"json_read_options"}
        ),
        ignored_config_keys=frozenset(
            {"merge_returning_columns", "plugin", "partitioned_by", "sorted_by", "glue_register"}
        ),
    )
    grammar = "duckdb"
    has_grants = False
    bills = False
    locking = "file"
    most_fused_batches = 1000

    def steps(self, column: TimeColumn, origin: int, width: int) -> str:
        return f"((epoch_us({column.sql}) - ({origin * 10**6})) // {width * 10**6})"

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        return f"sum(hash({', '.join(f'{alias}.{self.quote(column.name)}' for column in columns)}))"

    def list_relations(self, schema: Relation) -> str:
        place = (
            f"lower(database_name) = lower({self.literal(schema.database)})"
            f" and lower(schema_name) = lower({self.literal(schema.schema)})"
        )
        return (
            f"select table_name, 'table' from duckdb_tables() where {place}"
            f" union all select view_name, 'view' from duckdb_views() where {place}"
        )

    def list_columns(self, schema: Relation) -> str:
        return (
            "select c.table_name, column_name, data_type, c.comment, coalesce(t.comment, v.comment)"
            " from duckdb_columns() as c left join duckdb_tables() as t on t.table_oid = c.table_oid"
            " left join duckdb_views() as v on v.view_oid = c.table_oid"
            f" where lower(c.database_name) = lower({self.literal(schema.database)})"
            f" and lower(c.schema_name) = lower({self.literal(schema.schema)}) order by column_index"
        )

    def list_obstacles(self, relation: Relation) -> str:
        parts = zip(("database_name", "schema_name", "table_name"), relation.path, strict=True)
        place = " and ".join(f"lower(t.{column}) = lower({self.literal(name)})" for column, name in parts)
        return (
            "select t.sql, i.index_name, i.is_unique, i.sql"
            f" from duckdb_tables() as t join duckdb_indexes() as i using (database_oid, table_oid) where {place}"
        )

    def around_obstacles(
        self, relation: Relation, obstacles: Sequence[Sequence[Any]], changes: list[str], dropped: Sequence[Column]
    ) -> list[str]:
        """A dropped index is in the way until the commit, so the table is made again without its indexes."""
        table, copy = relation.render(), self.temporary(relation, "__strate_copy")
        statements = [
            *self.stage(copy, f"select * from {table}", Design()),
            f"create or replace table {table} {_after_name(obstacles[0][0])}",
            f"insert into {table} select * from {copy.render()}",
            *self.unstage(copy),
            *changes,
        ]
        for _, name, unique, definition in obstacles:
            keys = _after_name(definition)
            used = {word.strip('"').lower() for word in re.findall(r'"[^"]*"|\w+', keys)}
            if used.isdisjoint(column.name.lower() for column in dropped):
                statements.append(f"create {'unique ' if unique else ''}index {self.quote(name)} on {table} {keys}")
        return statements

    def create_indexes(self, relation: Relation, design: Design) -> list[str]:
        statements = []
        for index in design.indexes:
            name = self.quote(f"{relation.identifier}_{sha256(repr(index).encode()).hexdigest()[:8]}")
            unique, columns = "unique " if index.get("unique") else "", ", ".join(listed(index["columns"]))
            statements.append(f"create {unique}index {name} on {relation.render()} ({columns})")
        return statements


WAREHOUSE = DuckDB()

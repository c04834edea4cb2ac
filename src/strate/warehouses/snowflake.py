"""Snowflake."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from strate.errors import StrateError
from strate.planning.writes import ReplaceAll
from strate.project.values import listed
from strate.templating.column import Column
from strate.templating.dialect import Dialect
from strate.templating.relation import Relation
from strate.warehouses.design import Design
from strate.warehouses.expressions import TimeColumn, TimeKind, bracketed, is_name
from strate.warehouses.standard import Warehouse
from strate.warehouses.writing import Transfer

_STAGING = {"table": "temporary table", "transient": "transient table", "view": "temporary view"}


class SnowflakeColumn(Column):
    DECIMALS: ClassVar = Column.DECIMALS | {"number"}

    def is_integer(self) -> bool:
        """Whole numbers are NUMBER(38,0), which templates know as numeric."""
        return False

    def string_size(self) -> int:
        return 16777216 if self.char_size is None else self.char_size


def _config_warnings(config: Mapping[str, Any]) -> list[str]:
    if config.get("tmp_relation_type") == "view" and config.get("incremental_strategy") in (
        "delete+insert",
        "microbatch",
    ):
        return ["tmp_relation_type='view' is not applied: a view could give other rows after the delete than before."]
    return []


class Snowflake(Warehouse):
    dialect = Dialect(
        name="snowflake",
        quotes_by_default=False,
        fold=str.upper,
        case_sensitive=True,
        column_class=SnowflakeColumn,
        target_keys=frozenset({"account", "user", "warehouse", "role", "authenticator", "query_tag", "host"}),
        config_keys=frozenset(
            {"transient", "cluster_by", "automatic_clustering", "copy_grants", "secure", "query_tag"}
            | {"snowflake_warehouse", "tmp_relation_type", "overwrite_columns"}
        ),
        ignored_config_keys=frozenset(
            {"table_format", "external_volume", "base_location_root", "base_location_subpath", "catalog_name"}
            | {"row_access_policy", "table_tag", "target_lag"}
        ),
        config_warnings=_config_warnings,
    )
    grammar = "snowflake"
    transactional_ddl = False
    declares_view_comments = True
    constraint_types = Warehouse.constraint_types - {"check"}
    types: ClassVar = Warehouse.types | {"number": "float", "datetime": "timestamp_ntz"}
    time_types: ClassVar = {"date": "date", "naive": "timestamp_ntz", "aware": "timestamp_tz"}

    # Expressions

    def explain(self, query: str) -> str:
        return f"explain using json {query}"

    def estimated(self, explanation: str) -> tuple[int | None, int | None]:
        totals = json.loads(explanation).get("GlobalStats", {})
        return totals.get("bytesAssigned"), totals.get("partitionsAssigned")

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

    # Catalog

    def list_schemas(self, database: str | None) -> str:
        name = str(database)
        return f"select schema_name from {name if is_name(name) else self.quote(name)}.information_schema.schemata"

    def list_relations(self, schema: Relation) -> str:
        """Not SHOW OBJECTS, which stops at 10,000 rows: a table that it missed would be replaced."""
        tables, views = (
            f"{schema.information_schema(view).render()} where table_schema = {self.text(schema.key[1])}"
            for view in ("tables", "views")
        )
        kind = "case table_type when 'MATERIALIZED VIEW' then 'materialized_view' else 'table' end"
        others = f"select table_name, {kind} as kind from {tables} and table_type <> 'VIEW'"
        return (
            f"with others as ({others}) select * from others"
            f" union all select table_name, 'view' from {views} and table_name not in (select table_name from others)"
        )

    def list_columns(self, schema: Relation) -> str:
        columns, tables = (schema.information_schema(view).render() for view in ("columns", "tables"))
        return (
            f"select c.table_name, c.column_name, c.data_type, c.comment, t.comment from {columns} as c"
            f" join {tables} as t on t.table_schema = c.table_schema and t.table_name = c.table_name"
            f" where c.table_schema = {self.text(schema.key[1])} order by c.ordinal_position"
        )

    # Tables and views

    def temporary(self, relation: Relation, suffix: str) -> Relation:
        """With its schema, since the session's own may not exist."""
        return self.beside(relation, suffix)

    def _staging_type(self, design: Design) -> str:
        kind: str = design.config.get("tmp_relation_type") or "table"
        if kind not in _STAGING:
            raise StrateError(f"tmp_relation_type is '{kind}'.", hint=f"Use one of {', '.join(_STAGING)}.")
        return "table" if _config_warnings(design.config) else kind

    def staging_kind(self, design: Design) -> str:
        return "view" if self._staging_type(design) == "view" else "table"

    def stage(self, staging: Relation, query: str, design: Design, target: Relation | None = None) -> list[str]:
        return [f"create or replace {_STAGING[self._staging_type(design)]} {staging.render()} as {bracketed(query)}"]

    def create_table(
        self, relation: Relation, query: str, design: Design, existing: Relation | None = None
    ) -> list[str]:
        clauses = [self._replace_table(relation, design)]
        if design.has_contract:
            clauses.append(f"({', '.join(self.definitions(design))})")
            names = ", ".join(map(self.declared_name, design.columns.values()))
            query = f"select {names} from {bracketed(query)} as model_rows"
        if keys := ", ".join(listed(design.config.get("cluster_by"))):
            clauses.append(f"cluster by ({keys})")
            # Rows that arrive sorted need no reclustering.
            query = f"select * from {bracketed(query)} as unsorted order by {keys}"
        create = " ".join([*clauses, *_copy_grants(design), "as", bracketed(query)])
        return [*([self.drop(existing)] if existing and not existing.is_table else []), create]

    def _replace_table(self, relation: Relation, design: Design) -> str:
        transient = "" if design.config.get("transient") is False else "transient "
        return f"create or replace {transient}table {relation.render()}"

    def create_view(
        self, relation: Relation, query: str, design: Design, existing: Relation | None = None
    ) -> list[str]:
        start = f"create or replace {'secure ' if design.config.get('secure') else ''}view {relation.render()}"
        columns = (f"{self.quote(name)} comment {self.text(text)}" for name, text in design.comments.items())
        start += f" ({', '.join(columns)})" if design.comments else ""
        create = " ".join([start, *_copy_grants(design), "as", bracketed(query)])
        return [*([self.drop(existing)] if existing and not existing.is_view else []), create]

    def swap_in(self, built: Relation, relation: Relation, design: Design, existing: Relation | None) -> list[str]:
        """A clone replaces the table in one step and copies no data. It starts with reclustering suspended."""
        if not (existing and existing.is_table):
            return super().swap_in(built, relation, design, existing)
        clone = " ".join([self._replace_table(relation, design), "clone", built.render(), *_copy_grants(design)])
        return [clone, *(self._recluster(relation) if design.config.get("cluster_by") else ()), self.drop(built)]

    def after_write(self, relation: Relation, design: Design) -> list[str]:
        wanted = design.config.get("cluster_by") and design.config.get("automatic_clustering")
        return self._recluster(relation) if wanted else []

    def _recluster(self, relation: Relation) -> list[str]:
        return [f"alter table {relation.render()} resume recluster"]

    def drop(self, relation: Relation) -> str:
        return f"drop {self.kind(relation)} if exists {relation.render()}"

    def rename(self, old: Relation, new: Relation) -> str:
        """A bare name would move it to the session's schema."""
        return f"alter {self.kind(old)} {old.render()} rename to {new.render()}"

    def before_model(self, config: Mapping[str, Any]) -> list[str]:
        return [f"use warehouse {name}"] if (name := config.get("snowflake_warehouse")) else []

    def widen_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        return [f"alter table {relation.render()} alter column {self.quote(name)} set data type {data_type}"]

    def retype_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        return self.retype_by_copying(relation, name, data_type)

    def replace_all(self, write: ReplaceAll, transfer: Transfer) -> list[str]:
        return [self.insert(transfer).replace("insert into", "insert overwrite into", 1)]

    # What a finished table is given

    def comment_on_columns(self, relation: Relation, texts: Mapping[str, str]) -> list[str]:
        changes = ", ".join(f"column {self.quote(name)} comment {self.text(text)}" for name, text in texts.items())
        return [] if relation.is_view else [f"alter table {relation.render()} alter {changes}"]

    def list_grants(self, relation: Relation) -> str:
        return f"show grants on {self.kind(relation)} {relation.render()}"

    def granted(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        if row["privilege"] == "OWNERSHIP" or row["granted_to"] != "ROLE":
            return None
        return row["privilege"], row["grantee_name"]

    def grant(self, relation: Relation, privilege: str, grantee: str) -> str:
        return f"grant {privilege} on {self.kind(relation)} {relation.render()} to {grantee}"

    def revoke(self, relation: Relation, privilege: str, grantee: str) -> str:
        return f"revoke {privilege} on {self.kind(relation)} {relation.render()} from role {self.quote(grantee)}"


def _copy_grants(design: Design) -> list[str]:
    return ["copy grants"] if design.config.get("copy_grants") else []


WAREHOUSE = Snowflake()

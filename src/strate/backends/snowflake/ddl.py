"""Snowflake's tables, views, comments and grants."""

from collections.abc import Mapping
from typing import Any

from strate.backends.ddl import Ddl
from strate.backends.snowflake.config import SnowflakeConfig
from strate.backends.table_spec import TableSpec
from strate.errors import StrateError
from strate.sql.text import bracketed
from strate.templating.relation import Relation

_STAGING = {"table": "temporary table", "transient": "transient table", "view": "temporary view"}


class SnowflakeDdl(Ddl):
    def temporary(self, relation: Relation, suffix: str) -> Relation:
        """The name keeps its schema, since the session's own may not exist."""
        return self.beside(relation, suffix)

    def _staging_type(self, spec: TableSpec) -> str:
        kind = SnowflakeConfig.read(spec.config).staging_type
        if kind not in _STAGING:
            raise StrateError(f"tmp_relation_type is '{kind}'.", hint=f"Use one of {', '.join(_STAGING)}.")
        return kind

    def staging_kind(self, spec: TableSpec) -> str:
        return "view" if self._staging_type(spec) == "view" else "table"

    def stage(self, staging: Relation, query: str, spec: TableSpec, target: Relation | None = None) -> list[str]:
        return [f"create or replace {_STAGING[self._staging_type(spec)]} {staging.render()} as {bracketed(query)}"]

    def create_table(
        self, relation: Relation, query: str, spec: TableSpec, existing: Relation | None = None
    ) -> list[str]:
        config = SnowflakeConfig.read(spec.config)
        clauses = [_replace_table(relation, config)]
        if spec.has_contract:
            clauses.append(f"({', '.join(self.definitions(spec))})")
            names = ", ".join(map(self.declared_name, spec.columns.values()))
            query = f"select {names} from {bracketed(query)} as model_rows"
        if keys := ", ".join(config.cluster_by):
            clauses.append(f"cluster by ({keys})")
            # Rows that arrive sorted need no reclustering.
            query = f"select * from {bracketed(query)} as unsorted order by {keys}"
        create = " ".join([*clauses, *_copy_grants(config), "as", bracketed(query)])
        return [*([self.drop(existing)] if existing and not existing.is_table else []), create]

    def create_view(
        self, relation: Relation, query: str, spec: TableSpec, existing: Relation | None = None
    ) -> list[str]:
        config = SnowflakeConfig.read(spec.config)
        start = f"create or replace {'secure ' if config.secure else ''}view {relation.render()}"
        columns = (f"{self.sql.quote(name)} comment {self.sql.text(text)}" for name, text in spec.comments.items())
        start += f" ({', '.join(columns)})" if spec.comments else ""
        create = " ".join([start, *_copy_grants(config), "as", bracketed(query)])
        return [*([self.drop(existing)] if existing and not existing.is_view else []), create]

    def swap_in(self, built: Relation, relation: Relation, spec: TableSpec, existing: Relation | None) -> list[str]:
        """A clone replaces the table in one step and copies no data. It starts with reclustering suspended."""
        if not (existing and existing.is_table):
            return super().swap_in(built, relation, spec, existing)
        config = SnowflakeConfig.read(spec.config)
        clone = " ".join([_replace_table(relation, config), "clone", built.render(), *_copy_grants(config)])
        return [clone, *(self._recluster(relation) if config.cluster_by else ()), self.drop(built)]

    def after_write(self, relation: Relation, spec: TableSpec) -> list[str]:
        config = SnowflakeConfig.read(spec.config)
        return self._recluster(relation) if config.cluster_by and config.automatic_clustering else []

    def _recluster(self, relation: Relation) -> list[str]:
        return [f"alter table {relation.render()} resume recluster"]

    def drop(self, relation: Relation) -> str:
        return f"drop {self.kind(relation)} if exists {relation.render()}"

    def rename(self, old: Relation, new: Relation) -> str:
        """A bare name would move it to the session's schema."""
        return f"alter {self.kind(old)} {old.render()} rename to {new.render()}"

    def before_model(self, config: Mapping[str, Any]) -> list[str]:
        return [f"use warehouse {name}"] if (name := SnowflakeConfig.read(config).warehouse) else []

    def widen_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        return [f"alter table {relation.render()} alter column {self.sql.quote(name)} set data type {data_type}"]

    def retype_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        return self.retype_by_copying(relation, name, data_type)

    def comment_on_columns(self, relation: Relation, texts: Mapping[str, str]) -> list[str]:
        changes = ", ".join(
            f"column {self.sql.quote(name)} comment {self.sql.text(text)}" for name, text in texts.items()
        )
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
        return f"revoke {privilege} on {self.kind(relation)} {relation.render()} from role {self.sql.quote(grantee)}"


def _replace_table(relation: Relation, config: SnowflakeConfig) -> str:
    return f"create or replace {'transient ' if config.transient else ''}table {relation.render()}"


def _copy_grants(config: SnowflakeConfig) -> list[str]:
    return ["copy grants"] if config.copy_grants else []

"""Databricks' tags, upkeep and grants. Its tables and views are made as Spark makes them."""

from collections.abc import Mapping, Sequence
from typing import Any

from strate.backends.databricks.config import DatabricksConfig
from strate.backends.ddl import Ddl
from strate.backends.spark.ddl import SparkDdl
from strate.backends.spark.storage import Storage
from strate.backends.table_spec import TableSpec
from strate.sql.names import unquoted
from strate.templating.column import Column
from strate.templating.relation import Relation


class DatabricksDdl(Ddl):
    def __init__(self, spark: SparkDdl, storage: Storage) -> None:
        super().__init__(spark.sql, spark.capabilities)
        self._spark = spark
        self._storage = storage

    def reconfigure(self, relation: Relation, spec: TableSpec, *, is_new: bool) -> list[str]:
        config = DatabricksConfig.read(spec.config)
        if not is_new and not config.applies_changes:
            return []
        changes = self._storage.pairs("set tags", config.tags)
        if not is_new:
            changes += self._storage.pairs("set tblproperties", config.storage.properties)
            changes += filter(None, [config.storage.liquid_clustering])
        return [f"alter {self.kind(relation)} {relation.render()} {change}" for change in changes]

    def after_write(self, relation: Relation, spec: TableSpec) -> list[str]:
        config = DatabricksConfig.read(spec.config)
        if config.skip_optimize or config.storage.file_format != "delta":
            return []
        if config.storage.liquid_clustering:
            return [f"optimize {relation.render()}"]
        return [f"optimize {relation.render()} zorder by ({', '.join(config.zorder)})"] if config.zorder else []

    def comment_on_columns(self, relation: Relation, texts: Mapping[str, str]) -> list[str]:
        if relation.is_view:
            return super().comment_on_columns(relation, texts)
        return self._spark.comment_on_columns(relation, texts)

    def list_grants(self, relation: Relation) -> str:
        return f"show grants on table {relation.render()}"

    def granted(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        """What is inherited from the schema or the catalog cannot be revoked here."""
        is_own = row["objecttype"] in ("TABLE", "VIEW") and row["actiontype"] != "OWN"
        return (row["actiontype"], row["principal"]) if is_own else None

    def grant(self, relation: Relation, privilege: str, grantee: str) -> str:
        return f"grant {privilege} on table {relation.render()} to {self.sql.quote(unquoted(grantee))}"

    def revoke(self, relation: Relation, privilege: str, grantee: str) -> str:
        return f"revoke {privilege} on table {relation.render()} from {self.sql.quote(grantee)}"

    # These are the same as on Spark.

    def scratch(self, relation: Relation, suffix: str) -> Relation:
        return self._spark.scratch(relation, suffix)

    def staging_kind(self, spec: TableSpec) -> str:
        return self._spark.staging_kind(spec)

    def stage(self, staging: Relation, query: str, spec: TableSpec, target: Relation | None = None) -> list[str]:
        return self._spark.stage(staging, query, spec, target)

    def create_empty(
        self, relation: Relation, columns: Sequence[tuple[str, str]], *, temporary: bool = False
    ) -> list[str]:
        return self._spark.create_empty(relation, columns, temporary=temporary)

    def create_table(
        self, relation: Relation, query: str, spec: TableSpec, existing: Relation | None = None
    ) -> list[str]:
        return self._spark.create_table(relation, query, spec, existing)

    def create_view(
        self, relation: Relation, query: str, spec: TableSpec, existing: Relation | None = None
    ) -> list[str]:
        return self._spark.create_view(relation, query, spec, existing)

    def swap_in(self, built: Relation, relation: Relation, spec: TableSpec, existing: Relation | None) -> list[str]:
        return self._spark.swap_in(built, relation, spec, existing)

    def drop(self, relation: Relation) -> str:
        return self._spark.drop(relation)

    def rename(self, old: Relation, new: Relation) -> str:
        return self._spark.rename(old, new)

    def add_columns(self, relation: Relation, columns: Sequence[Column]) -> list[str]:
        return self._spark.add_columns(relation, columns)

    def rewrite(self, relation: Relation, values: Mapping[str, str], spec: TableSpec) -> list[str]:
        return self._spark.rewrite(relation, values, spec)

    def comment_on_relation(self, relation: Relation, text: str) -> list[str]:
        return self._spark.comment_on_relation(relation, text)

"""Databricks: Spark with catalogs, Delta everywhere, liquid clustering and grants."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from strate.errors import StrateError
from strate.project.values import listed, mapping
from strate.templating.relation import Relation
from strate.warehouses.design import Design
from strate.warehouses.expressions import unquoted
from strate.warehouses.spark import Spark
from strate.warehouses.spark.dialect import TABLE_KEYS
from strate.warehouses.spark.tables import Config
from strate.warehouses.standard import Warehouse

_OWN_KEYS = (
    "auto_liquid_cluster databricks_compute databricks_tags include_full_name_in_path incremental_apply_config_changes"
    " liquid_clustered_by matched_condition merge_with_schema_evolution not_matched_by_source_action"
    " not_matched_by_source_condition not_matched_condition skip_matched_step skip_not_matched_step skip_optimize"
    " source_alias target_alias unique_tmp_table_suffix zorder"
)
_IGNORED_KEYS = (
    "catalog_name compression query_tags row_filter table_format use_safer_relation_operations view_update_via_alter"
)


def _clustering(config: Config) -> str | None:
    if columns := listed(config.get("liquid_clustered_by")):
        return f"cluster by ({', '.join(columns)})"
    return "cluster by auto" if config.get("auto_liquid_cluster") else None


def _idle_configs(config: Config) -> list[str]:
    if config.get("zorder") and (_clustering(config) or (config.get("file_format") or "delta") != "delta"):
        return ["zorder has no effect beside liquid clustering, or on a table that is not Delta."]
    return []


def _complete_profile(settings: dict[str, Any]) -> dict[str, Any]:
    properties = mapping(settings.get("session_properties"), "session_properties")
    return settings | {"database": settings.get("database") or properties.get("databricks.catalog") or "hive_metastore"}


class Databricks(Spark):
    dialect = replace(
        Spark.dialect,
        name="databricks",
        parents=("spark",),
        quotes_by_default=True,
        has_databases=True,
        profile_aliases={"catalog": "database"},
        complete_profile=_complete_profile,
        target_keys=frozenset({"host", "http_path"}),
        config_keys=TABLE_KEYS | frozenset(_OWN_KEYS.split()),
        ignored_config_keys=frozenset(_IGNORED_KEYS.split()),
        fixed_flags={
            "use_concurrent_microbatch": False,
            "use_managed_iceberg": False,
            "use_materialization_v2": False,
            "use_replace_on_for_insert_overwrite": True,
        },
        config_warnings=_idle_configs,
    )
    grammar = "databricks"
    default_format = staging_format = "delta"
    reuses_connections = True
    has_grants = True
    demands_all_columns = False
    longest_name = 255
    constraint_types = Spark.constraint_types | {"primary_key", "foreign_key"}
    upkeep_switches = ("DATABRICKS_SKIP_OPTIMIZE", "databricks_skip_optimize")

    # On Delta the standard statements serve for strate's own tables.
    read_entries = Warehouse.read_entries
    list_entered = Warehouse.list_entered
    add_entries = Warehouse.add_entries
    remove_entries = Warehouse.remove_entries
    move_entries = Warehouse.move_entries
    end_lease = Warehouse.end_lease

    def create_book(self, book: Relation, columns: Mapping[str, str]) -> list[str]:
        """Partitioned, so that writes for different tables do not conflict."""
        [create] = Warehouse.create_book(self, book, columns)
        return [f"{create} using delta partitioned by (table_name)"]

    def table_clauses(self, relation: Relation, config: Config) -> Iterator[str]:
        yield from super().table_clauses(relation, config)
        if clustering := _clustering(config):
            if config.get("partition_by"):
                raise StrateError("A table cannot have both partition_by and liquid clustering.", hint="Keep one.")
            yield clustering

    def location(self, relation: Relation, config: Config) -> str | None:
        if config.get("include_full_name_in_path"):
            relation = relation.replace_path(identifier="/".join(map(str, relation.path)))
        return super().location(relation, config)

    def add_constraints(self, relation: Relation, design: Design) -> list[str]:
        statements, start = super().add_constraints(relation, design), f"alter table {relation.render()}"
        for rule in self.rules(design):
            if rule["type"] == "primary_key":
                statements += [f"{start} alter column {column} set not null" for column in rule["columns"]]
            if rule["type"] in ("primary_key", "foreign_key"):
                statements.append(f"{start} add {self.constraint(rule)}")
        return statements

    def reconfigure(self, relation: Relation, design: Design, *, is_new: bool) -> list[str]:
        config = design.config
        if not is_new and config.get("incremental_apply_config_changes") is False:
            return []
        tags = mapping(config.get("databricks_tags"), "databricks_tags")
        changes = self.pairs("set tags", tags)
        if not is_new:
            changes += [*self.pairs("set tblproperties", self.properties(config)), *filter(None, [_clustering(config)])]
        return [f"alter {self.kind(relation)} {relation.render()} {change}" for change in changes]

    def after_write(self, relation: Relation, design: Design) -> list[str]:
        config = design.config
        if config.get("skip_optimize") or self.file_format(config) != "delta":
            return []
        if _clustering(config):
            return [f"optimize {relation.render()}"]
        columns = listed(config.get("zorder"))
        return [f"optimize {relation.render()} zorder by ({', '.join(columns)})"] if columns else []

    def comment_on_columns(self, relation: Relation, texts: Mapping[str, str]) -> list[str]:
        if relation.is_view:
            return Warehouse.comment_on_columns(self, relation, texts)
        return super().comment_on_columns(relation, texts)

    def list_grants(self, relation: Relation) -> str:
        return f"show grants on table {relation.render()}"

    def granted(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        """What is inherited from the schema or the catalog cannot be revoked here."""
        is_own = row["objecttype"] in ("TABLE", "VIEW") and row["actiontype"] != "OWN"
        return (row["actiontype"], row["principal"]) if is_own else None

    def grant(self, relation: Relation, privilege: str, grantee: str) -> str:
        return f"grant {privilege} on table {relation.render()} to {self.quote(unquoted(grantee))}"

    def revoke(self, relation: Relation, privilege: str, grantee: str) -> str:
        return f"revoke {privilege} on table {relation.render()} from {self.quote(grantee)}"


WAREHOUSE = Databricks()

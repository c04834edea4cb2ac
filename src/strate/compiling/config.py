"""The configs that the engine acts on, with types. Templates still see the node's own mapping."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple, Self

import msgspec

from strate.project.values import listed


class SchemaChange(StrEnum):
    """What happens when the new rows have other columns than the table."""

    IGNORE = "ignore"
    FAIL = "fail"
    APPEND = "append_new_columns"
    SYNC = "sync_all_columns"
    RECREATE = "recreate"
    """Make the table anew. Only seeds do this; `on_schema_change` cannot ask for it."""


class ConfigurationChange(StrEnum):
    APPLY = "apply"
    CONTINUE = "continue"
    FAIL = "fail"


class HardDeletes(StrEnum):
    IGNORE = "ignore"
    INVALIDATE = "invalidate"
    NEW_RECORD = "new_record"


class Hook(NamedTuple):
    sql: str
    in_transaction: bool


class NodeConfig(msgspec.Struct, frozen=True):
    pre_hooks: tuple[Hook, ...]
    post_hooks: tuple[Hook, ...]
    full_refresh: bool | None
    """None leaves it to the command."""
    on_schema_change: SchemaChange
    on_configuration_change: ConfigurationChange
    has_contract: bool
    grants: Mapping[str, list[str]]
    persists_relation_docs: bool
    persists_column_docs: bool
    concurrent_batches: bool | None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        def hooks(key: str) -> tuple[Hook, ...]:
            return tuple(Hook(hook["sql"], bool(hook["transaction"])) for hook in config.get(key, ()))

        docs, on_change = config.get("persist_docs") or {}, config.get("on_configuration_change", "apply")
        # The parser checks on_schema_change only for incremental models, since nothing else reads it.
        is_incremental = config.get("materialized") == "incremental"
        return cls(
            hooks("pre-hook"),
            hooks("post-hook"),
            _optional_flag(config.get("full_refresh")),
            SchemaChange(config["on_schema_change"]) if is_incremental else SchemaChange.IGNORE,
            ConfigurationChange(on_change) if on_change in ("apply", "continue") else ConfigurationChange.FAIL,
            bool(config.get("contract", {}).get("enforced")),
            config.get("grants") or {},
            bool(docs.get("relation")),
            bool(docs.get("columns")),
            _optional_flag(config.get("concurrent_batches")),
        )

    def refreshes(self, asked: bool) -> bool:
        """Whether the node is rebuilt from nothing, given whether the command asks for that."""
        return asked if self.full_refresh is None else self.full_refresh


class MetaColumns(NamedTuple):
    """The columns that a snapshot adds to each record, by their default names."""

    scd_id: str = "dbt_scd_id"
    updated_at: str = "dbt_updated_at"
    valid_from: str = "dbt_valid_from"
    valid_to: str = "dbt_valid_to"
    is_deleted: str = "dbt_is_deleted"


class SnapshotConfig(msgspec.Struct, frozen=True):
    strategy: str
    keys: list[str]
    updated_at: str | None
    check_columns: list[str] | None
    """None checks them all."""
    hard_deletes: HardDeletes
    valid_to_current: str | None
    names: MetaColumns

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        legacy = HardDeletes.INVALIDATE if config.get("invalidate_hard_deletes") else HardDeletes.IGNORE
        return cls(
            config["strategy"],
            listed(config["unique_key"]),
            config["updated_at"],
            None if config["check_cols"] == "all" else listed(config["check_cols"]),
            HardDeletes(config.get("hard_deletes") or legacy),
            config["dbt_valid_to_current"],
            MetaColumns(*(config["snapshot_meta_column_names"].get(name) or name for name in MetaColumns())),
        )

    @property
    def meta_columns(self) -> tuple[str, ...]:
        return self.names if self.hard_deletes is HardDeletes.NEW_RECORD else self.names[:-1]

    def is_current(self, prefix: str = "") -> str:
        """The condition that a stored version has not been closed."""
        column, current = prefix + self.names.valid_to, self.valid_to_current
        return f"({column} is null or {column} = {current})" if current else f"{column} is null"


class SeedConfig(msgspec.Struct, frozen=True):
    delimiter: str
    column_types: Mapping[str, str]
    quote_columns: bool | None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        return cls(str(config["delimiter"]), config["column_types"], _optional_flag(config["quote_columns"]))


class DataTestConfig(msgspec.Struct, frozen=True):
    fail_calc: str
    warn_if: str
    error_if: str
    is_error: bool
    """False if its severity is only `warn`."""
    limit: int | str | None
    store_failures: bool | None
    """None leaves it to the command."""
    stores_as_view: bool

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        return cls(
            config["fail_calc"],
            config["warn_if"],
            config["error_if"],
            str(config["severity"]).lower() == "error",
            config["limit"],
            _optional_flag(config["store_failures"]),
            config["store_failures_as"] == "view",
        )

    def stores(self, asked: bool) -> bool:
        return asked if self.store_failures is None else self.store_failures


def _optional_flag(value: object) -> bool | None:
    return None if value is None else bool(value)

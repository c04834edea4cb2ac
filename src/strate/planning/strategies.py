"""The strategy table: what each strategy name does on each warehouse. No other module knows this."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from strate.errors import StrateError, nearest
from strate.planning.partitions import batches_are_whole_partitions, bigquery_partition, partitions_by_event_time
from strate.planning.writes import (
    Append,
    CustomWrite,
    Partition,
    ReplaceAll,
    ReplaceKeys,
    ReplacePartitions,
    ReplaceWhere,
    Upsert,
    Write,
)
from strate.project.nodes import Node, Project
from strate.project.values import listed, mapping
from strate.templating.library import BUILT_IN_PACKAGE

Config = Mapping[str, Any]


class Strategy(NamedTuple):
    write: Callable[[Config], Write]
    effect: str
    """For the manual."""


class Missing(NamedTuple):
    """A strategy that the warehouse lacks."""

    equivalent: str


class Strategies(NamedTuple):
    default: str
    named: dict[str, Strategy | Missing]
    takes_custom: bool = True
    bills_by_partition: bool = False
    """A table has one typed partition column, and a query pays for each partition that it does not rule out."""


class UnsupportedStrategyError(StrateError):
    pass


def texts(config: Config, key: str) -> tuple[str, ...]:
    return tuple(str(text) for text in listed(config.get(key)) if text)


def predicates(config: Config) -> tuple[str, ...]:
    return texts(config, "predicates") or texts(config, "incremental_predicates")


def _append(config: Config) -> Write:
    return Append()


def _merge(config: Config) -> Write:
    update, exclude = texts(config, "merge_update_columns"), texts(config, "merge_exclude_columns")
    if update and exclude:
        raise StrateError("merge_update_columns and merge_exclude_columns are both set.", hint="Keep one of them.")
    keys = texts(config, "unique_key")
    return Upsert(keys, predicates(config), update, exclude) if keys else Append()


def _duckdb_merge(config: Config) -> Write:
    if config.get("merge_clauses"):
        hint = "Use merge_update_condition, merge_insert_condition and merge_update_set_expressions."
        raise StrateError("merge_clauses is not supported.", hint=hint)
    write = _merge({**config, "unique_key": config.get("merge_on_using_columns") or config.get("unique_key")})
    if not isinstance(write, Upsert):
        return write
    return replace(
        write,
        matched_condition=config.get("merge_update_condition"),
        not_matched_condition=config.get("merge_insert_condition"),
        update_expressions=mapping(config.get("merge_update_set_expressions"), "merge_update_set_expressions"),
    )


def _delete_insert(config: Config) -> Write:
    keys = texts(config, "unique_key")
    return ReplaceKeys(keys, predicates(config)) if keys else Append()


def _duckdb_delete_insert(config: Config) -> Write:
    write = _delete_insert(config)
    if isinstance(write, ReplaceKeys) and "dbt_incremental_target" in " ".join(write.predicates).lower():
        return replace(write, target_alias="DBT_INCREMENTAL_TARGET")
    return write


def _window_narrowed(config: Config) -> Write:
    """The predicates spare old rows of the window, and do not limit the new ones."""
    aliases = ("DBT_INTERNAL_TARGET", "DBT_INCREMENTAL_TARGET", "DBT_INTERNAL_DEST")
    used = next((alias for alias in aliases if alias in " ".join(predicates(config)).upper()), None)
    return ReplaceWhere(predicates(config), checked=False, target_alias=used)


def _window(config: Config) -> Write:
    return ReplaceWhere(checked=False)


def _postgres_microbatch(config: Config) -> Write:
    return _merge(config) if config.get("unique_key") else _window(config)


def _waived(config: Config, rule: str) -> bool:
    return rule in listed(((config.get("meta") or {}).get("strate") or {}).get("allow"))


def _bigquery_overwrite(config: Config) -> Write:
    partition = bigquery_partition(config)
    if partition is None:
        hint = "Add partition_by={'field': 'event_date', 'data_type': 'date'}, with your own column."
        raise StrateError("insert_overwrite needs partition_by on BigQuery.", hint=hint)
    by_copy = bool(config["partition_by"].get("copy_partitions"))
    return ReplacePartitions(
        (partition,), texts(config, "partitions"), by_copy, not _waived(config, "outside-partitions")
    )


def _bigquery_merge(config: Config) -> Write:
    if bigquery_partition(config) and config["partition_by"].get("copy_partitions"):
        raise StrateError("copy_partitions does not work with merge.", hint="Use insert_overwrite, or remove it.")
    return _merge(config)


def _bigquery_microbatch(config: Config) -> Write:
    partition = bigquery_partition(config)
    keeps_no_time = partition and partition.ingestion_time and partitions_by_event_time(config)
    if keeps_no_time and not batches_are_whole_partitions(config):
        cause = (
            "With time_ingestion_partitioning a row keeps only its partition's time, so one batch would erase others."
        )
        raise StrateError(cause, hint="Set the granularity of partition_by to batch_size, or to hour with a timezone.")
    return _window(config)


def _whole_table(config: Config) -> Write:
    return ReplaceAll(texts(config, "overwrite_columns"))


def _spark_overwrite(config: Config) -> Write:
    columns = texts(config, "partition_by") or texts(config, "liquid_clustered_by")
    return ReplacePartitions(tuple(map(Partition, columns))) if columns else ReplaceAll()


def _needs_format(config: Config, what: str, default: str, *formats: str) -> None:
    if (given := config.get("file_format") or default) not in formats:
        cause = f"{what} does not work on {given} files."
        raise UnsupportedStrategyError(
            cause, hint=f"Set file_format to {' or '.join(formats)}, or use insert_overwrite."
        )


def _spark_merge(config: Config) -> Write:
    _needs_format(config, "merge", "parquet", "delta", "iceberg", "hudi")
    return _merge(config)


def _spark_microbatch(config: Config) -> Write:
    if config.get("file_format") not in ("delta", "iceberg") and not config.get("partition_by"):
        hint = "Set partition_by to a column that is no coarser than the batch, or set file_format to delta."
        raise StrateError("On plain files a batch can replace only whole partitions.", hint=hint)
    return _window(config)


def _databricks_merge(config: Config) -> Write:
    _needs_format(config, "merge", "delta", "delta", "hudi")
    action = str(config.get("not_matched_by_source_action") or "").strip()
    if action and action.lower() != "delete" and not action.lower().startswith("update"):
        raise StrateError(f"not_matched_by_source_action is '{action}'.", hint="Use 'delete' or 'update set ...'.")
    keyed = _merge(config)
    write = replace(
        keyed if isinstance(keyed, Upsert) else Upsert(()),
        updates=not _is_on(config, "skip_matched_step"),
        inserts=not _is_on(config, "skip_not_matched_step"),
        matched_condition=config.get("matched_condition"),
        not_matched_condition=config.get("not_matched_condition"),
        by_source_action=action or None,
        by_source_condition=config.get("not_matched_by_source_condition"),
        adds_columns=_is_on(config, "merge_with_schema_evolution"),
        **{alias: config[alias] for alias in ("target_alias", "source_alias") if config.get(alias)},
    )
    return Append() if write == Upsert(()) else write


def _is_on(config: Config, key: str) -> bool:
    return str(config.get(key)).lower() == "true"


def _databricks_delete_insert(config: Config) -> Write:
    _needs_format(config, "delete+insert", "delta", "delta")
    if not config.get("unique_key"):
        raise StrateError("delete+insert needs a unique_key on Databricks.", hint="Set one, or use append.")
    return ReplaceKeys(texts(config, "unique_key"), source_predicates=texts(config, "incremental_predicates"))


def _replace_where(config: Config) -> Write:
    _needs_format(config, "replace_where", "delta", "delta")
    return ReplaceWhere(predicates(config)) if predicates(config) else Append()


def _databricks_microbatch(config: Config) -> Write:
    _needs_format(config, "microbatch", "delta", "delta")
    return ReplaceWhere(predicates(config))


APPEND = Strategy(_append, "adds the new rows")
MERGE = Strategy(_merge, "updates by `unique_key` and inserts the rest; appends without a key")
DELETE_INSERT = Strategy(_delete_insert, "replaces the rows whose key is in the new rows; appends without a key")
MICROBATCH = Strategy(_window_narrowed, "replaces each batch's window")
OVERWRITE = Strategy(_spark_overwrite, "replaces the partitions in the new rows; the whole table if it has none")
BY_PARTITION = Missing("insert_overwrite to replace whole partitions, or merge with a unique_key")
BY_KEY = Missing("delete+insert with the partition column as unique_key")
BY_WINDOW = Missing("microbatch, or delete+insert with a date column as unique_key")

TABLE: dict[str, Strategies] = {
    "duckdb": Strategies(
        default="delete+insert",
        named={
            "append": APPEND,
            "merge": MERGE._replace(write=_duckdb_merge),
            "delete+insert": DELETE_INSERT._replace(write=_duckdb_delete_insert),
            "insert_overwrite": BY_KEY,
            "replace_where": BY_WINDOW,
            "microbatch": MICROBATCH,
        },
    ),
    "postgres": Strategies(
        default="delete+insert",
        named={
            "append": APPEND,
            "merge": MERGE,
            "delete+insert": DELETE_INSERT,
            "insert_overwrite": BY_KEY,
            "replace_where": BY_WINDOW,
            "microbatch": Strategy(_postgres_microbatch, "replaces each batch's window; with a `unique_key`, merges"),
        },
    ),
    "snowflake": Strategies(
        default="merge",
        named={
            "append": APPEND,
            "merge": MERGE,
            "delete+insert": DELETE_INSERT,
            "insert_overwrite": Strategy(_whole_table, "replaces **the whole table**"),
            "replace_where": BY_WINDOW,
            "microbatch": MICROBATCH,
        },
    ),
    "bigquery": Strategies(
        default="merge",
        takes_custom=False,
        bills_by_partition=True,
        named={
            "append": Missing("merge without a unique_key, which appends (leave incremental_strategy unset)"),
            "merge": MERGE._replace(write=_bigquery_merge),
            "delete+insert": BY_PARTITION,
            "insert_overwrite": Strategy(
                _bigquery_overwrite, "replaces the listed partitions, or those in the new rows"
            ),
            "replace_where": Missing("insert_overwrite with a list of partitions"),
            "microbatch": MICROBATCH._replace(write=_bigquery_microbatch),
        },
    ),
    "databricks": Strategies(
        default="merge",
        named={
            "append": APPEND,
            "merge": Strategy(_databricks_merge, f"{MERGE.effect}; takes conditions and a by-source action"),
            "delete+insert": Strategy(_databricks_delete_insert, "replaces the rows whose key is in the new rows"),
            "insert_overwrite": OVERWRITE,
            "replace_where": Strategy(_replace_where, "replaces the rows that meet `incremental_predicates`"),
            "microbatch": MICROBATCH._replace(write=_databricks_microbatch),
        },
    ),
    "spark": Strategies(
        default="append",
        takes_custom=False,
        named={
            "append": APPEND,
            "merge": Strategy(_spark_merge, f"{MERGE.effect}; not on plain files"),
            "delete+insert": BY_PARTITION,
            "insert_overwrite": OVERWRITE,
            "replace_where": Missing("insert_overwrite with partition_by, or microbatch"),
            "microbatch": MICROBATCH._replace(write=_spark_microbatch),
        },
    ),
}


def strategy_name(warehouse: str, config: Config) -> str:
    name = config.get("incremental_strategy") or "default"
    return TABLE[warehouse].default if name == "default" else str(name)


def write_for(
    warehouse: str, config: Config, has_macro: Callable[[str], bool] = lambda _: False
) -> Write | CustomWrite:
    strategies, name = TABLE[warehouse], strategy_name(warehouse, config)
    strategy = strategies.named.get(name)
    if isinstance(strategy, Strategy):
        return strategy.write(config)
    macro = f"get_incremental_{name.replace('+', '_')}_sql"
    if strategies.takes_custom and has_macro(macro):
        return CustomWrite(macro)
    if strategy:
        raise UnsupportedStrategyError(f"{warehouse} has no {name} strategy.", hint=f"Use {strategy.equivalent}.")
    usable = [known for known, found in strategies.named.items() if isinstance(found, Strategy)]
    way_out = f"Use one of {', '.join(usable)}" + (
        f", or define the macro {macro}." if strategies.takes_custom else "."
    )
    raise UnsupportedStrategyError(
        f"incremental_strategy is '{name}'.", hint=f"{nearest(name, usable)} {way_out}".strip()
    )


def node_write(project: Project, node: Node) -> Write | CustomWrite:
    def has_macro(name: str) -> bool:
        macro = project.library.visible(name, node.package_name)
        return bool(macro and macro.package != BUILT_IN_PACKAGE)

    return write_for(project.workspace.dialect.name, node.config, has_macro)

"""What each strategy does on BigQuery."""

from strate.backends.bigquery.config import BigQueryConfig
from strate.backends.bigquery.partitions import batches_are_whole_partitions, partitions_by_event_time
from strate.backends.strategies import (
    BY_PARTITION,
    MERGE,
    MICROBATCH,
    Config,
    Missing,
    Strategies,
    Strategy,
    merge,
    replace_window,
    texts,
)
from strate.errors import StrateError
from strate.planning.writes import ReplacePartitions, Write
from strate.project.values import listed


def _waived(config: Config, rule: str) -> bool:
    return rule in listed(((config.get("meta") or {}).get("strate") or {}).get("allow"))


def _overwrite(config: Config) -> Write:
    table = BigQueryConfig.read(config)
    if table.partition is None:
        hint = "Add partition_by={'field': 'event_date', 'data_type': 'date'}, with your own column."
        raise StrateError("insert_overwrite needs partition_by on BigQuery.", hint=hint)
    checked = not _waived(config, "outside-partitions")
    return ReplacePartitions((table.partition,), texts(config, "partitions"), table.copy_partitions, checked)


def _merge(config: Config) -> Write:
    if BigQueryConfig.read(config).copy_partitions:
        raise StrateError("copy_partitions does not work with merge.", hint="Use insert_overwrite, or remove it.")
    return merge(config)


def _microbatch(config: Config) -> Write:
    keeps_no_time = BigQueryConfig.read(config).ingestion_partition and partitions_by_event_time(config)
    if keeps_no_time and not batches_are_whole_partitions(config):
        cause = (
            "With time_ingestion_partitioning a row keeps only its partition's time, so one batch would erase others."
        )
        raise StrateError(cause, hint="Set the granularity of partition_by to batch_size, or to hour with a timezone.")
    return replace_window(config)


STRATEGIES = Strategies(
    warehouse="bigquery",
    default="merge",
    takes_custom=False,
    bills_by_partition=True,
    named={
        "append": Missing("merge without a unique_key, which appends (leave incremental_strategy unset)"),
        "merge": MERGE._replace(write=_merge),
        "delete+insert": BY_PARTITION,
        "insert_overwrite": Strategy(_overwrite, "replaces the listed partitions, or those in the new rows"),
        "replace_where": Missing("insert_overwrite with a list of partitions"),
        "microbatch": MICROBATCH._replace(write=_microbatch),
    },
)

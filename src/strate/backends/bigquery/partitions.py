"""BigQuery's `partition_by`, and how its partitions line up with batches."""

from collections.abc import Mapping
from typing import Any

from strate.errors import StrateError
from strate.planning.partitions import partition_columns
from strate.planning.writes import Partition

_ALLOWED = {"data_type": ("date", "timestamp", "datetime", "int64"), "granularity": ("day", "hour", "month", "year")}
_SPANNED_BY = {
    "hour": ("hour", "day", "week", "month", "year"),
    "day": ("day", "week", "month", "year"),
    "month": ("month", "year"),
    "year": ("year",),
}


def typed_partition(config: Mapping[str, Any]) -> Partition | None:
    given = config.get("partition_by")
    if not given:
        return None
    if not isinstance(given, dict) or not given.get("field"):
        raise StrateError(
            f"partition_by is {given!r}.", hint="On BigQuery write {'field': 'day', 'data_type': 'date'}."
        )
    chosen = {key: str(given.get(key) or allowed[0]).lower() for key, allowed in _ALLOWED.items()}
    for key, allowed in _ALLOWED.items():
        if chosen[key] not in allowed:
            raise StrateError(f"partition_by has the {key} '{chosen[key]}'.", hint=f"Use one of {', '.join(allowed)}.")
    if chosen["data_type"] != "int64":
        by_ingestion = bool(given.get("time_ingestion_partitioning"))
        if (chosen["data_type"], chosen["granularity"]) == ("date", "hour"):
            raise StrateError("partition_by cuts a date into hours.", hint="Use the data_type timestamp or datetime.")
        return Partition(given["field"], chosen["data_type"], chosen["granularity"], ingestion_time=by_ingestion)
    try:
        start, end, width = (int(given["range"][key]) for key in ("start", "end", "interval"))
    except (KeyError, TypeError, ValueError):
        raise StrateError("partition_by on int64 needs a range of start, end and interval, as whole numbers.") from None
    if width < 1 or end <= start:
        raise StrateError("partition_by has an empty range.", hint="Make end exceed start, and interval at least 1.")
    return Partition(given["field"], "int64", buckets=(start, end, width))


def partitions_by_event_time(config: Mapping[str, Any]) -> bool:
    return [name.lower() for name in partition_columns(config)] == [str(config.get("event_time")).lower()]


def batches_are_whole_partitions(config: Mapping[str, Any]) -> bool:
    """Whether none of BigQuery's partitions can have rows of two batches."""
    partition = typed_partition(config)
    if not (partition and partition.granularity and partitions_by_event_time(config)):
        return False
    # Partitions of times are cut in UTC. A date is already local.
    is_local = ((config.get("meta") or {}).get("strate") or {}).get("timezone") not in (None, "UTC")
    if is_local and partition.data_type != "date" and partition.granularity != "hour":
        return False
    return config.get("batch_size") in _SPANNED_BY[partition.granularity]


def copies_batches(config: Mapping[str, Any]) -> bool:
    """Whether `copy_partitions` can replace each batch by one copy job."""
    partition = typed_partition(config)
    if not (partition and config["partition_by"].get("copy_partitions")) or partition.ingestion_time:
        return False
    is_batched = config.get("incremental_strategy") == "microbatch"
    return is_batched and partition.granularity == config.get("batch_size") and batches_are_whole_partitions(config)

"""What each strategy does on Spark."""

from strate.backends.strategies import (
    APPEND,
    BY_PARTITION,
    MERGE,
    MICROBATCH,
    Config,
    Missing,
    Strategies,
    Strategy,
    merge,
    replace_window,
    require_format,
    texts,
)
from strate.errors import StrateError
from strate.planning.writes import Partition, ReplaceAll, ReplacePartitions, Write


def _overwrite(config: Config) -> Write:
    columns = texts(config, "partition_by") or texts(config, "liquid_clustered_by")
    return ReplacePartitions(tuple(map(Partition, columns))) if columns else ReplaceAll()


def _merge(config: Config) -> Write:
    require_format(config, "merge", "parquet", "delta", "iceberg", "hudi")
    return merge(config)


def _microbatch(config: Config) -> Write:
    if config.get("file_format") not in ("delta", "iceberg") and not config.get("partition_by"):
        hint = "Set partition_by to a column that is no coarser than the batch, or set file_format to delta."
        raise StrateError("On plain files a batch can replace only whole partitions.", hint=hint)
    return replace_window(config)


OVERWRITE = Strategy(_overwrite, "replaces the partitions in the new rows; the whole table if it has none")

STRATEGIES = Strategies(
    warehouse="spark",
    default="append",
    takes_custom=False,
    named={
        "append": APPEND,
        "merge": Strategy(_merge, f"{MERGE.effect}; not on plain files"),
        "delete+insert": BY_PARTITION,
        "insert_overwrite": OVERWRITE,
        "replace_where": Missing("insert_overwrite with partition_by, or microbatch"),
        "microbatch": MICROBATCH._replace(write=_microbatch),
    },
)

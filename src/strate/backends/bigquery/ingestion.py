"""Tables that are partitioned by ingestion time, which keep their partition field in a pseudo-column."""

from strate.backends.expressions import Expressions
from strate.planning.writes import Partition

INGESTION_TIME = "_PARTITIONTIME"


def stored(partition: Partition, alias: str | None = None) -> str:
    """The partition's value in the table. With ingestion time the field is not a column."""
    prefix = f"{alias}." if alias else ""
    if not partition.ingestion_time:
        return prefix + partition.column
    if (partition.data_type, partition.granularity) == ("date", "day"):
        return f"{prefix}_PARTITIONDATE"
    return (
        prefix + INGESTION_TIME
        if partition.data_type == "timestamp"
        else f"{partition.data_type}({prefix}{INGESTION_TIME})"
    )


def ingestion_value(sql: Expressions, partition: Partition) -> str:
    """The pseudo-column's value for a new row."""
    return sql.truncated(sql.cast(partition.column, "timestamp"), str(partition.granularity), "timestamp")

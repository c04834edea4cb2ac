"""A snapshot's changes are checked before they are written."""

from collections.abc import Sequence

from strate.execution.steps.losses import announce_loss
from strate.execution.warehouse import Warehouse
from strate.messages import Code, Log, described_keys
from strate.planning.node_plan import Versions
from strate.planning.planner import CHANGE_TYPE, KEY_ROWS, Change


def check_versions(warehouse: Warehouse, name: str, rows: str, versions: Versions) -> None:
    query = warehouse.connection.query
    counts = dict(map(tuple, query(f"select {CHANGE_TYPE}, count(*) from {rows} as changes group by 1").rows))
    if counts.get(Change.REPEATED):
        repeated = f"from {rows} as changes where {CHANGE_TYPE} = '{Change.REPEATED}' limit 3"
        found = query(f"select {', '.join(versions.keys)}, {KEY_ROWS} {repeated}").rows
        warn_of_repeated_keys(warehouse.log, name, versions.keys, found)
    announce_loss(warehouse.log, name, "the snapshot", lost=counts.get(Change.DELETE, 0), replaced=versions.current)


def warn_of_repeated_keys(log: Log, name: str, keys: Sequence[str], found: Sequence[Sequence[object]]) -> None:
    cause = f"the query has several rows for one key, and only one of them is recorded: {described_keys(keys, found)}"
    log.warn_or_stop(Code.DUPLICATE_KEYS, f"{name}: {cause}. Keep one row for each key, or widen unique_key.")

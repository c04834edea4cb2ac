"""What `status` and `plan` show of an incremental model that has no batches."""

from typing import Any

import msgspec

from strate.backends.client import WarehouseError
from strate.errors import StrateError
from strate.execution.task import NodeTask
from strate.execution.watermarks.examining import examine
from strate.execution.watermarks.finding import incremental_query, why_unwatched
from strate.execution.watermarks.messages import waiting_text
from strate.execution.watermarks.model import WatchedModel
from strate.execution.watermarks.scanning import UnwatchableError
from strate.planning.history import State
from strate.project.nodes import Node


class Mark(msgspec.Struct, frozen=True):
    """Its fields are the keys in JSON."""

    filters: list[str]
    """What is compared, each as `input.column`."""
    column: str | None
    """The table's own."""
    value: str | None
    """Its greatest."""
    last_run: int | None
    waiting_rows: int | None
    """None if no run has looked yet."""
    waiting_from: str | None
    not_rewound_because: str | None
    advice: str | None
    unwatched_inputs: list[str]
    """Those that no filter is on, such as dimensions."""


class MarkStatus(msgspec.Struct, frozen=True):
    node: Node
    mark: Mark | None = None
    unwatched_because: str | None = None

    def document(self) -> dict[str, Any]:
        """With the keys of a microbatch model, so that one program can read both."""
        batches = {"counts": {state.value: 0 for state in State}, "outdated": 0, "expired": 0, "batches": []}
        own = {"unwatched_because": self.unwatched_because, "watermark": msgspec.to_builtins(self.mark)}
        return {"name": self.node.label, **batches, **own}


def watched_model(task: NodeTask) -> WatchedModel:
    """As the next run would find it."""
    table = task.warehouse.catalog.find(task.project.relation(task.node))
    if reason := why_unwatched(task) or (None if table and table.is_table else "its table is not built yet"):
        raise UnwatchableError(reason)
    try:
        task.send_header()
        return WatchedModel.of(task, incremental_query(task))
    except WarehouseError as error:
        raise UnwatchableError(f"reading its inputs fails ({error.cause.splitlines()[0]})") from None
    except StrateError as error:
        task.warehouse.connection.cancellation.check_cancelled()
        raise UnwatchableError(f"its template fails ({error.cause.splitlines()[0]})") from None


def mark_of(model: WatchedModel, *, scan: bool, is_deep: bool, reads_mark: bool = True) -> Mark:
    """Without `scan`, what is waiting is what the last run found."""
    previous, watched = model.previous, [each.parent for each in model.inputs]
    is_known = all(each.basis in previous.inputs for each in model.inputs)
    waiting = previous.waiting
    if scan:
        waiting, is_known = examine(model, model.scan(is_deep=is_deep)).waiting, is_known or not model.obstacle
    return Mark(
        list(dict.fromkeys(each.described for each in model.inputs)),
        model.mark_column,
        model.mark() if reads_mark else None,
        previous.ran_at,
        waiting.rows if is_known or waiting.rows else None,
        waiting.earliest,
        model.obstacle,
        waiting_text(model, waiting) if waiting.rows else None,
        [parent.label for parent in model.task.project.tables_read(model.task.node) if parent not in watched],
    )


def mark_status(task: NodeTask, *, scan: bool, reads_mark: bool) -> MarkStatus:
    try:
        return MarkStatus(task.node, mark_of(watched_model(task), scan=scan, is_deep=True, reads_mark=reads_mark))
    except UnwatchableError as error:
        return MarkStatus(task.node, unwatched_because=str(error))

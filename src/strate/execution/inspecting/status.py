"""`status`: the state of every batch of a model, as the plan of a repair has it."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from strate.errors import StrateError
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.inspecting.marks import MarkStatus, mark_status
from strate.execution.microbatch.model import BatchedModel
from strate.execution.microbatch.scanning import scanner
from strate.execution.suggestions import run_command
from strate.execution.task import NodeTask
from strate.planning.batches import plan_batches, scope
from strate.planning.history import History, Record, State
from strate.planning.states import known_expired
from strate.planning.windows import Calendar, batch_ids
from strate.project.nodes import Node


class ModelStatus(msgspec.Struct, frozen=True, dict=True):
    node: Node
    calendar: Calendar
    numbers: range
    states: list[State]
    records: list[Record | None]
    outdated: int
    """Batches built by an earlier version of the model."""
    expired: int
    """Batches that stand as built although an input no longer has their rows."""
    unwatched_because: str | None
    repair_command: str

    @cached_property
    def counts(self) -> dict[State, int]:
        return dict.fromkeys(State, 0) | Counter(self.states)

    def document(self) -> dict[str, Any]:
        names = {state: state.value for state in State}
        found = zip(batch_ids(self.calendar, self.numbers), self.states, self.records, strict=True)
        batches = [
            {
                "id": batch_id,
                "state": names[state],
                "rows": record and record.rows,
                "built_at": record and record.built_at,
            }
            for batch_id, state, record in found
        ]
        counts = {names[state]: count for state, count in self.counts.items()}
        notes = {"outdated": self.outdated, "expired": self.expired, "unwatched_because": self.unwatched_because}
        return {"name": self.node.label, "counts": counts, **notes, "batches": batches}


AnyStatus = ModelStatus | MarkStatus


def read_status(executor: Executor, node: Node, *, scan: bool, reads_mark: bool = True) -> AnyStatus:
    def status(task: NodeTask) -> AnyStatus:
        if node.is_microbatch:
            return _status(BatchedModel(task), scan)
        return mark_status(task, scan=scan, reads_mark=reads_mark)

    try:
        with executor.task(NodeResult(node)) as task:
            return task.warehouse.transaction.run(lambda: status(task), keep=False)
    except StrateError as error:
        raise error.at(node.file) from None


def _status(model: BatchedModel, scan: bool) -> ModelStatus:
    schedule, request = model.schedule, replace(model.task.request, repair=True)
    numbers, facts = scope(schedule, request), model.reader(model.table).whole()
    if scan and facts.history:
        scanning = scanner(model, model.compile(model.table))
        facts = scanning.assessed(scanning.ledger.whole(), numbers, {}, is_deep=True)
    states, history = plan_batches(schedule, facts, request).states, facts.history or History()
    expired = facts.assessment.expired if scan else known_expired(schedule.calendar, history)
    records = history.aligned(schedule.calendar, numbers)
    outdated = sum(1 for record in records if record and record.version not in (None, model.version))
    kept = sum(number in numbers for number in expired)
    return ModelStatus(
        model.task.node,
        schedule.calendar,
        numbers,
        list(states.values()),
        records,
        outdated,
        kept,
        _unwatched(model),
        run_command(model.task.project, "--repair", "--select", f"{model.task.node.selector}+"),
    )


def _unwatched(model: BatchedModel) -> str | None:
    if not any(parent.event_time for parent in model.task.project.parents(model.task.node)):
        return "no input has an event_time"
    return model.schedule.settings.unwatched_because

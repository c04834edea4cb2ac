"""`status`: the state of every batch of a model, as the plan of a repair has it."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from strate.errors import StrateError
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.microbatch.model import BatchedModel
from strate.planning.batches import plan_batches, scope
from strate.planning.history import History, Record, State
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
        notes = {"outdated": self.outdated, "expired": self.expired}
        return {"name": self.node.label, "counts": counts, **notes, "batches": batches}


def read_status(executor: Executor, node: Node, *, scan: bool) -> ModelStatus:
    try:
        with executor.task(NodeResult(node)) as task:
            return task.warehouse.transaction.run(lambda: _status(BatchedModel(task), scan), keep=False)
    except StrateError as error:
        raise error.at(node.file) from None


def _status(model: BatchedModel, scan: bool) -> ModelStatus:
    schedule, request = model.schedule, replace(model.task.request, repair=True)
    numbers, reader = scope(schedule, request), model.reader(model.table)
    facts = reader.whole()
    if scan and facts.history:
        reader = model.reader(model.table, model.compile(model.table).inputs)
        facts = reader.scanned(facts, numbers)
    states = plan_batches(schedule, facts, request).states
    stale = [number for number, state in states.items() if state is State.STALE] if facts.scanned else []
    expired = reader.with_expiry(facts, stale).expired
    records = (facts.history or History()).aligned(schedule.calendar, numbers)
    outdated = sum(1 for record in records if record and record.version not in (None, model.version))
    shown = list({**states, **dict.fromkeys(expired, State.BUILT)}.values())
    return ModelStatus(model.task.node, schedule.calendar, numbers, shown, records, outdated, len(expired))

"""One run's watch over a model: scan before the write, compare after it, and say what is waiting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import msgspec

from strate.backends.client import WarehouseError
from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.leftovers import settled_columns
from strate.execution.steps.execute import execute
from strate.execution.steps.protect import refuse_hidden_rows
from strate.execution.task import NodeTask
from strate.execution.watermarks.examining import Examination, examine
from strate.execution.watermarks.finding import Query, incremental_query, why_unwatched
from strate.execution.watermarks.lacking import Lacking
from strate.execution.watermarks.messages import mended_text, waiting_text
from strate.execution.watermarks.model import Scan, WatchedModel
from strate.execution.watermarks.scanning import UnwatchableError
from strate.messages import Code
from strate.planning.changes import with_moved_rows, with_new_rows
from strate.planning.facts import TableFacts
from strate.planning.node_plan import Check, NodePlan, StagedQuery
from strate.planning.segments import NULLS, Doubt
from strate.planning.watch import Obstacle, Waiting, Watch
from strate.project.settings import read_settings
from strate.sql.watermarks import Shape
from strate.state.ledger import ledger_of
from strate.state.warehouse import go_on_without


class Watcher:
    def __init__(self, task: NodeTask) -> None:
        self._task, self._repairs = task, task.request.repair or read_settings(task.node.config).repair
        self._scanned: tuple[WatchedModel, Scan] | None = None
        self._repaired: Examination | None = None
        self._adds_rows = False
        self._rows_by_day: dict[int, int] = {}

    def scan(self, query: Query) -> None:
        """Before the write. A row that arrives later is a change to the next run, whether this one loads it or not."""
        self._adds_rows = True
        with _going_on_unwatched(self._task):
            model = WatchedModel.of(self._task, query)
            self._scanned = model, (scan := model.scan(is_deep=self._repairs))
            # A table that hooks delete from is compared only where rows came, so updates must not hide those.
            shrunk = [change.segment.day for found in scan.found for change in found.changes if change.shrunk_by]
            hooks_delete = model.previous.hooks_delete or self._task.database.has_removed_rows
            is_counted = shrunk and hooks_delete and model.watermark.shape is Shape.ROWS and min(shrunk) != NULLS
            self._rows_by_day = model.rows_by_day(min(shrunk)) if is_counted else {}

    def repair(self, rendering: Rendering, plan: NodePlan, spec: TableSpec) -> int:
        """After the write, since a late row could move the mark past new ones. It gives the rows written."""
        task, written = self._task, []

        def mend(lacking: Lacking) -> None:
            # A policy that no config names would make the rows that it hides look missing.
            refuse_hidden_rows(task.warehouse, plan.table)
            sql, write = lacking.mend()
            facts = TableFacts(plan.facts.existing, tuple(settled_columns(task.warehouse, plan.table)))
            again = replace(plan, facts=facts, stage=StagedQuery(sql), validate=(Check.ROWS,), write=write)
            written.append(execute(task, rendering, again, spec).rows() or 0)

        if self._scanned and (before := self._rows_by_day):
            model, scan = self._scanned
            after = model.rows_by_day(min(before))
            self._scanned = model, scan._replace(found=[with_moved_rows(f, before, after) for f in scan.found])
        if self._repairs and self._scanned:
            self._repaired = examine(*self._scanned, mend)
        return sum(written)

    def finish(self) -> None:
        """After the commit. If the run dies before this, the next one finds the same changes."""
        if not self._adds_rows:
            take_baseline(self._task)
        elif self._scanned:
            with _going_on_unwatched(self._task):
                self._settle(*self._scanned)

    def _settle(self, model: WatchedModel, scan: Scan) -> None:
        task, log = self._task, self._task.warehouse.log
        waiting, baselines, mended = self._repaired or examine(model, scan)
        if mended:
            log.info(f"{task.node.label}: {mended_text(model, mended)}")
        if waiting.rows:
            code = Code.HISTORY_KEPT if waiting.obstacle in (Obstacle.EXPIRED, Obstacle.FALLS) else Code.NEEDS_REPAIR
            log.warn(code, f"{task.node.label}: {waiting_text(model, waiting)}")
        if model.obstacle and task.warehouse.backend.capabilities.admits_other_runs:
            # The run may have loaded rows that came after its scan. They must not pass for late ones.
            pairs = zip(model.inputs, baselines, strict=True)
            baselines = [with_new_rows(own, each.scan(own, None, model.today, only_new=True)) for each, own in pairs]
        hooks_delete = task.database.has_removed_rows
        _record(model, Examination(waiting, baselines), scan.joined, hooks_delete=hooks_delete)


def take_baseline(task: NodeTask, *, has_run_hooks: bool = True) -> None:
    """For a table that has just been made equal to its query."""
    if why_unwatched(task):
        return
    try:
        query = incremental_query(task)
    except StrateError:
        task.warehouse.connection.cancellation.check_cancelled()
        return  # the next run says what is wrong with the template
    with _going_on_unwatched(task, is_silent=True):
        model = WatchedModel.of(task, query)
        baselines = [model.first_findings(each).baseline for each in model.inputs]
        # Elsewhere a row may have come since the table was written, so the next run compares the two once.
        if model.obstacle or not task.warehouse.backend.capabilities.admits_other_runs:
            baselines = [own.settled({segment.day: Doubt.NONE for segment in own.segments}) for own in baselines]
        joined = None if model.obstacle else model.joined_rows()
        hooks_delete = task.database.has_removed_rows or (model.previous.hooks_delete and not has_run_hooks)
        _record(model, Examination(Waiting(), baselines), joined, hooks_delete=hooks_delete)


def note_mark(task: NodeTask) -> None:
    """After a fix of a window. Its rows moved the mark, which must not pass for a run that loaded all before it."""
    watch = task.ledger.watch(task.warehouse, task.project.relation(task.node))
    if watch and watch.mark is not None:
        with _going_on_unwatched(task):
            model = WatchedModel.of(task, incremental_query(task))
            _store(model, msgspec.structs.replace(watch, written=watch.written + 1, mark=model.mark()))


def _record(model: WatchedModel, examined: Examination, joined: int | None, *, hooks_delete: bool) -> None:
    pairs = zip(model.inputs, examined.baselines, strict=True)
    watch = Watch(
        max(time.time_ns() // 1000, model.previous.written + 1),
        int(model.task.request.now.timestamp()),
        {each.basis: each.with_passing(own, model.today) if model.obstacle else own for each, own in pairs},
        examined.waiting,
        model.mark() if model.obstacle else None,
        joined,
        hooks_delete,
    )
    _store(model, watch)


def _store(model: WatchedModel, watch: Watch) -> None:
    task, warehouse = model.task, model.task.warehouse
    try:
        task.ledger.open(warehouse, model.table)
        task.ledger.set_watch(model.table, watch)
    except WarehouseError as error:
        go_on_without(warehouse.log, ledger_of(model.table), error)


@contextmanager
def _going_on_unwatched(task: NodeTask, *, is_silent: bool = False) -> Iterator[None]:
    """Watching must not fail a model that dbt would build. It has to if the failure has spoilt the transaction."""
    way_out = "To stop watching it, set meta.strate.watch to false."
    try:
        with suppress(UnwatchableError):
            yield
    except StrateError as error:
        task.warehouse.connection.cancellation.check_cancelled()
        if task.warehouse.connection.failure:
            error.cause, error.hint = f"Looking for late rows failed. {error.cause}", way_out
            raise
        if not is_silent:
            text = f"{task.node.label}: looking for late rows failed, so there may be some. {error.cause}\n{way_out}"
            task.warehouse.log.warn(Code.WATCH_FAILED, text)

"""Builds a microbatch model: plan, hooks once, the batches, and a swap after a full refresh."""

from contextlib import suppress
from datetime import datetime

from strate.backends.client import WarehouseError
from strate.backends.strategies import node_write
from strate.messages import Code
from strate.planning.plan import Request, plan_batches
from strate.planning.windows import Window, span
from strate.planning.writes import CustomWrite
from strate.project.nodes import Node
from strate.running.events import NodeResult, counted
from strate.running.ledger.recorder import Recorder
from strate.running.ledger.store import ASIDE_SUFFIX
from strate.running.ledger.survey import Survey
from strate.running.materializations.finishing import design_of, finish
from strate.running.materializations.hooks import between_hooks
from strate.running.microbatch import account
from strate.running.microbatch.choosing import plan_for, request_for
from strate.running.microbatch.dispatch import Dispatch
from strate.running.microbatch.queries import BatchQueries
from strate.running.microbatch.template import batch_rendering
from strate.running.microbatch.writer import BatchWriter
from strate.running.rendering import Rendering
from strate.running.run import Run


def build_microbatch(run: Run, node: Node, result: NodeResult) -> None:
    _Build(run, node, result).run()


class _Build:
    def __init__(self, run: Run, node: Node, result: NodeResult) -> None:
        self._run, self._node, self._result = run, node, result
        write = node_write(run.warehouse.strategies, run.project, node)
        assert not isinstance(write, CustomWrite)
        self._write = write
        self._own = Survey(run, node)
        self._aside = Survey(run, node, run.warehouse.ddl.beside(self._own.table, ASIDE_SUFFIX))
        self._own.ledger.read_again()
        self._existing = run.session.find(self._own.table)
        self._request, self._done_before = self._resumed() or (request_for(run, self._own), [])
        self._survey = self._aside if self._request.full_refresh else self._own

    def _resumed(self) -> tuple[Request, list[Window]] | None:
        """On a retry, only the failed batches, if the table that holds the others is still there."""
        earlier = self._run.earlier.get(self._node.unique_id, {})
        batches = earlier.get("batch_results") or {}
        done, failed = (
            [Window(*map(datetime.fromisoformat, w)) for w in batches.get(key, ())] for key in ("successful", "failed")
        )
        was_aside = bool(earlier.get("adapter_response", {}).get("built_aside"))
        if not (done and failed) or (self._aside if was_aside else self._own).history is None:
            return None
        return Request(self._run.now, self._run.window, was_aside, self._run.options.repair, failed), done

    def run(self) -> None:
        run, survey, result = self._run, self._survey, self._result
        if not (self._done_before and survey is self._aside):
            self._clear_aside()
        # A pre-hook may attach or load an input, so it runs before anything is scanned.
        unscanned = plan_batches(survey.schedule, self._request, survey.history, {}).reasons
        first = min(unscanned, default=survey.schedule.first)
        opening = self._hook_rendering(first, incremental=survey.history is not None)
        self._design = design_of(opening)
        between_hooks(opening, lambda: None, after=False)
        plan = plan_for(survey, self._request)
        numbers = list(plan.reasons)[-1:] if run.options.empty else list(plan.reasons)
        last = max(numbers, default=first)
        account.before(survey, plan)
        recorder, queries = Recorder(survey, plan), BatchQueries(survey)
        recorder.start()
        account.warn_of_erasing(survey, plan)
        writer = BatchWriter(survey, queries, recorder, self._write, self._design, is_aside=survey is self._aside)
        # With no batch to build there must still be a table for the children to read.
        statements = queries.statements(numbers) or ([] if writer.exists else [range(first, first)])
        dispatch = Dispatch(survey, writer, statements, result)
        dispatch.run()
        survey.ledger.history.drop_superseded()
        result.facts["built_aside"] = survey is self._aside
        account.fill_in(result, survey, plan, dispatch, self._done_before)
        if not (dispatch.errors and (survey is self._aside or not dispatch.built or run.cancelled.is_set())):
            between_hooks(self._hook_rendering(last, incremental=True), self._conclude, before=False)
        if recorder.active and not dispatch.errors:
            account.warn_of_later_batches(self._own, plan)
            account.left_to_repair(self._own, plan)

    def _clear_aside(self) -> None:
        """What a failed or killed full refresh left."""
        if self._run.session.find(self._aside.table):
            self._run.session.drop(self._aside.table)
            self._aside.ledger.read_again()
        self._aside.ledger.void()

    def _hook_rendering(self, number: int, *, incremental: bool) -> Rendering:
        numbers = range(number, number + 1)
        return batch_rendering(
            self._run, self._node, self._own.schedule, numbers, self._own.table, incremental=incremental
        )

    def _conclude(self) -> None:
        run, session, table = self._run, self._run.session, self._own.table
        if self._survey is self._aside:
            self._warn_of_dropped_rows()
            # In this order, a crash between statements leaves the table unrecorded, never wrongly recorded.
            self._own.ledger.void()
            session.run(run.warehouse.ddl.swap_in(self._aside.table, table, self._design, self._existing))
            session.dropped(self._aside.table)
            self._aside.ledger.hand_over(self._own.ledger)
        finish(run, self._node, session.created(table, "table"), self._design, is_new=self._survey is self._aside)

    def _warn_of_dropped_rows(self) -> None:
        run, kept = self._run, self._result.successful_batches
        if run.window and kept and not run.options.empty and self._own.history is not None:
            dropped, rows = 0, run.warehouse.dml.stored_rows(self._own.table, self._node.config)
            with suppress(WarehouseError):  # the old table may lack the event time
                dropped = run.session.query(f"select count(*) from {rows} as old_rows").value
                dropped -= self._own.own_rows().count(span(kept))
            if dropped:
                text = f"A full refresh keeps only the window, so {counted(dropped, 'row')} outside it went."
                run.log.warn(
                    Code.ROWS_OUTSIDE_REFRESH, f"{self._node.file}: {text} `--repair` builds the other batches again."
                )

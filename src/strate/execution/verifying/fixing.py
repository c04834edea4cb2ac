"""`verify --fix` for one model: compare, write the difference, and compare again."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import NamedTuple

from strate.backends.client import WarehouseError
from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.dry_runs.guard import StatementGuard
from strate.execution.materializations.lifecycle import noting_committed_rows, run_hooks, run_last_hooks
from strate.execution.steps.alter import alter
from strate.execution.steps.protect import refuse_hidden_rows
from strate.execution.steps.stage import staged_query
from strate.execution.steps.validate import check_contract
from strate.execution.table_specs import table_spec
from strate.execution.task import NodeTask
from strate.execution.verifying import advice
from strate.execution.verifying.batch_records import BatchRecords
from strate.execution.verifying.columns import needed_changes, query_rows, table_rows
from strate.execution.verifying.comparison import Fix, Verdict
from strate.execution.verifying.identity import Identity, storage_spec, unwritten_columns
from strate.execution.verifying.patch import Patch
from strate.execution.verifying.verdicts import Examined, examine
from strate.execution.verifying.window import in_window, time_column
from strate.planning.columns import ColumnChanges
from strate.planning.windows import consecutive
from strate.state.ledger import ledger_of
from strate.state.warehouse import go_on_without


class FixRules(NamedTuple):
    ignored: Collection[str]
    """The columns not to compare, in lower case."""
    deletes: bool


def fix_model(task: NodeTask, rules: FixRules) -> Verdict:
    """Call it under the table's lock. The verdict is on the table as it is afterwards."""
    # A template may hold statements for a first build, such as one that empties the table.
    guard = StatementGuard(task.project, task.warehouse, task.node, builds=False, owns_table=False)

    def look() -> Examined:
        with task.database.allowing(guard.allows):
            return task.warehouse.transaction.run(lambda: examine(task, rules.ignored, for_fix=True), keep=False)

    found = look()
    writer = _Writer(task, found, rules, guard)
    try:
        with noting_committed_rows(task, lambda: writer.is_committed):
            writer.run()
            # A row that came after the first look would be on record as loaded.
            found = look() if writer.fix.has_written or writer.fix.has_recorded else found
    except StrateError as error:
        # Without transactional DDL the copy stays, and the write may have taken effect unseen.
        has_copy = writer.is_committed or not task.warehouse.backend.capabilities.transactional_ddl
        if has_copy and writer.fix.kept_in:
            error.hint = f"{error.hint} The old rows are in {writer.fix.kept_in}.".strip()
        raise
    verdict = found.comparison.verdict
    verdict.fix = writer.fix
    advice.advise_after_fix(task, found.comparison, writer.fix)
    return verdict


class _Writer:
    def __init__(self, task: NodeTask, found: Examined, rules: FixRules, guard: StatementGuard) -> None:
        self._task, self._warehouse, self._found, self._rules, self._guard = task, task.warehouse, found, rules, guard
        self._table, self._batches = task.project.relation(task.node), found.batches
        self.fix, self.is_committed = Fix(), False
        self._differing: Collection[int] = ()
        if batches := found.batches:
            # As in a run, only a window lets expired batches go.
            is_named = rules.deletes and task.request.window
            self._differing = batches.stale if is_named else batches.stale - batches.expired
        self._has_rows = bool(self._differing) if batches else not found.comparison.verdict.equal

    def run(self) -> None:
        task, transaction, records = self._task, self._warehouse.transaction, self._records()
        if not (self._has_rows or self._found.comparison.lacks_columns):
            if records:
                transaction.run(lambda: self._record_only(records))
            return
        rendering = self._rendering()
        transaction.run(lambda: self._write(rendering, records))
        if self.fix.has_written:
            run_last_hooks(task, rendering)

    def _records(self) -> BatchRecords | None:
        task, batches = self._task, self._batches
        if not (batches and (numbers := {*self._differing, *batches.equal_but_stale})):
            return None
        try:
            task.ledger.open(self._warehouse, self._table)
        except WarehouseError as error:
            go_on_without(self._warehouse.log, ledger_of(self._table), error)
            return None
        with task.database.allowing(self._guard.allows):
            return self._warehouse.transaction.run(lambda: BatchRecords(batches.model, numbers), keep=False)

    def _rendering(self) -> Rendering:
        """For the post-hooks, which see the last batch that was mended."""
        if not self._batches:
            return Rendering(self._task.compiler, self._task.node)
        model, last = self._batches.model, sorted(self._differing)[-1:]
        numbers = consecutive(last)[0] if last else range(model.schedule.first, model.schedule.first)
        return model.rendering(numbers, self._table, incremental=True)

    def _record_only(self, records: BatchRecords) -> None:
        records.begin()
        records.finish(())
        self.fix = Fix(has_recorded=True)

    def _write(self, rendering: Rendering, records: BatchRecords | None) -> None:
        task, warehouse, transaction = self._task, self._warehouse, self._warehouse.transaction
        spec, query = table_spec(warehouse, rendering), self._found.query
        task.send_header()
        if task.node.is_python_model:
            from strate.execution.python_models.running import query_to_compare

            query = query_to_compare(task)  # the frame that was compared went with its transaction
        refuse_hidden_rows(warehouse, self._table)
        if spec.has_contract:
            check_contract(warehouse, spec, query, with_values=False)
        with ExitStack() as stack:
            staged = stack.enter_context(staged_query(warehouse, query, self._table, storage_spec(task)))
            given, ignored = warehouse.connection.columns(staged), self._found.comparison.verdict.ignored_columns
            changes = needed_changes(task, staged.render(), given, spec, ignored)
            own = {column.name.lower() for column in changes.columns} - {column.name.lower() for column in given}
            compared = [column for column in changes.columns if column.name.lower() not in {*ignored, *own}]
            wanted, stored = query_rows(task, staged.render(), given, changes), table_rows(task, changes)
            inside, batch = self._scope(stored)
            identity = Identity(task, stack, changes.columns, compared, batch)
            rows = identity.differences(wanted, stored, inside)
            patch = Patch(task, identity, rows, changes.columns, compared, deletes=self._rules.deletes)
            patch.check(f"from {stored} as stored where {inside}")
            statements = patch.statements(stored, own, unwritten_columns(task, ignored))
            unsettled = self._unsettled(patch, batch)
            self.fix = fix = patch.fix
            fix.added_columns = [column.name for column in changes.added]
            fix.widened_columns = [column.name for column in (*changes.widened, *changes.retyped)]
            # The copy takes the protection that the table has, so the table must have it first.
            if fix.removed_rows:
                alter(warehouse, self._table, ColumnChanges(changes.columns), spec)
            if kept := patch.keep_old_rows():
                fix.kept_in = kept.render()
            if records:
                records.begin()
                fix.has_recorded = True
            alter(warehouse, self._table, changes, spec)

            def write_and_record() -> None:
                transaction.write(statements)
                transaction.on_commit(self._note_commit)
                if records:
                    records.finish(unsettled)

            if records or len(statements) > 1:
                transaction.change_rows(write_and_record)
            else:
                write_and_record()
        if fix.has_written:
            run_hooks(task, rendering, rendering.config.post_hooks, "post-hook", in_transaction=True)

    def _note_commit(self) -> None:
        self.is_committed = True

    def _scope(self, rows: str) -> tuple[str, str | None]:
        """The condition that a row may be written, and the expression for its batch's position."""
        if not self._batches:
            return in_window(self._task, rows) or "false", None
        sql, calendar = self._warehouse.backend.expressions, self._batches.model.schedule.calendar
        time = time_column(self._task, rows)
        assert time, "A microbatch model has an event_time."
        if not self._differing:
            return "false", None
        runs = consecutive(self._differing)
        inside = " or ".join(f"({sql.within(time, calendar.window(run), calendar.zone)})" for run in runs)
        starts = calendar.starts(range(runs[0].start, runs[-1].stop))
        return f"({inside})", f"case when {inside} then {sql.position(time, starts, calendar.zone)} end"

    def _unsettled(self, patch: Patch, batch: str | None) -> set[int]:
        """The batches that will still differ."""
        if not batch:
            return set()
        query = f"select distinct {batch} as batch from ({patch.unmended()}) as unmended"
        positions = (row[0] for row in self._warehouse.connection.query(query).rows)
        return {min(self._differing) + int(position) for position in positions if position is not None}

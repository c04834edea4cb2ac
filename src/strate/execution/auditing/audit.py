"""One node's audit: its tests, run on the connection that writes."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec

from strate.compiling.config import DataTestConfig
from strate.errors import StrateError
from strate.execution.auditing.rejected import RejectedRows
from strate.execution.error_lines import with_source_line
from strate.execution.events import NodeResult, Status
from strate.execution.grouping import Group, Grouping
from strate.execution.suggestions import command
from strate.execution.table_specs import is_protected
from strate.execution.task import NodeTask, RejectedError
from strate.execution.testing import data_tests
from strate.project.nodes import Node
from strate.sql.statements import mentions
from strate.templating.relation import Relation

_MOST_NAMED = 5


class NodeAudit:
    def __init__(self, task: NodeTask, tests: Sequence[Node], warning_fails: Callable[[Node], bool]) -> None:
        self._task, self._tests, self._warning_fails = task, tests, warning_fails
        self._table = task.project.relation(task.node)
        self._after_undoing: list[Callable[[], None]] = []
        self.is_due = False
        self.results: list[NodeResult] = []
        self.unsure: set[str] = set()
        """The tests that may have read the old table, since they do not reach it only through `ref`."""

    def check(self, candidate: Relation | None = None) -> None:
        task, connection = self._task, self._task.warehouse.connection
        # A write that is still held must not fail in a test's name.
        connection.flush()
        self.is_due, self.results, self._after_undoing = False, [], []
        read, database = candidate or self._table, task.database.for_reading()
        reading = msgspec.structs.replace(
            task,
            request=replace(task.request, store_failures=False),
            database=database,
            inputs=task.inputs.with_stand_in(task.node, read, database),
            audit=None,
        )
        # Storing would commit, so that waits for the outcome.
        plain = [msgspec.structs.replace(test, config=test.config | {"store_failures": False}) for test in self._tests]
        with task.warehouse.transaction.undivided():
            for group in Grouping(task.project, store_failures=False).groups(plain):
                for test in group.nodes:
                    if not connection.failure:  # else the transaction takes no more statements
                        self.results.append(self._run(reading, test, group, read))
        if failed := [result for result in self.results if result.failed]:
            named = [f"  {result.node.label}: {result.message}" for result in failed[:_MOST_NAMED]]
            more = [f"  and {len(failed) - _MOST_NAMED} more"] if failed[_MOST_NAMED:] else []
            cause = "\n".join([f"Held back by its audit, so the new rows are not in {self._table}.", *named, *more])
            is_plain = not (task.request.window or task.request.repair or task.request.full_refresh)
            again = "The next build" if is_plain else "The same command"
            hint = f"Mend the rows, the model or the test. {again}, or `strate retry`, loads them."
            raise RejectedError(cause, hint=hint + _about_parents(task))

    def store_failures(self) -> None:
        """Call it once a rejected write has been undone."""
        for store in self._after_undoing:
            store()

    def _run(self, reading: NodeTask, test: Node, group: Group, read: Relation) -> NodeResult:
        result, connection = NodeResult(reading.project.nodes[test.unique_id]), reading.warehouse.connection
        task = msgspec.structs.replace(reading, node=test, result=result, group=group)
        started, sent = time.monotonic(), connection.usage.statements[:]
        try:
            data_tests.build(task)
        except StrateError as error:
            task.threads.cancellation.check_cancelled()
            cause = connection.failure or error  # that of a shared query comes first
            result.status, result.message = Status.ERROR, with_source_line(str(cause.at(test.file)), test)
        connection.usage.statements[:] = sent
        if result.status is Status.WARN and self._warning_fails(test):
            result.status = Status.FAIL
        if result.status is Status.FAIL:
            with suppress(StrateError):  # the verdict stands without the rows
                result.message = f"{result.message}. {self._keep_rows(task, result.node)}"
        elif not result.failed:
            task.files.remove_rejected(test)
        if result.compiled_code and read != self._table:
            rest, grammar = result.compiled_code.replace(read.render(), "t"), task.warehouse.backend.dialect.grammar
            if rest == result.compiled_code or mentions(rest, str(self._table.identifier), grammar):
                self.unsure.add(test.unique_id)
            result.compiled_code = result.compiled_code.replace(read.render(), self._table.render())
            task.files.save_compiled(test, result.compiled_code)
        result.execution_time = time.monotonic() - started
        return result

    def _keep_rows(self, task: NodeTask, test: Node) -> str:
        if DataTestConfig.of(test.config).stores(self._task.request.store_failures):
            sentence, rest = RejectedRows(task).store()
            self._after_undoing.append(rest)
            return sentence
        if is_protected(task.warehouse, self._task.node):
            return "They are not saved, since the table has policies. --store-failures keeps them in the warehouse."
        return RejectedRows(task).save()


def _about_parents(task: NodeTask) -> str:
    """A row that is corrected in the source stays wrong in an incremental model that has loaded it."""
    above = (task.project.nodes[key] for key in task.project.ancestors([task.node.unique_id]))
    if not (names := sorted(node.selector for node in above if node.materialized == "incremental")):
        return ""
    verify = command(task.project, "verify", "--select", *names)
    return f"\nIf you correct a source, an incremental parent may still hold the old rows. To check: `{verify}`"

"""Works through a model's statements on the free threads. A failure stops only the batches that it belongs to."""

import threading
from collections import deque
from collections.abc import Sequence

from strate.backends.client import Fault, WarehouseError
from strate.errors import StrateError
from strate.messages import Code
from strate.running.events import BatchesDone, NodeResult
from strate.running.ledger.survey import Survey
from strate.running.microbatch.writer import BatchWriter
from strate.running.tasks import working_on

_WHATEVER_THE_DATA = (Fault.INVALID, Fault.MISSING, Fault.DENIED)


class Dispatch:
    def __init__(self, survey: Survey, writer: BatchWriter, statements: Sequence[range], result: NodeResult) -> None:
        self._survey, self._run, self._node = survey, survey.run, survey.node
        self._writer, self._result = writer, result
        self._waiting = deque(statements)
        self._total = sum(map(len, statements))
        self._lock = threading.Lock()
        self._has_written = False
        self.built: list[int] = []
        self.errors: dict[int, str] = {}
        self.rows = self.outside = 0

    def run(self) -> None:
        # The first write runs alone: it makes the table or changes its columns.
        while not self._has_written and (numbers := self._next()) is not None:
            self._write(numbers)
        spare = min(self._run.threads, len(self._waiting)) - 1 if self._waiting and self._may_overlap() else 0
        helpers = [self._run.pool.submit(self._help) for _ in range(spare)]
        try:
            self._drain()
        finally:
            # A helper that has not started is waiting for a thread, which may be this one.
            for helper in helpers:
                if not helper.cancel():
                    helper.result()

    def _may_overlap(self) -> bool:
        wanted = self._node.config["concurrent_batches"]
        if not self._run.warehouse.capabilities.parallel_batches or not self._writer.replaces_windows:
            if wanted:
                self._run.log.warn(
                    Code.IGNORED_CONFIG, f"{self._node.file}: concurrent_batches has no effect on this model here."
                )
            return False
        return not self._survey.template.reads_this if wanted is None else bool(wanted)

    def _help(self) -> None:
        with working_on(self._run, self._node, self._result):
            self._drain()

    def _drain(self) -> None:
        while (numbers := self._next()) is not None:
            self._write(numbers)

    def _next(self) -> range | None:
        with self._lock:
            return self._waiting.popleft() if self._waiting else None

    def _write(self, numbers: range) -> None:
        try:
            written = self._writer.write(numbers)
        except StrateError as error:
            with self._lock:
                self._failed(numbers, error)
        else:
            with self._lock:
                self._has_written = True
                self.built += numbers
                self.rows, self.outside = self.rows + written.rows, self.outside + written.outside
        self._run.emit(BatchesDone(self._node, len(self.built) + len(self.errors), self._total, self.rows))

    def _failed(self, numbers: range, error: StrateError) -> None:
        fault = error.fault if isinstance(error, WarehouseError) else Fault.INVALID
        # A warehouse that stays out of reach would keep each further batch waiting as long.
        hopeless = self._run.cancelled.is_set() or (isinstance(error, WarehouseError) and error.persists)
        if len(numbers) > 1 and not hopeless:
            # Halving finds the batches whose data is at fault. Anything else is reported in the user's own SQL.
            middle = len(numbers) // 2
            singles = [range(number, number + 1) for number in numbers]
            parts = singles if fault in _WHATEVER_THE_DATA else [numbers[:middle], numbers[middle:]]
            self._waiting.extendleft(reversed(parts))
            return
        doomed = [numbers or range(numbers.start, numbers.start + 1)]
        same_for_all = fault in _WHATEVER_THE_DATA and self._survey.template.with_holes is not None
        if hopeless or same_for_all or self._run.options.fail_fast:
            doomed += self._waiting
            self._waiting.clear()
        self.errors.update((number, str(error.at(self._node.file))) for run in doomed for number in run)

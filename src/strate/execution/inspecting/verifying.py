"""`verify`: whether an incremental table equals its query run once over unfiltered inputs."""

from collections.abc import Sequence
from typing import Any

import msgspec

from strate.backends.comparing import SURPLUS, difference
from strate.backends.expressions import TimeColumn
from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.compiling.config import NodeConfig
from strate.errors import StrateError, nearest
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.inputs import find_event_time
from strate.execution.microbatch.model import BatchedModel
from strate.execution.microbatch.queries import BatchQueries
from strate.execution.microbatch.scanning import scanner
from strate.execution.steps.stage import staged_query
from strate.execution.task import NodeTask
from strate.messages import Code
from strate.planning.batches import scope
from strate.planning.history import State
from strate.planning.states import batch_states
from strate.planning.windows import consecutive
from strate.project.nodes import Node
from strate.sql.text import bracketed
from strate.templating.column import Column

_SAMPLES = 5
_BATCH = "strate_compared_batch"


class Verdict(msgspec.Struct):
    name: str
    equal: bool = False
    missing_rows: int = 0
    extra_rows: int = 0
    batches: list[dict[str, Any]] = []
    columns: list[str] = []
    missing_samples: list[list[Any]] = []
    extra_samples: list[list[Any]] = []
    notes: list[str] = []


def verify(executor: Executor, nodes: Sequence[Node], ignored_columns: Sequence[str]) -> list[Verdict]:
    ignored = {name.strip().lower() for names in ignored_columns for name in names.split(",")}

    def verdict_on(node: Node) -> Verdict:
        try:
            with executor.task(NodeResult(node)) as task:
                return task.warehouse.transaction.run(lambda: _Comparison(task, ignored).verdict(), keep=False)
        except StrateError as error:
            return Verdict(node.label, notes=[str(error.at(node.file))])

    return list(executor.threads.pool.map(verdict_on, nodes))


class _Comparison:
    def __init__(self, task: NodeTask, ignored: set[str]) -> None:
        self._task, self._node, self._ignored, self._verdict = task, task.node, ignored, Verdict(task.node.label)
        self._warehouse, self._connection, self._log = task.warehouse, task.warehouse.connection, task.warehouse.log
        self._sql, self._dml = task.warehouse.backend.expressions, task.warehouse.backend.dml
        self._table = task.project.relation(task.node)
        self._stored = self._dml.stored_rows(self._table, task.node.config)
        self._columns: list[Column] = []
        self._widened: set[str] = set()

    def verdict(self) -> Verdict:
        task, node = self._task, self._node
        if not self._warehouse.catalog.find(self._table):
            raise StrateError(f"{self._table} does not exist.", hint="Build it first.")
        if model := BatchedModel(task) if node.is_microbatch else None:
            whole = model.schedule.until(task.request.now)
            query = model.rendering(whole, self._table, incremental=False, filtered=False).sql()
        else:
            query = Rendering(task.compiler, node, members={"is_incremental": lambda: False}).sql()
        task.send_header()
        self._columns = self._compared_columns(self._connection.describe(f"select * from {bracketed(query)} as given"))
        if model:
            self._compare_batches(model, query)
        else:
            if task.request.window:
                text = f"{node.label} has no batches, so all of it is compared, whatever the window."
                self._log.warn(Code.IGNORED_FLAG, text)
            self._compare(self._rows(bracketed(query)), self._rows(self._stored))
        return self._verdict

    def _compared_columns(self, given: list[Column]) -> list[Column]:
        stored, ignored = self._connection.columns(self._table), self._ignored
        self._spelling = {column.name.lower(): column.name for column in given}
        in_table = {column.name.lower() for column in stored}
        for name in ignored - in_table - self._spelling.keys():
            if suggestion := nearest(name, in_table, cutoff=0.8):
                self._log.warn(Code.IGNORED_FLAG, f"{self._node.label} has no column '{name}' to ignore. {suggestion}")
        for side, names in (("table", in_table - self._spelling.keys()), ("query", self._spelling.keys() - in_table)):
            if lone := sorted(names - ignored):
                self._verdict.notes.append(f"Only the {side} has {', '.join(lone)}.")
        shared = [column for column in stored if column.name.lower() in self._spelling.keys() - ignored]
        self._verdict.columns = [column.name for column in shared]
        by_name = {column.name.lower(): column for column in given}
        return [self._lossless(column, by_name[column.name.lower()]) for column in shared]

    def _lossless(self, stored: Column, given: Column) -> Column:
        """A type left over from the first build may cut off fractions or times. Only a contract means it to."""
        stored_time, given_time = (self._sql.time_kind(column.dtype) for column in (stored, given))
        cuts_fraction = stored.is_integer() and (given.is_float() or given.is_numeric())
        cuts_time = stored_time == "date" and given_time in ("naive", "aware")
        if (cuts_fraction or cuts_time) and not NodeConfig.of(self._node.config).has_contract:
            self._widened.add(stored.name)
            return type(given).from_description(stored.name, given.exact_type)
        return stored

    def _rows(self, source: str, extra: str = "0", condition: str = "true") -> str:
        """The compared columns in the types that both sides share, and which batch each row is in."""
        sql, is_table = self._sql, source == self._stored

        def value(column: Column) -> str:
            name = sql.quote(column.name)
            given = self._dml.stored_value(sql.quote(self._spelling[column.name.lower()]), self._node.config)
            if is_table and column.name not in self._widened:
                return name
            return f"{sql.cast(name if is_table else given, column.exact_type)} as {name}"

        values = ", ".join([*map(value, self._columns), f"{extra} as {sql.quote(_BATCH)}"])
        return f"(select {values} from {source} as given where {condition})"

    def _difference(self, wanted: str, found: str) -> str:
        return difference(self._sql, [*self._columns, Column(_BATCH, "integer")], wanted, found)

    def _compare(self, wanted: str, found: str) -> dict[int, tuple[int, int]]:
        """Fill in the verdict, and give the rows missing and extra in each batch that differs."""
        connection, verdict, columns = self._connection, self._verdict, self._columns
        with staged_query(self._warehouse, self._difference(wanted, found), self._table, TableSpec()) as rows:
            sums = (f"sum(case when {SURPLUS} {sign} 0 then abs({SURPLUS}) else 0 end)" for sign in "<>")
            counted = connection.query(f"select c{len(columns)}, {', '.join(sums)} from {rows} group by 1").rows
            by_batch = {int(batch): (int(missing), int(extra)) for batch, missing, extra in counted}
            for sign, samples in (("<", verdict.missing_samples), (">", verdict.extra_samples)) if by_batch else ():
                query = f"select * from {rows} where {SURPLUS} {sign} 0 order by c{len(columns)}, c0 limit {_SAMPLES}"
                samples += [list(row[: len(columns)]) for row in connection.query(query).rows]
        verdict.missing_rows, verdict.extra_rows = (
            sum(counts[side] for counts in by_batch.values()) for side in (0, 1)
        )
        verdict.equal = not by_batch and not verdict.notes
        return by_batch

    def _compare_batches(self, model: BatchedModel, query: str) -> None:
        compiled, calendar = model.compile(self._table), model.schedule.calendar
        reader, queries = scanner(model, compiled), BatchQueries(model, compiled)
        facts, in_scope = reader.ledger.whole(), scope(model.schedule, self._task.request)
        # A batch that was never built is for `status` to report.
        built = [
            number for number, state in batch_states(calendar, in_scope, facts).items() if state is not State.MISSING
        ]
        if unbuilt := len(in_scope) - len(built):
            self._log.warn(
                Code.NOT_COMPARED,
                f"{self._node.label}: {unbuilt} of {len(in_scope)} batches were never built, and are not compared.",
            )
        if not built:
            self._verdict.equal = not self._verdict.notes
            return

        def rows(source: str, time: TimeColumn, numbers: Sequence[int], condition: str = "true") -> str:
            within = " or ".join(
                f"({self._sql.within(time, calendar.window(r), calendar.zone)})" for r in consecutive(numbers)
            )
            return self._rows(source, queries.position(in_scope, time), f"({within}) and {condition}")

        with staged_query(self._warehouse, query, self._table, TableSpec()) as expected:
            time = find_event_time(self._warehouse, self._node, lambda columns: f"select {columns} from {expected}")
            found = rows(self._stored, reader.own.time, built)
            differing = self._compare(rows(expected.render(), time, built), found)
            sliced: set[int] = set()
            for numbers in queries.statements(in_scope[position] for position in differing):
                rebuilt = rows(
                    bracketed(queries.sql(numbers, incremental=True)), time, numbers, queries.belongs(numbers, time)
                )
                still = self._difference(rows(expected.render(), time, numbers), rebuilt)
                sliced.update(
                    int(row[0])
                    for row in self._connection.query(
                        f"select distinct c{len(self._columns)} from ({still}) as still"
                    ).rows
                )
        stale = [in_scope[position] for position in differing if position not in sliced]
        expired = reader.assessed(facts, in_scope, {}, is_deep=True).expired.intersection(stale) if stale else ()
        self._verdict.batches = [
            {"id": calendar.id(in_scope[position]), "cause": "slicing" if position in sliced else "stale"}
            | {"missing_rows": missing, "extra_rows": extra, "expired": in_scope[position] in expired}
            for position, (missing, extra) in sorted(differing.items())
        ]

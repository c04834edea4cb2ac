"""`verify`: whether an incremental table equals its query run once over unfiltered inputs."""

from collections.abc import Sequence
from typing import Any

import msgspec

from strate.backends.comparing import SURPLUS, difference
from strate.backends.expressions import TimeColumn
from strate.backends.table_spec import TableSpec
from strate.errors import StrateError, nearest
from strate.messages import Code
from strate.planning.windows import consecutive
from strate.project.nodes import Node
from strate.running.events import NodeResult
from strate.running.ledger import expiry
from strate.running.ledger.survey import Survey
from strate.running.materializations.staging import staged
from strate.running.microbatch.queries import BatchQueries
from strate.running.microbatch.template import batch_rendering
from strate.running.rendering import Rendering, typed_time
from strate.running.run import Run
from strate.running.tasks import working_on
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


def verify(run: Run, nodes: Sequence[Node]) -> list[Verdict]:
    def verdict_on(node: Node) -> Verdict:
        verdict = Verdict(node.label)
        try:
            with working_on(run, node, NodeResult(node)):
                _Comparison(run, node, verdict).run()
        except StrateError as error:
            verdict.equal = False
            verdict.notes.append(str(error.at(node.file)))
        return verdict

    return list(run.pool.map(verdict_on, nodes))


class _Comparison:
    def __init__(self, run: Run, node: Node, verdict: Verdict) -> None:
        self._run, self._node, self._verdict = run, node, verdict
        self._session, self._warehouse = run.session, run.warehouse
        self._table = run.project.relation(node)
        self._stored = run.warehouse.dml.stored_rows(self._table, node.config)
        self._survey = Survey(run, node) if node.is_microbatch else None
        self._columns: list[Column] = []
        self._widened: set[str] = set()

    def run(self) -> None:
        run, node, survey = self._run, self._node, self._survey
        if not self._session.find(self._table):
            raise StrateError(f"{self._table} does not exist.", hint="Build it first.")
        if survey:
            whole = survey.schedule.until(run.now)
            query = batch_rendering(
                run, node, survey.schedule, whole, self._table, incremental=False, filtered=False
            ).sql()
        else:
            query = Rendering(run, node, members={"is_incremental": lambda: False}).sql()
        self._session.send_header()
        self._columns = self._compared_columns(self._session.describe(f"select * from {bracketed(query)} as given"))
        if survey:
            self._compare_batches(survey, query)
        else:
            if run.window:
                run.log.warn(
                    Code.IGNORED_FLAG, f"{node.label} has no batches, so all of it is compared, whatever the window."
                )
            self._compare(self._rows(bracketed(query)), self._rows(self._stored))

    def _compared_columns(self, given: list[Column]) -> list[Column]:
        stored = self._session.columns(self._table)
        ignored = {name.strip().lower() for names in self._run.options.ignore_columns for name in names.split(",")}
        self._spelling = {column.name.lower(): column.name for column in given}
        in_table = {column.name.lower() for column in stored}
        for name in ignored - in_table - self._spelling.keys():
            if suggestion := nearest(name, in_table, cutoff=0.8):
                self._run.log.warn(
                    Code.IGNORED_FLAG, f"{self._node.label} has no column '{name}' to ignore. {suggestion}"
                )
        for side, names in (("table", in_table - self._spelling.keys()), ("query", self._spelling.keys() - in_table)):
            if lone := sorted(names - ignored):
                self._verdict.notes.append(f"Only the {side} has {', '.join(lone)}.")
        shared = [column for column in stored if column.name.lower() in self._spelling.keys() - ignored]
        self._verdict.columns = [column.name for column in shared]
        by_name = {column.name.lower(): column for column in given}
        return [self._lossless(column, by_name[column.name.lower()]) for column in shared]

    def _lossless(self, stored: Column, given: Column) -> Column:
        """A type left over from the first build may cut off fractions or times. Only a contract means it to."""
        stored_time, given_time = (self._warehouse.expressions.time_kind(column.dtype) for column in (stored, given))
        cuts_fraction = stored.is_integer() and (given.is_float() or given.is_numeric())
        cuts_time = stored_time == "date" and given_time in ("naive", "aware")
        if (cuts_fraction or cuts_time) and not TableSpec(self._node.config).has_contract:
            self._widened.add(stored.name)
            return type(given).from_description(stored.name, given.exact_type)
        return stored

    def _rows(self, source: str, extra: str = "0", condition: str = "true") -> str:
        """The compared columns in the types that both sides share, and which batch each row is in."""
        warehouse, is_table = self._warehouse, source == self._stored

        def value(column: Column) -> str:
            name = warehouse.expressions.quote(column.name)
            given = warehouse.dml.stored_value(
                warehouse.expressions.quote(self._spelling[column.name.lower()]), self._node.config
            )
            if is_table and column.name not in self._widened:
                return name
            return f"{warehouse.expressions.cast(name if is_table else given, column.exact_type)} as {name}"

        values = ", ".join([*map(value, self._columns), f"{extra} as {warehouse.expressions.quote(_BATCH)}"])
        return f"(select {values} from {source} as given where {condition})"

    def _difference(self, wanted: str, found: str) -> str:
        return difference(self._warehouse.expressions, [*self._columns, Column(_BATCH, "integer")], wanted, found)

    def _compare(self, wanted: str, found: str) -> dict[int, tuple[int, int]]:
        """Fill in the verdict, and give the rows missing and extra in each batch that differs."""
        session, verdict, columns = self._session, self._verdict, self._columns
        with staged(session, self._difference(wanted, found), self._table, TableSpec()) as rows:
            sums = (f"sum(case when {SURPLUS} {sign} 0 then abs({SURPLUS}) else 0 end)" for sign in "<>")
            counted = session.query(f"select c{len(columns)}, {', '.join(sums)} from {rows} group by 1").rows
            by_batch = {int(batch): (int(missing), int(extra)) for batch, missing, extra in counted}
            for sign, samples in (("<", verdict.missing_samples), (">", verdict.extra_samples)) if by_batch else ():
                query = f"select * from {rows} where {SURPLUS} {sign} 0 order by c{len(columns)}, c0 limit {_SAMPLES}"
                samples += [list(row[: len(columns)]) for row in session.query(query).rows]
        verdict.missing_rows, verdict.extra_rows = (
            sum(counts[side] for counts in by_batch.values()) for side in (0, 1)
        )
        verdict.equal = not by_batch and not verdict.notes
        return by_batch

    def _compare_batches(self, survey: Survey, query: str) -> None:
        run, scope, queries = self._run, survey.scope(), BatchQueries(survey)
        # A batch that was never built is for `status` to report.
        built = [number for number, state in survey.states(scope).items() if state != "missing"]
        if unbuilt := len(scope) - len(built):
            run.log.warn(
                Code.NOT_COMPARED,
                f"{self._node.label}: {unbuilt} of {len(scope)} batches were never built, and are not compared.",
            )
        if not built:
            self._verdict.equal = not self._verdict.notes
            return

        def rows(source: str, time: TimeColumn, numbers: Sequence[int], condition: str = "true") -> str:
            within = " or ".join(
                f"({self._warehouse.expressions.within(time, survey.calendar.window(r), survey.calendar.zone)})"
                for r in consecutive(numbers)
            )
            return self._rows(source, queries.position(scope, time), f"({within}) and {condition}")

        with staged(self._session, query, self._table, TableSpec()) as expected:
            time = typed_time(run, self._node, lambda columns: f"select {columns} from {expected}")
            found = rows(self._stored, survey.own_rows().time, built)
            differing = self._compare(rows(expected.render(), time, built), found)
            sliced: set[int] = set()
            for numbers in queries.statements(scope[position] for position in differing):
                rebuilt = rows(
                    bracketed(queries.sql(numbers, incremental=True)), time, numbers, queries.belongs(numbers, time)
                )
                still = self._difference(rows(expected.render(), time, numbers), rebuilt)
                sliced.update(
                    int(row[0])
                    for row in self._session.query(
                        f"select distinct c{len(self._columns)} from ({still}) as still"
                    ).rows
                )
        expired = expiry.expired(survey, [scope[position] for position in differing if position not in sliced])
        self._verdict.batches = [
            {"id": survey.calendar.id(scope[position]), "cause": "slicing" if position in sliced else "stale"}
            | {"missing_rows": missing, "extra_rows": extra, "expired": scope[position] in expired}
            for position, (missing, extra) in sorted(differing.items())
        ]

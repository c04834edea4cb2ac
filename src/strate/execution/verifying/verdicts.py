"""`verify`: whether an incremental table equals its query run once over unfiltered inputs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from strate.backends.expressions import TimeColumn
from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.inputs import find_event_time
from strate.execution.microbatch.model import BatchedModel
from strate.execution.microbatch.queries import BatchQueries
from strate.execution.microbatch.scanning import scanner
from strate.execution.steps.stage import staged_query
from strate.execution.table_specs import staging_spec
from strate.execution.task import NodeTask
from strate.execution.verifying import advice
from strate.execution.verifying.comparison import NO_BATCH, NO_TIME, NOT_ASKED, NOT_BUILT, Comparison, Verdict
from strate.execution.verifying.window import in_window
from strate.messages import Code, counted
from strate.planning.batches import scope
from strate.planning.history import State
from strate.planning.states import batch_states
from strate.planning.windows import consecutive
from strate.project.nodes import Node
from strate.sql.text import bracketed

_PLACES = {NO_TIME: "no_event_time", NO_BATCH: "outside_batches", NOT_BUILT: "unbuilt", NOT_ASKED: "outside_window"}


class BatchFindings(NamedTuple):
    model: BatchedModel
    stale: frozenset[int]
    """They differ, and would not if they were built again."""
    expired: frozenset[int]
    """The stale ones whose rows an input no longer has."""
    equal_but_stale: frozenset[int]
    """They equal the query, though a repair would build them again."""


class Examined(NamedTuple):
    comparison: Comparison
    query: str
    batches: BatchFindings | None


def verify(executor: Executor, nodes: Sequence[Node], ignored: Collection[str]) -> list[Verdict]:
    def verdict_on(node: Node) -> Verdict:
        try:
            with executor.task(NodeResult(node)) as task:
                return task.warehouse.transaction.run(lambda: examine(task, ignored), keep=False).comparison.verdict
        except StrateError as error:
            return Verdict(node.label, notes=[str(error.at(node.file))])

    return list(executor.threads.pool.map(verdict_on, nodes))


def examine(task: NodeTask, ignored: Collection[str], *, for_fix: bool = False) -> Examined:
    node, table = task.node, task.project.relation(task.node)
    if not (existing := task.warehouse.catalog.find(table)):
        raise StrateError(f"{table} does not exist.", hint="Build it first.")
    if for_fix and not existing.is_table:
        raise StrateError(f"{table} is not a table yet.", hint="Run the model first.")
    if model := BatchedModel(task) if node.is_microbatch else None:
        whole = model.schedule.until(task.request.now)
        query = model.rendering(whole, table, incremental=False, filtered=False).sql()
    elif node.is_python_model:
        from strate.execution.python_models.running import query_to_compare

        query = query_to_compare(task)
    else:
        query = Rendering(task.compiler, node, members={"is_incremental": lambda: False}).sql()
    task.send_header()
    comparison, batches = Comparison(task, query, ignored, for_fix=for_fix), None
    if model:
        batches = _Batches(task, comparison).compare(model, query, settles=for_fix and not ignored)
    else:
        _compare_whole(task, comparison, query, for_fix=for_fix)
    verdict = comparison.verdict
    verdict.equal = not (verdict.missing_rows or verdict.extra_rows or verdict.notes)
    if not (verdict.equal or for_fix):
        advice.add_descendants(task, verdict)
    return Examined(comparison, query, batches)


def _compare_whole(task: NodeTask, comparison: Comparison, query: str, *, for_fix: bool) -> None:
    verdict, sides = comparison.verdict, {"query": bracketed(query), "table": comparison.stored}
    inside = {side: in_window(task, rows) for side, rows in sides.items()}
    if None in inside.values():
        cause = f"{task.node.label} has no event_time, and no watermark on a time"
        if for_fix:
            hint = "Nothing was written. Set event_time on the model, or leave out the window."
            raise StrateError(f"{cause}, so the fix cannot be kept inside the window.", hint=hint)
        task.warehouse.log.warn(Code.IGNORED_FLAG, f"{cause}, so all of it is compared, whatever the window.")
    elif task.request.window:
        for side, rows in sides.items():
            outside = f"select count(*) from {rows} as given where not coalesce({inside[side]}, false)"
            if count := int(task.warehouse.connection.query(outside).value):
                verdict.left_out[f"{side}_outside_window"] = count
    wanted, found = (comparison.rows(rows, condition=inside[side] or "true") for side, rows in sides.items())
    comparison.note_narrowing(f"(select * from {sides['query']} as given where {inside['query'] or 'true'})")
    if (comparison.compare(wanted, found) or verdict.notes) and not for_fix:
        lost = verdict.extra_rows and comparison.count_lost(wanted, found)
        advice.advise_on_table(task, comparison, lost=lost, in_window=None not in inside.values())


class _Batches:
    def __init__(self, task: NodeTask, comparison: Comparison) -> None:
        self._task, self._node, self._comparison, self._verdict = task, task.node, comparison, comparison.verdict
        self._warehouse, self._connection, self._log = task.warehouse, task.warehouse.connection, task.warehouse.log
        self._sql, self._table = task.warehouse.backend.expressions, task.project.relation(task.node)

    def compare(self, model: BatchedModel, query: str, *, settles: bool) -> BatchFindings:
        """`settles` also looks for equal batches whose inputs have changed, so that no repair builds them again."""
        compiled, calendar = model.compile(self._table), model.schedule.calendar
        reader, queries = scanner(model, compiled), BatchQueries(model, compiled)
        facts, in_scope = reader.ledger.whole(), scope(model.schedule, self._task.request)
        # A batch that was never built is for `status` to report.
        states = batch_states(calendar, in_scope, facts)
        built = [number for number, state in states.items() if state is not State.MISSING]
        if unbuilt := len(in_scope) - len(built):
            self._log.warn(
                Code.NOT_COMPARED,
                f"{self._node.label}: {unbuilt} of {len(in_scope)} batches were never built, and are not compared.",
            )
        verdict, is_whole = self._verdict, self._task.request.window is None
        retained = model.schedule.retained(self._task.request.now)

        def within(time: TimeColumn, numbers: Sequence[int]) -> str:
            runs = (f"({self._sql.within(time, calendar.window(r), calendar.zone)})" for r in consecutive(numbers))
            return f"({' or '.join(runs) or 'false'})"

        def place(time: TimeColumn, in_batch: str) -> str:
            return (
                f"case when {time.sql} is null then {NO_TIME} when {within(time, built)} then {in_batch}"
                f" when {within(time, in_scope)} then {NOT_BUILT} when {within(time, retained)} then {NOT_ASKED}"
                f" else {NO_BATCH} end"
            )

        def rows(source: str, time: TimeColumn, condition: str) -> str:
            return self._comparison.rows(source, place(time, queries.position(in_scope, time)), condition)

        def count_by_place(source: str, time: TimeColumn) -> dict[int, int]:
            query = f"select {place(time, '0')} as place, count(*) from {source} as given group by 1"
            return {int(where): int(count) for where, count in self._connection.query(query).rows}

        with staged_query(self._warehouse, query, self._table, staging_spec(self._warehouse, self._node)) as staging:
            expected, own_time = staging.render(), reader.own.time
            time = find_event_time(self._warehouse, self._node, lambda columns: f"select {columns} from {expected}")
            # With a window, the table is read only inside it.
            counts = {
                "query": count_by_place(expected, time),
                "table": count_by_place(self._comparison.stored, own_time) if is_whole else {},
            }
            # Of the rows that no batch holds, those without a time and those that the table has are compared too.
            strays = [where for where in (NO_TIME, NO_BATCH) if counts["table"].get(where)]
            strays += [NO_TIME] if is_whole and counts["query"].get(NO_TIME) else []

            def compared(time: TimeColumn) -> str:
                also = f" or {place(time, '0')} in ({', '.join(map(str, strays))})" if strays else ""
                return within(time, built) + also

            self._comparison.note_narrowing(f"(select * from {expected} where {within(time, built)})")
            differing = self._comparison.compare(
                rows(expected, time, compared(time)), rows(self._comparison.stored, own_time, compared(own_time))
            )
            self._note_strays(counts, differing, is_whole)
            differing = {position: counts for position, counts in differing.items() if position >= 0}
            sliced: set[int] = set()
            for numbers in queries.statements(in_scope[position] for position in differing):
                rebuilt = rows(bracketed(queries.sql(numbers, incremental=True)), time, queries.belongs(numbers, time))
                sliced |= self._comparison.differing_batches(rows(expected, time, within(time, numbers)), rebuilt)
        stale = [in_scope[position] for position in differing if position not in sliced]
        if stale or settles:
            facts = reader.assessed(facts, in_scope, {}, is_deep=True)
        expired = facts.expired.intersection(stale)
        verdict.batches = [
            {"id": calendar.id(in_scope[position]), "cause": "slicing" if position in sliced else "stale"}
            | {"missing_rows": missing, "extra_rows": extra, "expired": in_scope[position] in expired}
            for position, (missing, extra) in sorted(differing.items())
        ]
        shrinking = {in_scope[position] for position, (missing, extra) in differing.items() if extra > missing}
        is_all_rebuilt = is_whole and not (expired or shrinking or set(counts["table"]) - {0})
        mendable = [number for number in stale if number not in expired]
        advice.advise_on_batches(self._task, self._comparison, calendar, mendable, may_refresh=is_all_rebuilt)
        doubted = {number for number in built if states[number] in (State.STALE, State.FAILED)}
        doubted |= facts.assessment.stale - facts.expired if settles else set()
        equal = set(built) - {in_scope[position] for position in differing}
        unfilled = equal if self._comparison.lacks_columns else ()
        return BatchFindings(model, frozenset({*stale, *unfilled}), frozenset(expired), frozenset(equal & doubted))

    def _note_strays(
        self, counts: dict[str, dict[int, int]], differing: dict[int, tuple[int, int]], is_whole: bool
    ) -> None:
        """Rows outside the batches that were built are a difference or, if the model does not owe them, are counted."""
        verdict, time = self._verdict, self._node.event_time
        (missing, extra), (_, outside) = (differing.get(where, (0, 0)) for where in (NO_TIME, NO_BATCH))
        if missing:
            cause = f"The query has {counted(missing, 'row')} whose {time} is NULL, which no batch holds."
            verdict.notes.append(f"{cause} Give them a time, or filter them out.")
        if extra + outside:
            cause = f"The table has {counted(extra + outside, 'row')} outside every batch that the query does not give."
            verdict.notes.append(f"{cause} No run replaces them.")
        left_out = {
            f"{side}_{_PLACES[where]}": count for side in counts for where, count in counts[side].items() if where
        }
        if is_whole:
            matched = left_out.pop("table_outside_batches", 0) - outside
            left_out["query_outside_batches"] = left_out.get("query_outside_batches", 0) - matched
            left_out["query_no_event_time"] = left_out["table_no_event_time"] = 0
        verdict.left_out = {reason: count for reason, count in sorted(left_out.items()) if count}

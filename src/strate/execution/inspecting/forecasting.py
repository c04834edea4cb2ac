"""`plan`: each model's NodePlan, with what it would read."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

import msgspec

from strate.backends.client import unless_missing
from strate.checking.findings import refuse_errors
from strate.compiling.compiled import CompiledNode
from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.inspecting.costs import Cost, Estimator
from strate.execution.inspecting.marks import Mark, mark_of, watched_model
from strate.execution.inspecting.skips import SkipForecast
from strate.execution.materializations.registry import materialization_of
from strate.execution.microbatch.model import BatchedModel
from strate.execution.microbatch.queries import BatchQueries
from strate.execution.microbatch.scanning import scanner
from strate.execution.refusals import Refusals
from strate.execution.scheduler import prerequisites
from strate.execution.skipping.judging import Judgement
from strate.execution.skipping.slices import days_of, narrowed_sql
from strate.execution.skipping.wanted import is_wanted
from strate.execution.task import NodeTask
from strate.execution.watermarks.scanning import UnwatchableError
from strate.messages import Code
from strate.planning.batches import BatchPlan, names_its_batches
from strate.planning.node_plan import NodePlan, StagedQuery, WriteResult
from strate.planning.planner import expected_result
from strate.planning.skipping import Extent
from strate.planning.windows import consecutive
from strate.project.nodes import Node

_LARGE = {"rows": 100_000, "bytes": 100 * 2**20}


class Input(msgspec.Struct):
    name: str
    filtered: bool
    rows: int | None = None
    """None if the input does not exist yet, or the warehouse is asked for bytes."""
    bytes: int | None = None
    """Of all its columns."""
    partitions: int | None = None
    saving: int | None = None
    """For a large input that is read whole: how much less, in rows or bytes, it would be with an event_time."""


class Forecast(msgspec.Struct):
    """A model's plan as it is printed."""

    name: str
    write: str = ""
    steps: list[str] = []
    fusion: str = "none"
    unfused_because: str | None = None
    statements: int = 1
    batches: list[dict[str, str]] = []
    reasons: dict[str, str] = {}
    """The batches of each reason, in words."""
    kept: list[str] = []
    inputs: list[Input] = []
    cost: Cost = msgspec.field(default_factory=Cost)
    full_refresh: Cost | None = None
    watching: Cost | None = None
    """What counting the recent rows reads, on top of `cost`. Only where the warehouse bills."""
    watermark: Mark | None = None
    unwatched_because: str | None = None
    error: str | None = None
    resource_type: str = "model"
    """Of a seed, a snapshot or a test, only `work` is planned."""
    work: str | None = None
    """Under --skip-unchanged: `unchanged`, `whole`, or such as `2 of 366 days`."""
    because: str | None = None


def forecast(executor: Executor, nodes: Sequence[Node], price_per_tib: float | None) -> list[Forecast]:
    """Parents first, since what a parent would rebuild makes its children stale."""
    nodes = [node for node in executor.prepare(nodes) if not node.is_ephemeral]
    skippable = {node.unique_id for node in nodes if is_wanted(node, executor.request)}
    selected = {n.unique_id: n for n in nodes if n.resource_type == "model" or n.unique_id in skippable}
    waits = prerequisites(executor.project, selected, tests_block=False)
    order = TopologicalSorter({unique_id: sorted(parents) for unique_id, parents in waits.items()})
    if executor.request.repair and executor.backend.capabilities.bills:
        text = "plan does not scan here, so the run may find more batches to repair than the ledger shows."
        executor.log.warn(Code.NOT_SCANNED, text)
    models = {key: node for key, node in selected.items() if node.resource_type == "model"}
    refusals = Refusals(executor.project, executor.backend, models, full_refresh=executor.request.full_refresh)
    forecaster = _Forecaster(executor, price_per_tib, refusals, SkipForecast(executor) if skippable else None)
    return [forecaster.of(selected[unique_id]) for unique_id in order.static_order() if unique_id in selected]


class _Forecaster:
    def __init__(
        self, executor: Executor, price_per_tib: float | None, refusals: Refusals, skips: SkipForecast | None
    ) -> None:
        self._refusals, self._skips = refusals, skips
        self._executor, self._price, self._bills = executor, price_per_tib, executor.backend.capabilities.bills
        self._expected: dict[str, WriteResult] = {}
        self._row_counts: dict[str, int] = {}

    def of(self, node: Node) -> Forecast:
        shown = Forecast(node.label, node.materialized, resource_type=node.resource_type)
        try:
            with self._executor.task(NodeResult(node)) as task:
                judgement = self._skips.judge(task) if self._skips else None
                if judgement:
                    shown.work, shown.because = judgement.decision.amount, judgement.decision.because
                if node.resource_type != "model":
                    return shown
                if judgement and judgement.decision.extent is not Extent.WHOLE:
                    self._price_days(task, judgement, shown)
                    return shown
                plan = task.warehouse.transaction.run(lambda: self._plan(task, shown), keep=False)
            self._executor.log.debug(str(plan))
            shown.steps = plan.steps
            self._expected[node.unique_id] = expected_result(plan)
        except StrateError as error:
            shown.error = str(error.at(node.file))
        return shown

    def _plan(self, task: NodeTask, shown: Forecast) -> NodePlan:
        node, backend = task.node, task.warehouse.backend
        materialization = materialization_of(task.project, backend, node)
        if node.materialized == "incremental":
            refuse_errors(task.project, backend, node, task.warehouse.log.warn)
        self._refusals.raise_for(node, incremental=Rendering(task.compiler, node).is_incremental())
        if materialization.plan is None:
            return self._plan_batches(BatchedModel(task), shown)
        # The steps do not depend on the SQL, and a template may query a parent that is not built yet.
        plan = materialization.plan(task, CompiledNode.unrendered(node, task.project.relation(node)))
        shown.write = plan.strategy.name if plan.strategy else node.materialized
        if node.materialized == "view":
            shown.cost = Cost(bytes=0) if self._bills else Cost(rows=0)
            return plan
        shown.inputs = [self._whole(task, parent, 1) for parent in task.project.parents(node)]
        if self._bills:
            shown.cost, shown.full_refresh = Estimator(task, self._price).of_model()
        else:
            shown.cost = _rows_read(shown.inputs)
        if isinstance(plan.stage, StagedQuery):
            self._watch(task, shown)
        return plan

    def _price_days(self, task: NodeTask, judgement: Judgement, shown: Forecast) -> None:
        subject, days = judgement.subject, judgement.decision.days
        if not (days and subject and subject.analysis.slicing):
            shown.cost = Cost(bytes=0) if self._bills else Cost(rows=0)
            return
        for key, table in subject.inputs.items():
            if key in subject.analysis.slicing.inputs:
                rows = f"from {table.relation.render()} where {days_of(task, table, days)}"
                found, connection = Input(table.node.label, True), task.warehouse.connection
                if self._bills:
                    found.bytes, found.partitions = connection.estimate(f"select * {rows}")
                elif not (self._skips and self._skips.is_written_first(table.node)):
                    found.rows = connection.query(f"select count(*) {rows}").value
            else:
                found = self._whole(task, table.node, 1)
            shown.inputs.append(found)
        estimator, query = Estimator(task, self._price), narrowed_sql(task, subject, days)
        shown.cost = estimator.of_queries([query]) if self._bills else _rows_read(shown.inputs)

    def _watch(self, task: NodeTask, shown: Forecast) -> None:
        try:
            model = watched_model(task)
        except UnwatchableError as error:
            shown.unwatched_because = str(error)
            return
        is_free = not self._bills
        shown.watermark = mark_of(model, scan=is_free, is_deep=task.request.repair, reads_mark=is_free)
        if self._bills:
            shown.watching = Estimator(task, self._price).of_queries(list(model.scan_queries()))

    def _plan_batches(self, model: BatchedModel, shown: Forecast) -> NodePlan:
        request, compiled = model.request(), model.compile(model.table)
        # Where reading rows costs money, the plan goes by the ledger alone.
        if self._bills:
            facts = model.reader(model.table, self._expected).recorded(request)
        else:
            facts = scanner(model, compiled, self._expected).for_planning(request)
        plan, calendar = (
            model.plan(replace(compiled, table=model.target(request)), facts, request),
            model.schedule.calendar,
        )
        batches, queries = plan.batches or BatchPlan({}), BatchQueries(model, compiled)
        shown.write = plan.strategy.name if plan.strategy else shown.write
        shown.batches = [{"id": calendar.id(n), "reason": reason.value} for n, reason in batches.reasons.items()]
        shown.reasons = {
            reason.value: calendar.describe(number for number, own in batches.reasons.items() if own is reason)
            for reason in dict.fromkeys(batches.reasons.values())
        }
        shown.kept = [calendar.id(number) for number in batches.kept]
        shown.fusion, shown.unfused_because = queries.fusion.kind, queries.fusion.reason or None
        self._price_batches(model, queries, list(batches.reasons), shown)
        if self._bills and model.schedule.is_watched and facts.history and not names_its_batches(request):
            shown.watching = Estimator(model.task, self._price).of_watching(model, compiled.inputs)
        return plan

    def _price_batches(self, model: BatchedModel, queries: BatchQueries, numbers: list[int], shown: Forecast) -> None:
        task, everything = model.task, model.schedule.until(model.task.request.now)
        existing = task.warehouse.catalog.find(model.table)
        exists = bool(existing and existing.is_table)
        filtered = queries.filtered_inputs(numbers[0] if numbers else model.schedule.first, incremental=exists)

        def priced(chosen: Sequence[int]) -> tuple[int, list[Input], Cost]:
            statements = len(queries.statements(chosen))
            inputs = [
                self._by_window(model, parent, chosen) if parent in filtered else self._whole(task, parent, statements)
                for parent in task.project.parents(task.node)
            ]
            if not self._bills:
                return statements, inputs, _rows_read(inputs)
            cost = Estimator(task, self._price).of_batches(queries, chosen, statements, incremental=exists)
            return statements, inputs, cost

        shown.statements, shown.inputs, shown.cost = priced(numbers)
        shown.full_refresh = shown.cost if numbers == list(everything) else priced(everything)[2]
        unit = "bytes" if self._bills else "rows"
        for found in shown.inputs:
            once = (getattr(found, unit) or 0) // max(1, shown.statements)
            if not found.filtered and once >= _LARGE[unit]:
                # Supposing that its rows are spread evenly over the model's batches.
                found.saving = once * shown.statements - once * len(numbers) // max(len(everything), len(numbers))

    def _by_window(self, model: BatchedModel, parent: Node, numbers: Sequence[int]) -> Input:
        task, schedule, found = model.task, model.schedule, Input(parent.label, True)
        with unless_missing():
            if self._bills:
                windows = map(schedule.calendar.window, consecutive(numbers))
                read = " or ".join(f"({task.inputs.batch_filter(schedule, parent, w)})" for w in windows) or "false"
                query = task.compiler.query_over(parent, lambda name: f"select * from {name} where {read}")
                found.bytes, found.partitions = task.warehouse.connection.estimate(query)
            else:
                counts = task.inputs.timeline(schedule, parent).fingerprints(numbers)
                found.rows = sum(count.rows for count in counts.values())
        return found

    def _whole(self, task: NodeTask, parent: Node, times: int) -> Input:
        found, connection, over = Input(parent.label, False), task.warehouse.connection, task.compiler.query_over
        with unless_missing():
            if self._bills:
                estimate = connection.estimate(over(parent, lambda name: f"select * from {name}"))
                found.bytes, found.partitions = (amount and amount * times for amount in estimate)
                return found
            if parent.unique_id not in self._row_counts:
                count = connection.query(over(parent, lambda name: f"select count(*) from {name}"))
                self._row_counts[parent.unique_id] = count.value
            found.rows = self._row_counts[parent.unique_id] * times
        return found


def _rows_read(inputs: Sequence[Input]) -> Cost:
    """The inputs' rows, whatever the SQL filters."""
    return Cost(None if any(found.rows is None for found in inputs) else sum(found.rows or 0 for found in inputs))

"""`plan`: what a run would build and read, without changing anything."""

from collections.abc import Sequence
from contextlib import closing
from graphlib import TopologicalSorter
from itertools import pairwise

import msgspec

from strate.backends.strategies import node_write
from strate.checking.findings import refuse_errors
from strate.errors import StrateError
from strate.messages import Code
from strate.planning.history import Record
from strate.planning.windows import bounds_in_seconds, consecutive
from strate.project.nodes import Node
from strate.running.events import NodeResult
from strate.running.inspecting.costs import Cost, batch_cost, model_costs, unless_unbuilt
from strate.running.ledger.survey import Survey
from strate.running.microbatch.choosing import plan_for, request_for
from strate.running.microbatch.queries import BatchQueries
from strate.running.microbatch.template import input_filter
from strate.running.rendering import reading
from strate.running.run import Run
from strate.running.scheduler import prerequisites
from strate.running.tasks import working_on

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


class ModelPlan(msgspec.Struct):
    name: str
    write: str = ""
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
    error: str | None = None


def forecast(run: Run, nodes: Sequence[Node]) -> list[ModelPlan]:
    """Parents first, since what a parent would rebuild makes its children stale."""
    selected = {node.unique_id: node for node in nodes if node.resource_type == "model" and not node.is_ephemeral}
    waits = prerequisites(run.project, selected, tests_block=False)
    order = TopologicalSorter({unique_id: sorted(parents) for unique_id, parents in waits.items()})
    if run.options.repair and run.warehouse.capabilities.bills:
        run.log.warn(
            Code.NOT_SCANNED,
            "plan does not scan here, so the run may find more batches to repair than the ledger shows.",
        )
    return [_plan_of(run, selected[unique_id]) for unique_id in order.static_order() if unique_id in selected]


def over_budget(run: Run, nodes: Sequence[Node]) -> str | None:
    """Why --max-bytes refuses the run, if it does."""
    options = msgspec.structs.replace(run.options, which="plan")
    with closing(Run(run.project, options, run.now, run.emit, {})) as planning:
        planning.selected = run.selected
        refusal = excess(run, forecast(planning, nodes) if run.warehouse.capabilities.bills else [])
    return refusal and f"{refusal} See `strate plan`."


def excess(run: Run, plans: Sequence[ModelPlan]) -> str | None:
    """What cannot be estimated cannot be shown to fit."""
    if not run.warehouse.capabilities.bills:
        run.log.warn(Code.IGNORED_FLAG, "--max-bytes has no effect here, where nothing is billed by the byte.")
        return None
    if unknown := [plan.name for plan in plans if plan.cost.bytes is None]:
        return f"What {', '.join(unknown)} would read cannot be estimated, so --max-bytes refuses the run."
    total = sum(plan.cost.bytes or 0 for plan in plans)
    if total <= (run.options.max_bytes or 0):
        return None
    largest = max(plans, key=lambda plan: plan.cost.bytes or 0)
    cause = f"The run would read {total:,} bytes, over --max-bytes {run.options.max_bytes:,}"
    return f"{cause}, so it is refused. {largest.name} reads the most."


def _plan_of(run: Run, node: Node) -> ModelPlan:
    plan = ModelPlan(node.label, node.materialized)
    try:
        with working_on(run, node, NodeResult(node)):
            if node.materialized == "incremental":
                refuse_errors(run.project, run.warehouse, node, run.log.warn)
                plan.write = node_write(run.warehouse.strategies, run.project, node).name
            if node.is_microbatch:
                _plan_batches(Survey(run, node), plan)
            elif node.materialized == "view":
                plan.cost = Cost(bytes=0) if run.warehouse.capabilities.bills else Cost(rows=0)
            else:
                plan.inputs = [_whole(run, parent, 1) for parent in run.project.parents(node)]
                plan.cost, plan.full_refresh = model_costs(run, node, _total_rows(plan.inputs))
    except StrateError as error:
        plan.error = str(error.at(node.file))
    return plan


def _plan_batches(survey: Survey, plan: ModelPlan) -> None:
    run, calendar, queries = survey.run, survey.calendar, BatchQueries(survey)
    batches = plan_for(survey, request_for(run, survey))
    numbers, everything = list(batches.reasons), survey.schedule.until(run.now)
    plan.batches = [{"id": calendar.id(number), "reason": reason} for number, reason in batches.reasons.items()]
    for reason in dict.fromkeys(batches.reasons.values()):
        plan.reasons[reason] = calendar.describe(number for number in numbers if batches.reasons[number] == reason)
    plan.kept = [calendar.id(number) for number in batches.kept]
    plan.fusion, plan.unfused_because = queries.fusion.kind, queries.fusion.reason or None
    filtered = survey.template.filtered_inputs(numbers[0] if numbers else survey.schedule.first)

    def priced(chosen: Sequence[int]) -> tuple[int, list[Input], Cost]:
        statements = len(queries.statements(chosen))
        inputs = [
            _by_window(survey, parent, chosen) if parent in filtered else _whole(run, parent, statements)
            for parent in run.project.parents(survey.node)
        ]
        return statements, inputs, batch_cost(survey, chosen, statements, _total_rows(inputs))

    plan.statements, plan.inputs, plan.cost = priced(numbers)
    plan.full_refresh = plan.cost if numbers == list(everything) else priced(everything)[2]
    unit = "bytes" if run.warehouse.capabilities.bills else "rows"
    for found in plan.inputs:
        once = (getattr(found, unit) or 0) // max(1, plan.statements)
        if not found.filtered and once >= _LARGE[unit]:
            # Supposing that its rows are spread evenly over the model's batches.
            found.saving = once * plan.statements - once * len(numbers) // max(len(everything), len(numbers))
    _pretend_built(survey, numbers)


def _total_rows(inputs: Sequence[Input]) -> int | None:
    return None if any(found.rows is None for found in inputs) else sum(found.rows or 0 for found in inputs)


def _by_window(survey: Survey, parent: Node, numbers: Sequence[int]) -> Input:
    run, found = survey.run, Input(parent.label, True)
    with unless_unbuilt():
        if run.warehouse.capabilities.bills:
            windows = [survey.calendar.window(stretch) for stretch in consecutive(numbers)]
            condition = " or ".join(f"({input_filter(run, survey.schedule, parent, w)})" for w in windows) or "false"
            query = reading(run, parent, lambda name: f"select * from {name} where {condition}")
            found.bytes, found.partitions = run.session.estimate(query)
        else:
            found.rows = sum(counted.rows for counted in survey.input_rows(parent).fingerprints(numbers).values())
    return found


def _whole(run: Run, parent: Node, times: int) -> Input:
    found = Input(parent.label, False)
    with unless_unbuilt():
        if run.warehouse.capabilities.bills:
            estimate = run.session.estimate(reading(run, parent, lambda name: f"select * from {name}"))
            found.bytes, found.partitions = (amount and amount * times for amount in estimate)
        else:
            count = reading(run, parent, lambda name: f"select count(*) from {name}")
            found.rows = run.once(count, lambda: run.session.query(count).value) * times
    return found


def _pretend_built(survey: Survey, numbers: list[int]) -> None:
    """In memory only."""
    stamp = 1 + max((record.written for record in survey.ledger.history.records.values()), default=0)
    for run in consecutive(numbers):
        bounds = pairwise(bounds_in_seconds(survey.calendar, run))
        survey.ledger.remember([Record(start, end, "built", None, stamp, None, 0, 0, "{}") for start, end in bounds])

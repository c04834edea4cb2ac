"""What a microbatch run tells the user: a few lines, however many batches there were."""

from collections import Counter, defaultdict

from strate.compiling.compiled import CompiledNode
from strate.execution.events import Status
from strate.execution.microbatch.dispatch import Dispatch
from strate.execution.microbatch.model import BatchedModel
from strate.execution.task import NodeTask
from strate.messages import Code, counted
from strate.planning.batches import REPAIRS, UNASKED, BatchPlan
from strate.planning.checkpoints import needing_repair
from strate.planning.facts import TableFacts
from strate.planning.history import State
from strate.planning.node_plan import NodePlan
from strate.planning.request import Request
from strate.planning.states import batch_states

_MOST_ERRORS_SHOWN = 3


def before_batches(model: BatchedModel, compiled: CompiledNode, plan: NodePlan, request: Request) -> None:
    log, node, history = model.task.warehouse.log, compiled.node, plan.facts.history
    batches, describe = plan.batches or BatchPlan({}), model.schedule.calendar.describe
    if batches.kept:
        kept = f"{counted(len(batches.kept), 'batch')} ({describe(batches.kept)})"
        way_out = "To rebuild anyway, run that window without --repair."
        log.info(f"{node.label}: kept {kept}, since an input has expired or lost its oldest rows. {way_out}")
    is_due = history and history.summary and (history.summary.version != model.version or model.task.request.repair)
    if history and is_due and (older := sum(r.version not in (None, model.version) for r in history.records.values())):
        text = f"{counted(older, 'batch')} came from an earlier version. --full-refresh rebuilds them all."
        log.info(f"{node.label}: the model has changed, and {text}")
    if not compiled.inputs and not request.empty:
        text = "No input is filtered, so every batch reads all of every input. Set event_time on a parent."
        log.warn(Code.NO_FILTERED_INPUT, f"{node.file}: {text}")
    if batches.erased:
        which = f"rebuilding {counted(len(batches.erased), 'batch')} ({describe(batches.erased)})"
        cause = "an input has expired or lost its oldest rows, so the table loses them too"
        log.warn(Code.ERASES_EXPIRED, f"{node.label}: {which} although {cause}. Keep inputs longer than the lookback.")


def fill_in_result(
    model: BatchedModel, compiled: CompiledNode, batches: BatchPlan, dispatch: Dispatch, request: Request
) -> None:
    calendar, node, result = model.schedule.calendar, compiled.node, model.task.result
    done_before = request.resumed.done if request.resumed else ()
    result.rows = dispatch.rows
    result.successful_batches = sorted([*done_before, *map(calendar.batch, dispatch.built)])
    result.failed_batches = [calendar.batch(number) for number in sorted(dispatch.errors)]
    extra = Counter(reason for number in dispatch.built if (reason := batches.reasons[number]) in UNASKED)
    why = f" [{', '.join(f'{count} {reason}' for reason, count in extra.items())}]" if extra else ""
    built = filter(None, (counted(len(dispatch.built), "batch"), calendar.describe(dispatch.built)))
    result.message = ": ".join(built) + why
    if dispatch.outside and compiled.inputs and not model.schedule.settings.input_windows:
        cause = f"{node.event_time} was NULL or outside the batch that produced it"
        way_out = "Derive it from the input's event time, or give the input an input window."
        text = f"{node.file}: {counted(dispatch.outside, 'row')} not written: {cause}. {way_out}"
        model.task.warehouse.log.warn(Code.ROWS_OUTSIDE_BATCH, text)
    if dispatch.errors:
        by_message = defaultdict(list)
        for number, message in sorted(dispatch.errors.items()):
            by_message[message].append(number)
        shown = [f"Batch {calendar.describe(numbers)}: {message}" for message, numbers in by_message.items()]
        total = len(dispatch.errors) + len(dispatch.built)
        heading = f"{len(dispatch.errors)} of {counted(total, 'batch')} failed: {calendar.describe(dispatch.errors)}."
        spared = " The old table is unchanged." if request.full_refresh else ""
        result.status = Status.PARTIAL_SUCCESS if result.successful_batches else Status.ERROR
        result.message = "\n".join([heading + spared, *shown[:_MOST_ERRORS_SHOWN]])


def warn_of_dropped_rows(task: NodeTask, count: int) -> None:
    if count:
        text = f"A full refresh keeps only the window, so {counted(count, 'row')} outside it went."
        way_out = "`--repair` builds the other batches again."
        task.warehouse.log.warn(Code.ROWS_OUTSIDE_REFRESH, f"{task.node.file}: {text} {way_out}")


def after_batches(model: BatchedModel, batches: BatchPlan, facts: TableFacts, *, reads_this: bool) -> None:
    if reads_this:
        _warn_of_later_batches(model, batches, facts)
    node, schedule, kept = model.task.node, model.schedule, set(batches.kept)
    found = needing_repair(schedule, schedule.retained(model.task.request.now), facts)
    left = {state: [number for number in numbers if number not in kept] for state, numbers in found.items()}
    parts = [
        f"{len(numbers)} {state} ({schedule.calendar.describe(numbers, 2)})"
        for state, numbers in left.items()
        if numbers
    ]
    if parts:
        way_out = f"`strate run --repair --select {node.name}+` builds them."
        text = f"{node.label} has batches that need repair: {', '.join(parts)}. {way_out}"
        model.task.warehouse.log.warn(Code.NEEDS_REPAIR, text)


def _warn_of_later_batches(model: BatchedModel, batches: BatchPlan, facts: TableFacts) -> None:
    """No fingerprint covers what a batch read from its own table, such as the total so far."""
    task, calendar = model.task, model.schedule.calendar
    if not (mended := [number for number, reason in batches.reasons.items() if reason in REPAIRS]):
        return
    states = batch_states(calendar, range(min(mended), model.schedule.until(task.request.now).stop), facts)
    if later := [n for n, state in states.items() if state is not State.MISSING and n not in batches.reasons]:
        cause = f"{task.node.label} reads its own table, so later batches may rest on what was just repaired"
        way_out = "If they do, run the window from there to today."
        task.warehouse.log.warn(Code.LATER_BATCHES, f"{cause}: {calendar.describe(later, 2)}. {way_out}")

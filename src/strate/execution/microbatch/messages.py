"""What a microbatch run tells the user: a few lines, however many batches there were."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from strate.compiling.compiled import CompiledNode
from strate.errors import StrateError
from strate.execution.events import Status
from strate.execution.microbatch.dispatch import Dispatch
from strate.execution.microbatch.model import BatchedModel
from strate.execution.suggestions import run_command, window_commands
from strate.execution.task import NodeTask
from strate.messages import Code, counted
from strate.planning.batches import REPAIRS, UNASKED, BatchPlan, Reason
from strate.planning.checkpoints import needing_repair
from strate.planning.facts import TableFacts
from strate.planning.history import History, State, moment_at, numbers_in
from strate.planning.node_plan import NodePlan
from strate.planning.request import Request
from strate.planning.states import batch_states, known_expired
from strate.planning.windows import Calendar

_MOST_ERRORS_SHOWN = _MOST_COMMANDS = 3
_MOST_READERS = 8


def before_batches(model: BatchedModel, compiled: CompiledNode, plan: NodePlan, request: Request) -> None:
    log, node, facts = model.task.warehouse.log, compiled.node, plan.facts
    batches, calendar = plan.batches or BatchPlan({}), model.schedule.calendar
    if kept := [number for number in batches.kept if number not in facts.assessment.stale]:
        log.info(f"{node.label}: kept {_listed(calendar, kept)} unchanged, because an input has expired those rows.")
    if facts.taken_over_at is not None and (gap := [n for n, why in batches.reasons.items() if why is Reason.CATCH_UP]):
        last = calendar.label(calendar.number(moment_at(facts.taken_over_at)))
        log.info(f"{node.label}: the table's rows end in {last}, so this run catches up {_listed(calendar, gap)}.")
    if forfeited := facts.assessment.forfeited:
        text = f"{_listed(calendar, forfeited)} lacked rows, and an input has now expired their rows."
        log.warn(Code.HISTORY_KEPT, f"{node.label}: {text} They cannot be completed any more.{_readers(model)}")
    _note_earlier_versions(model, facts, request)
    if not compiled.inputs and not request.empty:
        text = "No input is filtered, so every batch reads all of every input. Set event_time on a parent."
        log.warn(Code.NO_FILTERED_INPUT, f"{node.file}: {text}")
    if batches.erased:
        cause = "an input has expired or lost their rows, so the table loses them too"
        text = f"rebuilding {_listed(calendar, batches.erased)} although {cause}. Keep inputs longer than the lookback."
        log.warn_or_stop(Code.ERASES_EXPIRED, f"{node.label}: {text}")


def _note_earlier_versions(model: BatchedModel, facts: TableFacts, request: Request) -> None:
    """Only a repair has looked at every batch, so only it knows which can be built again without a loss."""
    history, calendar, node = facts.history, model.schedule.calendar, model.task.node
    if not (history and history.summary and (history.summary.version != model.version or model.task.request.repair)):
        return
    if not (older := [record[:2] for record in history.records.values() if record.version != model.version]):
        return
    way_out = f"To learn which of them can be rebuilt without losing rows: {_repair(model, node.selector)}"
    if request.repair and not (request.window or request.resumed):
        first = max(facts.expired, default=model.schedule.first - 1) + 1
        safe = [number for number in numbers_in(calendar, older) if number >= first]
        way_out = (
            f"To rebuild those whose input rows still exist: {_windows(model, safe)}"
            if safe
            else "They cannot be rebuilt, because their inputs have expired."
        )
    text = f"the model has changed, and {counted(len(older), 'batch')} came from an earlier version. {way_out}"
    model.task.warehouse.log.info(f"{node.label}: {text}")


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
    if dispatch.outside and compiled.inputs:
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


def nothing_written(model: BatchedModel, dispatch: Dispatch) -> StrateError:
    first = min(dispatch.errors)
    cause = f"The batches from {model.schedule.calendar.label(first)} on failed: {dispatch.errors[first]}"
    return StrateError(cause, hint="Under an audit, no batch is written unless all are.")


def warn_of_dropped_rows(task: NodeTask, count: int) -> None:
    if count:
        text = f"A full refresh keeps only the window, so it dropped {counted(count, 'row')} outside it."
        way_out = "`--repair` builds the other batches again."
        task.warehouse.log.warn(Code.ROWS_OUTSIDE_REFRESH, f"{task.node.file}: {text} {way_out}")


def after_batches(model: BatchedModel, plan: NodePlan, facts: TableFacts, *, reads_this: bool) -> None:
    batches, found = plan.batches or BatchPlan({}), plan.facts.assessment
    if reads_this:
        _warn_of_later_batches(model, batches, facts)
    node, schedule, log, calendar = model.task.node, model.schedule, model.task.warehouse.log, model.schedule.calendar
    wrong = needing_repair(schedule, schedule.retained(model.task.request.now), facts)
    protected = known_expired(calendar, facts.history or History()) | (found.held - batches.reasons.keys())
    left = {state: [number for number in numbers if number not in protected] for state, numbers in wrong.items()}
    if parts := [
        f"{len(numbers)} {state} ({calendar.describe(numbers, 2)})" for state, numbers in left.items() if numbers
    ]:
        way_out = f"To build them: {_repair(model, f'{node.selector}+')}.{_readers(model)}"
        log.warn(Code.NEEDS_REPAIR, f"{node.label} has batches that need repair: {', '.join(parts)}. {way_out}")
    if kept := sorted(protected.intersection([*wrong[State.STALE], *wrong[State.FAILED]])):
        cause = "They differ from their inputs, but an input has lost rows that they hold, maybe to a failed load."
        way_out = f"To replace them with what the inputs give now, and lose the rest: {_windows(model, kept)}."
        log.warn(
            Code.HISTORY_KEPT,
            f"{node.label}: kept {_listed(calendar, kept)} unchanged. {cause} {way_out}{_readers(model)}",
        )


def _windows(model: BatchedModel, numbers: Iterable[int]) -> str:
    """The models below are left to --repair, since their batches may be larger."""
    commands = window_commands(model.task.project, model.task.node, model.schedule.calendar, numbers)
    return ", ".join(f"`{command}`" for command in commands[:_MOST_COMMANDS])


def _repair(model: BatchedModel, selector: str) -> str:
    return f"`{run_command(model.task.project, '--repair', '--select', selector)}`"


def _listed(calendar: Calendar, numbers: Collection[int]) -> str:
    return f"{counted(len(numbers), 'batch')} ({calendar.describe(numbers)})"


def _readers(model: BatchedModel) -> str:
    project = model.task.project
    below = (project.nodes[key] for key in project.descendants([model.task.node.unique_id]))
    names = sorted(node.label for node in below if node.resource_type in ("model", "snapshot"))
    more = f" and {len(names) - _MOST_READERS} more" if len(names) > _MOST_READERS else ""
    return f" This also affects {', '.join(names[:_MOST_READERS])}{more}." if names else ""


def _warn_of_later_batches(model: BatchedModel, batches: BatchPlan, facts: TableFacts) -> None:
    """No fingerprint covers what a batch read from its own table, such as the total so far."""
    task, calendar = model.task, model.schedule.calendar
    if not (mended := [number for number, reason in batches.reasons.items() if reason in REPAIRS]):
        return
    states = batch_states(calendar, range(min(mended), model.schedule.until(task.request.now).stop), facts)
    if later := [n for n, state in states.items() if state is not State.MISSING and n not in batches.reasons]:
        cause = f"{task.node.label} reads its own table, so later batches may depend on what was just repaired"
        way_out = f"If they do: {_windows(model, range(min(later), max(states) + 1))}"
        task.warehouse.log.warn(Code.LATER_BATCHES, f"{cause}: {calendar.describe(later, 2)}. {way_out}")

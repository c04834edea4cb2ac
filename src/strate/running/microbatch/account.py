"""What a microbatch run tells the user: a few lines, however many batches there were."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from strate.messages import Code
from strate.planning.history import NEEDING_REPAIR
from strate.planning.plan import UNASKED, Plan
from strate.planning.windows import Window
from strate.running.events import NodeResult, counted
from strate.running.ledger.expiry import erased_by
from strate.running.ledger.survey import Survey
from strate.running.microbatch.dispatch import Dispatch

_MOST_ERRORS_SHOWN = 3


def before(survey: Survey, plan: Plan) -> None:
    run, label, history = survey.run, survey.node.label, survey.history
    if plan.kept:
        kept = f"{counted(len(plan.kept), 'batch')} ({survey.calendar.describe(plan.kept)})"
        way_out = "To rebuild anyway, run that window without --repair."
        run.log.info(f"{label}: kept {kept}, since an input has expired or lost its oldest rows. {way_out}")
    if history and history.summary and (history.summary.version != survey.version or run.options.repair):
        older = sum(record.version not in (None, survey.version) for record in history.records.values())
        if older:
            text = f"{counted(older, 'batch')} came from an earlier version. --full-refresh rebuilds them all."
            run.log.info(f"{label}: the model has changed, and {text}")
    if not survey.template.inputs and not run.options.empty:
        text = "No input is filtered, so every batch reads all of every input. Set event_time on a parent."
        run.log.warn(Code.NO_FILTERED_INPUT, f"{survey.node.file}: {text}")


def warn_of_erasing(survey: Survey, plan: Plan) -> None:
    if erased := erased_by(survey, plan):
        which = f"rebuilding {counted(len(erased), 'batch')} ({survey.calendar.describe(erased)})"
        cause = "an input has expired or lost its oldest rows, so the table loses them too"
        survey.run.log.warn(
            Code.ERASES_EXPIRED, f"{survey.node.label}: {which} although {cause}. Keep inputs longer than the lookback."
        )


def fill_in(result: NodeResult, survey: Survey, plan: Plan, dispatch: Dispatch, done_before: Sequence[Window]) -> None:
    calendar, node = survey.calendar, survey.node
    result.rows = dispatch.rows
    result.successful_batches = sorted([*done_before, *map(calendar.batch, dispatch.built)])
    result.failed_batches = [calendar.batch(number) for number in sorted(dispatch.errors)]
    extra = Counter(reason for number in dispatch.built if (reason := plan.reasons[number]) in UNASKED)
    why = f" [{', '.join(f'{count} {reason}' for reason, count in extra.items())}]" if extra else ""
    result.message = (
        ": ".join(filter(None, (counted(len(dispatch.built), "batch"), calendar.describe(dispatch.built)))) + why
    )
    if dispatch.outside and survey.template.inputs and not survey.settings.input_windows:
        cause = f"{node.event_time} was NULL or outside the batch that produced it"
        way_out = "Derive it from the input's event time, or give the input an input window."
        survey.run.log.warn(
            Code.ROWS_OUTSIDE_BATCH, f"{node.file}: {counted(dispatch.outside, 'row')} not written: {cause}. {way_out}"
        )
    if dispatch.errors:
        by_message = defaultdict(list)
        for number, message in sorted(dispatch.errors.items()):
            by_message[message].append(number)
        shown = [f"Batch {calendar.describe(numbers)}: {message}" for message, numbers in by_message.items()]
        total = len(dispatch.errors) + len(dispatch.built)
        heading = f"{len(dispatch.errors)} of {counted(total, 'batch')} failed: {calendar.describe(dispatch.errors)}."
        spared = " The old table is unchanged." if result.facts["built_aside"] else ""
        result.status = "partial success" if result.successful_batches else "error"
        result.message = "\n".join([heading + spared, *shown[:_MOST_ERRORS_SHOWN]])


def warn_of_later_batches(survey: Survey, plan: Plan) -> None:
    """No fingerprint covers what a batch read from its own table, such as the total so far."""
    mended = [number for number, reason in plan.reasons.items() if reason in NEEDING_REPAIR]
    if not (mended and survey.template.reads_this):
        return
    states = survey.states(range(min(mended), survey.schedule.until(survey.run.now).stop))
    if later := [number for number, state in states.items() if state != "missing" and number not in plan.reasons]:
        cause = f"{survey.node.label} reads its own table, so later batches may rest on what was just repaired"
        way_out = "If they do, run the window from there to today."
        survey.run.log.warn(Code.LATER_BATCHES, f"{cause}: {survey.calendar.describe(later, 2)}. {way_out}")


def left_to_repair(survey: Survey, plan: Plan) -> None:
    kept = set(plan.kept)
    states = survey.states(survey.schedule.retained(survey.run.now))
    left = {
        wanted: [n for n, state in states.items() if state == wanted and n not in kept] for wanted in NEEDING_REPAIR
    }
    if parts := [
        f"{len(found)} {state} ({survey.calendar.describe(found, 2)})" for state, found in left.items() if found
    ]:
        way_out = f"`strate run --repair --select {survey.node.name}+` builds them."
        survey.run.log.warn(
            Code.NEEDS_REPAIR, f"{survey.node.label} has batches that need repair: {', '.join(parts)}. {way_out}"
        )

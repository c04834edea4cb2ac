"""A checkpoint sums up a table's old batches, so that a plain run reads only the recent records.

An old batch changes state only when it is written, or when a parent's overlapping batch is. A run that writes before
its table's checkpoint starts a new epoch, which voids the checkpoints of the table's children.
"""

from collections.abc import Iterable
from hashlib import sha256

from strate.planning.facts import TableFacts
from strate.planning.history import (
    BEGINNING,
    NEEDING_REPAIR,
    Checkpoint,
    History,
    State,
    Summary,
    moment_at,
    numbers_in,
    spans_of,
)
from strate.planning.schedule import Schedule
from strate.planning.states import batch_states, foreign_records
from strate.project.settings import Margins

# A checkpoint is one value in one row, so it must stay small.
_MOST_SPANS = 500


def checkpoint_basis(schedule: Schedule, parents: Iterable[tuple[Summary | None, Margins]]) -> str:
    def epoch(summary: Summary | None) -> int | None:
        if summary is None:
            return None
        return summary.checkpoint.epoch if summary.checkpoint else -summary.written

    above = [(epoch(summary), *(margin.total_seconds() for margin in margins)) for summary, margins in parents]
    parts = (schedule.calendar.size, str(schedule.calendar.zone), schedule.first, above)
    return sha256(repr(parts).encode()).hexdigest()[:16]


def valid_checkpoint(summary: Summary | None, basis: str) -> Checkpoint | None:
    return summary.checkpoint if summary and summary.checkpoint and summary.checkpoint.basis == basis else None


def checkpoint_of(schedule: Schedule, facts: TableFacts) -> Checkpoint | None:
    return valid_checkpoint(facts.history.summary if facts.history else None, _basis(schedule, facts))


def needing_repair(schedule: Schedule, numbers: range, facts: TableFacts) -> dict[State, list[int]]:
    """What the facts have no records for comes from the checkpoint."""
    calendar, history = schedule.calendar, facts.history
    found: dict[State, set[int]] = {state: set() for state in NEEDING_REPAIR}
    read = numbers
    if history and history.summary and history.since != BEGINNING:
        summary, checkpoint = history.summary, checkpoint_of(schedule, facts)
        assert checkpoint, "Records are left unread only behind a checkpoint."
        boundary = max(numbers.start, min(numbers.stop, calendar.number_after(moment_at(history.since))))
        unread, read = range(numbers.start, boundary), range(boundary, numbers.stop)
        failed = history.unfinished(calendar, summary.pending + summary.attempted)
        summed_up = {
            State.FAILED: failed,
            State.MISSING: numbers_in(calendar, checkpoint.missing) - failed,
            State.STALE: (numbers_in(calendar, checkpoint.stale) | history.unfinished(calendar, summary.stale))
            - failed,
        }
        found = {state: {number for number in summed_up[state] if number in unread} for state in NEEDING_REPAIR}
    for number, state in batch_states(calendar, read, facts).items():
        if state in found:
            found[state].add(number)
    return {state: sorted(batches) for state, batches in found.items()}


def take_checkpoint(schedule: Schedule, facts: TableFacts, stop: int, stamp: int) -> Checkpoint | None:
    """One that ends before the batch `stop`, or earlier. The run with this stamp must not write before that batch."""
    calendar, history = schedule.calendar, facts.history or History()
    for parent in facts.parents:
        if (summary := parent.history.summary) and not summary.checkpoint:
            return None
        if summary and summary.checkpoint:
            stop = min(stop, calendar.number(moment_at(summary.checkpoint.until) - parent.margins.after))
    expired = history.summary.expired if history.summary else []
    for record in history.records.values():
        if record.awaits_plain_run and not any(start <= record.start < end for start, end in expired):
            stop = min(stop, calendar.number(moment_at(record.start)))
    if history.since == BEGINNING:
        return _checkpoint_before(schedule, facts, stop, stamp)
    # Only the earlier checkpoint knows the batches that were not read, so a checkpoint must be kept in any case.
    first_read = calendar.number(moment_at(history.since))
    later = _checkpoint_before(schedule, facts, stop, stamp) if stop > first_read else None
    return later or _checkpoint_before(schedule, facts, first_read, stamp)


def _checkpoint_before(schedule: Schedule, facts: TableFacts, stop: int, stamp: int) -> Checkpoint | None:
    calendar, until = schedule.calendar, int(schedule.calendar.start(stop).timestamp())
    if facts.history and _has_foreign_records_from(schedule, facts.history, stop):
        return None
    left = needing_repair(schedule, range(schedule.first, max(schedule.first, stop)), facts)
    missing, stale = (spans_of(calendar, left[state]) for state in (State.MISSING, State.STALE))
    if len(missing) + len(stale) > _MOST_SPANS:
        return None
    earlier = checkpoint_of(schedule, facts)
    epoch = earlier.epoch if earlier and earlier.until <= until else stamp
    return Checkpoint(until, _basis(schedule, facts), epoch, missing, stale)


def _has_foreign_records_from(schedule: Schedule, history: History, first: int) -> bool:
    """Replacing a record of another batch size or zone changes the state of batches before it."""
    if not history.rows:
        return False
    end = schedule.calendar.number_after(moment_at(history.end))
    return first < end and any(foreign_records(schedule.calendar, range(first, end), history))


def _basis(schedule: Schedule, facts: TableFacts) -> str:
    return checkpoint_basis(schedule, ((parent.history.summary, parent.margins) for parent in facts.parents))

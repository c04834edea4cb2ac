"""The state of each batch, which follows from a table's facts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from strate.planning.facts import ParentFacts, TableFacts
from strate.planning.history import BEGINNING, END, MODULUS, History, Record, State, Summary, numbers_in, span_of
from strate.planning.windows import Calendar, bounds_in_seconds


def batch_states(calendar: Calendar, numbers: range, facts: TableFacts) -> dict[int, State]:
    """The facts must hold the records of these batches. Where they hold a scan's assessment, that has the last word."""
    history, found = facts.history, facts.assessment
    if history is None:
        return dict.fromkeys(numbers, State.MISSING)
    summary, records = history.summary or Summary(unrecorded_until=END), history.aligned(calendar, numbers)
    failed = history.unfinished(calendar, summary.pending + summary.attempted)
    stale, expired = known_stale(calendar, history), known_expired(calendar, history)
    # Where the batch size or zone has changed, the old records say only that something was built.
    foreign = list(foreign_records(calendar, numbers, history)) if None in records else []
    known_until = max([summary.unrecorded_until or BEGINNING, *(record.end for record in foreign)])
    starts, moved = bounds_in_seconds(calendar, numbers), rebuilt_upstream(calendar, numbers, facts, records)
    states = {}
    for number, record, start in zip(numbers, records, starts, strict=False):
        if number in found.numbers:
            is_stale = number in found.stale
        else:
            is_stale = number in stale or (number in moved and number not in expired)
        is_hole = is_stale and number in facts.scanned and not facts.scanned[number].rows
        if number in failed:
            states[number] = State.FAILED
        elif not record and (start >= known_until or is_hole):
            states[number] = State.MISSING
        else:
            states[number] = State.STALE if is_stale else record.state if record else State.UNRECORDED
    return states


def known_stale(calendar: Calendar, history: History) -> set[int]:
    """By earlier scans, and the gaps between the records of another batch size or zone."""
    summary = history.summary or Summary()
    stale, since = history.unfinished(calendar, summary.stale), summary.unrecorded_until or BEGINNING
    gaps = [(a.end, b.start) for a, b in pairwise(history.records.values()) if since <= a.end < b.start]
    return stale | numbers_in(calendar, (gap for gap in gaps if _is_foreign(calendar, history.records[gap[1]])))


def known_expired(calendar: Calendar, history: History) -> set[int]:
    return history.unfinished(calendar, history.summary.expired) if history.summary else set()


def rebuilt_upstream(
    calendar: Calendar, numbers: range, facts: TableFacts, records: Sequence[Record | None]
) -> set[int]:
    """The batches that are older than an overlapping batch of a parent."""
    stamps = later = upstream_stamps(calendar, numbers, facts.parents)
    if facts.history and facts.history.summary and None in records and any(stamps):
        recut = (record.written for record in foreign_records(calendar, numbers, facts.history))
        later = upstream_stamps(calendar, numbers, facts.parents, max([facts.history.summary.recut, *recut]))
    found = zip(numbers, records, stamps, later, strict=True)
    return {number for number, record, stamp, new in found if (record.upstream != stamp if record else new)}


def upstream_stamps(calendar: Calendar, numbers: range, parents: Sequence[ParentFacts], since: int = 0) -> list[int]:
    """For each batch, a number that changes whenever an overlapping batch of a parent is written.

    A sum needs no agreement between the clocks of the machines that ran the two models.
    """
    sums = [0] * len(numbers)
    for history, margins, changing in parents:
        built = [(r.start, r.end, r.written) for r in history.records.values() if r.written > since]
        before, after = (int(margin.total_seconds()) for margin in margins)
        for writes in filter(None, (built, [(*span_of(window), 1) for window in changing])):
            starts, ends, stamps = zip(*writes, strict=True)
            totals = [0, *accumulate(stamps)]
            for index, (start, end) in enumerate(pairwise(bounds_in_seconds(calendar, numbers))):
                sums[index] += totals[bisect_left(starts, end + after)] - totals[bisect_right(ends, start - before)]
    return [total % MODULUS for total in sums]


def foreign_records(calendar: Calendar, numbers: range, history: History) -> Iterable[Record]:
    """Those among the batches that come from another batch size or zone."""
    bounds = bounds_in_seconds(calendar, numbers)
    ends = dict(pairwise(bounds))
    inside = (record for record in history.rows if bounds[0] < record.end and record.start < bounds[-1])
    return (record for record in inside if ends.get(record.start) != record.end)


def _is_foreign(calendar: Calendar, record: Record) -> bool:
    return span_of(calendar.batch(min(numbers_in(calendar, [record[:2]])))) != record[:2]

"""The state of each batch, which follows from a table's facts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise

from strate.planning.facts import ParentFacts, TableFacts
from strate.planning.history import BEGINNING, END, MODULUS, Fingerprint, History, Record, State, span_of
from strate.planning.windows import Calendar, bounds_in_seconds

_Fingerprints = Mapping[int, Fingerprint]


def batch_states(calendar: Calendar, numbers: range, facts: TableFacts) -> dict[int, State]:
    """The facts must hold the records of these batches and, after a scan, their fingerprints."""
    history, scanned = facts.history, facts.scanned
    if history is None:
        return dict.fromkeys(numbers, State.MISSING)
    summary, records = history.summary, history.aligned(calendar, numbers)
    failed = history.unfinished(calendar, summary.pending + summary.attempted) if summary else set()
    # Where the batch size or zone has changed, the old records say only that something was built.
    all_fit = len(records) - records.count(None) == len(history.records)
    foreign_ends = () if all_fit else (record.end for record in foreign_records(calendar, numbers, history))
    known_until = max([summary.unrecorded_until or BEGINNING, *foreign_ends]) if summary else END
    starts, stamps = bounds_in_seconds(calendar, numbers), upstream_stamps(calendar, numbers, facts.parents)
    states = {}
    for number, record, start, stamp in zip(numbers, records, starts, stamps, strict=False):
        if number in failed:
            state = State.FAILED
        elif record:
            changed = record.upstream != stamp or (scanned and _has_changed(number, record, scanned, facts.inputs))
            state = State.STALE if changed else record.state
        elif start >= known_until or (scanned and _is_hole(number, scanned, facts.inputs)):
            state = State.MISSING
        else:
            state = State.STALE if stamp else State.UNRECORDED
        states[number] = state
    return states


def upstream_stamps(calendar: Calendar, numbers: range, parents: Sequence[ParentFacts]) -> list[int]:
    """For each batch, a number that changes whenever an overlapping batch of a parent is written.

    A sum needs no agreement between the clocks of the machines that ran the two models.
    """
    sums = [0] * len(numbers)
    for history, margins, changing in parents:
        built = [(r.start, r.end, r.written) for r in history.records.values() if r.state is not State.UNRECORDED]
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
    inside = (record for record in history.records.values() if bounds[0] < record.end and record.start < bounds[-1])
    return (record for record in inside if ends.get(record.start) != record.end)


def has_lost_input(calendar: Calendar, number: int, facts: TableFacts) -> bool:
    """It goes by the fingerprints that the facts hold."""
    record, now = facts.history and facts.history.record(calendar, number), facts.inputs
    recorded = record.details.inputs.items() if record else ()
    return any(number in now.get(name, ()) and now[name][number].has_lost_rows_of(was) for name, was in recorded)


def _has_changed(number: int, record: Record, own: _Fingerprints, inputs: Mapping[str, _Fingerprints]) -> bool:
    details = record.details
    recorded = ((inputs[name][number], was) for name, was in details.inputs.items() if name in inputs)
    pairs = [(own[number], Fingerprint(record.rows, details.checksum)), *recorded]
    return any(now.differs(was) for now, was in pairs)


def _is_hole(number: int, own: _Fingerprints, inputs: Mapping[str, _Fingerprints]) -> bool:
    """With no input to count, an empty batch is worth one build, after which it is on record."""
    has_input = not inputs or any(found[number].rows for found in inputs.values())
    return has_input and not own[number].rows

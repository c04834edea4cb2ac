"""Sources expire. This finds the batches whose rows are now the only record of what an input had."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from strate.planning.facts import TableFacts
from strate.planning.history import Fingerprint, History, State
from strate.planning.windows import Window
from strate.state.fingerprints import Timeline


def expired_batches(
    facts: TableFacts, own: Timeline, inputs: Mapping[str, Timeline], numbers: Collection[int]
) -> frozenset[int]:
    """Those that building again would erase. The facts must hold their inputs' fingerprints, if any are kept."""
    return frozenset(number for name in inputs for number in _expired_from(facts, own, inputs, name, numbers))


def _expired_from(
    facts: TableFacts, own: Timeline, inputs: Mapping[str, Timeline], name: str, numbers: Collection[int]
) -> set[int]:
    calendar, history, timeline, now = own.calendar, facts.history or History(), inputs[name], facts.inputs.get(name)
    records = {number: record for number in numbers if (record := history.record(calendar, number))}
    before = {number: was for number, record in records.items() if now and (was := record.details.inputs.get(name))}
    # While the first row of a microbatch parent stands, what that parent lost was repaired away.
    has_lost = Fingerprint.has_lost_first_row_of if timeline.keeps_history else Fingerprint.has_lost_rows_of
    lost = {number for number, was in before.items() if now and has_lost(now[number], was)}
    unknown = set(numbers) - before.keys()
    if not lost and not unknown:
        return set()
    oldest = timeline.oldest()
    if oldest is None:
        # A wholly empty input is more likely a failed load than the truth.
        return lost | {n for n, found in own.fingerprints(sorted(unknown)).items() if found.rows or len(inputs) == 1}
    early = sorted(n for n in lost | unknown if calendar.batch(n).widened(timeline.margins).start < oldest)
    # With no count to compare with, the table's own rows from before the input's first are the sign of a loss.
    return {
        number
        for number, found in own.fingerprints(early).items()
        if found.rows and (number in lost or _has_rows_before(history, own, oldest, number))
    }


def _has_rows_before(history: History, own: Timeline, oldest: datetime, number: int) -> bool:
    batch, record = own.calendar.batch(number), history.record(own.calendar, number)
    # A total is dated at the start of its batch, before any row of it. That does not show where history begins.
    begins_history = record and record.state is State.OPEN and own.oldest() == batch.start
    start = batch.start + timedelta(seconds=bool(begins_history))
    return batch.end <= oldest or bool(own.count(Window(start, oldest)))

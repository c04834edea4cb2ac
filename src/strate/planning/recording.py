"""What one run of a microbatch model tells the ledger: its plan first, then each batch with its rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import msgspec
from msgspec.structs import replace as changed

from strate.planning.batches import BatchPlan
from strate.planning.checkpoints import take_checkpoint
from strate.planning.facts import TableFacts
from strate.planning.history import Details, Fingerprint, History, Record, State, Summary, span_of, spans_of
from strate.planning.request import Request
from strate.planning.schedule import Schedule
from strate.planning.states import batch_states, upstream_stamps
from strate.planning.windows import bounds_in_seconds, consecutive

# A run that leaves more records than this after its checkpoint ends by taking a later one.
_MOST_RECORDS_TO_REREAD = 100


class Recording(msgspec.Struct, frozen=True, dict=True):
    schedule: Schedule
    facts: TableFacts
    batches: BatchPlan
    request: Request
    version: str

    @cached_property
    def summary(self) -> Summary:
        """Once this is written, a planned batch counts as failed until its own record says otherwise."""
        calendar, history, now = self.schedule.calendar, self._history, self._now
        earlier = history.summary or Summary(unrecorded_until=now if self.facts.predates_ledger else None)
        unfinished = history.unfinished(calendar, earlier.attempted) | self.batches.reasons.keys()
        attempted = unfinished - self._pending - set(self.batches.kept)
        # A kept batch stops counting as failed, which changes its state as a write would.
        stop = min([self._first_recent, *self.batches.reasons, *self.batches.kept, *self._unrecorded])
        return Summary(
            self._stamp,
            self.version,
            earlier.last_plain_run if self.request.window else max(earlier.last_plain_run or now, now),
            earlier.unrecorded_until,
            spans_of(calendar, self._pending),
            spans_of(calendar, attempted),
            take_checkpoint(
                self.schedule, replace(self.facts, history=replace(history, summary=earlier)), stop, self._stamp
            ),
        )

    @cached_property
    def baseline(self) -> list[Record]:
        """What a scan saw of the unrecorded batches, so that the next scan can notice a change in them."""
        scanned = self.facts.scanned or {}
        return [r for numbers in consecutive(self._unrecorded) for r in self._records(numbers, scanned, is_built=False)]

    def records(self, numbers: range, rows: Mapping[int, Fingerprint]) -> list[Record]:
        return self._records(numbers, rows, is_built=True)

    def replaces(self, numbers: range) -> bool:
        """Whether the ledger may have older records for these batches."""
        return span_of(self.schedule.calendar.window(numbers))[0] < self._history.end

    def facts_after(self, written: Iterable[Record]) -> TableFacts:
        records = [*self._history.records.values(), *self.baseline, *written]
        return replace(self.facts, history=History.of(self.summary, records, self._history.since), scanned=None)

    def closing_summary(self, after: TableFacts) -> Summary | None:
        """After a long run, one with a later checkpoint. It lists only the batches that failed."""
        summary, calendar, history = self.summary, self.schedule.calendar, after.history or History()
        until = summary.checkpoint.until if summary.checkpoint else history.since
        if sum(record.end > until for record in history.records.values()) <= _MOST_RECORDS_TO_REREAD:
            return None
        pending, attempted = (history.unfinished(calendar, spans) for spans in (summary.pending, summary.attempted))
        stamp = summary.written + 1
        checkpoint = take_checkpoint(self.schedule, after, self._first_recent, stamp)
        if not checkpoint or checkpoint.until <= until:
            return None
        spans = {"pending": spans_of(calendar, pending), "attempted": spans_of(calendar, attempted)}
        return changed(summary, written=stamp, checkpoint=checkpoint, **spans)

    @cached_property
    def _history(self) -> History:
        return self.facts.history or History()

    @cached_property
    def _now(self) -> int:
        return int(self.request.now.timestamp())

    @cached_property
    def _first_recent(self) -> int:
        return self.schedule.recent(self.request.now).start

    @cached_property
    def _stamp(self) -> int:
        history = self._history
        earlier = (*(record.written for record in history.records.values()), (history.summary or Summary()).written)
        return max(self.facts.stamp, max(earlier) + 1)

    @cached_property
    def _pending(self) -> set[int]:
        earlier = self._history.unfinished(self.schedule.calendar, (self._history.summary or Summary()).pending)
        return (earlier - set(self.batches.kept)) | (set() if self.request.window else self.batches.reasons.keys())

    @cached_property
    def _unrecorded(self) -> list[int]:
        """The scanned batches that are not built now and have no record yet."""
        calendar, scanned = self.schedule.calendar, self.facts.scanned
        if not scanned:
            return []
        numbers = range(min(scanned), max(scanned) + 1)
        states = batch_states(calendar, numbers, replace(self.facts, scanned=None))
        return [
            number
            for (number, state), start in zip(states.items(), bounds_in_seconds(calendar, numbers), strict=False)
            if state is State.UNRECORDED and number not in self.batches.reasons and start not in self._history.records
        ]

    @cached_property
    def _upstream(self) -> dict[int, int]:
        calendar, parents = self.schedule.calendar, self.facts.parents
        runs = consecutive(self.batches.reasons) if parents else ()
        return {n: stamp for run in runs for n, stamp in zip(run, upstream_stamps(calendar, run, parents), strict=True)}

    def _records(self, numbers: range, rows: Mapping[int, Fingerprint], *, is_built: bool) -> list[Record]:
        settled_until = self._now - self.schedule.settling.total_seconds()
        built_at, version = (self._now, self.version) if is_built else (None, None)
        bounds, records = pairwise(bounds_in_seconds(self.schedule.calendar, numbers)), []
        for number, (start, end) in zip(numbers, bounds, strict=True):
            state = State.UNRECORDED if not is_built else State.BUILT if end <= settled_until else State.OPEN
            earlier = self._history.records.get(start)
            plain = state is State.OPEN and (number in self._pending or bool(earlier and earlier.details.plain))
            inputs = {name: found[number] for name, found in self.facts.inputs.items()}
            details = msgspec.json.encode(Details(inputs, rows[number].checksum, plain)).decode()
            upstream = self._upstream.get(number, 0)
            records.append(
                Record(start, end, state, built_at, self._stamp, version, rows[number].rows, upstream, details)
            )
        return records

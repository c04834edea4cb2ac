"""What one run of a microbatch model tells the ledger: its plan first, then each batch with its rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import msgspec
from msgspec.structs import replace as changed

from strate.planning.batches import BatchPlan, Reason
from strate.planning.checkpoints import take_checkpoint
from strate.planning.facts import Assessment, TableFacts
from strate.planning.history import (
    BEGINNING,
    UNSETTLED,
    Details,
    Fingerprint,
    History,
    Record,
    Spans,
    State,
    Summary,
    moment_at,
    span_of,
    spans_of,
)
from strate.planning.request import Request
from strate.planning.schedule import Schedule
from strate.planning.states import foreign_records, known_expired, known_stale, upstream_stamps
from strate.planning.windows import Window, bounds_in_seconds, consecutive

# A run that leaves more records than this between its checkpoint and the watched batches ends by taking a later one.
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
        calendar, history, now, found = self.schedule.calendar, self._history, self._now, self.facts.assessment
        earlier, reasons = self._earlier, self.batches.reasons
        attempted = (history.unfinished(calendar, earlier.attempted) | reasons.keys()) - self._pending - self._kept
        stale = {n for n in known_stale(calendar, history) | self._half_built if n not in found.numbers} | found.stale
        expired = {n for n in known_expired(calendar, history) if n not in found.numbers} | found.expired
        summary = changed(
            earlier,
            written=self._stamp,
            version=self.version,
            last_plain_run=earlier.last_plain_run if self.request.window else max(earlier.last_plain_run or now, now),
            pending=spans_of(calendar, self._pending),
            attempted=spans_of(calendar, attempted),
            stale=spans_of(calendar, stale),
            expired=spans_of(calendar, expired),
            caught_up=spans_of(calendar, (number for number, reason in reasons.items() if reason is Reason.CATCH_UP)),
        )
        # A batch that is kept or settled changes its state as a write would.
        stop = min([self._first_watched, *reasons, *self._kept, *found.settled])
        before = replace(self.facts, history=replace(history, summary=earlier))
        return changed(summary, checkpoint=take_checkpoint(self.schedule, before, stop, self._stamp))

    @cached_property
    def baseline(self) -> list[Record]:
        """What the scan saw of the batches that it settled, so that the next scan can notice a change in them."""
        calendar, facts, records = self.schedule.calendar, self.facts, []
        for numbers in consecutive(facts.assessment.settled - self.batches.reasons.keys()):
            bounds, stamps = (
                pairwise(bounds_in_seconds(calendar, numbers)),
                upstream_stamps(calendar, numbers, facts.parents),
            )
            for number, (start, end), stamp, old in zip(
                numbers, bounds, stamps, self._history.aligned(calendar, numbers), strict=True
            ):
                own = facts.scanned[number]
                details = self._details(number, own)
                details.uncompared = number in facts.assessment.uncompared
                if number in facts.assessment.unchecked:
                    details.inputs = {name: found._replace(checksum=None) for name, found in details.inputs.items()}
                    details.code = old.details.code if old else details.code
                encoded = msgspec.json.encode(details).decode()
                records.append(Record(start, end, State.UNRECORDED, None, self._stamp, None, own.rows, stamp, encoded))
        return records

    @property
    def rescanned(self) -> Spans:
        """Where the baseline replaces what earlier scans saw."""
        return (
            spans_of(self.schedule.calendar, self.facts.assessment.settled)
            if self._history.scans and self.baseline
            else []
        )

    def records(self, numbers: range, rows: Mapping[int, Fingerprint], unsettled: Collection[int]) -> list[Record]:
        """Of batches that were written. An input of the `unsettled` ones lost rows during the run."""
        settled_until = self._now - self.schedule.settling.total_seconds()
        bounds, records = pairwise(bounds_in_seconds(self.schedule.calendar, numbers)), []
        for number, (start, end) in zip(numbers, bounds, strict=True):
            state, own = State.BUILT if end <= settled_until else State.OPEN, rows[number]
            earlier, details = self._history.records.get(start), self._details(number, own)
            details.plain = state is State.OPEN and (number in self._pending or bool(earlier and earlier.details.plain))
            upstream = UNSETTLED if number in unsettled else self._upstream.get(number, 0)
            encoded = msgspec.json.encode(details).decode()
            records.append(Record(start, end, state, self._now, self._stamp, self.version, own.rows, upstream, encoded))
        return records

    def replaces(self, numbers: range) -> bool:
        """Whether the ledger may have older records for these batches."""
        return span_of(self.schedule.calendar.window(numbers))[0] < self._history.end

    def facts_after(self, written: Iterable[Record]) -> TableFacts:
        history = History.of(self.summary, [*self._history.rows, *self.baseline, *written], self._history.since)
        return replace(self.facts, history=history, assessment=Assessment())

    def closing_summary(self, after: TableFacts) -> Summary | None:
        """After a long run, one with a later checkpoint. It lists only the batches that were not written."""
        summary, calendar, history = self.summary, self.schedule.calendar, after.history or History()
        until = summary.checkpoint.until if summary.checkpoint else history.since
        watched_from = calendar.start(self._first_watched).timestamp()
        if sum(until < record.end <= watched_from for record in history.rows) <= _MOST_RECORDS_TO_REREAD:
            return None
        stamp = summary.written + 1
        checkpoint = take_checkpoint(self.schedule, after, self._first_watched, stamp)
        if not checkpoint or checkpoint.until <= until:
            return None
        names = ("pending", "attempted", "stale", "expired")
        spans = {name: spans_of(calendar, history.unfinished(calendar, getattr(summary, name))) for name in names}
        return changed(summary, written=stamp, checkpoint=checkpoint, **spans)

    @cached_property
    def _history(self) -> History:
        return self.facts.history or History()

    @cached_property
    def _now(self) -> int:
        return int(self.request.now.timestamp())

    @cached_property
    def _first_watched(self) -> int:
        """The next run reads the records from here on in any case."""
        return self.schedule.watched(self.request.now).start

    @cached_property
    def _kept(self) -> set[int]:
        return set(self.batches.kept)

    @property
    def _half_built(self) -> set[int]:
        """The batch that another engine was filling, unless a plain run will catch it up."""
        at, schedule = self.facts.taken_over_at, self.schedule
        last = set() if at is None else {schedule.calendar.number(moment_at(at))}
        return {number for number in last if schedule.first <= number < schedule.catchable(self.request.now).start}

    @cached_property
    def _earlier(self) -> Summary:
        """The summary before this run, with what the records of another batch size or zone will no longer show."""
        history, at = self._history, self.facts.taken_over_at
        if history.summary is None:
            return Summary(last_plain_run=at, unrecorded_until=None if at is None else self._now)
        summary, calendar = history.summary, self.schedule.calendar
        if history.since != BEGINNING or not history.rows:
            return summary
        covered = Window(moment_at(min(record.start for record in history.rows)), moment_at(history.end))
        foreign = list(foreign_records(calendar, calendar.numbers(covered), history))
        if not foreign:
            return summary
        until = max(summary.unrecorded_until or BEGINNING, *(record.end for record in foreign))
        return changed(summary, unrecorded_until=until, recut=max(summary.recut, *(r.written for r in foreign)))

    @cached_property
    def _stamp(self) -> int:
        history = self._history
        earlier = (*(record.written for record in history.rows), (history.summary or Summary()).written)
        return max(self.facts.stamp, max(earlier) + 1)

    @cached_property
    def _pending(self) -> set[int]:
        earlier = self._history.unfinished(self.schedule.calendar, (self._history.summary or Summary()).pending)
        return (earlier - self._kept) | (set() if self.request.window else self.batches.reasons.keys())

    @cached_property
    def _upstream(self) -> dict[int, int]:
        calendar, parents = self.schedule.calendar, self.facts.parents
        runs = consecutive(self.batches.reasons) if parents else ()
        return {n: stamp for run in runs for n, stamp in zip(run, upstream_stamps(calendar, run, parents), strict=True)}

    def _details(self, number: int, own: Fingerprint) -> Details:
        facts = self.facts
        inputs = {name: found[number] for name, found in facts.inputs.items()} if facts.traits.keeps_inputs else {}
        details = Details(inputs, own.checksum, columns=own.columns, code=facts.traits.code)
        if facts.whole:
            details.whole, details.whole_rows = facts.whole.checksum, facts.whole.rows
        return details

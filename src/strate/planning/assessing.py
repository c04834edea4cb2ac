"""Judges scanned batches: first by their fingerprints and, where those cannot say, by comparison with the query."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

from strate.planning.facts import Assessment, Difference, TableFacts
from strate.planning.history import (
    BEGINNING,
    History,
    State,
    moment_at,
    numbers_in,
)
from strate.planning.protecting import protected
from strate.planning.scanned import ScannedBatch, scanned_batch
from strate.planning.states import batch_states, foreign_records, known_expired, known_stale, rebuilt_upstream
from strate.planning.windows import Calendar, bounds_in_seconds


class Evidence(Enum):
    """What the fingerprints say of a batch."""

    SAME = auto()
    CHANGED = auto()
    UNCOUNTED = auto()
    """There is no count to compare with."""
    UNCHECKED = auto()
    """The counts are the same, and the values may not be."""


class Assessor:
    """`building` has the batches that the run builds in any case, and for each whether the user asked for it.

    A deep scan is a repair's. It trusts nothing that a checksum or a comparison has not shown.
    """

    def __init__(
        self, calendar: Calendar, numbers: range, facts: TableFacts, building: Mapping[int, bool], *, is_deep: bool
    ) -> None:
        history = facts.history or History()
        self._calendar, self._numbers, self._facts, self._traits = calendar, numbers, facts, facts.traits
        self._building, self._is_deep = building, is_deep
        self._stale, self._expired = known_stale(calendar, history), known_expired(calendar, history)
        if facts.taken_over_at is not None:
            self._stale.add(calendar.number(moment_at(facts.taken_over_at)))  # it may be half built
        records = history.aligned(calendar, numbers)
        self._is_recut = bool(history.summary and history.summary.recut) or (
            None in records and any(foreign_records(calendar, numbers, history))
        )
        self._rebuilt = rebuilt_upstream(calendar, numbers, facts, records)
        found = zip(numbers, bounds_in_seconds(calendar, numbers), records, strict=False)
        self._batches = {number: scanned_batch(facts, number, start, record) for number, start, record in found}
        states = batch_states(calendar, numbers, replace(facts, scanned={}))
        self._evidence = {
            number: self._evidence_on(number, batch)
            for number, batch in self._batches.items()
            if number not in building and states[number] not in (State.MISSING, State.FAILED)
        }

    def to_compare(self) -> dict[int, bool]:
        """The batches to compare with their query, and for each whether by its values or only by its count."""
        wanted, traits = {}, self._traits
        for number, batch in self._batches.items():
            evidence = self._evidence.get(number)
            if evidence is None:
                is_unasked = not self._building.get(number)
                may_lose = not batch.is_counted or (is_unasked and (traits.reads_whole or batch.has_lost))
                if batch.own.rows and batch.inputs and may_lose:
                    # If an open batch has to be kept, its values show whether it lacks rows.
                    wanted[number] = is_unasked and batch.is_open and batch.has_input
            elif evidence is Evidence.CHANGED:
                if self._is_worth_comparing(number, batch):
                    wanted[number] = True
            elif number in self._stale or (evidence is Evidence.UNCHECKED and not self._is_adopted(batch)):
                wanted[number] = True
            elif evidence is Evidence.UNCOUNTED and traits.keeps_inputs:
                looks_at_values = self._is_deep and (traits.keeps_checksums or traits.summarises)
                wanted[number] = looks_at_values and not self._is_adopted(batch)
        return wanted

    def assessment(self, differences: Mapping[int, Difference]) -> Assessment:
        batches, facts = self._batches, self._facts
        expired, held = protected(
            batches, facts, differences, known=self._expired, stale=self._stale, final=self._evidence
        )
        wrong = {number for number in self._evidence if self._is_wrong(number, differences.get(number))}
        wrong -= self._edited(wrong, differences)
        held = {number for number in held if number in wrong or number not in self._evidence}
        unasked = {number for number in batches if not self._building.get(number)}
        lacking = {n for n in (expired - held) & unasked if self._lacks_rows(n, batches[n], differences.get(n))}
        stale = (wrong - expired) | (held & unasked) | lacking
        settled = {
            number
            for number, evidence in self._evidence.items()
            if evidence is not Evidence.SAME or batches[number].lacks_checksum
        }
        # While rows are held, the input may be on its way back, and those of expired batches must not then look new.
        settled -= (stale - expired) | held | (expired if held else set())
        return Assessment(
            self._numbers,
            stale=frozenset(stale),
            expired=frozenset(expired),
            held=frozenset(held),
            forfeited=frozenset(self._forfeited(expired - held, unasked)),
            waiting=frozenset(self._waiting(stale - expired - held)),
            settled=frozenset(settled),
            unchecked=frozenset(n for n in settled if not self._has_checked_values(n, differences.get(n))),
            uncompared=frozenset(n for n in settled if self._is_uncompared(n, differences.get(n))),
        )

    def _edited(self, wrong: set[int], differences: Mapping[int, Difference]) -> set[int]:
        """If most batches of an earlier version differ from the query, the edit is why, and they are left alone."""
        older = {
            number
            for number in differences
            if self._evidence.get(number) is Evidence.UNCHECKED
            and not (self._batches[number].is_current or self._batches[number].has_new_code or number in self._stale)
        }
        return older if 2 * len(older & wrong) > len(older) > 2 else set()

    def _forfeited(self, expired: set[int], unasked: set[int]) -> set[int]:
        """Batches that were stale, open or never built when the input expired the last of their rows."""
        if not expired:
            return set()
        batches = self._batches
        found = {n for n in expired & unasked if not batches[n].has_input and self._was_unfinished(n, batches[n])}
        first_live = next((n for n, batch in batches.items() if batch.has_input), BEGINNING)
        return found | {n for n in unasked & self._building.keys() if n < first_live and not batches[n].own.rows}

    def _was_unfinished(self, number: int, batch: ScannedBatch) -> bool:
        return (number in self._stale and batch.is_counted) or (batch.is_open and number in self._building)

    def _has_checked_values(self, number: int, difference: Difference | None) -> bool:
        batch = self._batches[number]
        is_same = batch.has_same_rows and not self._traits.reads_whole
        return self._is_deep or bool(difference and difference.is_exact) or is_same or self._is_adopted(batch)

    def _is_uncompared(self, number: int, difference: Difference | None) -> bool:
        was_uncompared = self._evidence[number] is Evidence.UNCOUNTED or self._batches[number].details.uncompared
        return was_uncompared and not (difference or self._is_deep) and self._traits.keeps_inputs

    @cached_property
    def _is_row_for_row(self) -> bool:
        """Whether most batches hold as many rows as their one input, so that a batch with fewer has lost some."""
        counts = [(b.own.rows, now.rows) for b in self._batches.values() for now, _ in b.inputs.values() if now.rows]
        return len(self._facts.inputs) == 1 and 2 * sum(own == read for own, read in counts) > len(counts)

    def _evidence_on(self, number: int, batch: ScannedBatch) -> Evidence:
        traits = self._traits
        # A post-hook may change the table on purpose, as when it deletes old rows.
        has_changed_rows = batch.has_changed_rows and (self._is_deep or not traits.has_post_hooks)
        if number in self._rebuilt or has_changed_rows or batch.has_changed_input:
            return Evidence.CHANGED
        if not batch.record or (traits.keeps_inputs and not batch.is_counted):
            return Evidence.UNCOUNTED
        if self._is_deep and batch.details.uncompared:
            return Evidence.UNCOUNTED
        if not self._is_deep or not traits.keeps_inputs or number in self._expired:
            return Evidence.SAME
        is_unsummed = any(
            was and now.checksum is not None and not now.sums_like(was) for now, was in batch.inputs.values()
        )
        # A batch from an earlier version of the model differs anyway, and is not rebuilt unasked.
        whole = self._facts.whole
        has_other_whole = whole is not None and whole.checksum != batch.details.whole and batch.is_current
        return Evidence.UNCHECKED if is_unsummed or has_other_whole or batch.has_new_code else Evidence.SAME

    def _is_worth_comparing(self, number: int, batch: ScannedBatch) -> bool:
        """A repair builds a changed batch unless that may erase rows. A plain run warns only of a real difference."""
        if batch.has_lost and not batch.has_input and not batch.has_changed_rows:
            return False
        if number in self._expired or batch.has_lost:
            return True
        if self._is_deep:
            return self._traits.reads_whole or not (batch.is_counted and batch.is_current)
        return number not in self._stale or batch.has_changed_rows or not batch.has_changed_input

    def _is_wrong(self, number: int, difference: Difference | None) -> bool:
        batch, evidence = self._batches[number], self._evidence[number]
        if evidence is Evidence.CHANGED and self._is_deep:
            return True
        if difference:
            return bool(difference.missing or difference.extra)
        if evidence is Evidence.CHANGED and batch.has_same_rows and not self._traits.reads_whole:
            return False  # a parent was built again, to the same rows
        if evidence is Evidence.CHANGED:
            # Where the rows have gone from both sides, nothing is wrong.
            return bool(batch.own.rows or batch.has_input or not batch.has_lost)
        if evidence is Evidence.UNCOUNTED and not batch.record and not batch.own.rows:
            # With no input to count, an empty batch is worth one build, after which it is on record.
            return batch.has_input or (self._is_deep and not batch.inputs)
        if (
            evidence is Evidence.UNCOUNTED
            and self._is_row_for_row
            and batch.own.rows < sum(now.rows for now, _ in batch.inputs.values())
        ):
            return not (self._traits.summarises or batch.is_open)
        return number in self._stale or (evidence is Evidence.UNCHECKED and batch.has_new_code)

    def _lacks_rows(self, number: int, batch: ScannedBatch, difference: Difference | None) -> bool:
        """Whether an expired batch lacks rows that the input has. Part of a total always differs from the whole."""
        traits = self._traits
        is_suspect = self._was_unfinished(number, batch) or batch.has_gained
        is_comparable = not (traits.summarises or traits.reads_whole) and batch.is_current
        if difference and (difference.is_exact or not is_suspect):
            return batch.has_input and bool(difference.missing) and (is_suspect or is_comparable)
        return batch.has_input and is_suspect

    def _waiting(self, stale: set[int]) -> set[int]:
        """A batch is not final until its input has rows beyond it. Nor is it if its parent's batch was not."""
        if not stale:
            return set()
        summaries = (parent.history.summary for parent in self._facts.parents)
        waiting = numbers_in(self._calendar, (span for summary in summaries if summary for span in summary.caught_up))
        waiting &= self._rebuilt
        for name in self._facts.inputs:
            counted = {
                n: (batch.inputs[name][0], was) for n, batch in self._batches.items() if (was := batch.inputs[name][1])
            }
            reached = max((number for number, (_, was) in counted.items() if was.rows), default=BEGINNING)
            waiting |= {number for number, (now, was) in counted.items() if number >= reached and now.differs(was)}
        return waiting & stale

    def _is_adopted(self, batch: ScannedBatch) -> bool:
        """Another engine built it, maybe from an earlier version of the model, so its values are taken as they are."""
        is_written = batch.record and batch.record.state is not State.UNRECORDED
        is_summed = any(was and was.checksum is not None for _, was in batch.inputs.values())
        return not (is_written or is_summed or self._is_recut or batch.has_new_code)

"""Judges scanned batches: first by their fingerprints and, where those cannot say, by comparison with the query."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

from strate.planning.expiry import Loss, find_expiry
from strate.planning.facts import Assessment, Difference, TableFacts
from strate.planning.history import (
    BEGINNING,
    History,
    State,
    moment_at,
    numbers_in,
)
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
                is_at_risk = traits.reads_whole and not self._building.get(number)
                if batch.own.rows and batch.inputs and (is_at_risk or not batch.is_counted):
                    wanted[number] = False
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
        expired, held = self._protected(differences)
        stale, forfeited, settled = set(), set(), set()
        for number, evidence in self._evidence.items():
            batch, difference = self._batches[number], differences.get(number)
            is_wrong = self._is_wrong(number, batch, evidence, difference)
            if number in held and is_wrong:
                stale.add(number)
                continue
            held.discard(number)
            if number in expired:
                is_wrong = self._lacks_rows(number, batch, difference)
                forfeited |= {number} if number in self._stale and batch.is_counted and not batch.has_input else set()
            if is_wrong:
                stale.add(number)
            if (number in expired or not is_wrong) and (evidence is not Evidence.SAME or batch.lacks_checksum):
                settled.add(number)
        stale |= {number for number in held if not self._building.get(number)}
        if held:
            settled -= expired  # the input may be on its way back, and its rows must not then look new
        checked = {number for number, difference in differences.items() if difference.is_exact}
        checked |= {
            number for number in settled if self._batches[number].has_same_rows and not self._traits.reads_whole
        }
        unchecked = () if self._is_deep else [n for n in settled - checked if not self._is_adopted(self._batches[n])]
        sets = (stale, expired, held, forfeited, self._waiting(stale - expired - held), settled, unchecked)
        return Assessment(self._numbers, *map(frozenset, sets))

    def _evidence_on(self, number: int, batch: ScannedBatch) -> Evidence:
        traits = self._traits
        # A post-hook may change the table on purpose, as when it deletes old rows.
        has_changed_rows = batch.has_changed_rows and (self._is_deep or not traits.has_post_hooks)
        if number in self._rebuilt or has_changed_rows or batch.has_changed_input:
            return Evidence.CHANGED
        if not batch.record or (traits.keeps_inputs and not batch.is_counted):
            return Evidence.UNCOUNTED
        if not self._is_deep or not traits.keeps_inputs or number in self._expired:
            return Evidence.SAME
        is_unsummed = any(
            was and now.checksum is not None and not now.sums_like(was) for now, was in batch.inputs.values()
        )
        # A batch from an earlier version of the model differs anyway, and is not rebuilt unasked.
        has_other_whole = self._facts.whole not in (None, batch.details.whole) and self._is_current(batch)
        return Evidence.UNCHECKED if is_unsummed or has_other_whole or self._has_new_code(batch) else Evidence.SAME

    def _is_worth_comparing(self, number: int, batch: ScannedBatch) -> bool:
        """A repair builds a changed batch unless that may erase rows. A plain run warns only of a real difference."""
        if batch.has_lost and not batch.has_input and not batch.has_changed_rows:
            return False
        if number in self._expired or batch.has_lost:
            return True
        if self._is_deep:
            return self._traits.reads_whole or not batch.is_counted
        return number not in self._stale or batch.has_changed_rows or not batch.has_changed_input

    def _is_wrong(self, number: int, batch: ScannedBatch, evidence: Evidence, difference: Difference | None) -> bool:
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
        return number in self._stale or (evidence is Evidence.UNCHECKED and self._has_new_code(batch))

    def _lacks_rows(self, number: int, batch: ScannedBatch, difference: Difference | None) -> bool:
        """Whether an expired batch lacks rows that the input has. Part of a total always differs from the whole."""
        traits = self._traits
        is_suspect = (number in self._stale and batch.is_counted) or batch.has_gained
        is_comparable = not (traits.summarises or traits.reads_whole) and self._is_current(batch)
        return batch.has_input and (
            bool(difference.missing) and (is_suspect or is_comparable) if difference else is_suspect
        )

    def _protected(self, differences: Mapping[int, Difference]) -> tuple[set[int], set[int]]:
        expired, held = self._expired.intersection(self._numbers), set[int]()
        for name in self._facts.inputs if self._may_have_lost(differences) else ():
            losses = {n: self._loss(n, batch, name, differences.get(n)) for n, batch in self._batches.items()}
            newest = max((n for n, batch in self._batches.items() if batch.inputs[name][0].rows), default=BEGINNING)
            was_held = {number for number in self._stale if number in losses and self._batches[number].is_counted}
            found = find_expiry(losses, self._expired, was_held, newest)
            expired |= found.expired
            held |= found.unclear
        for number, difference in differences.items():
            batch, lost = self._batches[number], difference.extra - difference.missing
            if not difference.extra and (difference.is_exact or not self._traits.summarises):
                # The query still gives every row, as when an input is restored.
                expired.discard(number)
                held.discard(number)
            elif self._traits.reads_whole and lost > 0 and not (batch.has_lost or batch.has_changed_rows):
                # The filtered inputs do not explain the loss, so another input has lost rows.
                is_unexplained = 2 * lost > batch.own.rows or not batch.has_changed_input
                held |= {number} if is_unexplained and number not in expired else set()
        has_rows = {number for number in expired | held if self._batches[number].own.rows}
        return expired & has_rows, (held & has_rows) - (expired - self._expired)

    def _may_have_lost(self, differences: Mapping[int, Difference]) -> bool:
        batches = self._batches.values()
        return bool(differences or self._expired) or any(
            batch.has_lost or (batch.own.rows and not batch.is_counted) for batch in batches
        )

    def _loss(self, number: int, batch: ScannedBatch, name: str, difference: Difference | None) -> Loss:
        (now, was), own = batch.inputs[name], batch.own
        if was:
            has_lost_first = now.has_lost_first_row_of(was)
            lost = max(was.rows - now.rows, int(has_lost_first))
            is_final = number in self._evidence and batch.record and batch.record.state is not State.OPEN
            gained = max(0, now.rows - was.rows + lost) if is_final else 0
            has_other_totals = name in self._traits.totals and not lost and now.rows == was.rows and now.differs(was)
            return Loss(
                lost, was.rows - lost, gained, has_lost_first, False, self._has_new_code(batch), has_other_totals
            )
        # With no baseline, the table's own rows show what the input had.
        lost = max(0, difference.extra - difference.missing) if difference else 0 if now.rows else own.rows
        is_older = now.has_lost_first_row_of(own)
        is_total = own.earliest == batch.start or self._traits.summarises
        was_open = bool(batch.record and batch.record.state is State.OPEN)
        has_lost_first = is_older and (lost > 0 or not is_total)
        lost = max(lost, int(has_lost_first))
        return Loss(lost, own.rows - lost, 0, has_lost_first, is_older and not (was_open and self._is_first(number)))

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
        return not (is_written or is_summed or self._is_recut or self._has_new_code(batch))

    def _has_new_code(self, batch: ScannedBatch) -> bool:
        return batch.details.code not in (None, self._traits.code)

    def _is_current(self, batch: ScannedBatch) -> bool:
        return not batch.record or batch.record.version in (None, self._traits.version)

    def _is_first(self, number: int) -> bool:
        return number == next(n for n, batch in self._batches.items() if batch.own.rows)

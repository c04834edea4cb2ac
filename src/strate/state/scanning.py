"""Reads a table's rows and its inputs' beside the ledger, to find the batches that are stale or have expired."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import msgspec

from strate.planning.assessing import Assessor
from strate.planning.batches import UNASKED, names_its_batches, plan_batches, scope
from strate.planning.facts import Assessment, Difference, TableFacts
from strate.planning.history import BEGINNING, Fingerprint, moment_at
from strate.planning.request import Request
from strate.planning.states import known_expired
from strate.state.facts import LedgerReader
from strate.state.fingerprints import Timeline

Compare = Callable[[Mapping[int, bool], TableFacts], dict[int, Difference]]
"""Compares batches with their query, each by its values or by its count. It leaves out those that it cannot."""


class ScannedInput(NamedTuple):
    timeline: Timeline
    is_summed: bool
    """Whether the ledger keeps its checksum."""
    is_always_summed: bool
    """Whether a plain run compares that too, since a late row need not change this input's count."""


class Scanner(msgspec.Struct, frozen=True):
    """Each step gives new facts and leaves the old as they were."""

    ledger: LedgerReader
    own: Timeline
    inputs: Mapping[str, ScannedInput]
    compare: Compare
    read_whole: Callable[[], Fingerprint | None]
    """Gives one fingerprint of all the inputs that have no filter."""
    now: datetime

    def for_planning(self, request: Request) -> TableFacts:
        """The facts that decide which batches run."""
        facts, schedule = self.ledger.recorded(request), self.ledger.schedule
        if facts.history is None or request.empty:
            return facts
        if not facts.history.summary:
            facts = replace(facts, taken_over_at=self._last_built(request))
        wanted = plan_batches(schedule, facts, replace(request, repair=False)).reasons
        if names_its_batches(request):
            return facts if request.full_refresh else replace(facts, scanned=self.own.fingerprints(wanted))
        building = {number: why not in UNASKED and not request.is_sample for number, why in wanted.items()}
        if request.repair and not request.resumed:
            building = {} if request.window else building
            return self.assessed(facts, _spanning(scope(schedule, request), building), building, is_deep=True)
        first = [] if facts.taken_over_at is None else [schedule.calendar.number(moment_at(facts.taken_over_at))]
        numbers = _spanning(schedule.watched(request.now), [*wanted, *(n for n in first if n >= schedule.first)])
        return self.assessed(facts, numbers, building, is_deep=False)

    def for_recording(self, facts: TableFacts, numbers: Collection[int]) -> TableFacts:
        """With what the ledger will be told. That is read before the write, so that a change during it shows later."""
        if not facts.traits.keeps_inputs:
            return facts
        found = facts.assessment
        facts = self._with_inputs(facts, {*numbers, *found.settled - found.unchecked - found.expired}, is_deep=True)
        return replace(facts, whole=self.read_whole()) if facts.history is None else facts

    def assessed(self, facts: TableFacts, numbers: range, building: Mapping[int, bool], *, is_deep: bool) -> TableFacts:
        if facts.history is None or not numbers:
            return facts
        if is_deep:
            facts = replace(facts, whole=self.read_whole())
        reads_inputs = facts.traits.keeps_inputs
        facts = self._assessed(facts, numbers, building, is_deep, reads_inputs)
        unasked = [*facts.assessment.stale, *(number for number, is_asked in building.items() if not is_asked)]
        versions = {record.version for record in facts.history.records.values()} if facts.history and is_deep else set()
        # Advice on the batches of an earlier version must know what has expired too.
        if not reads_inputs and (any(facts.scanned[n].rows for n in unasked) or versions - {facts.traits.version}):
            reads_inputs = True
            facts = self._assessed(facts, numbers, building, is_deep, reads_inputs)
        wider, recent = range(self._earlier_start(facts), numbers.stop), self.ledger.schedule.recent(self.now)
        if facts.assessment.held and numbers.stop < recent.stop:
            # Only later rows show that the input goes on.
            wider = range(wider.start, recent.stop)
            building = {**{number: True for number in recent if number >= numbers.stop}, **building}
        if wider != numbers:
            if facts.history and facts.history.since != BEGINNING:
                whole = self.ledger.whole()
                facts = replace(facts, history=whole.history, parents=whole.parents)
            facts = self._assessed(facts, wider, building, is_deep, reads_inputs)
        return facts

    def _assessed(
        self, facts: TableFacts, numbers: range, building: Mapping[int, bool], is_deep: bool, reads_inputs: bool
    ) -> TableFacts:
        unread = [number for number in numbers if number not in facts.scanned]
        own = self.own.fingerprints(unread, checksum=is_deep and facts.traits.keeps_checksums)
        facts = replace(facts, scanned={**facts.scanned, **own}, assessment=Assessment())
        if reads_inputs:
            facts = self._with_inputs(facts, numbers, is_deep=is_deep)
        assessor = Assessor(self.ledger.schedule.calendar, numbers, facts, building, is_deep=is_deep)
        wanted = {number: how for number, how in assessor.to_compare().items() if number not in facts.differences}
        differences = {**facts.differences, **(self.compare(wanted, facts) if wanted else {})}
        uncompared = [number for number, is_exact in wanted.items() if is_exact and number not in differences]
        if uncompared and facts.parents and not is_deep:
            facts = self._with_inputs(facts, uncompared, is_deep=True)
            assessor = Assessor(self.ledger.schedule.calendar, numbers, facts, building, is_deep=is_deep)
        return replace(facts, differences=differences, assessment=assessor.assessment(differences))

    def _earlier_start(self, facts: TableFacts) -> int:
        """Trouble in the first scanned batch may have begun earlier, and only its start shows whether it is expiry."""
        found, schedule = facts.assessment, self.ledger.schedule
        known = known_expired(schedule.calendar, facts.history) if facts.history else set()
        first = next((number for number in found.numbers if facts.scanned[number].rows), None)
        if first not in facts.expired - known and found.numbers.start not in found.waiting:
            return found.numbers.start
        return max([schedule.first, *(number + 1 for number in known if number < found.numbers.start)])

    def _with_inputs(self, facts: TableFacts, numbers: Collection[int], *, is_deep: bool) -> TableFacts:
        """Fingerprints that the facts already hold are not read again."""
        found = {}
        for name, (timeline, is_summed, is_always_summed) in self.inputs.items():
            known, checksum = facts.inputs.get(name, {}), is_summed if is_deep else is_always_summed
            unread = [
                number for number in numbers if number not in known or (checksum and known[number].checksum is None)
            ]
            read = timeline.fingerprints(unread, checksum=checksum)
            # A count that was judged stays, so that a change since then still shows.
            found[name] = {**known, **{n: now for n, now in read.items() if known.get(n, now).rows == now.rows}}
        return replace(facts, inputs=found)

    def _last_built(self, request: Request) -> int | None:
        """A time whose skipped runs begin with the table's last batch. None for an empty table."""
        schedule = self.ledger.schedule
        latest = self.own.latest(schedule.calendar.start(schedule.recent(request.now).stop))
        if latest is None:
            return None
        start = schedule.calendar.start(schedule.calendar.number(latest))
        return int(start.timestamp()) + min(1, schedule.lookback)


def _spanning(numbers: range, others: Collection[int]) -> range:
    ends = [*others, *numbers[:1], *numbers[-1:]]
    return range(min(ends), max(ends) + 1) if ends else numbers

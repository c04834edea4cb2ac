"""Reads the TableFacts of a table, and no more of them than its plan needs."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from strate.planning.batches import at_risk, plan_batches, scope
from strate.planning.checkpoints import checkpoint_basis, checkpoint_of, valid_checkpoint
from strate.planning.facts import ParentFacts, TableFacts
from strate.planning.history import BEGINNING, History, span_of
from strate.planning.request import Request
from strate.planning.schedule import Schedule
from strate.planning.windows import Window
from strate.project.settings import Margins
from strate.state.expiry import expired_batches
from strate.state.fingerprints import Timeline
from strate.state.ledger import Ledger
from strate.state.warehouse import Warehouse
from strate.templating.relation import Relation


class Parent(NamedTuple):
    """A microbatch model that the table reads."""

    table: Relation
    margins: Margins
    changing: tuple[Window, ...] = ()


class BatchReader(msgspec.Struct, frozen=True):
    """Reads the facts of a microbatch model's table. Each step gives new facts and leaves the old as they were."""

    warehouse: Warehouse
    ledger: Ledger
    schedule: Schedule
    table: Relation
    parents: Sequence[Parent]
    own: Timeline
    inputs: Mapping[str, Timeline] = {}

    def for_planning(self, request: Request, version: str, *, records_inputs: bool) -> TableFacts:
        """The facts that decide which batches run.

        With `records_inputs` they also hold what the ledger will be told. That is read before the write, so that a
        change during the write shows later.
        """
        facts = self.recorded(request, version)
        if request.repair and not request.resumed:
            facts = self.scanned(facts, scope(self.schedule, request))
        wanted = plan_batches(self.schedule, facts, request).reasons
        if records_inputs:
            # A table from before the ledger is trusted as it is, unless it is empty, as --empty leaves it.
            predates = bool(facts.history and not facts.history.summary and self.own.oldest())
            facts = replace(self.with_inputs(facts, wanted), predates_ledger=predates)
        return self.with_expiry(facts, at_risk(self.schedule, wanted, facts, request))

    def recorded(self, request: Request, version: str) -> TableFacts:
        """What the ledger has from the checkpoint on, and from the first wanted batch if that is earlier."""
        summary = self.ledger.summary(self.warehouse, self.table)
        above = ((self.ledger.summary(self.warehouse, parent.table), parent.margins) for parent in self.parents)
        checkpoint = valid_checkpoint(summary, checkpoint_basis(self.schedule, above))
        is_replaced = request.full_refresh and not request.resumed
        if is_replaced or request.repair or not (checkpoint and summary and summary.version == version):
            return self.whole(is_replaced=is_replaced)
        facts = self._since(checkpoint.until)
        if facts.history is None:
            return self.whole()
        first = min([self.schedule.recent(request.now).start, *plan_batches(self.schedule, facts, request).reasons])
        if (start := span_of(self.schedule.calendar.batch(first))[0]) < checkpoint.until:
            facts = self._since(start)
        # Reading the records also reads the summaries again, and another run may have changed one meanwhile.
        return facts if checkpoint_of(self.schedule, facts) == checkpoint else self.whole()

    def whole(self, *, is_replaced: bool = False) -> TableFacts:
        """All that the ledger has. A table that is to be replaced counts as absent."""
        return self._since(BEGINNING, is_replaced=is_replaced)

    def _since(self, since: int, *, is_replaced: bool = False) -> TableFacts:
        def history(table: Relation, margins: Margins) -> History:
            return self.ledger.history(
                self.warehouse, table, max(BEGINNING, since - int(margins.before.total_seconds()))
            )

        existing = None if is_replaced else self.warehouse.catalog.find(self.table)
        return TableFacts(
            existing,
            history=history(self.table, Margins()) if existing and existing.is_table else None,
            parents=tuple(ParentFacts(history(table, margins), margins, rest) for table, margins, rest in self.parents),
            stamp=time.time_ns() // 1000,
        )

    def scanned(self, facts: TableFacts, numbers: range) -> TableFacts:
        if facts.history is None or not numbers:
            return facts
        own = self.own.fingerprints(numbers, checksum=self.schedule.keeps_checksums)
        return replace(self.with_inputs(facts, numbers), scanned=own)

    def with_inputs(self, facts: TableFacts, numbers: Collection[int]) -> TableFacts:
        """Fingerprints that the facts already hold are not read again."""
        if self.schedule.settings.detect_changes == "none":
            return facts
        found = {}
        for name, timeline in self.inputs.items():
            known = facts.inputs.get(name, {})
            unknown = [number for number in numbers if number not in known]
            found[name] = {**known, **timeline.fingerprints(unknown, checksum=self.schedule.keeps_checksums)}
        return replace(facts, inputs=found)

    def with_expiry(self, facts: TableFacts, numbers: Collection[int]) -> TableFacts:
        if not numbers:
            return facts
        facts = self.with_inputs(facts, numbers)
        return replace(facts, expired=expired_batches(facts, self.own, self.inputs, numbers))

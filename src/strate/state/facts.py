"""Reads what the ledger has of a table, and no more of it than the table's plan needs."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from strate.planning.batches import plan_batches
from strate.planning.checkpoints import checkpoint_basis, checkpoint_of, valid_checkpoint
from strate.planning.facts import ParentFacts, TableFacts, Traits
from strate.planning.history import BEGINNING, History, span_of
from strate.planning.request import Request
from strate.planning.schedule import Schedule
from strate.planning.windows import Window
from strate.project.settings import Margins
from strate.state.ledger import Ledger
from strate.state.warehouse import Warehouse
from strate.templating.relation import Relation


class Parent(NamedTuple):
    """A microbatch model that the table reads."""

    table: Relation
    margins: Margins
    changing: tuple[Window, ...] = ()


class LedgerReader(msgspec.Struct, frozen=True):
    warehouse: Warehouse
    ledger: Ledger
    schedule: Schedule
    table: Relation
    parents: Sequence[Parent]
    traits: Traits

    def recorded(self, request: Request) -> TableFacts:
        """What the ledger has from the checkpoint on, and from the first wanted or watched batch if that is earlier."""
        summary, schedule = self.ledger.summary(self.warehouse, self.table), self.schedule
        above = ((self.ledger.summary(self.warehouse, parent.table), parent.margins) for parent in self.parents)
        checkpoint = valid_checkpoint(summary, checkpoint_basis(schedule, above))
        is_replaced = request.full_refresh and not request.resumed
        if is_replaced or request.repair or not (checkpoint and summary and summary.version == self.traits.version):
            return self.whole(is_replaced=is_replaced)
        facts = self._since(checkpoint.until)
        if facts.history is None:
            return self.whole()
        first = min([schedule.watched(request.now).start, *plan_batches(schedule, facts, request).reasons])
        if (start := span_of(schedule.calendar.batch(first))[0]) < checkpoint.until:
            facts = self._since(start)
        # Reading the records also reads the summaries again, and another run may have changed one meanwhile.
        return facts if checkpoint_of(schedule, facts) == checkpoint else self.whole()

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
            traits=self.traits,
        )

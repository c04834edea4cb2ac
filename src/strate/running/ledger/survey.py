"""One microbatch model beside its ledger: its rows, its inputs and the state of its batches."""

from collections.abc import Collection
from functools import cached_property
from hashlib import sha256

from strate.planning.history import Fingerprint, History, Scan, Upstream, batch_states
from strate.planning.schedule import Schedule, microbatch_parents
from strate.project.nodes import Node
from strate.running.ledger.fingerprints import Timeline
from strate.running.ledger.store import TableLedger
from strate.running.microbatch.template import BatchTemplate
from strate.running.rendering import reading, time_column, typed_time
from strate.running.run import Run
from strate.templating.relation import Relation


class Survey:
    def __init__(self, run: Run, node: Node, table: Relation | None = None) -> None:
        """`table` is where the batches go, if that is not the model's own relation."""
        self.run, self.node = run, node
        self.schedule = Schedule.of(node)
        self.calendar, self.settings = self.schedule.calendar, self.schedule.settings
        self.table = table or run.project.relation(node)
        self.ledger = TableLedger(run, self.table)
        self.with_checksums = self.settings.detect_changes == "checksum"
        self.scan: Scan | None = None
        self.fingerprints: dict[str, dict[int, Fingerprint]] = {}
        """Those of each input that have been taken so far."""

    @cached_property
    def template(self) -> BatchTemplate:
        return BatchTemplate(self.run, self.node, self.schedule, self.table)

    @cached_property
    def version(self) -> str:
        """Changes with the model's code, its own macros and the settings that shape its rows."""
        node = self.node
        parts = (
            node.raw_code,
            self.run.project.library.sources(node.macros),
            node.event_time,
            self.settings.input_windows,
        )
        return sha256(repr(parts).encode()).hexdigest()[:16]

    @property
    def history(self) -> History | None:
        """None if there is no table: a dropped table's rows in the ledger are void."""
        history, existing = self.ledger.history, self.run.session.find(self.table)
        return history if existing and existing.is_table else None

    @cached_property
    def upstream(self) -> Upstream:
        parents = microbatch_parents(self.run.project, self.node)
        return [
            (TableLedger(self.run, self.run.project.relation(parent)).history, margins) for parent, margins in parents
        ]

    def scope(self) -> range:
        """The batches that the table should hold, within the command's window if it has one."""
        retained = self.schedule.retained(self.run.now)
        asked = self.schedule.requested(*self.run.window) if self.run.window else retained
        start = max(retained.start, asked.start)
        return range(start, max(start, min(retained.stop, asked.stop)))

    def own_rows(self) -> Timeline:
        rows = self.run.warehouse.dml.stored_rows(self.table, self.node.config)
        time = typed_time(self.run, self.node, lambda columns: f"select {columns} from {rows}")
        return Timeline(self.run, lambda columns, rest: f"select {columns} from {rows}{rest}", time, self.calendar)

    def input_rows(self, parent: Node) -> Timeline:
        def select(columns: str, rest: str) -> str:
            return reading(self.run, parent, lambda name: f"select {columns} from {name}{rest}")

        return Timeline(
            self.run, select, time_column(self.run, parent), self.calendar, self.settings.margins(parent.label)
        )

    def input_fingerprints(self, numbers: Collection[int]) -> dict[str, dict[int, Fingerprint]]:
        """Of each filtered input. What a scan has read is not read again."""
        for parent in self.template.inputs if self.settings.detect_changes != "none" else ():
            known = self.fingerprints.setdefault(parent.label, {})
            if unknown := [number for number in numbers if number not in known]:
                known |= self.input_rows(parent).fingerprints(unknown, checksum=self.with_checksums)
        return self.fingerprints

    def states(self, numbers: range, *, scan: bool = False) -> dict[int, str]:
        history = self.history
        if scan and history is not None and numbers:
            own = self.own_rows().fingerprints(numbers, checksum=self.with_checksums)
            self.scan = Scan(own, self.input_fingerprints(numbers))
        return batch_states(self.calendar, numbers, history, self.upstream, self.scan if scan else None)

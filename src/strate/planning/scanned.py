"""One batch as a scan sees it, beside what the ledger recorded of it."""

from typing import NamedTuple

from strate.planning.facts import TableFacts
from strate.planning.history import UNSETTLED, Details, Fingerprint, Record, State


class ScannedBatch(NamedTuple):
    start: int
    record: Record | None
    details: Details
    own: Fingerprint
    inputs: dict[str, tuple[Fingerprint, Fingerprint | None]]
    """Each input as it is now, and as it was."""
    is_current: bool
    """Whether this version of the model built it, as far as is known."""
    has_new_code: bool
    """Whether a view or an ephemeral model that it read has been edited."""

    @property
    def is_open(self) -> bool:
        return bool(self.record and self.record.state is State.OPEN)

    @property
    def has_input(self) -> bool:
        return any(now.rows for now, _ in self.inputs.values())

    @property
    def has_gained(self) -> bool:
        return any(was and now.rows > was.rows for now, was in self.inputs.values())

    @property
    def has_lost(self) -> bool:
        return any(was and (now.rows < was.rows or now.has_lost_first_row_of(was)) for now, was in self.inputs.values())

    @property
    def is_counted(self) -> bool:
        return bool(self.record) and all(was for _, was in self.inputs.values())

    @property
    def has_changed_input(self) -> bool:
        return any(was and now.differs(was) for now, was in self.inputs.values())

    @property
    def has_same_rows(self) -> bool:
        """Whether checksums show that the batch read what its inputs have now."""
        is_summed = all(was and now.sums_like(was) for now, was in self.inputs.values())
        is_settled = bool(self.inputs and self.record and self.record.upstream != UNSETTLED)
        return is_settled and is_summed and not (self.has_changed_input or self.has_changed_rows)

    @property
    def has_changed_rows(self) -> bool:
        was = self.record and Fingerprint(self.record.rows, self.details.checksum, None, self.details.columns)
        return bool(was and self.own.differs(was))

    @property
    def lacks_checksum(self) -> bool:
        was = Fingerprint(0, self.details.checksum, None, self.details.columns)
        return self.own.checksum is not None and not self.own.sums_like(was)


def scanned_batch(facts: TableFacts, number: int, start: int, record: Record | None) -> ScannedBatch:
    details = record.details if record else Details()
    now, was = {name: found[number] for name, found in facts.inputs.items()}, details.inputs
    # If one name has gone and one has come, the input was renamed.
    if now.keys() != was.keys() and len(gone := was.keys() - now.keys()) == len(new := now.keys() - was.keys()) == 1:
        was = {**was, new.pop(): was[gone.pop()]}
    inputs = {
        name: (found, old if (old := was.get(name)) and old.reach in (None, found.reach) else None)
        for name, found in now.items()
    }
    is_current = not record or record.version in (None, facts.traits.version)
    has_new_code = details.code not in (None, facts.traits.code)
    return ScannedBatch(start, record, details, facts.scanned[number], inputs, is_current, has_new_code)

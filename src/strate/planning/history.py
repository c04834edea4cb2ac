"""What the ledger knows of one table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import msgspec

from strate.planning.windows import Calendar, Window, bounds_in_seconds, consecutive

MODULUS = 2**62
BEGINNING, END = -MODULUS, MODULUS
"""Times before and after every batch."""
Spans = list[tuple[int, int]]
"""Windows in seconds since 1970, which is how the ledger keeps time."""
UNSETTLED = -1
"""The `upstream` of a batch whose input lost rows during the run. No sum equals it, so the batch reads as stale."""


class State(StrEnum):
    BUILT = "built"
    OPEN = "open"
    FAILED = "failed"
    MISSING = "missing"
    STALE = "stale"
    UNRECORDED = "unrecorded"


NEEDING_REPAIR = (State.MISSING, State.FAILED, State.STALE)


class Fingerprint(NamedTuple):
    rows: int = 0
    checksum: int | None = None
    earliest: int | None = None
    """The time of the first row, in seconds."""
    columns: int | None = None
    """A hash of the columns that the checksum covers."""
    reach: int | None = None
    """A hash of the event time and the input window, which decide the rows that are counted."""

    def has_lost_first_row_of(self, earlier: "Fingerprint") -> bool:
        """New rows can make up the count, but not bring back the first row."""
        return earlier.earliest is not None and (self.earliest is None or self.earliest > earlier.earliest)

    def differs(self, other: "Fingerprint") -> bool:
        return self.rows != other.rows or (self.sums_like(other) and self.checksum != other.checksum)

    def sums_like(self, other: "Fingerprint") -> bool:
        """Whether the two checksums can be compared. Format 1 did not note their columns."""
        are_alike = self.columns == other.columns or None in (self.columns, other.columns)
        return are_alike and None not in (self.checksum, other.checksum)


class Details(msgspec.Struct, omit_defaults=True):
    inputs: dict[str, Fingerprint] = {}
    checksum: int | None = None
    """Of the table's own rows."""
    plain: bool = False
    """A plain run left this batch open, so a plain run finishes it."""
    columns: int | None = None
    """A hash of the columns that `checksum` covers."""
    code: int | None = None
    """A hash of the code of the views and ephemeral models that it read."""
    whole: int | None = None
    """A hash of the rows of the inputs that it read whole, if they were looked at."""
    whole_rows: int | None = None
    uncompared: bool = False
    """A scan took these fingerprints without comparing the batch with its query, so a repair still must."""


_decode_details = msgspec.json.Decoder(Details).decode


class Record(NamedTuple):
    """One batch. Times are seconds since 1970."""

    start: int
    end: int
    state: State
    """Built or open, or unrecorded if only a scan has seen it."""
    built_at: int | None
    written: int
    """The stamp of the run that wrote it. A table's stamps only grow."""
    version: str | None
    rows: int
    upstream: int
    """The sum of the stamps that the overlapping batches of its microbatch parents had."""
    encoded_details: str

    @property
    def details(self) -> Details:
        return _decode_details(self.encoded_details)

    @property
    def awaits_plain_run(self) -> bool:
        return self.state is State.OPEN and self.details.plain


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Sums up the batches before a time, so that a plain run need not read their records."""

    until: int
    basis: str
    """A hash of the calendar and of the parents' epochs. The checkpoint holds only while that is unchanged."""
    epoch: int
    """The stamp of the last run that may have written before an earlier checkpoint."""
    missing: Spans = []
    stale: Spans = []


class Summary(msgspec.Struct, frozen=True, omit_defaults=True):
    """The table as a whole. It is written before a run's first batch, so a killed run has left its plan."""

    written: int = 0
    version: str | None = None
    last_plain_run: int | None = None
    unrecorded_until: int | None = None
    """Batches that start before this may have been built without the ledger."""
    pending: Spans = msgspec.field(default_factory=list, name="owed")
    """Windows that a plain run planned to build. A batch in them counts as failed if that run did not write it."""
    attempted: Spans = []
    """The same, for runs with a window."""
    checkpoint: Checkpoint | None = None
    stale: Spans = []
    """Windows that a scan found wrong. A batch in them is stale if this run did not write it."""
    expired: Spans = []
    """The same for windows whose rows an input can no longer give."""
    caught_up: Spans = []
    """What this run planned to catch up, so that the table's children follow."""
    recut: int = 0
    """The stamp of the last write before the batch size or zone changed."""


@dataclass(frozen=True)
class History:
    summary: Summary | None = None
    records: Mapping[int, Record] = field(default_factory=dict)
    """Those of writes, by start, in order."""
    since: int = BEGINNING
    """Records that end by this time were not read."""
    scans: Mapping[int, Record] = field(default_factory=dict)
    """What scans saw of batches since they were last written, by start."""

    @classmethod
    def of(cls, summary: Summary | None, records: Iterable[Record], since: int = BEGINNING) -> Self:
        """Of records that overlap, the newest counts. They may be of different batch sizes or zones."""
        ordered = sorted(records, key=lambda record: (record.start, record.written))
        kept = _newest(ordered)
        if scans := {r.start: r for r in kept if r.state is State.UNRECORDED and r.end > since}:
            # A scan writes no rows, so what it saw does not replace the record of a write.
            kept = _newest(record for record in ordered if record.state is not State.UNRECORDED)
        writes = {r.start: r for r in kept if r.state is not State.UNRECORDED and r.end > since}
        return cls(summary, writes, since, scans)

    @property
    def rows(self) -> list[Record]:
        return [*self.records.values(), *self.scans.values()]

    @cached_property
    def end(self) -> int:
        """Where the last record ends."""
        return max((record.end for record in self.rows), default=BEGINNING)

    def aligned(self, calendar: Calendar, numbers: range) -> list[Record | None]:
        """Each batch's record, with what a later scan saw. One from another batch size or zone does not count."""
        bounds = list(pairwise(bounds_in_seconds(calendar, numbers)))
        found = [r if (r := self.records.get(start)) and r.end == end else None for start, end in bounds]
        for index, (start, end) in enumerate(bounds if self.scans else ()):
            if (scan := self.scans.get(start)) and scan.end == end:
                seen = scan.rows, scan.upstream, scan.encoded_details
                found[index] = Record(*write[:6], *seen) if (write := found[index]) else scan
        return found

    def unfinished(self, calendar: Calendar, spans: Spans) -> set[int]:
        """The batches in the spans that the latest run did not write. It may have cut time into other batches."""
        if not spans:
            return set()
        stamp = self.summary.written if self.summary else 0
        done = [r for r in self.records.values() if r.written >= stamp]
        gaps = zip([BEGINNING, *(r.end for r in done)], [*(r.start for r in done), END], strict=True)
        left = ((max(low, start), min(high, end)) for low, high in gaps if low < high for start, end in spans)
        return numbers_in(calendar, (span for span in left if span[0] < span[1]))


def _newest(ordered: Iterable[Record]) -> list[Record]:
    kept: list[Record] = []
    for record in ordered:
        while kept and record.start < kept[-1].end and kept[-1].written <= record.written:
            kept.pop()
        if not kept or kept[-1].end <= record.start:
            kept.append(record)
    return kept


def span_of(window: Window) -> tuple[int, int]:
    return int(window.start.timestamp()), int(window.end.timestamp())


def spans_of(calendar: Calendar, numbers: Iterable[int]) -> Spans:
    return [span_of(calendar.window(run)) for run in consecutive(numbers)]


def moment_at(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def numbers_in(calendar: Calendar, spans: Iterable[tuple[int, int]]) -> set[int]:
    """The batches that the spans touch."""
    return {number for span in spans for number in calendar.numbers(Window(*map(moment_at, span)))}

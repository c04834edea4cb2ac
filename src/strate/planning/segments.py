"""What the ledger knows of an input that a watermark filters.

The input is cut into segments by the filtered value. A time gives a segment for each day. Other values, such as ids,
give one for each day on which a run first saw them.
"""

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum

import msgspec
from msgspec.structs import replace

from strate.planning.history import MODULUS

Value = int | float | str
"""A filtered value. A time is in microseconds since 1970."""
NULLS = 2**40
"""The day of the rows whose value is NULL. It is after all others, so they are always watched."""
_BLOCK_DAYS = 32


class Doubt(IntEnum):
    NONE = 0
    UNCHECKED = 1
    """The segment was never compared with the table."""
    ROWS = 2
    """The table may lack some of its rows."""
    VALUES = 3
    """The table may also hold other values than the segment gives now."""


class Segment(msgspec.Struct, frozen=True, array_like=True):
    day: int
    """Since 1970. Days that plain runs no longer watch are joined into blocks, named by their first day."""
    rows: int = 0
    identities: int = 0
    """A checksum of the value and the key, so that a row that left cannot hide one that came."""
    contents: int | None = 0
    """A checksum of all columns, if it is known."""
    first: Value | None = None
    last: Value | None = None
    doubt: Doubt = Doubt.NONE
    has_expired: bool = False

    def __add__(self, other: "Segment") -> "Segment":
        firsts, lasts = (
            [v for v in pair if v is not None] for pair in ((self.first, other.first), (self.last, other.last))
        )
        return Segment(
            self.day,
            self.rows + other.rows,
            (self.identities + other.identities) % MODULUS,
            None if self.contents is None or other.contents is None else (self.contents + other.contents) % MODULUS,
            min(firsts, default=None),
            max(lasts, default=None),
            max(self.doubt, other.doubt),
            self.has_expired or other.has_expired,
        )


class Baseline(msgspec.Struct, frozen=True):
    """An input as the last run saw it."""

    segments: list[Segment]
    watched_from: int
    """The days before this one are in blocks."""
    columns: int = 0
    """A hash of the columns that `contents` covers."""
    passing: list[Segment] = []
    """The rows that the next run reads again. They are noted only if the counts alone decide."""

    @property
    def top(self) -> Value | None:
        return max((segment.last for segment in self.segments if segment.last is not None), default=None)

    def window_start(self, today: int, days: int) -> int:
        return max(self.watched_from, newest_day(self.segments, today) - days)

    def scan_start(self, today: int, days: int) -> int:
        """What is waiting is looked at until it is loaded, however old it is."""
        start = self.window_start(today, days)
        return min([start, *(block_of(s.day, start) for s in self.segments if s.doubt > Doubt.UNCHECKED)])

    def with_first_expired(self) -> "Baseline":
        """For an input that was first seen long after the table was made. It may be expiring."""
        return replace(self, segments=[replace(s, has_expired=s is self.segments[0]) for s in self.segments])

    def settled(self, doubts: Mapping[int, Doubt], restored: Collection[int] = ()) -> "Baseline":
        segments = [
            replace(s, doubt=doubts.get(s.day, s.doubt), has_expired=s.has_expired and s.day not in restored)
            for s in self.segments
        ]
        return replace(self, segments=segments)


def newest_day(segments: Iterable[Segment], today: int) -> int:
    """A row from the future must not move the window."""
    days = [segment.day for segment in segments if segment.day != NULLS]
    return max((day for day in days if day <= today), default=today if days else 0)


def block_of(day: int, start: int) -> int:
    return day if day >= start else day - day % _BLOCK_DAYS


def folded(segments: Iterable[Segment], start: int) -> dict[int, Segment]:
    blocks: dict[int, Segment] = {}
    for segment in sorted(segments, key=lambda segment: segment.day):
        day = block_of(segment.day, start)
        blocks[day] = blocks.get(day, Segment(day)) + segment
    return blocks

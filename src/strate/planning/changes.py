"""Which segments of an input have changed since its baseline, and how."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from strate.planning.segments import NULLS, Baseline, Doubt, Segment, Value, block_of, folded, newest_day


class Group(NamedTuple):
    """A row of a scan."""

    segment: Segment
    is_new: bool
    """Whether its values are above all that the baseline has."""
    behind: int
    """How many of its rows the model's filter does not let pass."""
    last_behind: Value | None


class Change(NamedTuple):
    """What has happened to a segment that has rows behind the mark."""

    segment: Segment
    """As it is now, with the doubt that it had."""
    arrived: int
    """How many rows at least came behind the mark."""
    unseen: int
    """How many of those are above the baseline's top. Another engine's run may have loaded them."""
    has_moved: bool
    """Rows have come or gone."""
    is_corrected: bool
    """It has the same rows with other values."""
    may_be_corrected: bool
    """The checksums cannot rule that out."""
    is_oldest: bool
    shrunk_by: int = 0


class Findings(NamedTuple):
    baseline: Baseline
    """The next one. Its doubts are still the old ones."""
    changes: list[Change]
    last_behind: Value | None


def first_findings(groups: Sequence[Group], today: int, days: int, columns: int, *, is_deep: bool) -> Findings:
    """Without a baseline, all of the input is scanned and none of it is checked."""
    start = newest_day([group.segment for group in groups], today) - days
    segments = [replace(s, doubt=Doubt.UNCHECKED) for s in folded((g.segment for g in groups), start).values()]
    behind = {block_of(group.segment.day, start) for group in groups if group.behind}
    changes = [
        Change(segment, 0, 0, False, False, False, segment is segments[0])
        for segment in segments
        if segment.day in behind and (is_deep or segment.day >= start)
    ]
    ahead = dict.fromkeys({segment.day for segment in segments} - behind, Doubt.NONE)
    return Findings(Baseline(segments, start, columns).settled(ahead), changes, _last_behind(groups))


def findings(
    baseline: Baseline,
    groups: Sequence[Group],
    start: int,
    scanned_from: int | None,
    columns: int,
    *,
    has_periods: bool,
) -> Findings:
    """`start` is the first watched day. `scanned_from` is None if all of the input was scanned."""
    known = folded(baseline.segments, start)
    if columns != baseline.columns:
        known = {day: replace(was, contents=None) if was.rows else was for day, was in known.items()}
    old, new = (folded((g.segment for g in groups if g.is_new is side), start) for side in (False, True))
    behind = Counter[tuple[int, bool]]()
    for group in groups:
        behind[block_of(group.segment.day, start), group.is_new] += group.behind
    # A model may hold its newest rows back. If the filter has passed over later ones, it may have missed those too.
    if any(group.is_new and group.behind for group in groups) and (days := known.keys() - {NULLS}):
        known[max(days)] += Segment(max(days), doubt=Doubt.UNCHECKED)
    segments = [was for day, was in known.items() if scanned_from is not None and day < scanned_from]
    pairs = [
        _Pair(known.get(day, Segment(day)), old.get(day, Segment(day)))
        for day in sorted({*known, *old, *new})
        if scanned_from is None or day >= scanned_from
    ]
    passing = folded(baseline.passing, start)
    left_out = folded((group.segment for group in groups if group.behind and not group.is_new), start)
    expired, changes = _expired_days(segments, pairs, has_periods=has_periods), []
    for pair in pairs:
        day = pair.was.day
        has_expired = pair.was.has_expired or day in expired
        segment, unseen = replace(pair.kept, has_expired=has_expired) + new.get(day, Segment(day)), behind[day, True]
        if behind[day, False] or unseen:
            # The bound may cut through a day. What has changed after it, the run reads.
            is_read = day in passing and day in left_out and _is_same(pair.was, left_out[day] + passing[day])
            arrived = unseen + (pair.gain if behind[day, False] and not is_read else 0)
            is_corrected = pair.is_corrected and day not in expired and not is_read
            is_unknown = scanned_from is None and not pair.is_comparable
            is_oldest = not any(earlier.rows for earlier in segments)
            shrunk_by = 0 if day in expired else max(0, pair.was.rows - pair.now.rows)
            changes.append(
                Change(segment, arrived, unseen, pair.has_moved, is_corrected, is_unknown, is_oldest, shrunk_by)
            )
        else:
            segment = replace(segment, doubt=Doubt.NONE)
        segments.append(segment)
    return Findings(Baseline(segments, start, columns), changes, _last_behind(groups))


class _Pair(NamedTuple):
    """A segment's rows up to the baseline's top."""

    was: Segment
    now: Segment

    @property
    def has_moved(self) -> bool:
        return (self.was.rows, self.was.identities) != (self.now.rows, self.now.identities)

    @property
    def gain(self) -> int:
        """As many rows as before, but other ones, means that at least one came."""
        return max(self.now.rows - self.was.rows, int(self.has_moved and self.now.rows == self.was.rows))

    @property
    def has_shrunk(self) -> bool:
        """New rows can make up the count, but not bring back the first row."""
        was, now = self
        return now.rows < was.rows or (
            was.first is not None and now.first is not None and now.first != min(was.first, now.first)
        )

    @property
    def is_comparable(self) -> bool:
        return not self.has_moved and None not in (self.was.contents, self.now.contents)

    @property
    def is_corrected(self) -> bool:
        return self.is_comparable and self.was.contents != self.now.contents

    @property
    def kept(self) -> Segment:
        """What the next baseline has. The last value never falls, since it also bounds the segment."""
        was, now = self
        contents = was.contents if now.contents is None and not self.has_moved else now.contents
        return replace(now, contents=contents, last=(was + now).last, doubt=was.doubt)


def _is_same(was: Segment, now: Segment) -> bool:
    pair = _Pair(was, now)
    return not (pair.has_moved or pair.is_corrected)


def _expired_days(unscanned: Sequence[Segment], pairs: Sequence[_Pair], *, has_periods: bool) -> set[int]:
    """Expiry takes rows from the oldest segments on, and passes over none."""
    pairs, expired = [pair for pair in pairs if pair.was.day != NULLS], set()
    first = next((pair for pair in pairs if pair.was.rows), None)
    has_older_rows = any(segment.rows and not segment.has_expired for segment in unscanned)
    # If the first watched day is gone, the older ones are too.
    is_leading = not has_older_rows or bool(first and not first.now.rows)
    follows_expiry = any(segment.has_expired for segment in unscanned) and not has_older_rows
    for pair in pairs:
        # A total that changes where its input is expiring has lost rows, though their count does not show it.
        is_expiring = is_leading and (pair.has_shrunk or (pair.is_corrected and follows_expiry))
        # A row older than all others may belong to a period that expired before the baseline was taken.
        is_forgotten = has_periods and not has_older_rows and first and pair.was.day < first.was.day
        if is_expiring or is_forgotten:
            expired.add(pair.was.day)
        has_expired = is_expiring or pair.was.has_expired
        is_leading = has_expired or (is_leading and not pair.was.rows)
        follows_expiry = (has_expired or follows_expiry) and not pair.now.rows
    return expired


def with_moved_rows(found: Findings, before: Mapping[int, int], after: Mapping[int, int]) -> Findings:
    """From the table's rows by day around a write. If more left a day than its input lost, some came in their place."""
    left = Counter[int]()
    for day, rows in before.items():
        left[block_of(day, found.baseline.watched_from)] += rows - after.get(day, 0)
    changes = [
        change._replace(arrived=change.arrived + max(0, left[change.segment.day] - change.shrunk_by))
        if change.shrunk_by
        else change
        for change in found.changes
    ]
    return found._replace(changes=changes)


def with_new_rows(baseline: Baseline, groups: Iterable[Group]) -> Baseline:
    added = [*baseline.segments, *(group.segment for group in groups if group.is_new)]
    return replace(baseline, segments=list(folded(added, baseline.watched_from).values()))


def _last_behind(groups: Iterable[Group]) -> Value | None:
    return max((group.last_behind for group in groups if group.last_behind is not None), default=None)

"""Windows of time and the calendar that cuts them into batches."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

import msgspec

from strate.errors import StrateError
from strate.project.settings import Margins
from strate.project.values import aware

MAX_BATCHES = 500_000
_LABELS = {"hour": "%Y-%m-%dT%H", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
USUAL_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 730, "year": 8760}
# A local day can be an hour short, and February is.
SHORTEST = {size: timedelta(hours=max(1, hours - 1)) for size, hours in (USUAL_HOURS | {"month": 28 * 24}).items()}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOUR = timedelta(hours=1)


class Window(NamedTuple):
    """From `start` up to but not including `end`, both in UTC."""

    start: datetime
    end: datetime

    def widened(self, margins: Margins) -> "Window":
        return Window(self.start - margins.before, self.end + margins.after)


def span(windows: Iterable[Window]) -> Window:
    starts, ends = zip(*windows, strict=True)
    return Window(min(starts), max(ends))


def joined(windows: Iterable[Window]) -> list[Window]:
    """The fewest windows that cover the same time."""
    runs: list[Window] = []
    for window in sorted(windows):
        if runs and window.start <= runs[-1].end:
            runs[-1] = Window(runs[-1].start, max(runs[-1].end, window.end))
        else:
            runs.append(window)
    return runs


class Calendar(msgspec.Struct, frozen=True):
    """Numbers the batches of one size, so that batch arithmetic is arithmetic on whole numbers."""

    size: str
    zone: tzinfo = UTC

    def number(self, moment: datetime) -> int:
        """The batch that holds the moment."""
        if self.size == "hour":
            return (moment - _EPOCH) // _HOUR
        day = moment.astimezone(self.zone).date()
        if self.size in ("day", "week"):
            # Day 1 of the ordinal calendar is a Monday.
            return (day.toordinal() - 1) // (7 if self.size == "week" else 1)
        return day.year if self.size == "year" else day.year * 12 + day.month - 1

    def start(self, number: int) -> datetime:
        if self.size == "hour":
            return _EPOCH + number * _HOUR
        if self.size in ("day", "week"):
            day = date.fromordinal(number * (7 if self.size == "week" else 1) + 1)
        else:
            day = date(number, 1, 1) if self.size == "year" else date(number // 12, number % 12 + 1, 1)
        return aware(day, self.zone).astimezone(UTC)

    def batch(self, number: int) -> Window:
        return Window(self.start(number), self.start(number + 1))

    def number_after(self, moment: datetime) -> int:
        """The first batch that starts at the moment or later."""
        number = self.number(moment)
        return number if self.start(number) == moment else number + 1

    def numbers(self, window: Window) -> range:
        """The batches that the window touches."""
        numbers = range(self.number(window.start), self.number_after(window.end))
        if len(numbers) > MAX_BATCHES:
            cause = f"From {window.start.date()} to {window.end.date()} there are {len(numbers):,} batches."
            raise StrateError(
                f"{cause} The limit is {MAX_BATCHES:,}.", hint="Check the dates, or use a larger batch_size."
            )
        return numbers

    def starts(self, numbers: range) -> list[datetime]:
        return [self.start(number) for number in numbers]

    def window(self, numbers: range) -> Window:
        return Window(self.start(numbers.start), self.start(numbers.stop))

    def label(self, number: int) -> str:
        return self.start(number).astimezone(UTC if self.size == "hour" else self.zone).strftime(_LABELS[self.size])

    def id(self, number: int) -> str:
        return self.label(number).replace("-", "")

    def describe(self, numbers: Iterable[int], most: int = 4) -> str:
        """A short text for any set of batches, such as `2024-01-01 to 2024-03-31, 2024-05-02`."""
        runs = consecutive(numbers)
        texts = [" to ".join(dict.fromkeys((self.label(run[0]), self.label(run[-1])))) for run in runs[:most]]
        more = sum(map(len, runs[most:]))
        return ", ".join(texts) + (f" and {more} more" if more else "")


@lru_cache(maxsize=64)
def bounds_in_seconds(calendar: Calendar, numbers: range) -> list[int]:
    """Where each batch starts and the last one ends, in seconds since 1970, which is how the ledger keeps time."""
    return [int(moment.timestamp()) for moment in calendar.starts(range(numbers.start, numbers.stop + 1))]


@lru_cache(maxsize=64)
def batch_ids(calendar: Calendar, numbers: range) -> list[str]:
    return [calendar.id(number) for number in numbers]


def consecutive(numbers: Iterable[int], longest: int = MAX_BATCHES) -> list[range]:
    runs: list[range] = []
    for number in sorted(numbers):
        if runs and runs[-1].stop == number and len(runs[-1]) < longest:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs


def first_date_from(moment: datetime, zone: tzinfo) -> date:
    """A date stands for its midnight, so this is the first date that is not before the moment."""
    local = moment.astimezone(zone)
    day = local.date()
    return day if datetime.combine(day, time(), zone).astimezone(UTC) >= moment else day + timedelta(days=1)

"""Counts and checksums by batch, in one query for any number of batches."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import accumulate
from math import gcd
from typing import Any

import msgspec

from strate.backends.expressions import TimeColumn
from strate.planning.history import MODULUS, Fingerprint
from strate.planning.windows import Calendar, Window, joined, span
from strate.project.settings import Margins
from strate.project.values import aware
from strate.state.warehouse import Warehouse

_MOST_RANGES = 20
_ALL_TIME = Window(datetime(2, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC))


class Timeline(msgspec.Struct, frozen=True, dict=True):
    """Rows with an event time: a model's input, or its own table."""

    warehouse: Warehouse
    select: Callable[[str, str], str]
    """Makes a query from its column list and what follows the relation's name."""
    find_time: Callable[[], TimeColumn]
    calendar: Calendar
    margins: Margins = Margins()
    keeps_history: bool = False
    """The rows come from a microbatch model, which keeps what its own inputs have expired."""

    @cached_property
    def time(self) -> TimeColumn:
        return self.find_time()

    def fingerprints(self, numbers: Collection[int], *, checksum: bool = False) -> dict[int, Fingerprint]:
        """Rows are counted in slices so fine that each batch, with its margins, is a whole number of them."""
        if not numbers:
            return {}
        expressions, connection, zone = (
            self.warehouse.backend.expressions,
            self.warehouse.connection,
            self.calendar.zone,
        )
        windows = [self.calendar.batch(number).widened(self.margins) for number in numbers]
        cuts = expressions.cut_points(self.time, [bound for window in windows for bound in window], zone)
        origin = min(cuts)
        width = gcd(*(cut - origin for cut in cuts)) or 1
        ranges = joined(windows)
        read = " or ".join(
            f"({expressions.within(self.time, window, zone)})"
            for window in (ranges if len(ranges) <= _MOST_RANGES else [span(ranges)])
        )
        hashed = expressions.checksum("counted", connection.describe(self.select("*", ""))) if checksum else "0"
        earliest = expressions.steps(self.time._replace(sql=f"min({self.time.sql})"), origin, 1)
        columns = (
            f"{expressions.steps(self.time, origin, width)} as slice, count(*) as row_count, {hashed} as checksum,"
            f" {earliest} as earliest"
        )
        slices = sorted(map(tuple, connection.query(self.select(columns, f" as counted where {read} group by 1")).rows))
        starts = [origin + int(row[0]) * width for row in slices]
        counts, sums = ([0, *accumulate(int(row[column]) for row in slices)] for column in (1, 2))
        found = {}
        for number, start, end in zip(numbers, cuts[::2], cuts[1::2], strict=True):
            low, high = bisect_left(starts, start), bisect_left(starts, end)
            found[number] = Fingerprint(
                counts[high] - counts[low],
                (sums[high] - sums[low]) % MODULUS if checksum else None,
                origin + int(slices[low][3]) if low < high else None,
            )
        return found

    def count(self, window: Window) -> int:
        return int(self._aggregate("count(*)", window))

    def oldest(self) -> datetime | None:
        oldest = self._aggregate(f"min({self.time.sql})", _ALL_TIME)
        zone = self.calendar.zone if self.time.kind == "date" else UTC
        return aware(oldest, zone) if isinstance(oldest, date) else None

    def _aggregate(self, expression: str, window: Window) -> Any:
        # There is always a filter, since a table may demand one.
        condition = self.warehouse.backend.expressions.within(self.time, window, self.calendar.zone)
        return self.warehouse.connection.query(self.select(expression, f" as counted where {condition}")).value

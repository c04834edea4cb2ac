"""A microbatch model's batches, as its config defines them."""

from datetime import datetime, timedelta
from typing import Self

import msgspec

from strate.planning.windows import Calendar, Window
from strate.project.nodes import UNSTORED, Node, Project
from strate.project.settings import Margins, Settings, read_settings
from strate.project.values import aware


class Schedule(msgspec.Struct, frozen=True):
    calendar: Calendar
    first: int
    lookback: int
    settings: Settings
    expiry: timedelta | None = None
    """How long the warehouse keeps the table's partitions."""

    @classmethod
    def of(cls, node: Node) -> Self:
        settings = read_settings(node.config)
        calendar = Calendar(node.config["batch_size"], settings.zone)
        begin = aware(datetime.fromisoformat(node.config["begin"]), calendar.zone)
        days = node.config.get("partition_expiration_days")
        expiry = timedelta(days=float(days)) if days else None
        return cls(calendar, calendar.number(begin), node.config["lookback"], settings, expiry)

    @property
    def settling(self) -> timedelta:
        """How long after its end a batch can still gain input."""
        return max((self.settings.margins(name).after for name in self.settings.input_windows), default=timedelta())

    @property
    def is_watched(self) -> bool:
        return not self.settings.unwatched_because

    def until(self, now: datetime) -> range:
        """Every batch that has begun."""
        start = self.calendar.start(self.first)
        return self.calendar.numbers(Window(start, max(start, now)))

    def retained(self, now: datetime) -> range:
        """The batches that the table should hold: those that have begun and have not expired."""
        begun = self.until(now)
        if self.expiry is None:
            return begun
        return range(min(begun.stop, max(begun.start, self.calendar.number_after(now - self.expiry))), begun.stop)

    def recent(self, now: datetime) -> range:
        """What dbt builds on a plain run: the current batch and the lookback."""
        stop = self.calendar.number_after(now)
        return range(max(self.first, stop - 1 - self.lookback), stop)

    def skipped(self, last_run: datetime, now: datetime) -> range:
        """What the runs between the last one and this one would have built."""
        catchable = self.catchable(now)
        return range(max(self.calendar.number_after(last_run) - self.lookback, catchable.start), catchable.stop)

    def catchable(self, now: datetime) -> range:
        """The batches before the lookback that a plain run may catch up."""
        stop, days = self.recent(now).start, self.settings.catch_up_days
        furthest = max(self.calendar.number(now - timedelta(days=days)), self.retained(now).start) if days else stop
        return range(min(furthest, stop), stop)

    def watched(self, now: datetime) -> range:
        """The batches whose inputs a plain run counts."""
        recent = self.recent(now)
        return range(self.catchable(now).start, recent.stop) if self.is_watched else recent

    def requested(self, start: datetime, end: datetime) -> range:
        return self.calendar.numbers(Window(aware(start, self.calendar.zone), aware(end, self.calendar.zone)))


def microbatch_parents(project: Project, node: Node) -> list[tuple[Node, Margins]]:
    """The microbatch models that a model reads, looking through views and ephemeral models."""
    settings = read_settings(node.config)
    found: list[tuple[Node, Margins]] = []
    for direct in project.parents(node):
        tables = project.tables_read(direct, UNSTORED) if direct.materialized in UNSTORED else [direct]
        found += [(table, settings.margins(direct.label)) for table in tables if table.is_microbatch]
    return found

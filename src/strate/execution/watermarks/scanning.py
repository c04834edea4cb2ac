"""Counts and sums the segments of an input that a watermark filters, in one query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from zlib import crc32

import msgspec

from strate.backends.client import Fault, WarehouseError
from strate.compiling.lineage_code import Lineage, lineage_of
from strate.execution.task import NodeTask
from strate.execution.watermarks.axis import DAY, Axis
from strate.planning.changes import Group
from strate.planning.history import MODULUS
from strate.planning.segments import NULLS, Baseline, Segment
from strate.project.nodes import Node
from strate.project.settings import read_settings
from strate.sql.names import is_name, is_named_as_id, unquoted
from strate.sql.text import all_of
from strate.sql.watermarks import Filter, Reading, Watermark
from strate.templating.column import Column

_VALUE = "strate_value"
_MOST_IDS = 2


class UnwatchableError(Exception):
    """Its text completes "Not watched: ..."."""


class WatchedInput(msgspec.Struct, frozen=True, dict=True):
    task: NodeTask
    filter: Filter
    reading: Reading
    axis: Axis
    value: Column
    columns: Sequence[Column]
    later: Sequence["WatchedInput"] = ()
    """An input of each filter that its rows must pass as well."""

    @cached_property
    def parent(self) -> Node | None:
        """None for a table that the model reads by its bare name."""
        parents = (self.task.project.nodes[key] for key in self.task.project.ancestors([self.task.node.unique_id]))
        named = (p for p in parents if self.task.inputs.relation(p).render() == self.reading.relation)
        return next(named, None)

    @property
    def name(self) -> str:
        return self.parent.label if self.parent else self.reading.relation

    @property
    def described(self) -> str:
        value = self.reading.value
        return f"{self.name}.{unquoted(value)}" if is_name(value) else f"{value} of {self.name}"

    @cached_property
    def lineage(self) -> Lineage:
        return lineage_of(self.task.project, self.parent) if self.parent else Lineage()

    @cached_property
    def basis(self) -> str:
        """A baseline holds only while this is unchanged."""
        days = read_settings(self.task.node.config).catch_up_days
        parts = (self.name, self.reading.value, self.filter.operator, _hash(self._identity), days)
        return f"{crc32(repr(parts).encode()):08x}"

    @property
    def contents_hash(self) -> int:
        return _hash(self.lineage.steady(self.columns))

    @cached_property
    def _identity(self) -> list[Column]:
        steady = self.lineage.steady(self.columns)
        others = [column for column in steady if column.name.lower() not in self.reading.columns]
        # The model's key need not tell the input's rows apart, as when it sums them up.
        guessed = [column for column in others if is_named_as_id(column.name)][:_MOST_IDS]
        guessed = guessed or ([] if self.lineage.summarises and self._sums_contents else others[:1])
        return [self.value, *(c for c in others if c in guessed or c.name.lower() in self.reading.keys)]

    @property
    def _sums_contents(self) -> bool:
        """Unless the model says otherwise, totals are summed even where bytes are billed."""
        chosen = read_settings(self.task.node.config).detect_changes
        is_free = not self.task.warehouse.backend.capabilities.tariff
        return not self.lineage.is_volatile and (chosen == "checksum" if chosen else is_free or self.lineage.summarises)

    def scan(self, baseline: Baseline | None, start: int | None, today: int, *, only_new: bool = False) -> list[Group]:
        """From the day `start` on, or all of the input."""
        return self._groups(self.query(baseline, start, today, only_new=only_new))

    def with_passing(self, baseline: Baseline, today: int) -> Baseline:
        """After a write: it notes which of the rows that it has the filter will let pass again."""
        if baseline.top is None:
            return baseline
        known = all_of([self.axis.at_most(f"({self.reading.value})", baseline.top), self._passes])
        groups = self._groups(self._part(self._day(baseline, today), known, is_new=False, with_contents=True))
        return msgspec.structs.replace(baseline, passing=[group.segment for group in groups])

    def _groups(self, query: str) -> list[Group]:
        rows, read = self.task.warehouse.connection.query(query).rows, self.axis.read
        return [
            Group(
                Segment(
                    NULLS if day is None else int(day),
                    int(count),
                    int(identities or 0) % MODULUS,
                    None if contents is None else int(contents) % MODULUS,
                    read(first),
                    read(last),
                ),
                bool(is_new),
                int(behind),
                read(last_behind),
            )
            for day, is_new, count, identities, contents, first, last, behind, last_behind in rows
        ]

    def query(self, baseline: Baseline | None, start: int | None, today: int, *, only_new: bool = False) -> str:
        """All columns are read only of new rows, unless the scan is whole or a late row need not change a count."""
        value, axis = f"({self.reading.value})", self.axis
        if not baseline:
            return self._part(self._day(None, today), "true", is_new=True, with_contents=True)
        day, top = self._day(baseline, today), baseline.top
        is_old = "false" if top is None else axis.at_most(value, top)
        new = self._part(day, f"{value} is not null and not ({is_old})", is_new=True, with_contents=True)
        if only_new:
            return new
        watched = f"{all_of([is_old, *self._from(baseline, start)])} or {value} is null"
        old = self._part(day, watched, is_new=False, with_contents=start is None or self.lineage.summarises)
        return f"{old}\nunion all\n{new}"

    def _from(self, baseline: Baseline, start: int | None) -> list[str]:
        value = f"({self.reading.value})"
        if start is not None and self.axis.time:
            return [self.axis.at_least(value, start * DAY)]
        earlier = [s.last for s in baseline.segments if start is not None and s.day < start and s.last is not None]
        return [f"not ({self.axis.at_most(value, earlier[-1])})"] if earlier else []

    def _day(self, baseline: Baseline | None, today: int) -> str:
        value = f"({self.reading.value})"
        if self.axis.time:
            return self.axis.day(value)
        known = [(s.day, s.last) for s in (baseline.segments if baseline else ()) if s.last is not None]
        cuts = "".join(f" when {self.axis.at_most(value, last)} then {day}" for day, last in known)
        return f"case when {value} is null then null{cuts} else {max([today, *(day for day, _ in known)])} end"

    def _part(self, day: str, condition: str, *, is_new: bool, with_contents: bool) -> str:
        sql, reading = self.axis.sql, self.reading
        value, name = f"({reading.value})", sql.quote(self.value.name)
        is_behind = f"case when {self._passes} then 0 else 1 end"
        rows = f"select *, {value} as {_VALUE}, {day} as strate_day, {is_behind} as strate_behind"
        contents = sql.cast("null", sql.types["huge"])
        if with_contents and self._sums_contents:
            contents = sql.checksum("scanned", self.lineage.steady(self.columns))
        return (
            f"select strate_day, {int(is_new)} as is_new, count(*) as row_count,"
            f" {sql.checksum('scanned', self._identity)} as identities, {contents} as contents,"
            f" min({name}) as first_value_, max({name}) as last_value_, sum(strate_behind) as behind,"
            f" max(case when strate_behind = 1 then {name} end) as last_behind"
            f" from ({rows} from {reading.relation} where {condition}) as scanned group by strate_day, strate_behind"
        )

    @property
    def _passes(self) -> str:
        value = f"({self.reading.value})"
        operands = [value, *(self.axis.sql.cast(value, other.value.exact_type) for other in self.later)]
        pairs = zip(operands, (self, *self.later), strict=True)
        return " and ".join(f"{operand} {each.filter.operator} {each.filter.bound}\n" for operand, each in pairs)


def watched_inputs(task: NodeTask, watermark: Watermark) -> list[WatchedInput]:
    by_filter = []
    for each in watermark.filters:
        if not (found := list(_inputs_of(task, each))):
            raise UnwatchableError(f"no input has the column in {each.operand}")
        by_filter.append(found)
    return [
        _with_later(each, [by_filter[place][0] for place in each.filter.later]) for found in by_filter for each in found
    ]


def _with_later(own: WatchedInput, later: Sequence[WatchedInput]) -> WatchedInput:
    """Two times that are compared with one mark are taken to mean the same day."""
    for other in later:
        if not (own.axis.time and other.axis.time and own.filter.mark == other.filter.mark):
            raise UnwatchableError(f"the new rows of {own.name} must also pass a filter on {other.described}")
    return msgspec.structs.replace(own, later=later)


def _inputs_of(task: NodeTask, chosen: Filter) -> Iterator[WatchedInput]:
    warehouse, failure, is_found = task.warehouse, None, False
    for reading in chosen.readings:
        try:
            columns = warehouse.catalog.describe(f"select * from {reading.relation}")
            value = _value_column(task, reading, columns)
        except WarehouseError as error:
            if error.fault in (Fault.LOST, Fault.TRANSIENT):
                raise
            failure = error  # a bare name over a join belongs to one of the relations only
            continue
        if not (axis := Axis.of(warehouse.backend.expressions, value)):
            raise UnwatchableError(f"{chosen.operand} has the type {value.dtype}, and not a time, a number or text")
        is_found = True
        yield WatchedInput(task, chosen, reading, axis, value, columns)
    if failure and not is_found:
        raise failure


def _value_column(task: NodeTask, reading: Reading, columns: Sequence[Column]) -> Column:
    """It has the name that the scan gives it."""
    named = [column for column in columns if column.name.lower() == unquoted(reading.value).lower()]
    if len(named) == 1 and is_name(reading.value):
        return replace(named[0], column=task.warehouse.backend.dialect.fold(_VALUE))
    return task.warehouse.catalog.describe(f"select ({reading.value}) as {_VALUE} from {reading.relation}")[0]


def _hash(columns: Sequence[Column]) -> int:
    return crc32(repr([(column.name.lower(), column.dtype.lower()) for column in columns]).encode())

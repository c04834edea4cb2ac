"""A model whose watermark was found, and what a scan of its inputs shows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import msgspec

from strate.backends.strategies import node_write
from strate.compiling.lineage_code import code_hash
from strate.execution.task import NodeTask
from strate.execution.watermarks.axis import DAY, Axis
from strate.execution.watermarks.finding import Query, find_watermark, why_unwatched
from strate.execution.watermarks.scanning import UnwatchableError, WatchedInput, watched_inputs
from strate.planning.changes import Findings, findings, first_findings
from strate.planning.segments import Value
from strate.planning.watch import Watch, obstacle_to_rewinding
from strate.planning.writes import CustomWrite, Write
from strate.project.settings import read_settings
from strate.sql.watermarks import Shape, Watermark
from strate.templating.column import Column
from strate.templating.relation import Relation

_MOST_DAYS_AHEAD = 15


class Scan(NamedTuple):
    found: Sequence[Findings]
    """For each input."""
    is_deep: bool
    joined: int | None
    mark: str | None
    """Only if the counts alone decide."""


class WatchedModel(msgspec.Struct, frozen=True, dict=True):
    task: NodeTask
    table: Relation
    sql: str
    watermark: Watermark
    strategy: Write | CustomWrite
    inputs: Sequence[WatchedInput]
    previous: Watch

    @classmethod
    def of(cls, task: NodeTask, query: Query) -> Self:
        if reason := why_unwatched(task):
            raise UnwatchableError(reason)
        watermark, table = find_watermark(task, query), task.project.relation(task.node)
        strategy = node_write(task.warehouse.backend.strategies, task.project, task.node)
        if not watermark.filters:
            raise UnwatchableError(watermark.reason)
        if obstacle_to_rewinding(watermark, strategy) and not all(each.is_exact for each in watermark.filters):
            raise UnwatchableError("each group of its rows has a mark of its own")
        inputs = watched_inputs(task, watermark)
        return cls(
            task, table, query.sql, watermark, strategy, inputs, task.ledger.watch(task.warehouse, table) or Watch()
        )

    @property
    def obstacle(self) -> str | None:
        """Why the model can be neither rewound nor compared with its query, so that counts alone decide."""
        return obstacle_to_rewinding(self.watermark, self.strategy)

    @property
    def today(self) -> int:
        return int(self.task.request.now.timestamp()) // 86_400

    @cached_property
    def _days(self) -> int:
        return read_settings(self.task.node.config).catch_up_days

    @property
    def stored(self) -> str:
        return self.task.warehouse.backend.dml.stored_rows(self.table, self.task.node.config)

    def columns(self) -> dict[str, Column]:
        """The table's, by their names in lower case."""
        described = self.task.warehouse.catalog.describe(f"select * from {self.stored}")
        return {column.name.lower(): column for column in described}

    @property
    def mark_column(self) -> str | None:
        return next((each.mark for each in self.watermark.filters if each.mark), self.watermark.time_column)

    def mark(self) -> str | None:
        """The greatest value in that column."""
        axis, value = self._extreme("max")
        return axis.shown(value) if axis else None

    def future_mark(self) -> str | None:
        """The mark, if it is further ahead of the clock than a time zone or a date spine puts it."""
        axis, value = self._extreme("max") if any(each.mark for each in self.watermark.filters) else (None, None)
        is_ahead = axis and axis.time and int(axis.read(value) or 0) >= (self.today + _MOST_DAYS_AHEAD) * DAY
        return axis.shown(value) if axis and is_ahead else None

    def lowest(self, kind: str) -> Value | None:
        """The least value in that column, if it is of this kind."""
        axis, value = self._extreme("min")
        return axis.read(value) if axis and axis.kind == kind else None

    def _extreme(self, function: str) -> tuple[Axis | None, object]:
        warehouse, name = self.task.warehouse, self.mark_column
        if not (column := name and self.columns().get(name.lower())):
            return None, None
        sql = warehouse.backend.expressions
        query = f"select {function}({sql.quote(column.name)}) from {self.stored} as stored_rows"
        return Axis.of(sql, column), warehouse.connection.query(query).value

    def rows_by_day(self, start: int) -> dict[int, int]:
        """The table's rows from that day on, by the time that the watermark filters."""
        column = self.columns().get(self.watermark.time_column or "")
        axis = column and Axis.of(self.task.warehouse.backend.expressions, column)
        if not (column and axis and axis.time):
            return {}
        time = axis.sql.quote(column.name)
        rows = f"{self.stored} as stored_rows where {axis.at_least(time, start * DAY)}"
        found = self.task.warehouse.connection.query(f"select {axis.day(time)}, count(*) from {rows} group by 1")
        return {int(day): int(count) for day, count in found.rows}

    def scan(self, *, is_deep: bool) -> Scan:
        """A deep scan reads all of history, and all columns."""
        found = [self._findings(each, is_deep=is_deep) for each in self.inputs]
        if self.obstacle:
            return Scan(found, is_deep, None, self.mark())
        return Scan(found, is_deep, self.joined_rows() if is_deep else self.previous.joined, None)

    def scan_queries(self) -> Iterator[str]:
        """Those of a plain run."""
        for each in self.inputs:
            baseline = self.previous.inputs.get(each.basis)
            yield each.query(baseline, baseline.scan_start(self.today, self._days) if baseline else None, self.today)

    def first_findings(self, each: WatchedInput, *, is_deep: bool = False) -> Findings:
        groups = each.scan(None, None, self.today)
        return first_findings(groups, self.today, self._days, each.contents_hash, is_deep=is_deep)

    def _findings(self, each: WatchedInput, *, is_deep: bool) -> Findings:
        has_periods = self.watermark.shape is Shape.PERIODS
        if not (baseline := self.previous.inputs.get(each.basis)):
            found = self.first_findings(each, is_deep=is_deep)
            return found._replace(baseline=found.baseline.with_first_expired()) if has_periods else found
        start = baseline.window_start(self.today, self._days)
        since = None if is_deep else baseline.scan_start(self.today, self._days)
        groups = each.scan(baseline, since, self.today)
        return findings(baseline, groups, start, since, each.contents_hash, has_periods=has_periods)

    def joined_rows(self) -> int | None:
        """A hash of the model's code and of its other inputs, since a change to either can make it give more rows.

        It is None where looking at those inputs is billed by the byte.
        """
        task, watched = self.task, [each.parent for each in self.inputs]
        code = code_hash(task.project, task.node)
        if not self.watermark.joins:
            return code
        others = [parent for parent in task.project.parents(task.node) if parent not in watched]
        found = None if task.warehouse.backend.capabilities.tariff else task.inputs.fingerprint(others)
        return code ^ (found.checksum or 0) if found else None

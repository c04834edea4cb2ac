"""What a query makes of its inputs' event times and keys. This is for advice, so where it is unsure it guesses."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec
from sqlglot import exp

from strate.checking.model import Model
from strate.sql.lineage import Column, Lineage, Rows
from strate.sql.names import unquoted
from strate.sql.parsing import UnreadableError, own_nodes, parse_query

Fact = TypeVar("Fact")
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_TO_DATE = (exp.Date, exp.TsOrDsToDate)
_INSTANT = ("microsecond", "millisecond", "second", "minute")
# The batch sizes that a value cut to each unit still falls into whole.
_FITS = {
    **dict.fromkeys((*_INSTANT, "hour"), frozenset({"hour", "day", "week", "month", "year"})),
    "day": frozenset({"day", "week", "month", "year"}),
    "week": frozenset({"week"}),
    "month": frozenset({"month", "year"}),
    "quarter": frozenset({"year"}),
    "year": frozenset({"year"}),
}
EXACT = _FITS["second"]


class Step(msgspec.Struct, frozen=True):
    """One query over filtered rows. All the steps of a model share `fitting` and `origins`."""

    rows: Rows
    fitting: dict[Column, frozenset[str]]
    """The columns made from an event time, each with the batch sizes whose batch it identifies."""
    origins: dict[Column, str]
    """The columns that are the event time or a unique key of some node's row, each with that node."""

    def times(self, rows: Rows) -> dict[str, frozenset[str]]:
        return {name: self.fitting[column] for name, column in rows.columns.items() if column in self.fitting}

    def keys(self, rows: Rows) -> dict[str, str]:
        """A key names one row, and so that row's batch."""
        keys = (column for column in rows.columns.values() if column in self.origins and column not in self.fitting)
        return {column.name: self.origins[column] for column in keys}

    def record_columns(self) -> None:
        """Note the facts about this step's own columns. A projection outranks what a star brings."""
        for column in self.rows.columns.values():
            projections = column.projections[::-1]
            fits = _first([*map(self.fits, projections), *map(self.fitting.get, column.inherited[::-1])])
            if fits is not None:
                self.fitting[column] = fits
            if origin := _first([*map(self.origin, projections), *map(self.origins.get, column.inherited)]):
                self.origins[column] = origin

    def fits(self, expression: exp.Expr) -> frozenset[str] | None:
        """None if the expression is not made from an event time."""
        node = expression.unalias().unnest()
        if isinstance(node, exp.Column):
            return _first(map(self.fitting.get, self.rows.resolve(node)))
        inner = [
            found
            for part in node.iter_expressions()
            if not isinstance(part, exp.Query) and (found := self.fits(part)) is not None
        ]
        if not inner:
            return None
        if isinstance(node, _TRUNCATIONS):
            return inner[0] & _FITS.get(node.text("unit").lower(), frozenset())
        extracts_date = isinstance(node, exp.Extract) and node.this.name.lower() == "date"
        if extracts_date or isinstance(node, _TO_DATE) or (isinstance(node, exp.Cast) and node.to.is_type("date")):
            return inner[0] & _FITS["day"]
        # The time of one of a group's rows lies in the group's batch. Of other functions, assume the best.
        return (
            frozenset() if isinstance(node, exp.Extract | exp.Month | exp.Year | exp.Hour | exp.DayOfWeek) else inner[0]
        )

    def origin(self, expression: exp.Expr) -> str | None:
        """The node whose event time or unique key the expression passes on."""
        node = expression.unalias().unnest()
        node = node.this if isinstance(node, exp.Min | exp.Max | exp.AnyValue) else node
        return _first(map(self.origins.get, self.rows.resolve(node))) if isinstance(node, exp.Column) else None

    @property
    def select(self) -> exp.Select:
        assert isinstance(self.rows.query, exp.Select)
        return self.rows.query

    def resolved(self, key: exp.Expr) -> exp.Expr:
        """A grouping key that names or counts a projection stands for it."""
        projections: list[exp.Expr] = self.select.expressions
        if isinstance(key, exp.Literal) and key.is_int and 0 < int(key.this) <= len(projections):
            return projections[int(key.this) - 1]
        named = (
            p
            for p in projections
            if isinstance(key, exp.Column) and not key.table and p.alias.lower() == key.name.lower()
        )
        return next((p for p in named if not p.find(exp.AggFunc)), key)

    def groupings(self) -> list[tuple[str, list[exp.Expr]]]:
        """Each GROUP BY and window, with its keys."""
        select, found = self.select, []
        if group := select.args.get("group"):
            keys = (
                [p for p in select.expressions if not p.find(exp.AggFunc)]
                if group.args.get("all")
                else group.expressions
            )
            found.append(("group by", [self.resolved(key) for key in keys]))
        windows = (node for node in own_nodes(select) if isinstance(node, exp.Window) and not node.args.get("alias"))
        return found + [("over", list(window.args.get("partition_by") or ())) for window in windows]


def _first(facts: Iterable[Fact | None]) -> Fact | None:
    return next((fact for fact in facts if fact is not None), None)


class EventTimes:
    def __init__(self, sql: str | None, model: Model, times: dict[int, str] | None = None, depth: int = 3) -> None:
        """`times` gives an event time to parents that declare none. Keys are followed `depth` models up."""
        self._model, self._depth = model, depth
        declared = {
            number: unquoted(parent.event_time) for number, parent in enumerate(model.parents) if parent.event_time
        }
        self._times = {number: name.lower() for number, name in ((times or {}) | declared).items()}
        self._input_origins: dict[int, dict[str, str]] = {}
        self.selects: list[Step] = []
        self.output_times: dict[str, frozenset[str]] = {}
        self.output_origins: dict[str, str] = {}
        with suppress(UnreadableError, RecursionError):
            self._follow(Lineage(parse_query(sql or "", model.backend.dialect.grammar)[0], self._origins_in))

    def _follow(self, lineage: Lineage) -> None:
        fitting: dict[Column, frozenset[str]] = {}
        origins: dict[Column, str] = {}
        for rows in lineage.steps:
            step = Step(rows, fitting, origins)
            if rows.sources:
                step.record_columns()
            else:
                [number] = rows.inputs
                fitting[rows.columns[self._times[number]]] = EXACT
                origins.update((rows.columns[name], origin) for name, origin in self._origins_in(number).items())
            if rows.sources and isinstance(rows.query, exp.Select):
                self.selects.append(step)
            if rows is lineage.output:
                self.output_times = step.times(rows)
                self.output_origins = {name: origins[found] for name, found in rows.columns.items() if found in origins}

    def _origins_in(self, number: int) -> dict[str, str]:
        """An input's event time and unique columns, and the keys of the row that its event time was taken from."""
        if number in self._times and number not in self._input_origins:
            parent, time = self._model.parent(number), self._times[number]
            origins = dict.fromkeys((time, *parent.unique_columns), parent.node.unique_id)
            if self._depth and parent.node.resource_type == "model":
                above = EventTimes(parent.batch_sql, parent, depth=self._depth - 1).output_origins
                origins |= {name: origin for name, origin in above.items() if origin == above.get(time)}
            self._input_origins[number] = origins
        return self._input_origins.get(number, {})


def inherited_time(model: Model, depth: int = 4) -> str | None:
    """The column of a model that carries the event time of an ancestor at most `depth` models further up."""
    times = {}
    for number, parent in enumerate(model.parents):
        if not parent.event_time and parent.resource_type == "model" and depth:
            times[number] = inherited_time(model.parent(number), depth - 1)
    sql = model.sql(incremental=False, row_filter=model.hole_for)
    found = EventTimes(sql, model, {number: name for number, name in times.items() if name}).output_times
    return max(found, key=lambda name: len(found[name]), default=None)

"""Follows event times through a query, for advice. Unlike fusion's analysis it proves nothing and never declines."""

from dataclasses import dataclass, field, replace

from sqlglot import exp

from strate.checking.model import Model
from strate.sql.names import unquoted
from strate.sql.parsing import UnreadableError, filtered_input, own_nodes, parse_query, sources_of, star_of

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


@dataclass
class Flow:
    """The rows of a query that reads filtered inputs."""

    inputs: set[int]
    times: dict[str, frozenset[str]] = field(default_factory=dict)
    """The columns made from an event time, each with the batch sizes whose batch it identifies."""
    origins: dict[str, str] = field(default_factory=dict)
    """The columns that are the event time or a unique key of some node's row, each with that node."""

    @property
    def keys(self) -> dict[str, str]:
        """A key names one row, and so that row's batch."""
        return {name: origin for name, origin in self.origins.items() if name not in self.times}


@dataclass
class Step:
    """One SELECT over filtered rows."""

    select: exp.Select
    flows: list[tuple[str, Flow | None]]

    def fits(self, expression: exp.Expr) -> frozenset[str] | None:
        """None if the expression is not made from an event time."""
        node = expression.unalias().unnest()
        if isinstance(node, exp.Column):
            table, name = node.table.lower(), node.name.lower()
            return next(
                (f.times[name] for alias, f in self.flows if f and table in ("", alias) and name in f.times), None
            )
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
        if not isinstance(node, exp.Column):
            return None
        table, name = node.table.lower(), node.name.lower()
        return next(
            (f.origins[name] for alias, f in self.flows if f and table in ("", alias) and name in f.origins), None
        )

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


class Lineage:
    def __init__(self, sql: str | None, model: Model, times: dict[int, str] | None = None, depth: int = 3) -> None:
        """`times` gives an event time to parents that declare none. Keys are followed `depth` models up."""
        self._model, self._depth = model, depth
        declared = {
            number: unquoted(parent.event_time) for number, parent in enumerate(model.parents) if parent.event_time
        }
        self._times = (times or {}) | declared
        self.steps: list[Step] = []
        try:
            self.output = self._flow(parse_query(sql or "", model.backend.dialect.grammar)[0], {})
        except (UnreadableError, RecursionError):
            self.steps, self.output = [], None

    def _flow(self, query: exp.Expr, ctes: dict[str, Flow | None]) -> Flow | None:
        ctes = dict(ctes)
        for cte in query.args["with_"].expressions if query.args.get("with_") else ():
            ctes[cte.alias.lower()] = self._flow(cte.this, ctes)
        if isinstance(query, exp.Table):
            return None if query.db else ctes.get(query.name.lower())
        if isinstance(query, exp.Subquery):
            return self._flow(query.this, ctes)
        if isinstance(query, exp.SetOperation):
            sides = [flow for side in (query.this, query.expression) if (flow := self._flow(side, ctes))]
            return replace(sides[0], inputs={number for side in sides for number in side.inputs}) if sides else None
        if not isinstance(query, exp.Select):
            return None
        if (number := filtered_input(query)) is not None:
            return self._input(number) if number in self._times else None
        step = Step(query, [(source.alias_or_name.lower(), self._flow(source, ctes)) for source in sources_of(query)])
        output = Flow({number for _, flow in step.flows if flow for number in flow.inputs})
        if not output.inputs:
            return None
        self.steps.append(step)
        for projection in query.expressions:
            if star_of(projection):
                for alias, flow in step.flows:
                    if flow and projection.text("table").lower() in ("", alias):
                        output.times |= flow.times
                        output.origins = flow.origins | output.origins
            elif (fits := step.fits(projection)) is not None:
                output.times[projection.alias_or_name.lower()] = fits
            if origin := step.origin(projection):
                output.origins[projection.alias_or_name.lower()] = origin
        return output

    def _input(self, number: int) -> Flow:
        """With the parent's own unique columns, and the keys of the row that its event time was taken from."""
        parent, time = self._model.parent(number), self._times[number].lower()
        origins = dict.fromkeys((time, *parent.unique_columns), parent.node.unique_id)
        if self._depth and parent.node.resource_type == "model":
            above = Lineage(parent.batch_sql, parent, depth=self._depth - 1).output
            if above and (origin := above.origins.get(time)):
                origins |= {name: origin for name in above.origins if above.origins[name] == origin}
        return Flow({number}, {time: EXACT}, origins)


def inherited_time(model: Model, depth: int = 4) -> str | None:
    """The column of a model that carries the event time of an ancestor at most `depth` models further up."""
    times = {}
    for number, parent in enumerate(model.parents):
        if not parent.event_time and parent.resource_type == "model" and depth:
            times[number] = inherited_time(model.parent(number), depth - 1)
    sql = model.sql(incremental=False, row_filter=model.hole_for)
    output = Lineage(sql, model, {number: name for number, name in times.items() if name}).output
    return max(output.times, key=lambda name: len(output.times[name]), default=None) if output else None

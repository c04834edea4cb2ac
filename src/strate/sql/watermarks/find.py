"""Finds the watermark in the compiled SQL of an incremental model."""

from itertools import combinations

from sqlglot import exp
from sqlglot.errors import SqlglotError

from strate.sql.parsing import UnreadableError, parse_query
from strate.sql.watermarks import Filter, Reading, Shape, Subject, Watermark
from strate.sql.watermarks.expressions import reads_clock, unit_of
from strate.sql.watermarks.filters import Filters, Found
from strate.sql.watermarks.flow import Flow
from strate.sql.watermarks.graph import Graph, NotWatchedError, below
from strate.sql.watermarks.origins import Origin, Origins
from strate.sql.watermarks.shapes import decide
from strate.sql.watermarks.spans import Text
from strate.sql.watermarks.time_columns import is_same_row, time_columns


def find(subject: Subject) -> Watermark:
    analysis = analyse(subject)
    return analysis.watermark if isinstance(analysis, Analysis) else Watermark(reason=analysis)


def analyse(subject: Subject) -> "Analysis | str":
    """The analysis, or why the model is not watched."""
    try:
        return Analysis(subject)
    except NotWatchedError as error:
        return str(error)
    except RecursionError:
        return "its SQL is nested too deeply"
    except UnreadableError as error:
        return f"its SQL cannot be read: {error}"
    except (SqlglotError, LookupError, AttributeError, TypeError, ValueError, AssertionError, StopIteration):
        # sqlglot has hundreds of kinds of node. One of an unexpected form must not stop a run.
        return "its SQL has a form that cannot be followed"


class Analysis:
    """The watermark, and the steps that lead to it, which the checks read too."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        query, tokens = parse_query(subject.sql, subject.dialect)
        self.text = Text(subject.sql, tokens, subject.dialect)
        self.graph = Graph(query, exp.to_table(subject.this, dialect=subject.dialect))
        self.origins = Origins(subject.dialect)
        self.filters = Filters(subject, self.graph, self.text, self.origins)
        if not self.filters.found:
            raise NotWatchedError(self._why_no_filter())
        self.flow = Flow(self.graph, self.filters.found)
        self.time_columns = time_columns(self.graph.root, self.filters.found, self.flow, self.origins)
        self.decision = decide(self.graph, self.filters, self.flow, self.time_columns, self.origins)
        self._keys = [self.origins.of_output(self.graph.root, key) for key in subject.keys]
        self.watermark = self._watermark()

    def _why_no_filter(self) -> str:
        first_sql = self._subject.first_sql
        if self.filters.has_guard:
            return "it picks new rows by their keys, so none can be missed"
        if self.filters.has_unknown_window:
            return "it compares with the clock, and its first build cannot be rendered to see whether that does too"
        if first_sql is not None and first_sql.split() == self._subject.sql.split():
            return "it reads all of its inputs on every run"
        return "it has no filter that compares an input column with its own table or the clock"

    def _watermark(self) -> Watermark:
        filters, column = tuple(map(self._filter, self.filters.found)), self.decision.time_column
        operands = [origin.value for found in self.filters.found for origin in found.origins]
        read = {self.text.relation(step.node) for step in self.graph.steps if step.is_table and step.reads_input}
        # Of the relations that a bare name may belong to, all but one are joined to it.
        has_rivals = any(
            one.table is not other.table and one.is_rival_of(other)
            for found in self.filters.found
            for one, other in combinations(found.origins, 2)
        )
        return Watermark(
            filters,
            self.decision.reason,
            self.decision.shape,
            column.name if column else None,
            unit_of(*operands, *(match.output.value for match in (column.matches if column else ()))),
            drops_duplicates=any(grouping.drops_duplicates for grouping in self.flow.groupings),
            joins=has_rivals or bool(read - {reading.relation for found in filters for reading in found.readings}),
        )

    def _filter(self, found: Found) -> Filter:
        column = self.decision.time_column
        outputs = {m.operand: m.output for m in column.matches if m.found is found} if column else {}
        # An output that copies the column shows which relation a bare name belongs to.
        origins = [origin for origin in found.origins if origin in outputs] or found.origins
        periods = outputs if self.decision.shape is Shape.PERIODS else {}
        readings = dict.fromkeys(self._reading(found, origin, periods.get(origin)) for origin in origins)
        sql, mark, is_exact = found.bound
        return Filter(
            found.span,
            found.operand,
            found.operator,
            sql,
            mark,
            tuple(readings),
            is_exact,
            found.upper,
            self.text.generated(found.floor) if found.floor else None,
            bool(found.floor and reads_clock(found.floor)),
            self._later(found),
        )

    def _later(self, found: Found) -> tuple[int, ...]:
        """A model that can be rewound is compared with its query, so it needs none."""
        if self.decision.shape not in (Shape.OTHER, Shape.ACCUMULATES):
            return ()

        def relations(each: Found) -> set[str]:
            return {self.text.relation(origin.table.node) for origin in each.origins}

        return tuple(
            place
            for place, other in enumerate(self.filters.found)
            if other.step is not found.step and found.step in below(other.step)
            if not relations(found) <= relations(other)
        )

    def _reading(self, found: Found, origin: Origin, period: Origin | None) -> Reading:
        keys = [
            [name for output in outputs if is_same_row(output, found, origin, self.flow) for name in output.columns]
            for outputs in self._keys
        ]
        return Reading(
            self.text.relation(origin.table.node),
            self.text.generated(origin.value),
            origin.columns,
            tuple(dict.fromkeys(name for names in keys for name in names)) if all(keys) else (),
            self.text.generated(period.value) if period else None,
        )

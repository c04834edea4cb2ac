"""Follows the columns of a model's filtered inputs through its query. Fusion and the checks both read the result.

sqlglot's scopes say which CTE a name means. `sqlglot.lineage` itself is of no use here: it needs every table's
columns to expand a star, and it rewrites the query, where fusion must keep the user's text.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from strate.sql.parsing import UnreadableError, filtered_input, is_one_column, sources_of, star_of


@dataclass(eq=False)
class Column:
    """What a query gives under one name. Names are compared in lower case, so it may have several definitions."""

    name: str
    projections: list[exp.Expr] = field(default_factory=list)
    inherited: list["Column"] = field(default_factory=list)
    """The columns that a star or a set operation may pass on under this name."""
    copy_of: list["Column"] = field(default_factory=list)
    """The columns whose values it passes on unchanged, one for each side of a set operation. Empty if in doubt.

    The caller must rule out pivots, and aliases that rename columns by position.
    """


class Source(NamedTuple):
    """An item of FROM, or a side of a set operation."""

    alias: str
    rows: "Rows | None"


@dataclass(eq=False)
class Rows:
    """The output of a SELECT or a set operation that reads a filtered input through FROM."""

    query: exp.Query
    inputs: frozenset[int]
    sources: list[Source] = field(default_factory=list)
    """Empty if the query is the filtered input itself."""
    columns: dict[str, Column] = field(default_factory=dict)
    """Of those behind a star, only the ones that are known."""
    names: tuple[str, ...] | None = None
    """Every column in order. None if a star hides them."""

    def resolve(self, reference: exp.Column) -> list[Column]:
        """The columns of the sources that a reference may mean."""
        table, name = reference.table.lower(), reference.name.lower()
        candidates = (rows.columns.get(name) for alias, rows in self.sources if rows and table in ("", alias))
        return [column for column in candidates if column]

    def column(self, name: str) -> Column:
        return self.columns.setdefault(name, Column(name))


class Lineage:
    def __init__(self, query: exp.Query, input_columns: Callable[[int], Iterable[str]]) -> None:
        """`input_columns` gives the lower-case names to follow from an input. One with none counts as unfiltered."""
        self._input_columns = input_columns
        self._cte_by_table: dict[int, exp.CTE] = {}
        self._shadows: dict[int, bool] = {}
        self._ctes_by_name: dict[str, list[exp.CTE]] = {}
        for cte in query.find_all(exp.CTE):
            self._ctes_by_name.setdefault(cte.alias.lower(), []).append(cte)
        self._rows_by_cte: dict[int, Rows | None] = {}
        try:
            for scope in traverse_scope(query):
                self._read_scope(scope)
        except SqlglotError as error:
            raise UnreadableError(str(error).partition(":")[0]) from None
        self.steps: list[Rows] = []
        """Each comes after its sources."""
        self.output = self._rows(query)

    def cte_of(self, table: exp.Table) -> exp.CTE | None:
        """None also where sqlglot has no scope: for a CTE that is a PIVOT, and in a bracketed join with an alias."""
        return self._cte_by_table.get(id(table))

    def ctes_named(self, name: str) -> list[exp.CTE]:
        """Wherever they are in the query."""
        return self._ctes_by_name.get(name.lower(), [])

    def may_shadow_another(self, cte: exp.CTE) -> bool:
        return self._shadows.get(id(cte), len(self.ctes_named(cte.alias)) > 1)

    def _read_scope(self, scope: Scope) -> None:
        visible = {name.lower(): source for name, source in scope.cte_sources.items() if isinstance(source, Scope)}
        for table in scope.tables:
            source = None if table.db else visible.get(table.name.lower())
            if source and (cte := source.expression.find_ancestor(exp.CTE)):
                self._cte_by_table[id(table)] = cte
        if scope.is_cte and (cte := scope.expression.find_ancestor(exp.CTE)):
            other = visible.get(cte.alias.lower())
            self._shadows[id(cte)] = other is not None and other not in scope.cte_scopes

    def _rows(self, node: exp.Expr) -> Rows | None:
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            self._rows_by_cte[id(cte)] = self._rows(cte.this)
        if isinstance(node, exp.Table):
            return self._rows_by_cte.get(id(self.cte_of(node)))
        if isinstance(node, exp.Subquery):
            return self._rows(node.this)
        if not isinstance(node, exp.Select | exp.SetOperation):
            return None
        number = filtered_input(node)
        rows = self._derived(node) if number is None else self._input(node, number)
        if rows:
            self.steps.append(rows)
        return rows

    def _input(self, query: exp.Query, number: int) -> Rows | None:
        columns = {name: Column(name) for name in self._input_columns(number)}
        return Rows(query, frozenset({number}), columns=columns) if columns else None

    def _derived(self, query: exp.Select | exp.SetOperation) -> Rows | None:
        parts = sources_of(query) if isinstance(query, exp.Select) else [query.this, query.expression]
        sources = [Source(part.alias_or_name.lower(), self._rows(part)) for part in parts]
        inputs = frozenset(number for source in sources if source.rows for number in source.rows.inputs)
        if not inputs:
            return None
        rows = Rows(query, inputs, sources)
        (_project if isinstance(query, exp.Select) else _combine)(rows)
        return rows


def _project(rows: Rows) -> None:
    """Of two columns with one name the first keeps it, so no copy is certain after a star."""
    projections = rows.query.expressions
    is_certain = sum(source.rows is not None for source in rows.sources) == 1
    for projection in projections:
        if star := star_of(projection):
            _expand_star(rows, star, projection.text("table").lower(), is_certain=is_certain)
            is_certain = False
            continue
        is_certain = is_certain and is_one_column(projection)
        copied = _copied_by(projection, rows) if is_certain else []
        column = rows.column(projection.alias_or_name.lower())
        if is_certain:
            # Where case tells names apart, a repeated name may mean either projection.
            column.copy_of = [] if column.projections else copied
        column.projections.append(projection)
    if all(map(is_one_column, projections)):
        rows.names = tuple(projection.alias_or_name.lower() for projection in projections)


def _copied_by(projection: exp.Expr, rows: Rows) -> list[Column]:
    reference = projection.unalias()
    if not isinstance(reference, exp.Column) or reference.db:
        return []
    may_mean_earlier_projection = not reference.table and reference.name.lower() in rows.columns
    return [] if may_mean_earlier_projection else rows.resolve(reference)


def _expand_star(rows: Rows, star: exp.Star, table: str, *, is_certain: bool) -> None:
    # These are named by EXCEPT, REPLACE or RENAME, or belong to an earlier projection.
    doubtful = {identifier.name.lower() for identifier in star.find_all(exp.Identifier)} | rows.columns.keys()
    for position, (alias, source) in enumerate(rows.sources):
        if source and table in ("", alias):
            for name, inherited in source.columns.items():
                column = rows.column(name)
                column.inherited.append(inherited)
                if is_certain and (table or position == 0) and name not in doubtful:
                    column.copy_of = [inherited]


def _combine(rows: Rows) -> None:
    """The first side that reads an input names the columns. The sides are paired by position."""
    sides = [source.rows for source in rows.sources if source.rows]
    rows.names = sides[0].names
    for name, inherited in sides[0].columns.items():
        rows.column(name).inherited.append(inherited)
    if len(sides) == 2 and all(side.names and len(set(side.names)) == len(side.names) for side in sides):
        left, right = sides
        for name, other in zip(left.names or (), right.names or (), strict=False):
            rows.column(name).copy_of = [left.columns[name], right.columns[other]]

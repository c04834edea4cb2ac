"""How an incremental model picks its new rows, and what rewinding that filter would do. When unsure, it declines."""

from enum import StrEnum
from typing import Literal

import msgspec

MAX_PARTITION = "_dbt_max_partition"
"""The variable through which a model reads the newest partition of its own table."""

Unit = Literal["hour", "day", "week", "month", "quarter", "year"]


class Fetched(msgspec.Struct, frozen=True):
    """A query on the model's own table that its template ran."""

    sql: str
    values: tuple[str, ...]
    """The first row, as a template prints each value."""


class Subject(msgspec.Struct, frozen=True):
    """All that the analysis depends on."""

    sql: str
    """The query of an incremental run, with its ephemeral parents as CTEs."""
    dialect: str
    this: str
    """The model's table, as `{{ this }}` prints it."""
    first_sql: str | None = None
    """The query of a first build, without its ephemeral parents. None if it cannot be rendered offline."""
    keys: tuple[str, ...] = ()
    """The output columns that identify a row, unquoted and in lower case."""
    partition: str | None = None
    """The column that `_dbt_max_partition` is the greatest value of."""
    fetched: tuple[Fetched, ...] = ()


class Reading(msgspec.Struct, frozen=True):
    """A filter's operand, followed back to one table or view. Its SQL names that relation's columns bare."""

    relation: str
    """As it is written in the query."""
    value: str
    """The operand as an expression over one row of the relation."""
    columns: tuple[str, ...]
    """The columns in `value`, unquoted and in lower case."""
    keys: tuple[str, ...] = ()
    """The columns that the model's keys may be made of, in the same form. Empty if they cannot be followed."""
    period: str | None = None
    """For `Shape.PERIODS`: the output's `time_column` as an expression over one row of the relation."""


class Filter(msgspec.Struct, frozen=True):
    """A comparison that lets only the newer rows pass: `operand operator bound`."""

    span: tuple[int, int]
    """Where it is in the SQL. Any bracketed condition on `operand` can take its place."""
    operand: str
    """As it is written there."""
    operator: Literal[">", ">="]
    bound: str
    """An expression that needs no FROM, CTE or script variable. It may be a bracketed query."""
    mark: str | None
    """The column of the model's own table that the bound comes from. None for a fixed window."""
    readings: tuple[Reading, ...]
    """One for each side of a union. A bare name over a join gives one for each relation that may have it."""
    is_exact: bool = True
    """False if each group of rows has a mark of its own. `bound` is then the greatest of them."""
    upper: str | None = None
    """The upper half of a BETWEEN or a list of days, as a condition. What takes the span's place must keep it."""
    floor: str | None = None
    """The lower bound that only a first build has, as a condition. Rows before it are not wanted."""
    floor_moves: bool = False
    """Whether that depends on the clock, so that it was lower when the table was made."""
    later: tuple[int, ...] = ()
    """The places of the filters on other inputs that its rows must pass as well, as those on a date spine."""


class Shape(StrEnum):
    """What the query makes of the rows that pass."""

    ROWS = "rows"
    """Each output row comes from one of them. It may be joined, filtered, or dropped as a duplicate."""
    PERIODS = "periods"
    """They are summed up or ranked, but only among the rows of one value of `time_column`."""
    GROUPS = "groups"
    """The filter only chooses among finished rows, so a row that is chosen is the same as in a first build."""
    ACCUMULATES = "accumulates"
    """They are combined with values from the model's own table, so reading one twice counts it twice."""
    OTHER = "other"
    """An output row depends on which other rows pass, or that could not be ruled out."""


class Watermark(msgspec.Struct, frozen=True):
    filters: tuple[Filter, ...] = ()
    """In the order of the text. Empty unless every filter that picks new rows was understood."""
    reason: str = ""
    """Without filters it completes "Not watched: ...". For `Shape.OTHER` it completes "not rewound, because ..."."""
    shape: Shape = Shape.OTHER
    time_column: str | None = None
    """An output column that grows with the operand of every filter, unquoted and in lower case."""
    unit: Unit | None = None
    """The coarsest step by which `time_column` or an operand cuts time off. A change of zone counts as a day."""
    joins: bool = False
    """Whether the query also reads a relation that no filter's reading names, other than its own table."""
    drops_duplicates: bool = False

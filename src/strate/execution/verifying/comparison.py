"""A table beside its query: the columns that they share, and the rows in which they differ."""

from collections.abc import Collection
from typing import Any

import msgspec

from strate.backends.comparing import SURPLUS, count_absent, difference, sums_by_batch
from strate.backends.conversions import converted
from strate.backends.table_spec import TableSpec
from strate.compiling.lineage_code import lineage_of
from strate.errors import StrateError, nearest
from strate.execution.steps.stage import staged_query
from strate.execution.steps.values import Conversion, count_losses, promised_columns, retyped_pairs
from strate.execution.table_specs import staging_spec
from strate.execution.task import NodeTask
from strate.execution.verifying.identity import unwritten_columns
from strate.messages import Code, counted
from strate.planning.data_types import Risk, risk, type_of, wider
from strate.project.values import listed
from strate.sql.names import unquoted
from strate.sql.text import bracketed
from strate.templating.column import Column

_SAMPLES = 5
_BATCH = "strate_compared_batch"
NO_TIME, NO_BATCH, NOT_BUILT, NOT_ASKED = -1, -2, -3, -4
"""Where a row of a microbatch model is, if not in a batch that is compared."""


class Fix(msgspec.Struct):
    """What --fix did to a table, and what it left."""

    added_rows: int = 0
    replaced_rows: int = 0
    deleted_rows: int = 0
    added_columns: list[str] = []
    widened_columns: list[str] = []
    kept_in: str | None = None
    """The table that holds the replaced and the deleted rows."""
    staying_rows: int = 0
    """The query no longer gives them."""
    staying_totals: int = 0
    """Changed rows that were left, since their numbers may have fallen through expiry."""
    moved_rows: int = 0
    """Changed rows that were left, since only one of their versions is in the window."""
    may_have_doubles: bool = False
    """Whether a row that was added looks like the new version of one that stays."""
    replaced_all: bool = False
    has_recorded: bool = False
    """Whether the ledger was told of batches."""

    @property
    def removed_rows(self) -> int:
        return self.replaced_rows + self.deleted_rows

    @property
    def has_written(self) -> bool:
        return bool(self.added_rows or self.removed_rows or self.added_columns or self.widened_columns)


class Verdict(msgspec.Struct):
    name: str
    equal: bool = False
    missing_rows: int = 0
    extra_rows: int = 0
    batches: list[dict[str, Any]] = []
    columns: list[str] = []
    missing_samples: list[list[Any]] = []
    extra_samples: list[list[Any]] = []
    notes: list[str] = []
    left_out: dict[str, int] = {}
    """How many rows were not compared, by `query_` or `table_` and the reason."""
    ignored_columns: list[str] = []
    unsteady_columns: list[str] = []
    """Those that were compared, though they are not meant to equal the query, such as load times."""
    descendants: list[str] = []
    advice: list[str] = []
    commands: list[str] = []
    """Run in this order, they mend what can be mended without erasing history."""
    fix: Fix | None = None


class Comparison:
    """It fills in `verdict` as it goes."""

    def __init__(self, task: NodeTask, query: str, ignored: Collection[str], *, for_fix: bool) -> None:
        """`for_fix` also leaves out the columns that are `unfixable`."""
        self._task, self._node, self.verdict = task, task.node, Verdict(task.node.label)
        self._ignored, self._for_fix = set(ignored), for_fix
        self._warehouse, self._connection, self._log = task.warehouse, task.warehouse.connection, task.warehouse.log
        self._sql, self._dml = task.warehouse.backend.expressions, task.warehouse.backend.dml
        self._table = task.project.relation(task.node)
        self.stored = self._dml.stored_rows(self._table, task.node.config)
        self._widened: set[str] = set()
        self._conversions: list[Conversion] = []
        self.narrowed: list[Conversion] = []
        """The columns in which the table's type cuts off some of the query's values."""
        self._columns = self._compared_columns(self._connection.describe(f"select * from {bracketed(query)} as given"))

    def _compared_columns(self, given: list[Column]) -> list[Column]:
        stored, ignored = self._connection.columns(self._table), self._ignored
        self._table_columns, self._query_columns = ({c.name.lower(): c for c in side} for side in (stored, given))
        in_table = set(self._table_columns)
        for name in ignored - in_table - self._query_columns.keys():
            if suggestion := nearest(name, in_table, cutoff=0.8):
                self._log.warn(Code.IGNORED_FLAG, f"{self._node.label} has no column '{name}' to ignore. {suggestion}")
        clocks = lineage_of(self._task.project, self._node).volatile_columns & in_table
        own = in_table - self._query_columns.keys()
        # These hold the clock or a first value, or the query lacks them, so a fix does not compare them.
        self.unfixable = (clocks | own | unwritten_columns(self._task, sorted(in_table))) - ignored
        if self._for_fix:
            ignored = ignored | self.unfixable
        for side, names in (
            ("table", in_table - self._query_columns.keys()),
            ("query", self._query_columns.keys() - in_table),
        ):
            if lone := sorted(names - ignored):
                self.verdict.notes.append(f"Only the {side} has {', '.join(lone)}.")
        shared = [column for column in stored if column.name.lower() in self._query_columns.keys() - ignored]
        if self._for_fix and not shared:
            raise StrateError("No column is left to compare.", hint="Ignore fewer, or use --full-refresh.")
        self.verdict.columns = [column.name for column in shared]
        self.verdict.ignored_columns = sorted(ignored & {*in_table, *self._query_columns})
        self.verdict.unsteady_columns = sorted(self.unfixable - ignored)
        self.has_own_columns = bool(in_table - self._query_columns.keys())
        self.lacks_columns = bool(self._query_columns.keys() - in_table - ignored)
        retyped = {was.name: now for was, now in retyped_pairs(self._warehouse, shared, given, self._node.config)}
        return [self._lossless(column, retyped[column.name]) if column.name in retyped else column for column in shared]

    def _lossless(self, stored: Column, given: Column) -> Column:
        """The column in a type that holds both sides, since the table's own would hide what it has cut off."""
        old, new = type_of(stored), type_of(given)
        if risk(new, old) is Risk.CUT:
            self._conversions.append(Conversion(given.name, new, old))
        if not risk(new, old) or not (both := wider(old, new, self._sql.types["number"])):
            return stored
        self._widened.add(stored.name)
        return type(given).from_description(stored.name, both.sql)

    def note_narrowing(self, rows: str) -> None:
        counts = count_losses(self._warehouse, rows, self._conversions, Risk.CUT)
        for (name, given, stored), count in zip(self._conversions, counts, strict=True):
            if count:
                self.narrowed.append(Conversion(name, given, stored))
                text = f"The table has {name} as {stored.sql}, which rounds or cuts off {counted(count, 'value')}."
                self.verdict.notes.append(text)

    def rows(self, source: str, extra: str = "0", condition: str = "true") -> str:
        """The compared columns in the types that both sides share, and which batch each row is in."""
        sql, is_table = self._sql, source == self.stored

        def value(column: Column) -> str:
            name = sql.quote(column.name)
            given = self._dml.stored_value(sql.quote(self._query_columns[column.name.lower()].name), self._node.config)
            if is_table and column.name not in self._widened:
                return name
            own = (self._table_columns if is_table else self._query_columns)[column.name.lower()]
            if (kind := type_of(column)).field_count:
                return f"{converted(sql, name if is_table else given, type_of(own), kind)} as {name}"
            return f"{sql.cast(name if is_table else given, column.exact_type)} as {name}"

        values = ", ".join([*map(value, self._columns), f"{extra} as {sql.quote(_BATCH)}"])
        return f"(select {values} from {source} as given where {condition})"

    def differing_batches(self, wanted: str, found: str) -> set[int]:
        query = f"select distinct c{len(self._columns)} from ({self._difference(wanted, found)}) as differing"
        return {int(row[0] or 0) for row in self._connection.query(query).rows}

    def _difference(self, wanted: str, found: str) -> str:
        return difference(self._sql, [*self._columns, Column(_BATCH, "integer")], wanted, found)

    def compare(self, wanted: str, found: str) -> dict[int, tuple[int, int]]:
        """Fill in the verdict, and give the rows missing and extra in each batch that differs."""
        connection, verdict, columns = self._connection, self.verdict, self._columns
        # The model does not promise the rows from before `begin`, or from after now.
        promised = f"not (coalesce(c{len(columns)}, 0) = {NO_BATCH} and {SURPLUS} < 0)"
        differing = f"select * from ({self._difference(wanted, found)}) as differing where {promised}"
        with staged_query(self._warehouse, differing, self._table, staging_spec(self._warehouse, self._node)) as rows:
            counts = connection.query(sums_by_batch(len(columns), rows.render())).rows
            by_batch = {int(batch or 0): (int(missing), int(extra)) for batch, missing, extra in counts}
            for sign, samples in (("<", verdict.missing_samples), (">", verdict.extra_samples)) if by_batch else ():
                query = f"select * from {rows} where {SURPLUS} {sign} 0 order by c{len(columns)}, c0 limit {_SAMPLES}"
                samples += [list(row[: len(columns)]) for row in connection.query(query).rows]
        verdict.missing_rows, verdict.extra_rows = (
            sum(counts[side] for counts in by_batch.values()) for side in (0, 1)
        )
        return by_batch

    def contract_holds(self) -> bool:
        """Whether a table that is made from today's contract would keep the query's values."""
        spec = TableSpec(self._node.config, columns=self._node.columns)
        promised = promised_columns(self._warehouse, spec)
        types = ((given, promised.get(name.lower())) for name, given, _ in self.narrowed)
        return all(column and risk(given, type_of(column)) is not Risk.CUT for given, column in types)

    def count_lost(self, wanted: str, found: str) -> int:
        """How many rows of the table the query has neither by their values nor by their key."""
        query, cut = self._connection.query, {conversion.column.lower() for conversion in self.narrowed}
        whole = [column for column in self._columns if column.name.lower() not in cut] or self._columns
        absent = int(query(count_absent(self._sql, whole, wanted, found)).value)
        names = {unquoted(str(key)).lower() for key in listed(self._node.config.get("unique_key"))}
        keys = [column for column in self._columns if column.name.lower() in names]
        if not (absent and keys and len(keys) == len(names)):
            return absent
        # A key may stand for many rows, such as a day's.
        by_key = difference(self._sql, keys, wanted, found)
        return int(query(f"select sum({SURPLUS}) from ({by_key}) as by_key where {SURPLUS} > 0").value or 0)

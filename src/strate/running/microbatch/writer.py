"""Writes consecutive batches and their rows in the ledger, all or nothing."""

from dataclasses import replace
from typing import NamedTuple

from strate.backends.expressions import TimeColumn
from strate.backends.table_spec import TableSpec
from strate.planning.history import Fingerprint, Record
from strate.planning.writes import ReplaceWhere, Write
from strate.running.ledger.recorder import Recorder
from strate.running.ledger.survey import Survey
from strate.running.materializations.finishing import check_contract
from strate.running.materializations.leftovers import settled_columns
from strate.running.materializations.relations import schema_change_mode
from strate.running.materializations.schema_change import reconcile
from strate.running.materializations.staging import checked_statements, staged, transfer_of
from strate.running.microbatch.queries import BatchQueries
from strate.running.rendering import typed_time
from strate.sql.fusion import BATCH_KEY
from strate.templating.column import Column
from strate.templating.relation import Relation


class _Shape(NamedTuple):
    """The columns of the new rows and of the table, and the event time in each."""

    new: list[Column]
    old: list[Column]
    new_time: TimeColumn
    old_time: TimeColumn


class Written(NamedTuple):
    rows: int
    outside: int
    """Rows that the query gave outside their own batch, or with no time."""


class BatchWriter:
    def __init__(
        self,
        survey: Survey,
        queries: BatchQueries,
        recorder: Recorder,
        write: Write,
        design: TableSpec,
        *,
        is_aside: bool,
    ) -> None:
        self._survey, self._run, self._table = survey, survey.run, survey.table
        self._queries, self._recorder, self._write, self._design = queries, recorder, write, design
        self._is_aside = is_aside
        self._shape: _Shape | None = None
        self.exists = survey.history is not None
        self.replaces_windows = isinstance(write, ReplaceWhere)

    def write(self, numbers: range) -> Written:
        session, survey = self._run.session, self._survey
        query = self._queries.sql(numbers, incremental=self.exists)
        self._run.save_sql("compiled", survey.node, query, survey.calendar.describe(numbers).replace(" ", "_"))
        session.send_header()
        written, shape, records = session.atomically(lambda: self._transaction(numbers, query))
        survey.ledger.remember(records)
        self._shape, self.exists = shape if self.exists else None, True
        return written

    def _transaction(self, numbers: range, query: str) -> tuple[Written, _Shape, list[Record]]:
        session = self._run.session
        if self._shape is None:
            check_contract(self._run, self._design, query, ignoring=BATCH_KEY)
        with staged(session, query, self._table, self._design) as staging:
            shape = self._shape_of(staging)
            belongs = self._queries.belongs(numbers, shape.new_time)
            batch = f"case when {belongs} then {self._queries.position(numbers, shape.new_time)} else -1 end"
            counts = dict(
                map(tuple, session.query(f"select {batch} as batch, count(*) from {staging} group by 1").rows)
            )
            outside = counts.pop(-1, 0)
            source = f"(select * from {staging} where {belongs})" if outside else staging.render()
            rows = {number: Fingerprint(counts.get(index, 0)) for index, number in enumerate(numbers)}

            def replace_rows() -> list[Record]:
                session.write(statements)
                return self._record(numbers, rows)

            if not self.exists:
                self._create(source, shape)
                records = self._record(numbers, rows)
            elif self._run.options.empty:
                records = []
            else:
                statements = self._statements(numbers, source, shape)
                records = session.together(replace_rows)
        return Written(sum(counts.values()), outside), shape, records

    def _create(self, source: str, shape: _Shape) -> None:
        session, warehouse = self._run.session, self._run.warehouse
        query = f"select {warehouse.expressions.names([column.name for column in shape.new])} from {source} as new_rows"
        session.run(warehouse.ddl.create_table(self._table, query, self._design, None))
        table = session.created(self._table, "table")
        # With the table, so that a first build that is interrupted has them too.
        if not self._is_aside:
            session.run(warehouse.ddl.create_indexes(table, self._design))

    def _statements(self, numbers: range, source: str, shape: _Shape) -> list[str]:
        session, calendar, write = self._run.session, self._survey.calendar, self._write
        if isinstance(write, ReplaceWhere):
            window = self._run.warehouse.expressions.within(shape.old_time, calendar.window(numbers), calendar.zone)
            write = replace(
                write, predicates=(window, *write.predicates), checked=write.checked and bool(write.predicates)
            )
        return checked_statements(session, write, transfer_of(self._table, source, shape.old, shape.new, self._design))

    def _record(self, numbers: range, rows: dict[int, Fingerprint]) -> list[Record]:
        survey = self._survey
        leaves_old_rows = not isinstance(self._write, ReplaceWhere) or self._write.predicates
        if self._recorder.active and (survey.with_checksums or leaves_old_rows):
            rows = survey.own_rows().fingerprints(numbers, checksum=survey.with_checksums)
        return self._recorder.save(numbers, rows)

    def _shape_of(self, staging: Relation) -> _Shape:
        run, session, node = self._run, self._run.session, self._survey.node
        if self._shape and self._survey.template.with_holes is not None:
            return self._shape
        new = [column for column in session.columns(staging) if column.name.lower() != BATCH_KEY]
        if self._shape and self._shape.new == new:
            return self._shape
        new_time = typed_time(run, node, lambda columns: f"select {columns} from {staging}", new)
        if not self.exists:
            return _Shape(new, new, new_time, new_time)
        mode = schema_change_mode(run, node, self._write)
        old = reconcile(session, mode, self._table, settled_columns(session, self._table), new, self._design)
        return _Shape(
            new, old, new_time, typed_time(run, node, lambda columns: f"select {columns} from {self._table}", old)
        )

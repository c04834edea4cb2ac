"""Reads and writes `_strate_ledger`."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import msgspec

from strate.backends.capabilities import Locking
from strate.backends.client import WarehouseError
from strate.errors import StrateError
from strate.messages import Code
from strate.planning.history import History, Record, Summary
from strate.running.ledger.books import book_beside, do_without, open_book, table_name
from strate.running.run import Run
from strate.templating.relation import Relation

LEDGER = "_strate_ledger"
FORMAT_VERSION = 1
ASIDE_SUFFIX = "__strate_new"
COLUMNS = {
    "format_version": "bigint",
    "table_name": "text",
    "batch_start": "bigint",
    "batch_end": "bigint",
    "state": "text",
    "built_at": "bigint",
    "written": "bigint",
    "model_version": "text",
    "row_count": "bigint",
    "upstream": "bigint",
    "details": "text",
}
_ROWS_A_STATEMENT = 2000
# BigQuery and Snowflake take a megabyte.
_BYTES_A_STATEMENT = 800_000
_PAUSES = (0, 0.2, 0.5, 1, 2)


class TableLedger:
    """The ledger's rows for one table."""

    def __init__(self, run: Run, table: Relation) -> None:
        self._run = run
        self._warehouse = run.warehouse
        self._book = book_beside(table, LEDGER)
        self._name = table_name(table)

    @property
    def history(self) -> History:
        return _histories(self._run, self._book).setdefault(self._name, History())

    def open(self) -> bool:
        """Make the ledger if need be. False if the role may not."""
        return open_book(self._run, self._book, COLUMNS)

    def read_again(self) -> None:
        """After taking the table's lock: another run may have written since the schema was read."""
        if self._warehouse.capabilities.locking is not Locking.FILE:
            self._run.session.forget_catalog()
            self._replace(_read(self._run, self._book, [self._name]).get(self._name, History()))

    def save_summary(self, summary: Summary) -> bool:
        """False if the role may not write to the ledger."""
        row = (
            None,
            None,
            "table",
            None,
            summary.written,
            summary.version,
            None,
            None,
            msgspec.json.encode(summary).decode(),
        )
        try:
            self._save([row], f"batch_start is null and written < {summary.written}", self.history.summary is not None)
        except WarehouseError as error:
            return do_without(self._run, self._book, error)
        self.history.summary = summary
        return True

    def save(self, records: Sequence[Record], *, replaces: bool) -> None:
        """Write consecutive batches. Call `remember` once they are committed."""
        start, end, stamp = records[0].start, records[-1].end, records[0].written
        self._save(records, f"batch_start < {end} and batch_end > {start} and written < {stamp}", replaces)

    def add(self, records: Sequence[Record]) -> None:
        """Write batches that have no row yet."""
        self._save(records, "", replaces=False)
        self.remember(records)

    def remember(self, records: Sequence[Record]) -> None:
        self.history.records.update((record.start, record) for record in records)

    def void(self) -> None:
        if self.history.summary or self.history.records:
            self._run.session.run(self._warehouse.state_tables.remove_entries(self._book, [self._name]))
            self._replace(History())

    def hand_over(self, heir: "TableLedger") -> None:
        """The table has been renamed."""
        if self.history.summary:
            self._run.session.run(self._warehouse.state_tables.move_entries(self._book, self._name, heir._name))
        heir._replace(self.history)
        self._replace(History())

    def _replace(self, history: History) -> None:
        _histories(self._run, self._book)[self._name] = history

    def _save(self, rows: Sequence[Sequence[Any]], replaced: str, replaces: bool) -> None:
        # New rows go in before the old ones go out, and a reader takes the newest, so no transaction is needed.
        whole: list[Sequence[Any]] = [(FORMAT_VERSION, self._name, *row) for row in rows]
        step = min(_ROWS_A_STATEMENT, 1 + _BYTES_A_STATEMENT // max(len(repr(row).encode()) for row in whole))
        statements = [
            statement
            for start in range(0, len(whole), step)
            for statement in self._warehouse.state_tables.add_entries(self._book, COLUMNS, whole[start : start + step])
        ]
        if replaces:
            statements += self._warehouse.state_tables.remove_entries(self._book, [self._name], replaced)
        self._run.session.write(statements)


def _histories(run: Run, book: Relation) -> dict[str, History]:
    """One query a schema, for the tables that the command can touch."""

    def read() -> dict[str, History]:
        involved = (run.project.nodes[key] for key in run.selected.keys() | run.project.ancestors(run.selected))
        tables = [run.project.relation(node) for node in involved if node.is_microbatch]
        tables += [run.warehouse.ddl.beside(table, ASIDE_SUFFIX) for table in tables]
        return _read(run, book, sorted(table_name(table) for table in tables if table.key[:2] == book.key[:2]))

    # Every write of this run comes after it, so only another run can change what is being read.
    with run.book_lock:
        return run.once((LEDGER, book), read)


def _read(run: Run, book: Relation, names: Sequence[str]) -> dict[str, History]:
    if not names or not run.session.find(book):
        return {}
    try:
        rows = _whole_rows(run, book, names)
    except WarehouseError as error:
        do_without(run, book, error)
        return {}
    if (newest := max((row[0] for row in rows), default=0)) > FORMAT_VERSION:
        cause = f"{book} has the format {newest}, from a newer strate. This one reads format {FORMAT_VERSION}."
        raise StrateError(cause, hint="Upgrade strate. Nothing was changed.")
    histories = {name: History() for name in names}
    try:
        for row in rows:
            if row[2] is None:
                histories[row[1]].summary = msgspec.json.decode(row[-1], type=Summary)
            else:
                histories[row[1]].records[row[2]] = Record(*row[2:])
    except (msgspec.DecodeError, TypeError) as error:
        hint = "Delete the table's rows from the ledger; its batches are then taken over as they are."
        raise StrateError(f"The row of {row[1]} in {book} is damaged: {error}.", hint=hint) from None
    return histories


def _whole_rows(run: Run, book: Relation, names: Sequence[str]) -> Sequence[Sequence[Any]]:
    """Rows that should be there are waited for, since another run may be replacing them."""
    session, listing = run.session, run.warehouse.state_tables.list_entered(book)
    for pause in _PAUSES:
        session.pause(pause)
        wanted = f"table_name in ({', '.join(map(run.warehouse.expressions.text, names))})"
        reading = run.warehouse.state_tables.read_entries(
            book, COLUMNS, names, f"{wanted} or format_version > {FORMAT_VERSION}"
        )
        rows = sorted(session.query(reading).rows, key=lambda row: row[6] or 0)
        absent = set(names) - {row[1] for row in rows}
        entered = session.query(listing).rows if listing and absent else ()
        if not (lost := absent.intersection(unquote(row[0].partition("=")[2]) for row in entered)):
            return rows
    cause = f"{book} has lost its rows for {', '.join(sorted(lost))}, as when a run dies while writing them."
    run.log.warn(
        Code.LEDGER_ROWS_LOST,
        f"{cause} Batches that failed or were missed are forgotten. Run once with --repair to find them.",
    )
    return rows

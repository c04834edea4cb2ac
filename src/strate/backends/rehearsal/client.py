"""`--local`: a DuckDB file that takes statements in a cloud warehouse's dialect."""

import json
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from strate.backends.backend import Backend
from strate.backends.client import Connection, Connector, Fault, Row, WarehouseError
from strate.backends.duckdb import BACKEND as DUCKDB
from strate.backends.duckdb.client import DuckDBConnector
from strate.backends.duckdb.functions import create_macro
from strate.backends.duckdb.versions import DuckDBVersions
from strate.backends.rehearsal.catalog import read_listing
from strate.backends.rehearsal.corrections import FAILURE
from strate.backends.rehearsal.expressions import type_in
from strate.backends.rehearsal.functions import MACRO
from strate.backends.rehearsal.skipping import skipped_options
from strate.backends.rehearsal.translation import Translation
from strate.errors import StrateError
from strate.messages import Code, Log
from strate.project.nodes import Node
from strate.templating.relation import Policy, Relation
from strate.templating.results import Result

_READERS = {".parquet": "read_parquet", ".csv": "read_csv"}


class RehearsalConnection(Connection):
    def __init__(self, inner: Connection, translation: Translation, sources: Sequence[Node]) -> None:
        self._inner, self._translation, self._sources = inner, translation, sources

    def execute(self, sql: str, *, fetch: bool = False, limit: int | None = None) -> Result:
        if listing := read_listing(sql, self._translation.dialect):
            return self._list(*listing)
        if MACRO in sql and (found := re.search(rf"(?m)^{MACRO}(\[.*\])", sql)):
            with self._explaining():
                return self._inner.execute(self._macro(*json.loads(found[1])))
        result = Result()
        with self._explaining():
            for statement in self._translation.statements(sql):
                result = self._inner.execute(statement, fetch=fetch, limit=limit)
        return result

    def _macro(
        self, database: str | None, schema: str, name: str, arguments: list[list[str]], value: str, kind: str
    ) -> str:
        translation = self._translation

        def translated(expression: str) -> str:
            return translation.statements(f"select {expression}")[-1].removeprefix("SELECT ")

        place = Relation(DUCKDB.dialect, translation.catalog, translation.schema(database, schema), name)
        defaults = [(translated(argument), default and translated(default)) for argument, default in arguments]
        return create_macro(place, defaults, translated(value), kind=kind)

    def _list(self, what: str, database: str, schema: str) -> Result:
        catalog, prefix = self._translation.catalog, self._translation.schema(database, "")
        if what != "schemas":
            statement = (
                DuckDBVersions(DUCKDB.expressions).list_views if what == "views" else DUCKDB.catalog.list_relations
            )
            return self._inner.execute(statement(Relation(DUCKDB.dialect, catalog, prefix + schema, None)), fetch=True)
        names = (row[0] for row in self._inner.execute(DUCKDB.catalog.list_schemas(catalog), fetch=True).rows)
        return Result(["name"], [(name[len(prefix) :],) for name in names if name.lower().startswith(prefix.lower())])

    def describe(self, query: str) -> list[tuple[str, str]]:
        with self._explaining():
            columns = self._inner.describe(self._translation.statements(query)[-1])
        return [(name, type_in(kind, "duckdb", self._translation.dialect)) for name, kind in columns]

    def load(self, table: Relation, columns: Sequence[tuple[str, str]], rows: Iterable[Row]) -> None:
        self._inner.load(replace(table, dialect=DUCKDB.dialect, quote_policy=Policy()), columns, rows)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except WarehouseError as error:
            if failure := FAILURE.search(error.cause):
                error.cause = f"The warehouse would fail here: {failure[1]}."
            for source in self._sources if error.fault is Fault.MISSING else ():
                if re.search(
                    rf"name \"?(\S+\.)?{re.escape(str(source.alias))}\"? does not", error.cause, re.IGNORECASE
                ):
                    table = f"{self._translation.schema(source.database, str(source.schema))}.{source.alias}"
                    error.cause = f"The source {source.label} is not in the file."
                    file = source.label.replace(".", "/", 1)
                    error.hint = f"Create {table} there, or put {file}.csv or .parquet in the --local-sources folder."
                    break
            raise

    def begin(self) -> None:
        self._inner.begin()

    def commit(self) -> None:
        self._inner.commit()

    def rollback(self) -> None:
        self._inner.rollback()

    def cancel(self) -> None:
        self._inner.cancel()

    def close(self) -> None:
        self._inner.close()


class RehearsalConnector(Connector):
    def __init__(
        self,
        backend: Backend,
        database: str | None,
        nodes: Collection[Node],
        file: str,
        sources_folder: str | None,
        log: Log,
    ) -> None:
        settings = DUCKDB.dialect.complete_profile({"path": file, "settings": {"autoinstall_known_extensions": False}})
        self._duckdb, self._log, self._folder = DuckDBConnector(settings), log, sources_folder
        corrections = import_module(str(backend.corrections)).CORRECTIONS
        self._translation = Translation(
            backend.dialect.grammar, corrections, database, settings["database"], self._skip
        )
        self._sources = [node for node in nodes if node.resource_type == "source"]
        self._skipped: set[str] = set()
        self._lock = threading.Lock()
        if options := {key for node in nodes for key in skipped_options(backend.dialect, node.config)}:
            self._skip(f"grants and storage options ({', '.join(sorted(options))})")

    def _skip(self, what: str) -> None:
        if what not in self._skipped:
            self._skipped.add(what)
            self._log.info(f"--local skips {what}.")

    def connect(self) -> Connection:
        self._duckdb.log, self._duckdb.file_timeout = self._log, self.file_timeout
        with self._lock:
            if self._folder:
                with closing(self._duckdb.connect()) as connection:
                    self._supply_sources(connection, Path(self._folder))
                self._folder = None
        return RehearsalConnection(self._duckdb.connect(), self._translation, self._sources)

    def _supply_sources(self, connection: Connection, folder: Path) -> None:
        """Make a view of each file, so that changes to it are seen. An existing table is never replaced."""
        if not folder.is_dir():
            raise StrateError(f"--local-sources names {folder}, which is not a folder.")
        files = {
            file.relative_to(folder).with_suffix("").as_posix().lower(): file
            for file in sorted(folder.rglob("*"))
            if file.suffix.lower() in _READERS
        }
        for source in self._sources:
            owners, names = (source.details["source_name"], source.schema), (source.name, source.alias)
            stems = [f"{owner}{mark}{name}" for owner in owners for name in names for mark in "/."] + list(names)
            if not (file := next(filter(None, (files.get(str(stem).lower()) for stem in stems)), None)):
                continue
            schema = self._translation.schema(source.database, str(source.schema))
            view = Relation(DUCKDB.dialect, self._translation.catalog, schema, source.alias)
            tables = [
                name.lower()
                for name, kind in connection.execute(DUCKDB.catalog.list_relations(view), fetch=True).rows
                if kind == "table"
            ]
            if str(source.alias).lower() in tables:
                self._log.warn(
                    Code.IGNORED_FILE, f"{file} is not used, since the file has a table for the source {source.label}."
                )
                continue
            rows = f"select * from {_READERS[file.suffix.lower()]}({DUCKDB.expressions.text(str(file.resolve()))})"
            connection.execute(f"{DUCKDB.ddl.create_schema(view)}; create or replace view {view} as {rows}")

    def close(self) -> None:
        self._duckdb.close()

"""DuckDB, embedded in this process."""

import csv
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from strate.backends.client import Connection, Connector, Fault, Row, WarehouseError, ignored_key_warnings
from strate.backends.duckdb.expressions import EXPRESSIONS
from strate.backends.frames import Frames
from strate.errors import StrateError
from strate.messages import counted
from strate.project.profile import Target
from strate.project.shapes import FLAG, check_shape, keys
from strate.project.values import listed
from strate.templating.relation import Relation
from strate.templating.results import Result

LOCK_WAIT_SECONDS = 10
_UNREAD_KEYS = ("filesystems", "plugins", "remote", "disable_transactions", "use_credential_provider", "timezone")
_EXTENSION = (str, keys("name repo", str))
_ATTACHED = keys("path alias type secret", str) | {"read_only": FLAG, "options": dict}
_PROFILE = {
    **keys("type path database schema threads external_root motherduck_token"),
    **keys("settings config_options", dict),
    "extensions": (*_EXTENSION, [_EXTENSION]),
    "module_paths": [str],
    "secrets": (dict, [dict]),
    "attach": (_ATTACHED, [_ATTACHED]),
}
_FAULTS: list[tuple[Any, Fault]] = [
    ((duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException), Fault.INVALID),
    ((duckdb.DataError, duckdb.ConstraintException, duckdb.InvalidInputException), Fault.DATA),
    (duckdb.PermissionException, Fault.DENIED),
]
_HINTS = {
    "No space left|File too large|quota exceeded": "Free some room for the database, then run `strate retry`.",
    "read-only mode|Read-only file system": "Make the database writable, or choose another target.",
    # DuckDB says this of any VALUES, and a function with a subquery takes its arguments through one.
    "INSERT statement cannot contain (aggregates|window functions)": (
        "If that is an argument of a project's function, work it out in a CTE and pass the column."
    ),
}


@contextmanager
def _classified_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if isinstance(error, duckdb.TransactionException) and re.search(
            "conflict|has been altered", message, re.IGNORECASE
        ):
            fault = Fault.TRANSIENT
        elif re.search(r"(Table|Schema|View|Catalog) (with name )?.* does not exist", message):
            fault = Fault.MISSING
        else:
            fault = next((fault for classes, fault in _FAULTS if isinstance(error, classes)), Fault.OTHER)
        hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, message)), "")
        raise WarehouseError(message, fault, hint=hint) from None


@contextmanager
def _temporary_file() -> Iterator[Path]:
    try:
        with TemporaryDirectory() as folder:
            yield Path(folder, "rows.csv")
    except OSError as error:
        cause = f"The rows cannot be put in a temporary file: {error.strerror}."
        raise WarehouseError(cause, hint="Free some room, or set TMPDIR.") from None


class DuckDBConnection(Connection):
    def __init__(self, cursor: duckdb.DuckDBPyConnection, module_paths: Sequence[str] = ()) -> None:
        self._cursor, self._module_paths = cursor, module_paths

    def execute(self, sql: str, *, fetch: bool = False, limit: int | None = None) -> Result:
        with _classified_errors():
            cursor = self._cursor.execute(sql)
            # There is no cursor when the text holds only comments.
            names = [column[0] for column in cursor.description or ()] if cursor else []
            if not names:
                return Result()
            if names == ["Count"]:
                rows = cursor.fetchall()
                return Result(names, rows, rows[0][0] if rows else None)
            if fetch:
                return Result(names, cursor.fetchall() if limit is None else cursor.fetchmany(limit))
            return Result(names)

    def describe(self, query: str) -> list[tuple[str, str]]:
        return [(row[0], row[1]) for row in self.execute(f"describe {query}", fetch=True).rows]

    def load(self, table: Relation, columns: Sequence[tuple[str, str]], rows: Iterable[Row]) -> None:
        with _temporary_file() as file:
            with file.open("w", encoding="utf-8", newline="") as stream:
                # The extra field keeps a row of one NULL from being a blank line.
                csv.writer(stream, quoting=csv.QUOTE_ALL).writerows([*row, "."] for row in rows)
            self._insert_file(table, file, len(columns), len(columns) + 1, "new_line = '\\r\\n'")

    def load_csv(
        self, table: Relation, columns: Sequence[tuple[str, str]], text: Iterable[bytes], delimiter: str
    ) -> None:
        with _temporary_file() as file:
            with file.open("wb") as stream:
                stream.writelines(text)
            layout = f"new_line = '\\n', delim = {EXPRESSIONS.text(delimiter)}"
            self._insert_file(table, file, len(columns), len(columns), layout)

    def _insert_file(self, table: Relation, file: Path, width: int, file_width: int, layout: str) -> None:
        fields = ", ".join(f"'c{index}': 'varchar'" for index in range(file_width))
        options = f"""columns = {{{fields}}}, header = false, auto_detect = false, quote = '"', escape = '"'"""
        # The casts are explicit, since the CSV reader's own errors would name this file and not the seed.
        values = ", ".join(f"nullif(c{index}, '')" for index in range(width))
        rows_in_file = f"read_csv({EXPRESSIONS.text(str(file))}, {options}, {layout}, max_line_size = 33554432)"
        self.execute(f"insert into {table.render()} select {values} from {rows_in_file}")

    def frames(self) -> Frames:
        from strate.backends.duckdb.frames import DuckDBFrames

        return DuckDBFrames(self._cursor, self._module_paths, _classified_errors)

    def cancel(self) -> None:
        with suppress(duckdb.Error):
            self._cursor.interrupt()

    def close(self) -> None:
        self._cursor.close()


class DuckDBConnector(Connector):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._database: duckdb.DuckDBPyConnection | None = None
        self.warnings = ignored_key_warnings(settings, _UNREAD_KEYS)
        misspelt: list[str] = []
        check_shape(settings, _PROFILE, "", lambda text: misspelt.append(f"The profile's {text}"))
        self.warnings += misspelt
        for entry, needed in (("attach", "path"), ("extensions", "name")):
            if any(isinstance(item, dict) and not item.get(needed) for item in listed(settings.get(entry))):
                raise StrateError(f"Each entry of '{entry}' needs `{needed}:`.")

    def connect(self) -> Connection:
        try:
            with self._lock, _classified_errors():
                self._database = self._database or self._open()
                cursor = self._database.cursor()
                self._apply_settings(cursor)
                return DuckDBConnection(cursor, self._settings.get("module_paths") or ())
        except WarehouseError as error:
            # The excerpt of the statement may hold part of a secret, which could not be masked.
            error.cause = error.cause.partition("\nLINE ")[0].strip()
            error.hint = error.hint or "Check the profile."
            raise

    def close(self) -> None:
        if self._database:
            with _classified_errors():
                self._database.close()
            self._database = None

    def _apply_settings(self, cursor: duckdb.DuckDBPyConnection, *, is_early: bool = False) -> None:
        """Extensions and attached databases may need a setting, and another setting may need them."""
        for key, value in (self._settings.get("settings") or {}).items():
            with suppress(*[duckdb.Error] if is_early else []):
                cursor.execute(f"set {key} = {EXPRESSIONS.text(str(value))}")

    def _open(self) -> duckdb.DuckDBPyConnection:
        database = self._open_file()
        self._apply_settings(database, is_early=True)
        database.execute("set global TimeZone = 'UTC'")
        # By default a sample of a pandas column gives its type, and the other values are rounded to that.
        database.execute(f"set global pandas_analyze_sample = {10**12}")
        for extension in listed(self._settings.get("extensions")):
            name, repository = (
                (extension["name"], extension.get("repo")) if isinstance(extension, dict) else (extension, None)
            )
            try:
                database.load_extension(name)
            except duckdb.Error:
                database.execute(f"install {name}{f' from {repository}' if repository else ''}; load {name}")
        for index, secret in enumerate(listed(self._settings.get("secrets"))):
            options = {key: value for key, value in secret.items() if key not in ("name", "persistent")}
            kind = "persistent secret" if secret.get("persistent") else "secret"
            database.execute(
                f"create or replace {kind} {secret.get('name') or f'profile_{index}'} ({_options(options)})"
            )
        for attached in listed(self._settings.get("attach")):
            options = {key: attached[key] for key in ("type", "secret", "read_only") if attached.get(key)}
            options |= attached.get("options") or {}
            alias = f" as {attached['alias']}" if attached.get("alias") else ""
            database.execute(
                f"attach {EXPRESSIONS.text(attached['path'])}{alias}{f' ({_options(options)})' if options else ''}"
            )
        return database

    def _open_file(self) -> duckdb.DuckDBPyConnection:
        """Only one process at a time may open the file, which also keeps two runs from interleaving."""
        path, config = self._settings["path"], dict(self._settings.get("config_options") or {})
        if token := self._settings.get("motherduck_token"):
            config["motherduck_token"] = token
        seconds = LOCK_WAIT_SECONDS if self.file_timeout is None else self.file_timeout
        deadline, has_waited = time.monotonic() + seconds, False
        while True:
            try:
                return duckdb.connect(path, config=config)
            except duckdb.IOException as error:
                if "lock" not in str(error).lower():
                    raise WarehouseError(
                        str(error), hint="Check `path:` in the profile, and the folder's permissions."
                    ) from None
                if time.monotonic() > deadline:
                    hint = "Close the program that holds it, or give a longer --lock-timeout."
                    raise WarehouseError(str(error), hint=hint) from None
                if not has_waited:
                    self.log.info(f"Waiting up to {counted(seconds, 'second')} for {path}, which is in use.")
                has_waited = True
                time.sleep(0.2)


def _options(options: Mapping[str, Any]) -> str:
    def value(key: str, given: Any) -> str:
        if isinstance(given, dict):
            return f"map {{{', '.join(f'{value(k, str(k))}: {value(k, v)}' for k, v in given.items())}}}"
        if isinstance(given, list):
            return f"[{', '.join(value(key, item) for item in given)}]"
        is_keyword = key in ("type", "provider") and str(given).isidentifier()
        return EXPRESSIONS.text(given) if isinstance(given, str) and not is_keyword else str(given)

    return ", ".join(f"{key} {value(key, given)}" for key, given in options.items())


def connector(target: Target) -> Connector:
    try:
        return DuckDBConnector(target.settings)
    except StrateError as error:
        raise error.at(str(target.file)) from None

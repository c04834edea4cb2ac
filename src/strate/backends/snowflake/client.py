"""Snowflake, through its own connector."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import snowflake.connector
from snowflake.connector import errors
from snowflake.connector.constants import FIELD_ID_TO_NAME

from strate.backends.client import Connection, Connector, Fault, Row, WarehouseError, ignored_key_warnings
from strate.backends.snowflake.config import SnowflakeConfig
from strate.backends.snowflake.dialect import DIALECT
from strate.backends.snowflake.login import client_arguments
from strate.project.profile import Target
from strate.sql.statements import split_statements
from strate.templating.relation import Relation
from strate.templating.results import Result

_LOAD_ROWS = 100_000
# Version 5 of the client has no insecure_mode.
_IGNORED_KEYS = ("connect_retries", "connect_timeout", "retry_on_database_errors", "retry_all", "insecure_mode")
_BY_NUMBER = {
    **dict.fromkeys((2003, 2043), Fault.MISSING),
    625: Fault.TRANSIENT,  # Too many statements wait for the table's lock.
    100090: Fault.DATA,  # A nondeterministic merge.
    **dict.fromkeys((3001, 390100), Fault.DENIED),
    **dict.fromkeys((390111, 390112, 390114), Fault.LOST),  # The session is gone or has expired.
}
_BY_STATE = {"08": Fault.LOST, "22": Fault.DATA, "23": Fault.DATA, "28": Fault.DENIED, "42": Fault.INVALID}


def fault_of(error: errors.Error) -> Fault:
    if fault := _BY_NUMBER.get(error.errno) or _BY_STATE.get((error.sqlstate or "")[:2]):
        return fault
    # The client has already repeated the request, under an id that keeps it from running twice.
    return Fault.LOST if isinstance(error, errors.OperationalError | errors.InterfaceError) else Fault.OTHER


@contextmanager
def _classified_errors() -> Iterator[None]:
    try:
        yield
    except errors.Error as error:
        raise WarehouseError(str(error.msg), fault_of(error)) from None


def _type_of(column: Any) -> str:
    name = FIELD_ID_TO_NAME[column.type_code]
    if name == "FIXED":
        return f"NUMBER({column.precision},{column.scale})"
    if name == "TEXT":
        return f"VARCHAR({column.internal_size})" if column.internal_size else "VARCHAR"
    return "FLOAT" if name == "REAL" else str(name)


class SnowflakeConnection(Connection):
    def __init__(self, client: Any) -> None:
        self._client = client
        self._parameters: dict[str, str] = {}
        self._running = False

    def use(self, config: Mapping[str, Any]) -> None:
        self._parameters = {"QUERY_TAG": str(tag)} if (tag := SnowflakeConfig.read(config).query_tag) else {}

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        self._running = True
        try:
            with _classified_errors(), self._client.cursor() as cursor:
                yield cursor
        finally:
            self._running = False

    def execute(self, sql: str, *, fetch: bool = False, limit: int | None = None) -> Result:
        if not (statements := split_statements(sql, DIALECT.grammar)):
            return Result()
        with self._cursor() as cursor:
            # Snowflake takes one statement at a time.
            for statement in statements:
                cursor.execute(statement.text, statement_parameters=self._parameters)
            names = [column.name for column in cursor.description or ()]
            changed = cursor.rowcount if names and names[0].startswith("number of rows") else None
            rows = list(islice(cursor, limit)) if fetch else []
            return Result(names, rows, changed, {"query_id": cursor.sfqid})

    def describe(self, query: str) -> list[tuple[str, str]]:
        with self._cursor() as cursor:
            return [(column.name, _type_of(column)) for column in cursor.describe(query)]

    def load(self, table: Relation, columns: Sequence[tuple[str, str]], rows: Iterable[Row]) -> None:
        """The client sends bound arrays as one statement, and through a stage when they are large."""
        statement, remaining = f"insert into {table.render()} values ({', '.join('?' * len(columns))})", iter(rows)
        with self._cursor() as cursor:
            while chunk := list(islice(remaining, _LOAD_ROWS)):
                cursor.executemany(statement, chunk)

    def cancel(self) -> None:
        if self._running:
            with suppress(errors.Error), self._client.cursor() as cursor:
                cursor.execute(f"select system$cancel_all_queries({self._client.session_id})")

    def close(self) -> None:
        with _classified_errors():
            self._client.close()


class SnowflakeConnector(Connector):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self.warnings: list[str] = ignored_key_warnings(settings, _IGNORED_KEYS)
        if settings.get("reuse_connections") is False:
            self.warnings.append("Each thread keeps its connection, whatever 'reuse_connections' of the profile says.")

    def connect(self) -> Connection:
        # Logins take turns, so that later logins find the token that the first one stored.
        with self._lock:
            try:
                client = snowflake.connector.connect(**client_arguments(self._settings))
            except errors.Error as error:
                # Repeating a refused login would lock the user out.
                fault = Fault.TRANSIENT if isinstance(error, errors.OperationalError) else Fault.DENIED
                hint = "Check account, user and the credentials in the profile."
                raise WarehouseError(str(error.msg), fault, hint=hint) from None
        return SnowflakeConnection(client)


def connector(target: Target) -> Connector:
    return SnowflakeConnector(target.settings)

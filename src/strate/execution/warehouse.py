"""Each thread's way into the warehouse, and the pool that opens and closes them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from strate.backends.backend import Backend
from strate.backends.client import Connection, Connector
from strate.cancellation import Cancellation
from strate.execution.catalog import Catalog, CatalogCache
from strate.execution.connection import ManagedConnection
from strate.execution.transaction import Transaction
from strate.messages import Code, Log


@dataclass(frozen=True)
class Warehouse:
    backend: Backend
    connection: ManagedConnection
    transaction: Transaction
    catalog: Catalog
    log: Log
    built_later: Callable[[], set[tuple[str, ...]]] = set
    """The schema and name of each relation that the command builds after the present node."""


class ConnectionPool:
    """Nothing is imported or connected until a statement is sent."""

    def __init__(
        self, backend: Backend, new_connector: Callable[[], Connector], log: Log, cancellation: Cancellation
    ) -> None:
        self._backend, self._new_connector, self._log, self._cancellation = backend, new_connector, log, cancellation
        self._connector: Connector | None = None
        self._cache = CatalogCache()
        self._warehouses: dict[int, Warehouse] = {}
        self._for_locks: dict[int, ManagedConnection] = {}
        self._lock = threading.Lock()
        cancellation.on_cancel(self._cancel_statements)

    def warehouse(self) -> Warehouse:
        """The calling thread's."""
        thread, backend = threading.get_ident(), self._backend
        if thread not in self._warehouses:
            connection = ManagedConnection(backend, self._connect, self._log, self._cancellation)
            transaction = Transaction(connection, backend.capabilities)
            catalog = Catalog(backend, connection, transaction, self._cache)
            self._warehouses[thread] = Warehouse(backend, connection, transaction, catalog, self._log)
        return self._warehouses[thread]

    def lock_connection(self) -> ManagedConnection:
        """The calling thread's connection for locks. It is never cancelled, so that it can release them."""
        thread = threading.get_ident()
        if thread not in self._for_locks:
            self._for_locks[thread] = ManagedConnection(self._backend, self._connect, self._log, Cancellation())
        elif not self._backend.capabilities.reuses_connections:
            self._for_locks[thread].close()
        return self._for_locks[thread]

    def close(self) -> None:
        for connection in (
            *(warehouse.connection for warehouse in self._warehouses.values()),
            *self._for_locks.values(),
        ):
            connection.close()
        if self._connector:
            self._connector.close()

    def _connect(self) -> Connection:
        with self._lock:
            if self._connector is None:
                self._connector = self._new_connector()
                for warning in self._connector.warnings:
                    self._log.warn(Code.IGNORED_SETTING, warning)
        return self._connector.connect()

    def _cancel_statements(self) -> None:
        for warehouse in list(self._warehouses.values()):
            warehouse.connection.cancel()

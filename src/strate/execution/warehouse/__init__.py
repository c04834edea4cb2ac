"""Each thread's way into the warehouse, and the pool that opens and closes them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from strate.backends.backend import Backend
from strate.backends.client import Connection, Connector
from strate.cancellation import Cancellation
from strate.execution.warehouse.build_order import BuildOrder
from strate.execution.warehouse.catalog import Catalog, CatalogCache
from strate.execution.warehouse.connection import ManagedConnection
from strate.execution.warehouse.transaction import Transaction
from strate.messages import Code, Log
from strate.state.zones import built_in_utc
from strate.templating.relation import Relation


@dataclass(frozen=True)
class Warehouse:
    backend: Backend
    connection: ManagedConnection
    transaction: Transaction
    catalog: Catalog
    log: Log
    chores: list[str]
    """Statements that tidy up, which the command sends later as one script."""
    build_order: BuildOrder


class ConnectionPool:
    """Nothing is imported or connected until a statement is sent."""

    def __init__(
        self,
        backend: Backend,
        new_connector: Callable[[], Connector],
        log: Log,
        cancellation: Cancellation,
        build_order: BuildOrder,
        tables_with_history: Callable[[], Iterable[Relation]] = list,
    ) -> None:
        self._tables_with_history, self._is_zone_settled = tables_with_history, False
        self._backend, self._new_connector, self._log, self._cancellation = backend, new_connector, log, cancellation
        self._build_order = build_order
        self._connector: Connector | None = None
        self._cache = CatalogCache()
        self._warehouses: dict[int, Warehouse] = {}
        self._chores: list[str] = []
        self._lock = threading.Lock()
        cancellation.on_cancel(self._cancel_statements)

    def warehouse(self) -> Warehouse:
        """The calling thread's."""
        if (thread := threading.get_ident()) not in self._warehouses:
            self._warehouses[thread] = self._new(self._cancellation, self._connect, self._cache)
        return self._warehouses[thread]

    def _new(self, cancellation: Cancellation, connect: Callable[[], Connection], cache: CatalogCache) -> Warehouse:
        connection = ManagedConnection(self._backend, connect, self._log, cancellation)
        transaction = Transaction(connection, self._backend.capabilities)
        catalog = Catalog(self._backend, connection, transaction, cache)
        return Warehouse(self._backend, connection, transaction, catalog, self._log, self._chores, self._build_order)

    @contextmanager
    def lent(self) -> Iterator[Warehouse]:
        """The calling thread's session, for bookkeeping while that thread only waits. It is never cancelled."""
        lender, lent = self.warehouse().connection, self._new(Cancellation(), self._connect, self._cache)
        lender.hand_over(lent.connection)
        try:
            # Bookkeeping must not queue behind the models where that can be chosen.
            with lent.connection.used_for({"priority": "interactive"}, ("", "")):
                yield lent
        finally:
            lent.connection.hand_over(lender)
            lent.connection.close()

    def close(self) -> None:
        for warehouse in self._warehouses.values():
            warehouse.connection.close()
        if self._connector:
            self._connector.close()

    def _connect(self) -> Connection:
        with self._lock:
            if self._connector is None:
                self._connector = self._new_connector()
                self._connector.log = self._log
                for warning in self._connector.warnings:
                    self._log.warn(Code.IGNORED_SETTING, warning)
            if self._connector.zone is None and not self._is_zone_settled:
                return self._settle_zone(self._connector)
        return self._connector.connect()

    def _settle_zone(self, connector: Connector) -> Connection:
        """Open the first connection, in the server's zone unless that would move the dates of existing tables."""
        # Its catalog is its own, since the thread that connects may be in the middle of a shared listing.
        probe = self._new(self._cancellation, connector.connect, CatalogCache())
        try:
            schema = None if probe.connection.open().is_in_utc() else built_in_utc(probe, self._tables_with_history())
            if schema:
                connector.zone = "UTC"
                probe.connection.close()
                way_out = "To keep that without this notice, set `timezone: UTC` in the profile."
                self._log.info(f"Sessions stay in UTC, as when an earlier strate built {schema}. {way_out}")
            client, self._is_zone_settled = probe.connection.open(), True
        except BaseException:
            probe.connection.close()
            raise
        return client

    def _cancel_statements(self) -> None:
        for warehouse in list(self._warehouses.values()):
            warehouse.connection.cancel()

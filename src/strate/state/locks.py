"""Keeps two runs from writing to one table at once. The lock of a run that died frees itself."""

import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256

import msgspec

from strate.backends.capabilities import Locking
from strate.backends.client import WarehouseError
from strate.errors import StrateError
from strate.state.warehouse import (
    Connection,
    Warehouse,
    create_state_table,
    go_on_without,
    state_table_beside,
    table_name,
)
from strate.templating.relation import Relation

LEASES = "_strate_locks"
LEASE_SECONDS = 90
_RENEWAL_SECONDS = 20
_COLUMNS = {"table_name": "text", "holder": "text", "expires_at": "bigint"}


class LockLostError(StrateError):
    def __init__(self, table: Relation) -> None:
        cause = f"The lock on {table} was lost, so another run may have written to it. This write was not made."
        super().__init__(cause, hint="Run it again. If that recurs, find out what ends idle connections.")


class Lock(msgspec.Struct, frozen=True):
    is_held: bool = True
    """False if the role may not take the lock."""
    confirm: Callable[[Connection], None] = lambda _: None
    """Raises if the lock was lost. Call it on the connection that writes, inside its transaction if it has one."""


@dataclass(frozen=True)
class Locks:
    timeout: int
    invocation_id: str
    own_connection: Callable[[], Connection]
    """The calling thread's second connection. A lock on it outlives a cancelled or broken statement."""
    _creating: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def hold(self, warehouse: Warehouse, table: Relation) -> Iterator[Lock]:
        locking = warehouse.backend.capabilities.locking
        if locking is Locking.FILE:
            yield Lock()
            return
        with (self._advisory_lock if locking is Locking.ADVISORY else self._lease)(warehouse, table) as lock:
            yield lock

    def _wait_for(self, warehouse: Warehouse, table: Relation, take: Callable[[], str | None]) -> None:
        """`take` gives the holder, or None once the lock is ours."""
        deadline, pause = time.monotonic() + self.timeout, 0.1
        while (holder := take()) is not None:
            if time.monotonic() >= deadline:
                hint = "Nothing was changed. Wait for that run, or pass a longer --lock-timeout."
                raise StrateError(f"Another run is writing to {table}: {holder}.", hint=hint)
            if pause == 0.1:
                warehouse.log.info(f"Waiting for {table}, which {holder} is writing to.")
            # The pause is random, so that two runs that both backed off do not meet again.
            warehouse.connection.cancellation.sleep(pause * random.uniform(1, 2))
            pause = min(2 * pause, 3)

    @contextmanager
    def _advisory_lock(self, warehouse: Warehouse, table: Relation) -> Iterator[Lock]:
        statements, key, connection = warehouse.backend.state_tables, _key(table), self.own_connection()
        owners: list[int] = []

        def take() -> str | None:
            owners.extend(row[0] for row in connection.query(statements.try_lock(key)).rows)
            if owners:
                return None
            return next((row[0] for row in connection.query(statements.lock_holder(key)).rows), "a run that is ending")

        def confirm(writer: Connection) -> None:
            if not writer.query(statements.confirm_lock(key, owners[0])).value:
                raise LockLostError(table)

        self._wait_for(warehouse, table, take)
        try:
            yield Lock(confirm=confirm)
        finally:
            with suppress(WarehouseError):  # it ends with the connection
                connection.execute_all([statements.unlock(key)])

    @contextmanager
    def _lease(self, warehouse: Warehouse, table: Relation) -> Iterator[Lock]:
        holder = f"process {os.getpid()} on {socket.gethostname()} (run {self.invocation_id})"
        lease, is_held = _Lease(warehouse, self.own_connection(), table, holder), False
        try:
            with self._creating:
                if not warehouse.catalog.find(lease.leases):
                    create_state_table(warehouse, lease.leases, _COLUMNS)
            self._wait_for(warehouse, table, lease.take)
            is_held = True
        except WarehouseError as error:
            go_on_without(warehouse.log, lease.leases, error)
        if not is_held:
            yield Lock(is_held=False)
            return
        keeper = threading.Thread(target=lease.keep, daemon=True)
        keeper.start()
        try:
            yield Lock(confirm=lease.confirm)
        finally:
            lease.ended.set()
            keeper.join()
            with suppress(WarehouseError):  # it then expires
                lease.release()


def lock_until_commit(warehouse: Warehouse, table: Relation) -> None:
    """For a relation that one transaction replaces whole. Where the warehouse has such locks, two runs take turns."""
    if warehouse.backend.capabilities.locking is Locking.ADVISORY:
        taking = warehouse.backend.state_tables.lock_until_commit(_key(table))
        warehouse.transaction.write(warehouse.backend.ddl.with_lock_timeout(table, [taking]))
        warehouse.catalog.look_up(table)


def _key(table: Relation) -> int:
    return int.from_bytes(sha256(repr(table.key).encode()).digest()[:8]) >> 1


class _Lease:
    """Each run adds its row and then looks for others. Of two that overlap, at least one sees the other."""

    def __init__(self, warehouse: Warehouse, connection: Connection, table: Relation, holder: str) -> None:
        self._warehouse, self._connection, self._table, self._holder = warehouse, connection, table, holder
        self._statements = warehouse.backend.state_tables
        self.leases, self._name = state_table_beside(table, LEASES), table_name(table)
        self._expires_at = 0
        self._has_lapsed = False
        self._expiries: list[int] = []
        self.ended = threading.Event()

    def take(self) -> str | None:
        self._extend()
        mine, name = map(self._warehouse.backend.expressions.text, (self._holder, self._name))
        live = f"table_name = {name} and holder <> {mine} and expires_at > {int(time.time())}"
        others = self._connection.query(f"select holder from {self.leases} where {live}").rows
        if others:
            self.release()
        return others[0][0] if others else None

    def confirm(self, _: Connection) -> None:
        if self._has_lapsed or time.time() >= self._expires_at:
            raise LockLostError(self._table)

    def keep(self) -> None:
        while not self.ended.wait(_RENEWAL_SECONDS):
            with suppress(WarehouseError):
                self._extend(is_renewal=True)
            if self._has_lapsed or time.time() > self._expires_at - _RENEWAL_SECONDS:
                self._warehouse.log.error(f"The lock on {self._name} could not be renewed, so the run is stopping.")
                self._warehouse.connection.cancellation.cancel()
                return

    def release(self) -> None:
        ending = self._statements.end_lease(self.leases, self._name, self._holder, self._expiries, int(time.time()))
        self._connection.execute_all(ending)

    def _extend(self, *, is_renewal: bool = False) -> None:
        expires_at = int(time.time()) + LEASE_SECONDS
        self._expiries.append(expires_at)
        row = (self._name, self._holder, expires_at)
        self._connection.execute_all(self._statements.add_entries(self.leases, _COLUMNS, [row]))
        # If the process was paused past the expiry, another run may have taken the lock and finished meanwhile.
        self._has_lapsed |= is_renewal and time.time() >= self._expires_at
        self._expires_at = expires_at

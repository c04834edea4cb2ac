"""Keeps two runs from writing to one table at once. The lock of a run that died frees itself."""

import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256

from strate.backends.capabilities import Locking
from strate.backends.client import WarehouseError
from strate.errors import StrateError
from strate.running.ledger.books import book_beside, do_without, open_book, table_name
from strate.running.run import Run
from strate.running.session import Session
from strate.templating.relation import Relation

LEASES = "_strate_locks"
LEASE_SECONDS = 90
_RENEWAL_SECONDS = 20
_COLUMNS = {"table_name": "text", "holder": "text", "expires_at": "bigint"}


@contextmanager
def locked(run: Run, table: Relation) -> Iterator[bool]:
    """Gives False if the role may not take the lock."""
    if run.warehouse.capabilities.locking is Locking.FILE:
        yield True
        return
    # On a connection of its own, the lock outlives whatever happens to the one that builds, and a cancelled run.
    lock = _advisory_lock if run.warehouse.capabilities.locking is Locking.ADVISORY else _lease
    with closing(run.new_session(threading.Event())) as session, lock(run, session, table) as held:
        yield held


def _wait_for(run: Run, table: Relation, take: Callable[[], str | None]) -> None:
    """`take` gives the holder, or None once the lock is ours."""
    deadline, pause = time.monotonic() + run.options.lock_timeout, 0.1
    while (holder := take()) is not None:
        if time.monotonic() >= deadline:
            cause = f"Another run is writing to {table}: {holder}."
            raise StrateError(cause, hint="Nothing was changed. Wait for that run, or pass a longer --lock-timeout.")
        if pause == 0.1:
            run.log.info(f"Waiting for {table}, which {holder} is writing to.")
        # At random, so that two runs that both backed off do not meet again.
        run.session.pause(pause * random.uniform(1, 2))
        pause = min(2 * pause, 3)
    if pause > 0.1:
        run.session.forget_catalog()


@contextmanager
def _advisory_lock(run: Run, session: Session, table: Relation) -> Iterator[bool]:
    key = int.from_bytes(sha256(repr(table.key).encode()).digest()[:8]) >> 1

    def take() -> str | None:
        if session.query(run.warehouse.state_tables.try_lock(key)).rows:
            return None
        return next(
            (row[0] for row in session.query(run.warehouse.state_tables.lock_holder(key)).rows), "a run that is ending"
        )

    _wait_for(run, table, take)
    try:
        yield True
    finally:
        with suppress(WarehouseError):
            session.execute(run.warehouse.state_tables.unlock(key))


class _Lease:
    """Each run adds its row and then looks for others. Of two that overlap, at least one sees the other."""

    def __init__(self, run: Run, session: Session, table: Relation) -> None:
        self._run, self._session, self._warehouse = run, session, run.warehouse
        self.book, self._name = book_beside(table, LEASES), table_name(table)
        self._holder = f"process {os.getpid()} on {socket.gethostname()} (run {run.workspace.invocation.id})"
        self._expires_at = 0
        self._expiries: list[int] = []
        self.ended = threading.Event()

    def take(self) -> str | None:
        self._extend()
        mine, name = self._warehouse.expressions.text(self._holder), self._warehouse.expressions.text(self._name)
        live = f"table_name = {name} and holder <> {mine} and expires_at > {int(time.time())}"
        others = self._session.query(f"select holder from {self.book} where {live}").rows
        if others:
            self.release()
        return others[0][0] if others else None

    def keep(self) -> None:
        while not self.ended.wait(_RENEWAL_SECONDS):
            with suppress(WarehouseError):
                self._extend()
            if time.time() > self._expires_at - _RENEWAL_SECONDS:
                self._run.log.error(f"The lock on {self._name} could not be renewed, so the run is stopping.")
                self._run.cancel()
                return

    def release(self) -> None:
        ending = self._warehouse.state_tables.end_lease(
            self.book, self._name, self._holder, self._expiries, int(time.time())
        )
        self._session.run(ending)

    def _extend(self) -> None:
        expires_at = int(time.time()) + LEASE_SECONDS
        self._expiries.append(expires_at)
        self._session.run(
            self._warehouse.state_tables.add_entries(self.book, _COLUMNS, [(self._name, self._holder, expires_at)])
        )
        self._expires_at = expires_at


@contextmanager
def _lease(run: Run, session: Session, table: Relation) -> Iterator[bool]:
    lease = _Lease(run, session, table)
    try:
        if held := open_book(run, lease.book, _COLUMNS):
            _wait_for(run, table, lease.take)
    except WarehouseError as error:
        held = do_without(run, lease.book, error)
    if not held:
        yield False
        return
    keeper = threading.Thread(target=lease.keep, daemon=True)
    keeper.start()
    try:
        yield True
    finally:
        lease.ended.set()
        keeper.join()
        with suppress(WarehouseError):  # it then expires
            lease.release()

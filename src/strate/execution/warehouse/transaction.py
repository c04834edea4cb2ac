"""The only code that begins, commits and rolls back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from strate.backends.capabilities import Capabilities
from strate.backends.client import Fault, Returned, WarehouseError, retried
from strate.errors import StrateError
from strate.execution.warehouse.connection import ManagedConnection
from strate.execution.warehouse.replies import Reply
from strate.sql.statements import Effect, Statement
from strate.templating.results import Result

Guard = Callable[[ManagedConnection], None]
"""Raises if writes must not take effect any more, as when the table's lock is lost."""


class Transaction:
    """All work on one connection is done in units. Where the warehouse rolls DDL back, a unit is one transaction.

    It begins with the unit's first write. If the user's SQL ends it, the next write begins another.
    """

    def __init__(self, connection: ManagedConnection, capabilities: Capabilities) -> None:
        self._connection = connection
        self._covers_ddl, self._covers_rows = capabilities.transactional_ddl, capabilities.has_transactions
        self._sends_together = capabilities.sends_together
        self._in_unit = self._changing_rows = self._repeatable = self._has_own_writes = False
        self._is_undivided = False
        self._at_commit: list[Callable[[], None]] = []
        self._at_end: list[Callable[[], None]] = []
        self.guard: Guard | None = None

    @property
    def is_open(self) -> bool:
        return self._connection.in_transaction

    @property
    def is_guarded(self) -> bool:
        return self.guard is not None

    @contextmanager
    def guarded_by(self, guard: Guard | None) -> Iterator[None]:
        """The guard is asked before each commit, and before each write that commits by itself."""
        self.guard = guard
        try:
            yield
        finally:
            self.guard = None

    def check_guard(self) -> None:
        if self.guard:
            self.guard(self._connection)

    def run(self, work: Callable[[], Returned], *, keep: bool = True) -> Returned:
        """Do a unit of work, and do it again after a conflict if that is safe. Without `keep` it is rolled back."""
        if self._is_undivided:
            outcome = work()
            self.commit()
            return outcome
        if self._in_unit:
            raise RuntimeError("A unit of work was started inside another.")

        def attempt() -> Returned:
            self._in_unit, self._repeatable = True, self._covers_ddl
            try:
                outcome = work()
                if keep:
                    self.commit()
                return outcome
            finally:
                self._in_unit = False
                self._roll_back()

        return self._retried(attempt, lambda: self._repeatable)

    @contextmanager
    def undivided(self) -> Iterator[None]:
        """Inside a unit: other units join it and, where it is one transaction, every commit waits for its end."""
        before, self._is_undivided = self._is_undivided, True
        try:
            yield
        finally:
            self._is_undivided = before

    def change_rows(self, work: Callable[[], Returned]) -> Returned:
        """Make data statements take effect together, also on a warehouse where DDL ends a transaction."""
        if self._covers_ddl or not self._covers_rows:
            return work()

        def attempt() -> Returned:
            self.commit()
            self._changing_rows = self._repeatable = True
            try:
                outcome = work()
                self.commit()
                return outcome
            finally:
                self._changing_rows = False
                self._roll_back()

        try:
            return self._retried(attempt, lambda: self._repeatable)
        finally:
            self._repeatable = False

    def write(self, statements: Iterable[str]) -> Reply:
        """Send strate's own statements, now or with the transaction's next request. The reply is the last one's."""
        reply = Reply.of(Result())
        for statement in statements:
            if self._is_atomic:
                self.begin()
                self._has_own_writes = True
            else:
                # The statement may be DDL, which would commit what a hook began without anyone knowing.
                self.commit()
                self.check_guard()
            reply = self._connection.write(statement)
        return reply

    def on_commit(self, change: Callable[[], None]) -> None:
        """Make a change in memory once what was written so far is committed, which may be now."""
        if self.is_open:
            self._at_commit.append(change)
        else:
            change()

    def on_end(self, change: Callable[[], None]) -> None:
        """Make a change in memory when the open transaction ends in either way."""
        self._at_end.append(change)

    # What the user's SQL does

    def never_repeat(self) -> None:
        """The unit has run SQL that may act outside the warehouse."""
        self._repeatable = False

    def note_foreign_commit(self) -> None:
        """The user's code has committed on the connection itself, so what was written so far stays."""
        changes, self._at_commit = self._at_commit, []
        for change in changes:
            change()

    def controls(self, statement: Statement) -> bool:
        """Whether a statement of the user's must go to `follow`, and not to the warehouse."""
        return self._covers_rows and statement.effect in (Effect.BEGIN, Effect.COMMIT, Effect.ROLLBACK)

    def follow(self, statement: Statement) -> None:
        if statement.effect is Effect.BEGIN:
            self._begin(statement.text)
        elif statement.effect is Effect.COMMIT:
            self.commit()
        elif self._has_own_writes:
            raise StrateError("It rolls back what was written for the node.", hint="Remove the ROLLBACK.")
        else:
            self._roll_back()

    def begin(self) -> None:
        """Open a transaction, unless one is open or the warehouse has none for this work."""
        if self._is_atomic:
            self._begin(None)

    def commit(self) -> None:
        if not self.is_open or (self._is_undivided and self._covers_ddl):
            return
        if failure := self._connection.failure:
            # COMMIT would roll such a transaction back and report success.
            raise WarehouseError(f"A statement failed, so nothing was committed. {failure.cause}")
        self.check_guard()
        try:
            if self._sends_together:
                self._connection.control("commit")
                self._connection.flush()
            else:
                self._connection.send(lambda client: client.commit(), repeatable=False)
        except WarehouseError as error:
            if error.fault is Fault.LOST:
                error.hint = (
                    "It is not known whether the commit took effect. Look at the table before you run it again."
                )
            raise
        changes, self._repeatable = self._at_commit, False
        self._end()
        for change in changes:
            change()

    @property
    def _is_atomic(self) -> bool:
        return self._covers_ddl or self._changing_rows

    def _begin(self, as_written: str | None) -> None:
        if not self._in_unit:
            raise RuntimeError("A write was made outside a unit of work.")
        if self.is_open:
            return
        if as_written:
            self._connection.execute(as_written, repeatable=True)
        elif self._sends_together:
            self._connection.control("begin")
        else:
            self._connection.send(lambda client: client.begin(), repeatable=True)
        self._connection.has_begun = bool(as_written) or not self._sends_together
        self._connection.in_transaction = True

    def _roll_back(self) -> None:
        if not self.is_open:
            return
        has_begun = self._connection.has_begun
        self._end()
        if not has_begun:
            return
        if self._connection.is_open:
            with suppress(WarehouseError):
                self._connection.open().rollback()
                return
        self._connection.close()  # which rolls back too

    def _end(self) -> None:
        self._connection.in_transaction = self._has_own_writes = False
        self._connection.failure = None
        self._connection.drop_held()
        endings, self._at_commit, self._at_end = self._at_end, [], []
        for change in endings:
            change()

    def _retried(self, attempt: Callable[[], Returned], is_safe: Callable[[], bool]) -> Returned:
        return retried(
            attempt, lambda fault: fault is Fault.TRANSIENT and is_safe(), self._connection.cancellation.sleep
        )

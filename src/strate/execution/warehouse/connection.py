"""A client's connection that is opened on first use and repeats what is safe to repeat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from strate.backends.backend import Backend
from strate.backends.client import Connection, Estimate, Fault, Returned, Row, Sent, WarehouseError, retried
from strate.cancellation import Cancellation
from strate.errors import StrateError
from strate.execution.warehouse.replies import Reply
from strate.messages import Log
from strate.templating import time_limit
from strate.templating.column import Column
from strate.templating.relation import Relation
from strate.templating.results import Result


@dataclass
class Usage:
    """What one node did on a connection."""

    statements: list[str] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    """Round trips, and what the warehouse counts, such as bytes billed."""
    latest: dict[str, Any] = field(default_factory=dict)
    """What else it said of the last statement, such as its id."""


class ManagedConnection:
    """One thread uses it at a time, except for `cancel`."""

    def __init__(
        self, backend: Backend, connect: Callable[[], Connection], log: Log, cancellation: Cancellation
    ) -> None:
        self._backend, self._connect, self._log = backend, connect, log
        self.cancellation = cancellation
        self._client: Connection | None = None
        self._config: Mapping[str, Any] = {}
        self._comment = ("", "")
        self.usage = Usage()
        self.in_transaction = False
        """Only `Transaction` sets this. No statement is repeated meanwhile."""
        self.failure: WarehouseError | None = None
        """The first statement that failed in the open transaction."""
        self.is_customised = False
        """The user's SQL may have changed a setting or made a temporary table, which a new connection would lack."""
        self.has_header = False
        self._has_lost_settings = False
        self._held: list[Reply] = []
        self._asked_ahead: dict[str, Reply] = {}
        self.has_begun = False
        """Whether the warehouse has heard of the open transaction."""

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def open(self) -> Connection:
        if self._has_lost_settings:
            raise _settings_lost()
        if self._client is None:
            client = self._client = self._retried(self._connect, Fault.TRANSIENT, Fault.LOST)
            client.use(self._config)
            try:
                for statement in self._backend.ddl.before_model(self._config):
                    client.execute(statement)
            except WarehouseError:
                self.close()
                raise
        return self._client

    @contextmanager
    def used_for(self, config: Mapping[str, Any], comment: tuple[str, str]) -> Iterator[Usage]:
        """`comment` goes before and after every statement. The next node gets a clean connection."""
        is_own = self._backend.ddl.before_model(config) or not self._backend.capabilities.reuses_connections
        if is_own:
            self.close()
        self._config, self._comment, self.usage = config, comment, Usage()
        if self._client:
            self._client.use(config)
        try:
            yield self.usage
        finally:
            self._config, self._comment, self.usage = {}, ("", ""), Usage()
            if is_own or self.is_customised or self.has_header:
                self.close()
            self._has_lost_settings = False

    def hand_over(self, other: "ManagedConnection") -> None:
        """Give the session to a connection that has none, which spares that one a login."""
        if not (other.is_open or self.is_customised or self.has_header):
            self._client, other._client = None, self._client

    def cancel(self) -> None:
        if client := self._client:
            client.cancel()

    def close(self) -> None:
        client, self._client = self._client, None
        self._has_lost_settings |= self.is_customised
        self.is_customised = self.has_header = False
        if client:
            with suppress(WarehouseError):
                client.close()

    def execute(self, sql: str, *, fetch: bool = False, limit: int | None = None, repeatable: bool = False) -> Result:
        """After a lost connection only a `repeatable` statement is sent again."""
        text = self._noted(sql)
        return self._counted(
            self.send(lambda client: client.execute(text, fetch=fetch, limit=limit), repeatable=repeatable)
        )

    def _noted(self, sql: str) -> str:
        statement = self._backend.expressions.finished(sql)
        self._log.debug(statement)
        self.usage.statements.append(statement)
        return statement.join(self._comment)

    def _counted(self, result: Result) -> Result:
        for name, value in result.facts.items():
            if isinstance(value, int):
                self.usage.totals[name] += value
            else:
                self.usage.latest[name] = value
        return result

    def execute_all(self, statements: Iterable[str]) -> Result:
        """The result is the last one's."""
        result = Result()
        for statement in statements:
            result = self.execute(statement)
        return result

    def query(self, sql: str) -> Result:
        if reply := self._asked_ahead.pop(sql, None):
            return reply.result()
        return self.ask(sql).result() if self._held else self.execute(sql, fetch=True, repeatable=True)

    # Sending statements together

    @property
    def holds(self) -> bool:
        """Only inside a transaction does it not matter when a write is sent."""
        return self.in_transaction and self._backend.capabilities.sends_together

    def write(self, sql: str) -> Reply:
        """A single statement of strate's own, which may wait for the next request."""
        return self._hold(Reply(self._noted(sql), self.flush)) if self.holds else Reply.of(self.execute(sql))

    def control(self, word: str) -> None:
        """BEGIN or COMMIT, where statements are held."""
        self._hold(Reply(word, self.flush))

    def require(self, sql: str, refusal: StrateError) -> None:
        """A query that fails on its data unless a condition is met. Nothing after it runs then."""
        if self.holds:
            self._hold(Reply(self._noted(sql), self.flush, refusal=refusal))
            return
        try:
            self.query(sql)
        except WarehouseError as error:
            raise refusal if error.fault is Fault.DATA else error from None

    def ask_ahead(self, sql: str) -> None:
        """The transaction's next `query` with this text gets the answer as of now, from an earlier request."""
        if self.holds:
            self._asked_ahead[sql] = self.ask(sql)

    def ask(self, sql: str) -> Reply:
        """A query whose answer is not needed yet."""
        if self.holds and ";" not in sql:
            return self._hold(Reply(self._noted(sql), self.flush, is_read=True))
        return Reply.of(self.execute(sql, fetch=True, repeatable=True))

    def flush(self) -> None:
        if self._held:
            self._send_held(lambda client, held: (client.execute_together(held), None))

    def drop_held(self) -> None:
        self._held, self._asked_ahead, self.has_begun = [], {}, False

    def _hold(self, reply: Reply) -> Reply:
        self._held.append(reply)
        return reply

    def _send_held(self, action: Callable[[Connection, Sequence[Sent]], tuple[list[Result], Returned]]) -> Returned:
        held, self._held = self._held, []
        statements = [Sent(reply.sql, reply.is_read) for reply in held]
        # A connection may have been closed while it was idle. What was sent on it never committed.
        is_repeatable = not (self.has_begun or self.is_customised or self.has_header) and held[-1].sql != "commit"
        self.has_begun = True

        def attempt() -> tuple[list[Result], Returned]:
            return self._attempt(lambda client: action(client, statements), may_fail=True)

        try:
            results, outcome = self._retried(attempt, *([Fault.LOST] if is_repeatable else []))
        except WarehouseError as error:
            is_own = error.position is None or error.position < len(held)
            if is_own or error.fault is Fault.LOST:
                self.failure = self.failure or error
            if is_own and error.position is not None and error.fault is Fault.DATA:
                raise held[error.position].refusal or error from None
            # Only the description failed. Their answers are lost, but none of these is asked for then.
            for reply in () if is_own else held:
                reply.settle(Result())
            raise
        for reply, result in zip(held, results, strict=True):
            reply.settle(self._counted(result))
        return outcome

    def describe(self, sql: str) -> list[Column]:
        query = self._backend.expressions.finished(sql)
        if self._held:
            described = self._send_held(lambda client, held: client.describe_after(held, query))
        else:
            described = self.send(lambda client: client.describe(query), repeatable=True, may_fail=True)
        return [self._backend.dialect.column_class.from_description(name, kind) for name, kind in described]

    def columns(self, relation: Relation) -> list[Column]:
        """A relation that does not exist has none."""
        try:
            return self.describe(f"select * from {relation.render()}")
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            return []

    def estimate(self, query: str) -> Estimate:
        catalog, finished = self._backend.catalog, self._backend.expressions.finished
        if explain := catalog.explain(query):
            return Estimate(*catalog.estimated(str(self.query(explain).value)))
        return self.send(lambda client: client.estimate(finished(query)), repeatable=True)

    def load(self, table: Relation, columns: Sequence[tuple[str, str]], rows: Iterable[Row]) -> None:
        # The rows can be read only once, so this is never repeated.
        self.flush()
        self.open().load(table, columns, rows)

    def send(self, action: Callable[[Connection], Returned], *, repeatable: bool, may_fail: bool = False) -> Returned:
        """With `may_fail`, an error does not spoil the open transaction."""
        self.flush()

        def attempt() -> Returned:
            try:
                return self._attempt(action, may_fail=may_fail)
            except WarehouseError as error:
                if self.in_transaction and error.fault is Fault.LOST:
                    self.failure = self.failure or error
                raise

        if self.in_transaction:
            return attempt()
        is_replaceable = repeatable and not (self.is_customised or self.has_header)
        return self._retried(attempt, Fault.TRANSIENT, *([Fault.LOST] if is_replaceable else []))

    def _attempt(self, action: Callable[[Connection], Returned], *, may_fail: bool) -> Returned:
        self.cancellation.check_cancelled()
        if self.failure and not self.is_open:
            # A new connection would be outside the transaction.
            raise self.failure
        client = self.open()
        self.usage.totals["round_trips"] += 1
        try:
            with time_limit.paused():
                return action(client)
        except WarehouseError as error:
            if self.in_transaction and not may_fail:
                self.failure = self.failure or error
            if error.fault is Fault.LOST:
                self.close()
            self.cancellation.check_cancelled()
            raise

    def _retried(self, action: Callable[[], Returned], *faults: Fault) -> Returned:
        return retried(action, faults.__contains__, self.cancellation.sleep)


def _settings_lost() -> WarehouseError:
    cause = "The connection was lost, and with it whatever the node's hooks or templates had set up on it."
    error = WarehouseError(cause, Fault.LOST, hint="Run it again.")
    error.persists = True
    return error

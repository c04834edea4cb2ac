"""A client's connection that is opened on first use and repeats what is safe to repeat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from strate.backends.backend import Backend
from strate.backends.client import Connection, Estimate, Fault, Returned, Row, WarehouseError, retried
from strate.cancellation import Cancellation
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
        statement = self._backend.expressions.finished(sql)
        self._log.debug(statement)
        self.usage.statements.append(statement)
        text = statement.join(self._comment)
        result = self.send(lambda client: client.execute(text, fetch=fetch, limit=limit), repeatable=repeatable)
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
        return self.execute(sql, fetch=True, repeatable=True)

    def describe(self, sql: str) -> list[Column]:
        query = self._backend.expressions.finished(sql)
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
        self.open().load(table, columns, rows)

    def send(self, action: Callable[[Connection], Returned], *, repeatable: bool, may_fail: bool = False) -> Returned:
        """With `may_fail`, an error does not spoil the open transaction."""

        def attempt() -> Returned:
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
                if self.in_transaction and (error.fault is Fault.LOST or not may_fail):
                    self.failure = self.failure or error
                self.cancellation.check_cancelled()
                if error.fault is Fault.LOST:
                    self.close()
                raise

        if self.in_transaction:
            return attempt()
        is_replaceable = repeatable and not (self.is_customised or self.has_header)
        return self._retried(attempt, Fault.TRANSIENT, *([Fault.LOST] if is_replaceable else []))

    def _retried(self, action: Callable[[], Returned], *faults: Fault) -> Returned:
        return retried(action, faults.__contains__, self.cancellation.sleep)


def _settings_lost() -> WarehouseError:
    cause = "The connection was lost, and with it whatever the node's hooks or templates had set up on it."
    error = WarehouseError(cause, Fault.LOST, hint="Run it again.")
    error.persists = True
    return error

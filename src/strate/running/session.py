"""One thread's connection to the warehouse, with the transactions and the catalog that go with it."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from strate.backends.backend import Backend
from strate.backends.client import Connection, Connector, Estimate, Fault, Returned, WarehouseError, retried
from strate.errors import InterruptedRunError
from strate.messages import Level, Message
from strate.running.catalog import Catalog
from strate.running.events import Emit
from strate.templating.column import Column
from strate.templating.relation import Relation
from strate.templating.results import Result

_COMMENTS = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_READS_ONLY = re.compile(r"[\s(]*(select|with|show|describe|explain|from|values)\b[^;]*;?\s*", re.IGNORECASE)
_CHANGES_DATA = re.compile(r"\b(insert|update|delete|merge|into)\b", re.IGNORECASE)
_CHANGES_CATALOG = re.compile(r"\b(create|drop|alter|attach|detach|call|execute|into|do)\b", re.IGNORECASE)


class Session:
    def __init__(
        self, warehouse: Backend, connector: Connector, catalog: Catalog, emit: Emit, cancelled: threading.Event
    ) -> None:
        self.warehouse = warehouse
        self._connector = connector
        self._catalog = catalog
        self._emit = emit
        self._cancelled = cancelled
        self._connection: Connection | None = None
        self._in_transaction = False
        self._after_commit: list[Callable[[], None]] = []
        self._customised = False
        self._config: Mapping[str, Any] = {}
        self._header_sent = False
        self.comment: tuple[str, str] = ("", "")
        """What goes before and after every statement."""
        self.sent: list[str] = []
        self.totals: Counter[str] = Counter()
        self.facts: dict[str, Any] = {}

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            self._connection = self._retried(self._connector.connect, Fault.TRANSIENT, Fault.LOST)
            self._connection.use(self._config)
            for statement in self.warehouse.ddl.before_model(self._config):
                self._connection.execute(statement)
        return self._connection

    @contextmanager
    def working_on(self, config: Mapping[str, Any], comment: tuple[str, str]) -> Iterator[None]:
        """Whatever a node's own SQL does to the connection, the next node gets a clean one."""
        if self.warehouse.ddl.before_model(config) or not self.warehouse.capabilities.reuses_connections:
            self.close()
            self._customised = True
        self._config, self.comment, self.sent, self.totals, self.facts = config, comment, [], Counter(), {}
        if self._connection:
            self._connection.use(config)
        try:
            yield
            self.commit()
        finally:
            self._rollback()
            self._config, self.comment = {}, ("", "")
            if self._customised:
                self.close()

    def cancel(self) -> None:
        if connection := self._connection:
            connection.cancel()

    def close(self) -> None:
        connection, self._connection = self._connection, None
        self._in_transaction = self._customised = self._header_sent = False
        if connection:
            with suppress(WarehouseError):
                connection.close()

    def pause(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise InterruptedRunError

    # Statements

    def execute(self, sql: str, *, fetch: bool = False, limit: int | None = None, repeatable: bool = False) -> Result:
        """After a lost connection only a `repeatable` statement is sent again."""
        statement = self.warehouse.expressions.finished(sql)
        self._emit(Message(Level.DEBUG, statement))
        self.sent.append(statement)
        result = self._send(lambda c: c.execute(statement.join(self.comment), fetch=fetch, limit=limit), repeatable)
        for name, value in result.facts.items():
            if isinstance(value, int):
                self.totals[name] += value
            else:
                self.facts[name] = value
        return result

    def query(self, sql: str, limit: int | None = None) -> Result:
        return self.execute(sql, fetch=True, limit=limit, repeatable=True)

    def run(self, statements: Iterable[str]) -> Result:
        results = [self.execute(statement) for statement in statements]
        return results[-1] if results else Result()

    def write(self, statements: Sequence[str]) -> Result:
        """Run data statements so that all take effect or none."""
        return self.run(statements) if len(statements) == 1 else self.together(lambda: self.run(statements))

    def together(self, work: Callable[[], Returned]) -> Returned:
        """Do work that changes only rows as one transaction, where the warehouse has them."""
        if self._in_transaction or not self.warehouse.capabilities.has_transactions:
            return work()

        def attempt() -> Returned:
            with self._transaction():
                return work()

        return self._retried(attempt, Fault.TRANSIENT)

    def forget_catalog(self) -> None:
        self._note(self._catalog.forget)

    def send_header(self) -> None:
        header = self._config.get("sql_header")
        if header and self.warehouse.capabilities.keeps_session_state and not self._header_sent:
            self._customised = self._header_sent = True
            self.run_for_template(str(header), fetch=False, begin=False, limit=None)

    def _send(self, action: Callable[[Connection], Returned], repeatable: bool) -> Returned:
        def attempt() -> Returned:
            self.pause(0)
            connection = self.connection
            self.totals["round_trips"] += 1
            try:
                return action(connection)
            except WarehouseError as error:
                self.pause(0)
                if error.fault is Fault.LOST:
                    self.close()
                raise

        if self._in_transaction:
            return attempt()
        # A new connection would lack the settings that the node made on this one.
        return self._retried(attempt, Fault.TRANSIENT, *([Fault.LOST] if repeatable and not self._customised else []))

    def _retried(self, action: Callable[[], Returned], *faults: Fault) -> Returned:
        return retried(action, faults.__contains__, self.pause)

    # Transactions

    def atomically(self, work: Callable[[], Returned], *, repeat: bool = True) -> Returned:
        """Do the work as one transaction if the warehouse's DDL allows it, and again if it met a conflict."""
        if self._in_transaction or not self.warehouse.capabilities.transactional_ddl:
            return work()

        def attempt() -> Returned:
            with self._transaction():
                return work()

        return self._retried(attempt, Fault.TRANSIENT) if repeat else attempt()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._begin()
        try:
            yield
            self.commit()
        finally:
            self._rollback()

    def _begin(self) -> None:
        if not self._in_transaction:
            self._send(lambda connection: connection.begin(), repeatable=True)
            self._in_transaction = True

    def commit(self) -> None:
        if self._in_transaction:
            self._send(lambda connection: connection.commit(), repeatable=False)
            self._in_transaction = False
            while self._after_commit:
                self._after_commit.pop(0)()

    def _rollback(self) -> None:
        if self._in_transaction:
            self._in_transaction = False
            try:
                self.connection.rollback()
            except WarehouseError:
                self.close()  # which rolls back too
        if self._after_commit:
            self._after_commit.clear()
            self._catalog.forget()

    def _note(self, change: Callable[[], None]) -> None:
        """Tell the catalog now, for this session, and on commit, in case another has listed the schema meanwhile."""
        change()
        if self._in_transaction:
            self._after_commit.append(change)

    # The catalog

    def find(self, relation: Relation) -> Relation | None:
        return self._catalog.find(relation, self._listing)

    def relations(self, schema: Relation) -> list[Relation]:
        return self._catalog.relations(schema, self._listing)

    def _listing(self, schema: Relation) -> Sequence[Sequence[Any]]:
        try:
            return self.warehouse.catalog.listed_relations(
                self.query(self.warehouse.catalog.list_relations(schema)).rows
            )
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            return ()

    def created(self, relation: Relation, kind: str) -> Relation:
        typed = relation.incorporate(type=kind)
        self._note(lambda: self._catalog.add(typed))
        return typed

    def dropped(self, relation: Relation) -> None:
        self._note(lambda: self._catalog.remove(relation))

    def schemas(self, database: str | None) -> list[str]:
        return [row[0] for row in self.query(self.warehouse.catalog.list_schemas(database)).rows]

    def describe(self, sql: str) -> list[Column]:
        query = self.warehouse.expressions.finished(sql)
        described = self._send(lambda connection: connection.describe(query), repeatable=True)
        return [self.warehouse.dialect.column_class.from_description(name, kind) for name, kind in described]

    def estimate(self, query: str) -> Estimate:
        if explain := self.warehouse.catalog.explain(query):
            return Estimate(*self.warehouse.catalog.estimated(str(self.query(explain).value)))
        return self._send(
            lambda connection: connection.estimate(self.warehouse.expressions.finished(query)), repeatable=True
        )

    def columns(self, relation: Relation) -> list[Column]:
        try:
            return self.describe(f"select * from {relation.render()}")
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            return []

    # What templates do through `adapter`

    def run_for_template(self, sql: str, *, fetch: bool, begin: bool, limit: int | None) -> Result:
        code = _COMMENTS.sub("", sql)
        if not code.strip("; \t\r\n"):
            return Result()
        reads_only = bool(_READS_ONLY.fullmatch(code)) and not _CHANGES_DATA.search(code)
        if begin and self.warehouse.capabilities.transactional_ddl:
            self._begin()
        self._customised |= not reads_only
        result = self.execute(sql, fetch=fetch, limit=limit, repeatable=reads_only)
        if not reads_only and _CHANGES_CATALOG.search(code):
            self._note(self._catalog.forget)
        return result

    def create_schema(self, schema: Relation) -> None:
        self.execute(self.warehouse.ddl.create_schema(schema), repeatable=True)

    def drop_schema(self, schema: Relation) -> None:
        self.execute(self.warehouse.ddl.drop_schema(schema), repeatable=True)
        self._note(self._catalog.forget)

    def drop(self, relation: Relation) -> None:
        typed = (self.find(relation) if relation.schema else None) or relation
        self.execute(self.warehouse.ddl.drop(typed), repeatable=True)
        self.dropped(relation)

    def truncate(self, relation: Relation) -> None:
        self.execute(self.warehouse.dml.delete(relation, ()), repeatable=True)

    def rename(self, old: Relation, new: Relation) -> None:
        typed = self.find(old) or old
        self.execute(self.warehouse.ddl.rename(typed, new))
        self.dropped(old)
        self.created(new, typed.type or "table")

    def widen_strings(self, source: Sequence[Column], target: Relation, old: Sequence[Column] | None = None) -> None:
        new = {column.name.lower(): column for column in source}
        for column in self.columns(target) if old is None else old:
            if (wider := new.get(column.name.lower())) and column.can_expand_to(wider):
                self.run(self.warehouse.ddl.widen_column(target, column.name, wider.exact_type))

    def seed_type(self, kind: str) -> str:
        return self.warehouse.expressions.types[kind]

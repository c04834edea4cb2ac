"""Which tables and views exist. Each schema is listed once and then kept up to date."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from strate.backends.backend import Backend
from strate.backends.client import Fault, WarehouseError
from strate.execution.warehouse.connection import ManagedConnection
from strate.execution.warehouse.table_memory import TableMemory
from strate.execution.warehouse.transaction import Transaction
from strate.templating.column import Column
from strate.templating.relation import Relation

_Key = tuple[str, ...]
_Listing = dict[_Key, Relation]


class CatalogCache:
    """What is committed, shared by all threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._schemas: dict[_Key, _Listing] = {}
        self.columns, self.filled = TableMemory[list[Column]](), TableMemory[bool]()
        self._functions: dict[str, frozenset[str]] = {}
        self.answers: dict[str, Sequence[Sequence[Any]]] = {}
        self.asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def listing(self, schema: _Key, read: Callable[[], _Listing] | None = None) -> _Listing | None:
        # A commit that a listing misses waits for the lock, and is then applied to that listing.
        with self._lock:
            if read and schema not in self._schemas:
                self._schemas[schema] = read()
            return self._schemas.get(schema)

    def functions(self, query: str, read: Callable[[], frozenset[str]]) -> frozenset[str]:
        with self._lock:
            if query not in self._functions:
                self._functions[query] = read()
            return self._functions[query]

    def forget_facts(self, name: str) -> None:
        self.columns.forget(name)
        self.filled.forget(name)

    def put(self, key: _Key, relation: Relation | None) -> None:
        with self._lock:
            listing = self._schemas.get(key[:2], {})
            if relation:
                listing[key] = relation
            else:
                listing.pop(key, None)

    def forget(self, schema: _Key | None = None) -> None:
        with self._lock:
            self._schemas = {key: listing for key, listing in self._schemas.items() if schema not in (None, key)}
            self._functions = self._functions if schema else {}


@dataclass
class _Uncommitted:
    """What only the open transaction sees."""

    changes: dict[_Key, Relation | None] = field(default_factory=dict)
    listings: dict[_Key, _Listing] = field(default_factory=dict)
    trusts_cache: bool = True


class Catalog:
    """One thread's view: the cache, with its own transaction's changes laid over it."""

    def __init__(
        self, backend: Backend, connection: ManagedConnection, transaction: Transaction, cache: CatalogCache
    ) -> None:
        self._statements, self._connection, self._transaction = backend.catalog, connection, transaction
        self._cache, self._column = cache, backend.dialect.column_class.from_description
        self._uncommitted: _Uncommitted | None = None

    def find(self, relation: Relation) -> Relation | None:
        """The relation as it was asked for, with its type."""
        own, key = self._own(), relation.key
        found = own.changes[key] if own and key in own.changes else self._listing(relation).get(key)
        if not found:
            return None
        typed = replace(relation, type=found.type, row_filter=None, limit=None)
        return replace(typed, file_format=found.file_format, is_shallow_clone=found.is_shallow_clone)

    def is_known(self, relation: Relation) -> bool:
        """Whether the shared cache has the relation. Any thread may ask, since nothing is sent."""
        return relation.key in (self._cache.listing(relation.key[:2]) or ())

    def relations(self, schema: Relation) -> list[Relation]:
        own = self._own()
        changes = {key: found for key, found in own.changes.items() if key[:2] == schema.key[:2]} if own else {}
        return [relation for relation in (self._listing(schema) | changes).values() if relation]

    def schemas(self, database: str | None) -> list[str]:
        return [row[0] for row in self._connection.query(self._statements.list_schemas(database)).rows]

    def functions(self, schema: Relation) -> frozenset[str]:
        """The names, in lower case, of the functions that users have defined."""
        if not (query := self._statements.list_functions(schema)):
            return frozenset()

        def read() -> frozenset[str]:
            try:
                rows = self._connection.query(query).rows
            except WarehouseError as error:
                if error.fault not in (Fault.MISSING, Fault.DENIED):
                    raise
                rows = ()  # a query could not call the functions of that place either
            return frozenset(row[0].rpartition(".")[2].strip("`").lower() for row in rows)

        # A hook may have made one that only this connection has.
        is_own = self._transaction.is_open or self._connection.is_customised
        return read() if is_own else self._cache.functions(query, read)

    def describe(self, query: str) -> list[Column]:
        """The columns of `select * from` a relation that is not temporary."""
        connection, memory = self._connection, self._cache.columns
        if connection.is_customised or connection.has_header:
            return connection.describe(query)
        if (columns := memory.get(query)) is None and self._transaction.is_open:
            return connection.describe(query)
        return list(columns or memory.learn(lambda: {query: connection.describe(query)})[query])

    def columns(self, table: Relation) -> list[Column]:
        """A table that does not exist has none."""
        try:
            return self.describe(_everything(table))
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            return []

    def altered(self, relation: Relation | None = None) -> None:
        """The columns or the rows of this relation, or of any, may change in the present unit of work."""
        forget = partial(self._cache.forget_facts, str(relation.identifier) if relation else "")
        forget()
        if self._transaction.is_open:
            # Until then another thread may read and keep what is being replaced.
            self._transaction.on_end(forget)

    def read_again(self, tables: Sequence[Relation], *, with_schema: bool) -> None:
        """They are in one schema, and another run may have changed them."""
        if len(tables) == 1 and not with_schema:
            self.look_up(tables[0])
        else:
            self._cache.forget(tables[0].key[:2])
        for table in tables:
            self.altered(table)
        if len(tables) > 1:
            self.note_columns(tables)

    def note_columns(self, tables: Sequence[Relation]) -> None:
        """Read those of tables in one schema together, where the warehouse can."""

        def read(query: str) -> dict[str, list[Column]]:
            rows = self._connection.query(query).rows
            found = {_everything(table): [row[1:] for row in rows if row[0] == table.key[2]] for table in tables}
            complete = {sql: own for sql, own in found.items() if own and all(kind for _, kind in own)}
            return {sql: [self._column(*each) for each in own] for sql, own in complete.items()}

        if query := self._statements.describe_tables(tables):
            with suppress(WarehouseError):  # each is then described by itself
                self._cache.columns.learn(partial(read, query))

    def note_rows(self, tables: Mapping[Relation, str]) -> None:
        """Find out in one query which of these locked tables have rows. Each comes with its FROM item."""
        known = [table for table in tables if (found := self.find(table)) and found.is_table]
        if len(known) > 1:
            query = self._statements.list_filled([tables[table] for table in known])
            with suppress(WarehouseError):  # each model then asks for itself
                self._cache.filled.learn(
                    lambda: {known[int(row[0])].render(): True for row in self._connection.query(query).rows}
                )

    def had_rows(self, table: Relation) -> bool:
        """What `note_rows` found, unless something may have changed it since."""
        return bool(self._cache.filled.get(table.render()))

    def shared_rows(self, query: str) -> Sequence[Sequence[Any]]:
        """The rows of a query about metadata, which a command asks once however many nodes need them."""
        with self._cache.asking[query]:
            if query not in self._cache.answers:
                self._cache.answers[query] = self._connection.query(query).rows
            return self._cache.answers[query]

    def look_up(self, relation: Relation) -> Relation | None:
        """Ask the warehouse again, since another run may have made or dropped the relation."""
        if self._transaction.is_open or self._cache.listing(relation.key[:2]) is not None:
            self._change(relation.key, self._read(relation, self._statements.find_relation).get(relation.key))
        return self.find(relation)

    def created(self, relation: Relation, kind: str) -> Relation:
        typed = relation.incorporate(type=kind)
        self._change(relation.key, typed)
        return typed

    def dropped(self, relation: Relation) -> None:
        self._change(relation.key, None)

    def forget(self, schema: Relation | None = None) -> None:
        """After SQL whose effect on the catalog is not known."""
        self.altered()
        if own := self._own():
            own.changes, own.listings, own.trusts_cache = {}, {}, False
        self._transaction.on_commit(lambda: self._cache.forget(schema.key[:2] if schema else None))

    def _change(self, key: _Key, relation: Relation | None) -> None:
        self._cache.forget_facts(key[2])
        if own := self._own():
            own.changes[key] = relation
        self._transaction.on_commit(lambda: self._cache.put(key, relation))

    def _own(self) -> _Uncommitted | None:
        if self._transaction.is_open and self._uncommitted is None:
            self._uncommitted = _Uncommitted()
            self._transaction.on_end(lambda: setattr(self, "_uncommitted", None))
        return self._uncommitted

    def _listing(self, member: Relation) -> _Listing:
        def read() -> _Listing:
            return self._read(member.without_identifier(), self._statements.list_relations)

        own, key = self._own(), member.key[:2]
        if not own:
            return self._cache.listing(key, read) or {}
        if own.trusts_cache and (cached := self._cache.listing(key)) is not None:
            return cached
        # A transaction sees its own changes and may miss what others committed, so its listing is not shared.
        if key not in own.listings:
            own.listings[key] = read()
        return own.listings[key]

    def _read(self, place: Relation, statement: Callable[[Relation], str]) -> _Listing:
        try:
            rows = self._statements.listed_relations(self._connection.query(statement(place)).rows)
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            rows = ()
        schema = place.without_identifier().quote(identifier=True)
        listed = (
            replace(
                schema, identifier=name, type=kind, file_format=next(iter(more), None), is_shallow_clone=any(more[1:])
            )
            for name, kind, *more in rows
        )
        return {relation.key: relation for relation in listed}


def _everything(table: Relation) -> str:
    return f"select * from {table.render()}"

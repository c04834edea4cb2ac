"""DuckDB's indexes, and the column changes that they would block."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from strate.backends.ddl import Ddl
from strate.backends.table_spec import TableSpec
from strate.project.values import listed
from strate.sql.names import names_in
from strate.sql.tokens import code_tokens
from strate.templating.column import Column
from strate.templating.relation import Relation


class DuckDBDdl(Ddl):
    def list_dependents(self, relation: Relation) -> str:
        parts = zip(("database_name", "schema_name", "table_name"), relation.path, strict=True)
        place = " and ".join(f"lower(t.{column}) = lower({self.sql.literal(name)})" for column, name in parts)
        return (
            "select t.sql, i.index_name, i.is_unique, i.sql"
            f" from duckdb_tables() as t join duckdb_indexes() as i using (database_oid, table_oid) where {place}"
        )

    def alter_with_dependents(
        self, relation: Relation, dependents: Sequence[Sequence[Any]], changes: list[str], dropped: Sequence[Column]
    ) -> list[str]:
        """A dropped index blocks the change until the commit, so the table is made again without its indexes."""
        table, copy = relation.render(), self.temporary(relation, "__strate_copy")
        statements = [
            *self.stage(copy, f"select * from {table}", TableSpec()),
            f"create or replace table {table} {self._after_name(dependents[0][0])}",
            f"insert into {table} select * from {copy.render()}",
            *self.unstage(copy),
            *changes,
        ]
        for _, name, unique, definition in dependents:
            keys = self._after_name(definition)
            used = {word for _, word in names_in(keys, self.sql.dialect.grammar)}
            if used.isdisjoint(column.name.lower() for column in dropped):
                statements.append(f"create {'unique ' if unique else ''}index {self.sql.quote(name)} on {table} {keys}")
        return statements

    def create_indexes(self, relation: Relation, spec: TableSpec) -> list[str]:
        statements = []
        for index in spec.indexes:
            name = self.sql.quote(f"{relation.identifier}_{sha256(repr(index).encode()).hexdigest()[:8]}")
            unique, columns = "unique " if index.get("unique") else "", ", ".join(listed(index["columns"]))
            statements.append(f"create {unique}index {name} on {relation.render()} ({columns})")
        return statements

    def _after_name(self, definition: str) -> str:
        """A CREATE statement from its column list on. The name before that lacks the database."""
        tokens = code_tokens(definition, self.sql.dialect.grammar)
        return definition[next(token.start for token in tokens if token.text == "(") :]

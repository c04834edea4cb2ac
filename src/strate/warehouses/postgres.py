"""Postgres."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any, ClassVar

from strate.errors import StrateError
from strate.project.values import listed
from strate.templating.column import Column
from strate.templating.dialect import Dialect
from strate.templating.relation import Relation
from strate.warehouses.design import Design
from strate.warehouses.expressions import bracketed, unquoted
from strate.warehouses.standard import NEXT_SUFFIX, Warehouse

# Before version 16 a subquery needs a name. Whether the user gave one shows only in the finished statement.
_UNNAMED = " /* filtered */"
_MARK_AND_NEXT_WORD = re.compile(rf'{re.escape(_UNNAMED)}(?=(?:\s|--[^\n]*|/\*.*?\*/)*+("|\w+)?)', re.DOTALL)
_NOT_AN_ALIAS = re.compile(
    "cross|except|fetch|for|full|group|having|inner|intersect|join|left|limit|natural|offset|on|order|returning"
    "|right|union|using|where|window|with",
    re.IGNORECASE,
)


class PostgresColumn(Column):
    @property
    def data_type(self) -> str:
        return self.exact_type if self.is_string() and self.char_size is None else super().data_type


class Postgres(Warehouse):
    dialect = Dialect(
        name="postgres",
        case_sensitive=True,
        subquery_suffix=_UNNAMED,
        column_class=PostgresColumn,
        profile_aliases={"dbname": "database", "pass": "password"},
        complete_profile=lambda settings: {"port": 5432} | settings,
        target_keys=frozenset({"host", "port", "user", "role", "search_path", "sslmode", "connect_timeout"}),
        config_keys=frozenset({"indexes", "unlogged"}),
    )
    grammar = "postgres"
    locking = "advisory"
    bills = False
    has_materialized_views = True
    longest_name = 63
    types: ClassVar = Warehouse.types | {"huge": "numeric"}

    def finished(self, sql: str) -> str:
        numbers = count(1)

        def alias(mark: re.Match[str]) -> str:
            return "" if mark[1] and not _NOT_AN_ALIAS.fullmatch(mark[1]) else f" as strate_input_{next(numbers)}"

        return _MARK_AND_NEXT_WORD.sub(alias, sql)

    def text(self, value: str) -> str:
        # This form means the same whatever standard_conforming_strings is.
        return "E" + super().text(value.replace("\\", "\\\\")) if "\\" in value else super().text(value)

    def checksum(self, alias: str, columns: Sequence[Column]) -> str:
        return f"sum(cast(hashtextextended(cast({alias} as text), 0) as numeric))"

    def try_lock(self, key: int) -> str:
        return f"select pg_try_advisory_lock({key})"

    def unlock(self, key: int) -> str:
        return f"select pg_advisory_unlock({key})"

    def lock_holder(self, key: int) -> str:
        return (
            "select concat('process ', pid, ' of ', usename, ' (', application_name, '), since ', backend_start)"
            " from pg_locks join pg_stat_activity using (pid) where locktype = 'advisory' and granted"
            f" and classid = {key >> 32} and objid = {key & 0xFFFFFFFF}"
        )

    def list_schemas(self, database: str | None) -> str:
        return "select nspname from pg_namespace"

    def list_relations(self, schema: Relation) -> str:
        kind = "case relkind when 'v' then 'view' when 'm' then 'materialized_view' else 'table' end"
        return f"select relname, {kind} from pg_class as c where {self._is_in(schema)}"

    def list_columns(self, schema: Relation) -> str:
        return (
            "select relname, attname, format_type(atttypid, atttypmod), col_description(c.oid, attnum),"
            " obj_description(c.oid, 'pg_class') from pg_class as c join pg_attribute on attrelid = c.oid"
            f" where {self._is_in(schema)} and attnum > 0 and not attisdropped order by attnum"
        )

    def _is_in(self, schema: Relation) -> str:
        namespace = f"select oid from pg_namespace where nspname = {self.text(schema.key[1])}"
        return f"relkind in ('r', 'p', 'f', 'v', 'm') and relnamespace = ({namespace})"

    def create_schema(self, schema: Relation) -> str:
        return super().create_schema(schema.include(database=False))

    def drop_schema(self, schema: Relation) -> str:
        return super().drop_schema(schema.include(database=False))

    def stage(self, staging: Relation, query: str, design: Design, target: Relation | None = None) -> list[str]:
        # Nothing else gathers statistics for a temporary table, and the join of a merge is planned by them.
        analyze = [f"analyze {staging.render()}"] if design.config.get("unique_key") else []
        return [*super().stage(staging, query, design), *analyze]

    def create_table(
        self, relation: Relation, query: str, design: Design, existing: Relation | None = None
    ) -> list[str]:
        """There is no CREATE OR REPLACE TABLE. Views on the old table go with it, as on dbt."""
        self._check_name(relation)
        built = self.beside(relation, NEXT_SUFFIX) if existing else relation.incorporate(type="table")
        create, *fill = super().create_table(built, query, design)
        if design.config.get("unlogged"):
            create = create.replace("create table", "create unlogged table", 1)
        return [create, *fill, *(self.swap_in(built, relation, design, existing) if existing else ())]

    def create_view(
        self, relation: Relation, query: str, design: Design, existing: Relation | None = None
    ) -> list[str]:
        """CREATE OR REPLACE VIEW cannot drop or retype a column."""
        self._check_name(relation)
        kind = "materialized_view" if design.config.get("materialized") == "materialized_view" else "view"
        built = replace(self.beside(relation, NEXT_SUFFIX) if existing else relation, type=kind)
        create = f"create {self.kind(built)} {built.render()} as {bracketed(query)}"
        return [create, *(self.swap_in(built, relation, design, existing) if existing else ())]

    def _check_name(self, relation: Relation) -> None:
        if len(str(relation.identifier).encode()) > self.longest_name:
            cause = f"Postgres would cut the name {relation.identifier} to {self.longest_name} bytes."
            raise StrateError(cause, hint="Give the model a shorter name or alias.")

    def drop_columns(self, relation: Relation, columns: Sequence[Column]) -> list[str]:
        return [f"{statement} cascade" for statement in super().drop_columns(relation, columns)]

    def retype_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        """A view on the column forbids the change. It is dropped, as on dbt, and comes back when it is next built."""
        table = f"{self.text(relation.render())}::regclass"
        views = (
            "select distinct ev_class::regclass as name, relkind from pg_depend"
            " join pg_rewrite on pg_rewrite.oid = objid and classid = 'pg_rewrite'::regclass"
            " join pg_class on pg_class.oid = ev_class and relkind in ('v', 'm')"
            " join pg_attribute on attrelid = refobjid and attnum = refobjsubid"
            f" where refobjid = {table} and attname = {self.text(name)}"
        )
        drop = "format('drop %s view if exists %s cascade', case v.relkind when 'm' then 'materialized' end, v.name)"
        block = f"declare v record; begin for v in {views} loop execute {drop}; end loop; end"
        return [f"do {self.text(block)}", *super().retype_column(relation, name, data_type)]

    def create_indexes(self, relation: Relation, design: Design) -> list[str]:
        return self.change_indexes(relation, design, ())

    def list_indexes(self, relation: Relation) -> str:
        columns = "select pg_get_indexdef(indexrelid, n, true) from generate_series(1, indnkeyatts) as n order by n"
        return (
            f"select indexrelid::regclass::text, indisunique, amname, array({columns}) from pg_index"
            " join pg_class on pg_class.oid = indexrelid join pg_am on pg_am.oid = relam"
            f" where indrelid = {self.text(relation.render())}::regclass"
        )

    def change_indexes(self, relation: Relation, design: Design, present: Sequence[Sequence[Any]]) -> list[str]:
        def key(unique: object, method: str, columns: Sequence[str]) -> tuple[object, ...]:
            return bool(unique), method.lower(), *(unquoted(column).lower() for column in columns)

        wanted = {}
        for index in design.indexes:
            unique, method = "unique " if index.get("unique") else "", index.get("type") or "btree"
            columns = listed(index["columns"])
            create = f"create {unique}index on {relation.render()} using {method} ({', '.join(columns)})"
            wanted[key(unique, method, columns)] = create
        drops = [f"drop index {name}" for name, *facts in present if not wanted.pop(key(*facts), None)]
        return [*drops, *wanted.values()]

    def list_grants(self, relation: Relation) -> str:
        return (
            "select privilege_type, coalesce(rolname, 'PUBLIC') as grantee"
            " from pg_class cross join aclexplode(relacl) as acl left join pg_roles on pg_roles.oid = acl.grantee"
            f" where pg_class.oid = {self.text(relation.render())}::regclass and acl.grantee <> relowner"
        )


WAREHOUSE = Postgres()

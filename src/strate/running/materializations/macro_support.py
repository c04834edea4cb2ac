"""`strate` in templates: lets dbt's DDL macros, which packages call, use the same statements as the engine."""

from collections.abc import Mapping, Sequence
from typing import Any

from strate.backends.dml import StagedRows
from strate.backends.table_spec import TableSpec
from strate.planning.writes import CustomWrite
from strate.running.materializations import finishing
from strate.running.materializations.schema_change import reconcile
from strate.running.rendering import Rendering
from strate.templating.column import Column
from strate.templating.relation import Relation


class MacroSupport:
    def __init__(self, rendering: Rendering) -> None:
        self._rendering = rendering
        self._run = rendering.run
        self._node = rendering.node
        self._warehouse = rendering.run.warehouse

    def _script(self, statements: Sequence[str], *, with_header: bool = False) -> str:
        header = (
            self._node.config.get("sql_header")
            if with_header and self._warehouse.capabilities.keeps_session_state
            else None
        )
        return f"{header or ''}\n" + "".join(f"{statement};\n" for statement in statements)

    def _design(self, relation: Relation) -> TableSpec:
        """The node's own options apply to its own table, and to one built beside it."""
        own = str(relation.identifier).startswith(str(self._node.alias)) and self._node.resource_type != "operation"
        return finishing.design_of(self._rendering) if own else TableSpec()

    def create_table_sql(self, relation: Relation, sql: str, temporary: bool) -> str:
        if temporary:
            return self._script(
                self._warehouse.ddl.stage(self._warehouse.ddl.temporary(relation, ""), sql, TableSpec()),
                with_header=True,
            )
        existing = self._run.session.find(relation)
        return self._script(
            self._warehouse.ddl.create_table(relation, sql, self._design(relation), existing), with_header=True
        )

    def create_view_sql(self, relation: Relation, sql: str) -> str:
        return self._script(self._warehouse.ddl.create_view(relation, sql, self._design(relation)), with_header=True)

    def drop_sql(self, relation: Relation) -> str:
        return self._warehouse.ddl.drop(relation)

    def rename_sql(self, old: Relation, new: Relation) -> str:
        return self._warehouse.ddl.rename(old, new)

    def write_sql(
        self,
        strategy: str,
        target: Relation,
        source: Any,
        unique_key: Any,
        dest_columns: Sequence[Column],
        predicates: Any,
    ) -> str:
        given = {
            "incremental_strategy": strategy,
            "unique_key": unique_key,
            "predicates": None,
            "incremental_predicates": predicates,
        }
        write = self._run.warehouse.strategies.write(self._node.config | given)
        assert not isinstance(write, CustomWrite)
        names = [column.name for column in dest_columns]
        # The new rows cannot be looked at first, so any key may be NULL.
        keys = frozenset(getattr(write, "keys", ()))
        transfer = StagedRows(
            target, str(source), names, null_keys=keys, target_columns=names, config=self._node.config
        )
        return self._script(self._warehouse.dml.write(write, transfer))

    def temporary_relation(self, base: Relation, suffix: str) -> Relation:
        return self._warehouse.ddl.temporary(base, suffix)

    def create_indexes(self, relation: Relation) -> str:
        return self._do(self._warehouse.ddl.create_indexes(relation, TableSpec(self._node.config)))

    def add_columns(self, relation: Relation, columns: Sequence[Column]) -> str:
        return self._do(self._warehouse.ddl.add_columns(relation, columns) if columns else ())

    def drop_columns(self, relation: Relation, columns: Sequence[Column]) -> str:
        return self._do(self._warehouse.ddl.drop_columns(relation, columns) if columns else ())

    def retype_column(self, relation: Relation, name: str, data_type: str) -> str:
        return self._do(self._warehouse.ddl.retype_column(relation, name, data_type))

    def apply_grants(self, relation: Relation, grants: Mapping[str, Sequence[str]] | None) -> str:
        finishing.apply_grants(self._run, self._node, relation, grants or {})
        return ""

    def persist_docs(self, relation: Relation, for_relation: bool, for_columns: bool) -> str:
        typed = self._run.session.find(relation) or relation
        finishing.persist_docs(self._run, self._node, typed, for_relation=for_relation, for_columns=for_columns)
        return ""

    def reconcile_columns(self, on_schema_change: str, source: Relation, target: Relation) -> list[Column]:
        if on_schema_change == "ignore":
            return []
        session = self._run.session
        new = session.columns(source)
        reconcile(session, on_schema_change, target, session.columns(target), new)
        return new

    def _do(self, statements: Sequence[str]) -> str:
        self._run.session.run(statements)
        return ""

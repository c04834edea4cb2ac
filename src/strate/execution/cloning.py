"""`clone`: gives each node the rows that it has in another state, without running its query or its hooks."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import msgspec

from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.bookkeeping import bookkeeping, takes_lock
from strate.execution.building import create_schemas, locked
from strate.execution.dependent_views import naming_dropped_views
from strate.execution.dry_runs.marks import Marks
from strate.execution.events import NodeResult, RunStarted
from strate.execution.executor import Executor
from strate.execution.referring_tables import keeping_referring_tables
from strate.execution.scheduler import attempt
from strate.execution.steps.clone import clone_if_possible
from strate.execution.steps.protect import protect, refuse_hidden_rows
from strate.execution.steps.publish import apply_grants, persist_docs
from strate.execution.table_specs import is_protected
from strate.execution.task import NodeTask
from strate.messages import Code
from strate.project.nodes import Node
from strate.project.selection.state import State
from strate.sql.names import unquoted
from strate.state.ledger import ledger_of
from strate.state.locks import Locks, lock_until_commit
from strate.templating.relation import Relation

_NO_OP = "No-op"


def clone(executor: Executor, nodes: Sequence[Node], state: State, lock_timeout: int) -> list[NodeResult]:
    project, warehouse = executor.project, executor.connections.warehouse()
    if not nodes:
        executor.log.warn(Code.NOTHING_SELECTED, "Nothing is selected, so there is nothing to do.")
        return []
    warehouse.connection.open()
    executor.threads.emit(RunStarted(list(nodes), project.workspace.target.name, executor.threads.count))
    create_schemas(warehouse, set(map(project.relation, nodes)))
    with bookkeeping(executor, nodes, lock_timeout) as locks:
        work = partial(_clone_node, state, locks, Marks(project))
        return list(executor.threads.pool.map(lambda node: attempt(executor, node, work), nodes))


def _clone_node(state: State, locks: Locks, marks: Marks, task: NodeTask) -> None:
    node, warehouse, table = task.node, task.warehouse, task.project.relation(task.node)
    if not (named := state.relation(node)):
        task.result.message = f"{_NO_OP}: the other state does not have it"
        return
    if table.key in state.tables:
        task.result.message = f"{_NO_OP}: it belongs to the other state"
        text = f"{node.label} is not cloned, since both states have it in {table}. A build here would write to that."
        warehouse.log.warn(Code.SHARED_TABLE, text)
        return
    has_history = takes_lock(node)
    with locked(locks, task) if has_history else nullcontext():
        existing, original = warehouse.catalog.find(table), warehouse.catalog.find(named)
        # A view that stands in for a table with history, as dbt makes it, is not yet a clone.
        is_unfit = existing and original and has_history and original.is_table and existing.is_view
        if existing and not (task.request.full_refresh or is_unfit):
            task.result.message = f"{_NO_OP}: it already exists, and --full-refresh replaces it"
            return
        if not original:
            raise StrateError(f"{named} does not exist.", hint="Build it there first, or --exclude it.")
        # Before the rows: a ledger that is behind its table only has some work done again.
        entries = task.ledger.entries(warehouse, original) if has_history and original.is_table else ()
        if has_ledger := has_history and bool(entries or warehouse.catalog.find(ledger_of(table))):
            task.ledger.open(warehouse, table)

        def unit() -> None:
            if has_ledger:
                task.ledger.set_entries(warehouse, table, ())
            _publish(task, _make(task, state, original))
            if has_ledger:
                task.ledger.set_entries(warehouse, table, entries)

        # A kill must not leave what a dry run built without its mark.
        there = msgspec.structs.replace(node, database=named.database, schema=named.schema, alias=named.identifier)
        if (dry_rows := marks.rows(warehouse, there)) is not None:
            marks.add(warehouse, [node], dry_rows)
        warehouse.transaction.run(unit)
        if dry_rows is None:
            marks.remove(warehouse, [node])


def _make(task: NodeTask, state: State, original: Relation) -> Relation:
    warehouse, ddl, table = task.warehouse, task.warehouse.backend.ddl, task.project.relation(task.node)
    if not warehouse.transaction.is_guarded:
        lock_until_commit(warehouse, table)
    existing, spec = warehouse.catalog.find(table), _spec_of(task, state, original)
    if original.is_table and clone_if_possible(warehouse, original, table, spec, existing):
        task.result.message = f"a zero-copy clone of {original}"
        return warehouse.catalog.created(replace(table, file_format=original.file_format), Relation.Table)
    existing = warehouse.catalog.find(table)
    rows = warehouse.backend.dml.stored_rows(original, spec.config) if original.is_table else original.render()
    with naming_dropped_views(warehouse, existing), keeping_referring_tables(warehouse, existing):
        if not (original.is_table and takes_lock(task.node)):
            # Postgres would pass a write on through a view that selects from the table directly.
            query = f"select * from (select * from {rows} as original) as read_only"
            view = TableSpec(name=spec.name)
            warehouse.transaction.write(ddl.create_view(table.incorporate(type=Relation.View), query, view, existing))
            task.result.message = f"a view of {original}"
            return warehouse.catalog.created(table, Relation.View)
        if spec.is_protected:
            refuse_hidden_rows(warehouse, original)
        copy = table.incorporate(type=Relation.Table)
        warehouse.transaction.write(ddl.create_table(copy, f"select * from {rows} as original", spec, existing))
    warehouse.transaction.write(ddl.create_indexes(copy, spec))
    task.result.message = f"a copy of {original}"
    return warehouse.catalog.created(ddl.stored_as(copy, spec), Relation.Table)


def _spec_of(task: NodeTask, state: State, original: Relation) -> TableSpec:
    """The other state's configs describe the original. This state's may name columns that it lacks."""
    node, old = task.node, state.previous(task.node) or {}
    if not original.is_table:
        return TableSpec(name=node.label)

    def unbound(rules: Sequence[dict[str, object]]) -> list[dict[str, object]]:
        """A foreign key would tie the copy to the other state's tables."""
        return [rule for rule in rules if rule["type"] != "foreign_key"]

    # The original's location may be the one that the config gives here too.
    config = {**old["config"], "location_root": None}
    columns = {name: c | {"constraints": unbound(c["constraints"])} for name, c in old.get("columns", {}).items()}
    spec = TableSpec(config, "", columns, unbound(old.get("constraints", ())), name=node.label)
    present = task.warehouse.connection.columns(original) if spec.has_contract else ()
    if {column.name.lower() for column in present} != {unquoted(name).lower() for name in columns}:
        spec = replace(spec, config=config | {"contract": {}})
    return replace(spec, is_protected=task.warehouse.backend.access.is_configured(spec))


def _publish(task: NodeTask, relation: Relation) -> None:
    warehouse, node, rendering = task.warehouse, task.node, Rendering(task.compiler, task.node)
    if relation.is_table and is_protected(warehouse, node):
        protect(warehouse, relation, TableSpec(node.config, columns=node.columns, name=node.label, is_protected=True))
    apply_grants(warehouse, relation, rendering.config.grants)
    persist_docs(warehouse, rendering, relation)

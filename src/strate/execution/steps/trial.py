"""Lets an audit see a table as a write would leave it, where the write itself could not be hidden or undone."""

from collections.abc import Callable
from dataclasses import replace

from strate.backends.conversions import as_columns
from strate.backends.dml import Reach
from strate.backends.table_spec import TableSpec
from strate.execution.leftovers import scratch_name, staging_suffix
from strate.execution.steps.clone import clone_if_possible
from strate.execution.steps.stage import dropped_afterwards
from strate.execution.task import NodeTask
from strate.templating.relation import Relation


def needs_trial(task: NodeTask, *, has_ddl: bool) -> bool:
    """Otherwise the tests run after the write, inside its transaction."""
    capabilities = task.warehouse.backend.capabilities
    return bool(task.audit) and (not capabilities.transactional_ddl or (has_ddl and capabilities.ddl_blocks_readers))


def try_out(
    task: NodeTask, table: Relation, spec: TableSpec, reach: Reach | None, write: Callable[[Relation, TableSpec], None]
) -> None:
    """Write to a clone of the table, or to a copy of the rows in `reach`, and audit the result."""
    assert task.audit
    warehouse, ddl, sql = task.warehouse, task.warehouse.backend.ddl, task.warehouse.backend.expressions
    # The stand-in must take neither the names of the table's keys nor its readers.
    spec = replace(spec, config={**spec.config, "contract": {}, "copy_grants": False})
    stored = warehouse.backend.dml.stored_rows(table, spec.config)
    with scratch_name(warehouse, table, staging_suffix()) as trial:
        is_clone = clone_if_possible(warehouse, table, trial, spec, None)
        reach = None if is_clone or stored != table.render() else reach
        if not (is_clone or reach or task.node.resource_type == "seed"):
            warehouse.log.info(f"{task.node.label}: its audit copies all of {table}, which cannot be cloned.")
        if not is_clone:
            rows = f"{stored} as {reach.alias} where {reach.inside}" if reach else f"{stored} as old_rows"
            warehouse.transaction.write(ddl.create_table(trial, f"select * from {rows}", spec))
        made = replace(trial, file_format=table.file_format) if is_clone else ddl.stored_as(trial, spec)
        write(warehouse.catalog.created(made, Relation.Table), spec)
        if not reach:
            task.audit.check(trial)
            return
        old, new = warehouse.connection.columns(table), warehouse.connection.columns(trial)
        query = (
            f"select {as_columns(sql, old, new)} from {stored} as {reach.alias} where {reach.outside}"
            f" union all select {as_columns(sql, new, new)} from {trial}"
        )
        # Where the staged rows are in a temporary table, a view that reads them must be temporary too.
        name = ddl.scratch(table, staging_suffix()).incorporate(type=Relation.View)
        with dropped_afterwards(warehouse, name) as view:
            warehouse.transaction.write(ddl.create_view(view, query, TableSpec()))
            task.audit.check(view)

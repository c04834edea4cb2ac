"""Alter: the table's columns are changed to take the new rows."""

from strate.backends.table_spec import TableSpec
from strate.execution.dependent_views import naming_dropped_views
from strate.execution.warehouse import Warehouse
from strate.planning.columns import ColumnChanges
from strate.templating.relation import Relation


def alter(warehouse: Warehouse, table: Relation, changes: ColumnChanges, spec: TableSpec | None) -> None:
    """Without a `spec` the table is never made anew, since its options would be lost."""
    if changes.widened or changes.added or changes.dropped or changes.retyped:
        with naming_dropped_views(warehouse, table):
            _alter(warehouse, warehouse.catalog.find(table) or table, changes, spec)


def _alter(warehouse: Warehouse, table: Relation, changes: ColumnChanges, spec: TableSpec | None) -> None:
    ddl = warehouse.backend.ddl

    def write(statements: list[str]) -> None:
        warehouse.transaction.write(ddl.with_lock_timeout(table, statements))

    for column in changes.widened:
        write(ddl.widen_column(table, column.name, column.exact_type))
    if changes.added:
        write(ddl.add_columns(table, changes.added))
    if not (changes.dropped or changes.retyped):
        return
    if spec and (rewriting := ddl.rewrite(table, changes.columns, spec)):
        write(rewriting)
        return
    statements = ddl.drop_columns(table, changes.dropped) if changes.dropped else []
    for column in changes.retyped:
        statements += ddl.retype_column(table, column.name, column.exact_type)
    if (listing := ddl.list_dependents(table)) and (dependents := warehouse.connection.query(listing).rows):
        statements = ddl.alter_with_dependents(table, dependents, statements, changes.dropped)
    write(statements)

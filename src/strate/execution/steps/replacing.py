"""Counts what an incremental model's write or full refresh takes from its table."""

from strate.backends.client import Fault, WarehouseError
from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.execution.steps.losses import announce_loss
from strate.execution.steps.stage import staged_query
from strate.execution.steps.validate import Validated
from strate.execution.steps.write import create
from strate.execution.warehouse import Warehouse
from strate.messages import Code
from strate.planning.node_plan import NodePlan, WriteResult
from strate.planning.writes import Write
from strate.templating.relation import Relation


def count_write(warehouse: Warehouse, validated: Validated, spec: TableSpec) -> None:
    backend, write, rows = warehouse.backend, validated.plan.write, validated.rows
    if Code.LARGE_LOSS in warehouse.log.waived or not (isinstance(write, Write) and rows and validated.statements):
        return
    if query := backend.dml.count_replaced(write, rows):
        old, new = (int(count or 0) for count in warehouse.connection.query(query).rows[0])
        subject = f"the {backend.strategies.name(spec.config)}"
        announce_loss(warehouse.log, spec.name, subject, lost=old - new, replaced=old)


def refresh_fully(
    warehouse: Warehouse, rendering: Rendering, plan: NodePlan, query: str, spec: TableSpec
) -> WriteResult:
    """Replace the table of an incremental model with its query's rows."""
    log, table = warehouse.log, plan.table
    old = 0 if Code.LARGE_LOSS in log.waived else _count_old(warehouse, table, spec)

    def announce(rows: str) -> None:
        announce_loss(log, spec.name, "the full refresh", lost=old - _count(warehouse, rows), replaced=old)

    # Staging writes the rows twice, so it is done only if the run would have to stop and could not roll back.
    if old and log.stops_at(Code.LARGE_LOSS) and not warehouse.backend.capabilities.transactional_ddl:
        with staged_query(warehouse, query, table, spec, replaces=True) as staging:
            announce(staging.render())
            return create(warehouse, rendering, plan, Relation.Table, f"select * from {staging}", spec)
    result = create(warehouse, rendering, plan, Relation.Table, query, spec)
    if old:
        announce(warehouse.backend.dml.stored_rows(table, spec.config))
    return result


def _count_old(warehouse: Warehouse, table: Relation, spec: TableSpec) -> int:
    """The table may be from other configs than today's, or unreadable. A full refresh is the way to mend that."""
    for rows in dict.fromkeys((table.render(), warehouse.backend.dml.stored_rows(table, spec.config))):
        try:
            return _count(warehouse, rows)
        except WarehouseError as error:
            if warehouse.transaction.is_open or error.fault in (Fault.LOST, Fault.TRANSIENT):
                raise
            cause = error.cause
    text = f"{spec.name}: the rows that the full refresh replaces could not be counted, so it may lose some. {cause}"
    warehouse.log.warn_or_stop(Code.LARGE_LOSS, text)
    return 0


def _count(warehouse: Warehouse, rows: str) -> int:
    return int(warehouse.connection.query(f"select count(*) from {rows} as counted").value)

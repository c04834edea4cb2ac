"""Write: the rows go into the table, or the relation is made from them."""

from collections.abc import Sequence
from dataclasses import replace

from strate.backends.ddl import NEXT_SUFFIX
from strate.backends.dml import StagedRows
from strate.backends.strategies import predicates
from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.errors import StrateError
from strate.execution.dependent_views import naming_dropped_views
from strate.execution.leftovers import scratch_name, staging_suffix
from strate.execution.referring_tables import keeping_referring_tables
from strate.execution.steps.alter import alter
from strate.execution.steps.protect import replacing
from strate.execution.steps.trial import needs_trial, try_out
from strate.execution.steps.validate import Validated, staged_rows, uses_changed_column
from strate.execution.table_specs import column_descriptions
from strate.execution.task import NodeTask
from strate.execution.warehouse import Warehouse
from strate.execution.warehouse.replies import Reply
from strate.planning.node_plan import Create, NodePlan, WriteResult
from strate.planning.writes import CustomWrite, ReplaceWhere, Write
from strate.sql.statements import mentions
from strate.sql.text import all_of, bracketed
from strate.templating.relation import Relation


def write(task: NodeTask, rendering: Rendering, validated: Validated, spec: TableSpec) -> WriteResult:
    plan, transaction, statements = validated.plan, task.warehouse.transaction, validated.statements
    if isinstance(plan.write, Create):
        return create(task, rendering, plan, plan.write.kind, f"select * from {validated.staging.rows}", spec)
    if isinstance(plan.write, CustomWrite):
        return _write_by_macro(task, rendering, validated, plan.write, spec)
    if len(statements) > 1:
        return WriteResult(transaction.change_rows(lambda: transaction.write(statements).row_count()))
    return WriteResult(transaction.write(statements).row_count() if statements else lambda: 0)


def write_on_trial(task: NodeTask, rendering: Rendering, validated: Validated, spec: TableSpec) -> None:
    """Alter and write a stand-in for the table, which the audit then reads."""
    plan, rows, changes, dml = validated.plan, validated.written, validated.changes, task.warehouse.backend.dml
    built_in = plan.write if rows and isinstance(plan.write, Write) else None

    def write_to(trial: Relation, own: TableSpec) -> None:
        alter(task.warehouse, trial, changes, own)
        statements = dml.write(built_in, replace(rows, target=trial, config=own.config)) if built_in and rows else ()
        moved = replace(plan, table=trial, facts=replace(plan.facts, existing=trial))
        own_rendering = rendering if built_in else Rendering(task.compiler, task.node, this=trial)
        with task.database.allowing(spares_table):
            write(task, own_rendering, validated._replace(plan=moved, statements=statements), own)

    def spares_table(sql: str) -> bool:
        if mentions(sql, str(plan.table.identifier), task.warehouse.backend.dialect.grammar):
            hint = "Nothing was written. Let it use target_relation or `this`, or set meta.strate.audit to false."
            raise StrateError("The strategy's macro names the table itself, so it cannot be audited.", hint=hint)
        return True

    reach = dml.reach(built_in, rows) if built_in and rows and not uses_changed_column(built_in, changes) else None
    try_out(task, plan.facts.existing or plan.table, spec, reach, write_to)


def replace_where(
    warehouse: Warehouse, plan: NodePlan, write: ReplaceWhere, query: str, spec: TableSpec
) -> WriteResult:
    """For a query that has the table's own columns, and does not read it."""
    names, transaction = [column.name for column in plan.facts.columns], warehouse.transaction
    table = plan.facts.existing or plan.table
    rows = StagedRows(table, bracketed(query), names, target_columns=names, source_columns=names, config=spec.config)
    statements = warehouse.backend.dml.write(write, rows)
    if len(statements) > 1:
        return WriteResult(transaction.change_rows(lambda: transaction.write(statements).row_count()))
    transaction.write(statements)
    # One statement that deletes and inserts reports both, or nothing.
    counting = f"select count(*) from {table.render()} where {all_of(write.predicates)}"
    return WriteResult(lambda: int(warehouse.connection.query(counting).value))


def create(task: NodeTask, rendering: Rendering, plan: NodePlan, kind: str, query: str, spec: TableSpec) -> WriteResult:
    warehouse, ddl, existing = task.warehouse, task.warehouse.backend.ddl, plan.facts.existing
    if needs_trial(task, has_ddl=bool(existing)):
        return _create_in_shadow(task, plan, query, spec)
    has_comments = rendering.config.persists_column_docs and warehouse.backend.capabilities.declares_view_comments
    if kind == Relation.View and has_comments:
        spec = replace(spec, comments=column_descriptions(rendering.node, warehouse.connection.describe(query)))
    spec, relation = replacing(warehouse, existing, spec), plan.table.incorporate(type=kind)
    statements = {Relation.Table: ddl.create_table, Relation.View: ddl.create_view}.get(kind, ddl.create_managed)
    with naming_dropped_views(warehouse, existing), keeping_referring_tables(warehouse, existing):
        created = _write_counting(warehouse, statements(relation, query, spec, existing), query)
    warehouse.catalog.created(plan.table, kind)
    return WriteResult(created.row_count() if kind == Relation.Table else lambda: None, is_new=True)


def _create_in_shadow(task: NodeTask, plan: NodePlan, query: str, spec: TableSpec) -> WriteResult:
    """The table gets its name only once it has passed its audit."""
    assert task.audit
    warehouse, ddl, existing = task.warehouse, task.warehouse.backend.ddl, plan.facts.existing
    spec = replacing(warehouse, existing, spec, in_shadow=True)
    # Outside a transaction, two runs must not share the name.
    suffix = NEXT_SUFFIX if warehouse.backend.capabilities.transactional_ddl else staging_suffix()
    with scratch_name(warehouse, plan.table, suffix) as shadow:
        rows = _write_counting(warehouse, ddl.create_table(shadow, query, spec), query).row_count()
        task.audit.check(warehouse.catalog.created(shadow, Relation.Table))
        with naming_dropped_views(warehouse, existing):
            warehouse.transaction.write(ddl.swap_in(shadow, plan.table.incorporate(type="table"), spec, existing))
        warehouse.catalog.dropped(shadow)
    warehouse.catalog.created(plan.table, Relation.Table)
    return WriteResult(rows, is_new=True)


def _write_counting(warehouse: Warehouse, statements: Sequence[str], query: str) -> Reply:
    """The statement that has the query counts its rows, and a swap may follow it."""
    end = max((place + 1 for place, sql in enumerate(statements) if query in sql), default=len(statements))
    reply = warehouse.transaction.write(statements[:end])
    warehouse.transaction.write(statements[end:])
    return reply


def _write_by_macro(
    task: NodeTask, rendering: Rendering, validated: Validated, custom: CustomWrite, spec: TableSpec
) -> WriteResult:
    config, columns = task.node.config, validated.changes.columns
    rows = staged_rows(validated.plan.facts.existing or validated.plan.table, validated.staging, columns, spec)
    arguments = {
        "target_relation": rows.target,
        "temp_relation": validated.staging.relation,
        "unique_key": config["unique_key"],
        "dest_columns": [column for column in columns if column.name in rows.columns],
        "incremental_predicates": list(predicates(config)) or None,
    }
    sql = str(rendering.scope.call(custom.macro, task.node.file, arguments))
    result = task.database.run_for_template(sql, fetch=False, begin=True, limit=None)
    return WriteResult(lambda: result.rows_affected)

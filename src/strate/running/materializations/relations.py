"""The view, materialized_view, table and incremental materializations."""

from strate.backends.strategies import node_write, predicates
from strate.backends.table_spec import TableSpec
from strate.errors import StrateError
from strate.messages import Code
from strate.planning.writes import CustomWrite, Upsert, Write
from strate.project.nodes import Node
from strate.running.events import NodeResult
from strate.running.materializations.finishing import check_contract, design_of, finish, with_view_comments
from strate.running.materializations.hooks import between_hooks
from strate.running.materializations.leftovers import settled_columns
from strate.running.materializations.schema_change import reconcile
from strate.running.materializations.staging import checked_statements, staged, transfer_of
from strate.running.rendering import Rendering
from strate.running.run import Run
from strate.templating.relation import Relation


def compiled(rendering: Rendering, result: NodeResult) -> str:
    result.compiled_code = rendering.sql()
    rendering.run.save_sql("compiled", rendering.node, result.compiled_code)
    return result.compiled_code


def schema_change_mode(run: Run, node: Node, write: Write | CustomWrite) -> str:
    mode: str = node.config["on_schema_change"]
    if mode == "ignore" and isinstance(write, Upsert) and write.adds_columns:
        return "append_new_columns"
    # Dropping or retyping a column would change rows.
    return "append_new_columns" if run.options.empty and mode == "sync_all_columns" else mode


def build_relation(run: Run, node: Node, result: NodeResult) -> None:
    write = node_write(run.warehouse.strategies, run.project, node) if node.materialized == "incremental" else None
    rendering = Rendering(run, node)
    query, design, session = compiled(rendering, result), design_of(rendering), run.session

    def work() -> None:
        # Only now, since a pre-hook may have dropped or made it.
        existing = session.find(rendering.this)
        session.send_header()
        check_contract(run, design, query)
        if write and existing and existing.is_table and not run.fully_refreshes(node):
            result.rows = _add_rows(rendering, write, query, design, existing)
            # The write may have swapped the table while another thread listed the schema.
            finish(run, node, session.created(existing, "table"), design, is_new=False)
            return
        kind = "table" if node.materialized in ("table", "incremental") else node.materialized
        if existing and existing.type == kind == "materialized_view" and not run.fully_refreshes(node):
            _refresh(run, node, existing, design)
            return
        create = run.warehouse.ddl.create_table if kind == "table" else run.warehouse.ddl.create_view
        declared = with_view_comments(run, node, design, query) if kind == "view" else design
        created = session.run(create(rendering.this, query, declared, existing))
        result.rows = created.rows_affected if kind == "table" else None
        finish(run, node, session.created(rendering.this, kind), design, is_new=True)

    between_hooks(rendering, work)


def _refresh(run: Run, node: Node, view: Relation, design: TableSpec) -> None:
    """As on dbt, a changed query waits for --full-refresh."""
    session, warehouse, mode = run.session, run.warehouse, node.config["on_configuration_change"]
    listing = warehouse.ddl.list_indexes(view)
    changes = warehouse.ddl.change_indexes(view, design, session.query(listing).rows) if listing else []
    cause = f"The indexes of {view} are not the configured ones, and on_configuration_change is '{mode}'."
    if changes and mode == "continue":
        run.log.warn(Code.INDEXES_DIFFER, f"{node.file}: {cause}")
    elif changes and mode != "apply":
        raise StrateError(cause, hint="Set it to apply, or run with --full-refresh.")
    session.run([*(changes if mode == "apply" else ()), *warehouse.ddl.refresh_view(view)])
    finish(run, node, view, design, is_new=False)


def _add_rows(
    rendering: Rendering, write: Write | CustomWrite, query: str, design: TableSpec, target: Relation
) -> int | None:
    run, node, session = rendering.run, rendering.node, rendering.run.session
    with staged(session, query, target, design) as staging:
        new = session.columns(staging)
        old = reconcile(
            session, schema_change_mode(run, node, write), target, settled_columns(session, target), new, design
        )
        if run.options.empty:
            return 0
        transfer = transfer_of(target, staging.render(), old, new, design)
        if not isinstance(write, CustomWrite):
            return session.write(checked_statements(session, write, transfer)).rows_affected
        arguments = {
            "target_relation": target,
            "temp_relation": staging,
            "unique_key": node.config["unique_key"],
            "dest_columns": [column for column in old if column.name in transfer.columns],
            "incremental_predicates": list(predicates(node.config)) or None,
        }
        return session.write([str(rendering.scope.call(write.macro, node.file, arguments))]).rows_affected


def build_custom(run: Run, node: Node, result: NodeResult) -> None:
    """A `{% materialization %}` block does everything itself, hooks and commit included."""
    rendering = Rendering(run, node)
    if node.resource_type != "seed":
        compiled(rendering, result)
    macro = run.project.library.materialization(node.materialized, built_in=False)
    assert macro
    rendering.scope.call(macro, node.file)
    if main := rendering.scope.members["load_result"]("main"):
        result.message = str(main["response"])

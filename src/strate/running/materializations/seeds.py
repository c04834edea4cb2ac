"""The seed materialization."""

from strate.backends.client import Fault, WarehouseError
from strate.planning.writes import ReplaceAll
from strate.project.nodes import Node
from strate.running.events import NodeResult
from strate.running.materializations.finishing import design_of, finish
from strate.running.materializations.hooks import between_hooks
from strate.running.materializations.seed_file import SeedFile
from strate.running.materializations.staging import temporary, transfer_of
from strate.running.rendering import Rendering
from strate.running.run import Run


def build_seed(run: Run, node: Node, result: NodeResult) -> None:
    warehouse, session, config = run.warehouse, run.session, node.config
    file = run.workspace.packages[node.package_name].root / node.original_file_path
    seed = SeedFile(
        file,
        node.file,
        str(config["delimiter"]),
        config["column_types"],
        run.log.warn,
        lambda: session.pause(0),
        single_quotes=warehouse.dialect.seeds_take_single_quotes,
    )
    quoted = warehouse.dialect.quotes_by_default if config["quote_columns"] is None else config["quote_columns"]
    columns = [
        (
            warehouse.expressions.quote(
                name if quoted else warehouse.dialect.fold(name) if warehouse.dialect.case_sensitive else name
            ),
            declared or warehouse.expressions.types[kind],
        )
        for name, declared, kind in zip(seed.names, seed.types, seed.kinds, strict=True)
    ]
    rendering = Rendering(run, node)
    design, existing = design_of(rendering), session.find(rendering.this)

    def work() -> None:
        with temporary(session, rendering.this) as staging:
            session.run(warehouse.ddl.create_empty(staging, columns, temporary=True))
            if seed.count:
                try:
                    session.connection.load(staging, columns, seed.rows())
                except WarehouseError as error:
                    if error.fault is Fault.DATA:
                        error.hint = error.hint or "Mend the value, or set another type in column_types."
                    raise
            new = session.columns(staging)
            # Keeping the table keeps the views and grants that depend on it.
            kept = existing and existing.is_table and not run.fully_refreshes(node) and session.columns(existing) == new
            if kept:
                session.write(
                    warehouse.dml.write(ReplaceAll(), transfer_of(rendering.this, staging.render(), new, new, design))
                )
            else:
                session.run(
                    warehouse.ddl.create_table(rendering.this, f"select * from {staging.render()}", design, existing)
                )
        finish(run, node, session.created(rendering.this, "table"), design, is_new=not kept)

    between_hooks(rendering, work)
    result.rows = seed.count
    if run.options.show:
        result.preview = session.query(f"select * from {rendering.this.render()} limit 10")

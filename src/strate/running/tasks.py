"""What is done for one node, by its kind."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module

from strate.checking.findings import refuse_errors
from strate.errors import StrateError, nearest
from strate.project.nodes import Node
from strate.running.events import NodeResult
from strate.running.ledger.locks import locked
from strate.running.materializations.leftovers import clear_leftovers
from strate.running.materializations.relations import build_custom, compiled
from strate.running.query_comment import query_comment
from strate.running.rendering import Rendering
from strate.running.run import Run
from strate.running.scheduler import Work

# Imported on first use, since most runs need few of them.
_BUILDERS = {
    "view": "materializations.relations.build_relation",
    "materialized_view": "materializations.relations.build_relation",
    "table": "materializations.relations.build_relation",
    "incremental": "materializations.relations.build_relation",
    "microbatch": "microbatch.build.build_microbatch",
    "seed": "materializations.seeds.build_seed",
    "snapshot": "materializations.snapshots.build_snapshot",
    "test": "testing.data_tests.run_data_test",
    "unit_test": "testing.unit_tests.run_unit_test",
    "source": "testing.freshness.check_freshness",
}
_MODEL_KINDS = ("view", "table", "incremental", "ephemeral")
_KEPT_BY_THE_WAREHOUSE = ("materialized_view", "dynamic_table", "streaming_table")


@contextmanager
def working_on(run: Run, node: Node, result: NodeResult) -> Iterator[None]:
    session = run.session
    with session.working_on(node.config, query_comment(run, node)):
        try:
            yield
        finally:
            for name, total in session.totals.items():
                result.facts[name] = result.facts.get(name, 0) + total
            result.facts |= session.facts


def build_node(run: Run, node: Node, result: NodeResult) -> None:
    if node.resource_type in ("exposure", "saved_query"):
        result.status = "no-op"
        return
    builder = _builder(run, node)
    if node.materialized == "incremental":
        refuse_errors(run.project, run.warehouse, node, run.log.warn)
    keeps_rows = node.materialized in ("incremental", "snapshot")
    lock = locked(run, run.project.relation(node)) if keeps_rows else nullcontext(False)
    with working_on(run, node, result), lock as is_locked:
        try:
            if keeps_rows or node.resource_type == "seed":
                clear_leftovers(run, run.project.relation(node), is_locked=is_locked)
            builder(run, node, result)
        finally:
            if node.resource_type not in ("source", "unit_test") and not run.cancelled.is_set():
                run.save_sql("run", node, ";\n\n".join(run.session.sent))


def _builder(run: Run, node: Node) -> Work:
    if node.language == "python":
        raise StrateError(
            "strate does not run Python models.", hint="Rewrite it in SQL, or build it with dbt and --exclude it here."
        )
    kind = node.materialized if node.resource_type in ("model", "seed", "snapshot") else node.resource_type
    is_materialized_view = kind == "materialized_view" and run.warehouse.capabilities.has_materialized_views
    built_in = kind in _MODEL_KINDS or kind == node.resource_type or is_materialized_view
    if node.resource_type in ("model", "seed", "snapshot") and run.project.library.materialization(
        kind, built_in=built_in
    ):
        if node.is_microbatch:
            hint = "Remove the override of the incremental materialization, or choose another strategy."
            raise StrateError("strate cannot run batches through the project's own materialization.", hint=hint)
        return build_custom
    if not built_in and kind in _KEPT_BY_THE_WAREHOUSE:
        hint = "Make it a table or an incremental model, or build it with dbt and --exclude it here."
        raise StrateError(f"strate does not build a {kind} on this warehouse.", hint=hint)
    if not built_in:
        hint = nearest(kind, _MODEL_KINDS) or f"Use one of {', '.join(_MODEL_KINDS)}, or define that materialization."
        raise StrateError(f"materialized is '{kind}', which strate does not have.", hint=hint)
    module, _, function = _BUILDERS["microbatch" if node.is_microbatch else kind].rpartition(".")
    builder: Work = getattr(import_module(f"{__package__}.{module}"), function)
    return builder


def compile_node(run: Run, node: Node, result: NodeResult) -> None:
    if node.resource_type in ("seed", "unit_test") or node.language == "python":
        return
    if node.is_microbatch:
        from strate.running.microbatch.template import preview_rendering

        compiled(preview_rendering(run, node), result)
    else:
        compiled(Rendering(run, node), result)


def show_node(run: Run, node: Node, result: NodeResult) -> None:
    with working_on(run, node, result):
        compile_node(run, node, result)
        run.session.send_header()
        query = result.compiled_code or f"select * from {run.project.relation(node)}"
        limit = run.options.limit if run.options.limit >= 0 else None
        result.preview = run.session.query(
            query if limit is None else f"select * from (\n{query}\n) as shown limit {limit}"
        )

"""The commands that build and test: schemas, the project's hooks, and the graph between them."""

from typing import Any

from strate.errors import StrateError
from strate.messages import Code
from strate.project import manifest
from strate.project.nodes import Node
from strate.running.events import NodeResult, RunStarted
from strate.running.rendering import Rendering
from strate.running.run import Run
from strate.running.scheduler import attempt, run_graph, skipped
from strate.running.tasks import build_node, working_on
from strate.running.testing.data_tests import stores_failures


def build(run: Run, chosen: list[Node]) -> list[NodeResult]:
    nodes = [node for node in chosen if not node.is_ephemeral]
    if not nodes:
        run.log.warn(Code.NOTHING_SELECTED, "Nothing is selected, so there is nothing to do.")
        return []
    run.emit(RunStarted(nodes, run.workspace.target.name, run.threads))
    _create_schemas(run, nodes)
    which, flags = run.options.which, run.workspace.flags
    has_hooks = which != "freshness" or flags.get("source_freshness_run_project_hooks", True)
    started = _run_hooks(run, "on-run-start", {}) if has_hooks else []
    if any(result.failed for result in started) and flags.get("skip_nodes_if_on_run_start_fails"):
        results = [skipped(run, node, "An on-run-start hook failed.") for node in nodes]
    else:
        results = run_graph(run, nodes, build_node, tests_block=which == "build", failures_skip=which != "test")
    ended = _run_hooks(run, "on-run-end", _end_members(run, results)) if has_hooks else []
    return started + results + ended


def _create_schemas(run: Run, nodes: list[Node]) -> None:
    placed = (
        node
        for node in nodes
        if (
            stores_failures(run, node)
            if node.resource_type == "test"
            else node.has_relation and node.resource_type != "source"
        )
    )
    schemas = {run.project.relation(node).without_identifier() for node in placed}
    # Connect even if there is no schema to make: a warehouse out of reach is one error, not one for each node.
    _ = run.session.connection
    for database in {schema.database for schema in schemas}:
        existing = set(run.session.schemas(database))
        for schema in sorted((s for s in schemas if s.database == database), key=str):
            if existing.isdisjoint((schema.schema, schema.key[1])):
                run.session.create_schema(schema)


def _run_hooks(run: Run, moment: str, members: dict[str, Any]) -> list[NodeResult]:
    def run_hook(run: Run, node: Node, result: NodeResult) -> None:
        with working_on(run, node, result):
            sql = result.compiled_code = Rendering(run, node, members=members).sql()
            try:
                run.session.run_for_template(sql, fetch=False, begin=False, limit=None)
            except StrateError as error:
                error.cause = f"An {moment} hook failed. {error.cause}"
                raise

    root = run.workspace.root.name
    hooks = [node for node in run.project.of_type("operation") if moment in node.tags]
    results: list[NodeResult] = []
    for hook in sorted(hooks, key=lambda node: (node.package_name == root, node.package_name)):
        failed = any(result.failed for result in results)
        results.append(skipped(run, hook, "An earlier hook failed.") if failed else attempt(run, hook, run_hook))
    return results


class _TemplateResult(dict[str, Any]):
    def to_dict(self, **_: Any) -> dict[str, Any]:
        return dict(self)


class _Timing(dict[str, Any]):
    def to_dict(self, **_: Any) -> dict[str, Any]:
        return self | {key: f"{self[key]:%Y-%m-%dT%H:%M:%S.%f}Z" for key in ("started_at", "completed_at")}


def _end_members(run: Run, results: list[NodeResult]) -> dict[str, Any]:
    if not any("on-run-end" in node.tags for node in run.project.of_type("operation")):
        return {}
    built = [r.node for r in results if r.node.has_relation and not r.failed and r.status != "skipped"]
    places = list(dict.fromkeys((node.database, node.schema) for node in built))
    shown = [
        _TemplateResult(
            {name: getattr(result, name) for name in ("status", "message", "failures", "execution_time", "thread_id")},
            timing=[_Timing(step) for step in result.timing],
            node=_TemplateResult(manifest.entry(run.workspace, result.node), compiled_code=result.compiled_code),
            adapter_response=result.adapter_response,
        )
        for result in results
    ]
    return {
        "results": shown,
        "schemas": list(dict.fromkeys(schema for _, schema in places)),
        "database_schemas": places,
    }

"""`docs generate`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from strate.commands.context import Context
from strate.commands.options import DocsOptions
from strate.commands.outcome import Outcome
from strate.commands.selection import COMPILED, select
from strate.errors import StrateError
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.inspecting.documenting import read_catalog
from strate.execution.inspecting.previews import compile_node
from strate.execution.inspecting.status import AnyStatus, read_status
from strate.execution.scheduler import run_graph
from strate.project.nodes import Node
from strate.reporting.dbt_runs import note_dbt_run
from strate.reporting.site.facts import Facts, read_facts
from strate.reporting.site.page import write_site


def generate(context: Context) -> Outcome:
    # A retry compiles only what failed, but the catalog that it writes must be whole.
    options, nodes = context.options(DocsOptions), select(replace(context, retried={}), (*COMPILED, "source"))
    wanted = select(context, COMPILED) if context.retried else nodes
    compiled = [node for node in wanted if options.compile and node.resource_type != "source"]
    note_dbt_run(context.project.workspace)
    with context.executor(nodes) as executor:
        outcome = context.report(lambda: run_graph(executor, compiled, compile_node, failures_skip=False))
        described = [] if options.empty_catalog else nodes
        catalog = read_catalog(executor.connections.warehouse(), context.project, described)
        facts = _facts(executor, described, catalog, outcome.results)
    context.artifacts.write_catalog(catalog)
    folder = context.project.workspace.root_project.target_path
    write_site(context.project, facts, folder / "index.html", *[folder / "static_index.html"] * options.static)
    context.log.info(
        f"Wrote index.html, manifest.json and catalog.json in {folder}. `strate docs serve` shows the site."
    )
    return outcome


def _facts(executor: Executor, nodes: list[Node], catalog: dict[str, Any], results: Sequence[NodeResult]) -> Facts:
    models = [node for node in nodes if node.has_relation and node.materialized == "incremental"]
    read = list(executor.threads.pool.map(partial(_status, executor), models))
    return replace(
        read_facts(executor, nodes, [status for status in read if not isinstance(status, str)]),
        unread={node.unique_id: cause for node, cause in zip(models, read, strict=True) if isinstance(cause, str)},
        compiled={result.unique_id: result.compiled_code for result in results if result.compiled_code},
        catalog=catalog["nodes"] | catalog["sources"],
    )


def _status(executor: Executor, node: Node) -> AnyStatus | str:
    """Or why it cannot be read. A mark is not read where that is billed."""
    try:
        return read_status(executor, node, scan=False, reads_mark=not executor.backend.capabilities.bills)
    except StrateError as error:
        executor.threads.cancellation.check_cancelled()
        return error.cause

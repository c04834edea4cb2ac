"""`build`, `run`, `seed`, `snapshot`, `test` and `source freshness`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from strate.commands.context import Context
from strate.commands.options import BudgetOptions, BuildOptions, FreshnessOptions, StateOptions
from strate.commands.outcome import Outcome
from strate.commands.selection import BUILT, MODELS, excluded_ids, select
from strate.execution import building
from strate.execution.events import NodeResult, Status
from strate.execution.opting import is_audited
from strate.execution.testing.freshness import has_freshness
from strate.project.nodes import TESTS, Node
from strate.reporting import answers

_SEED_ROWS_SHOWN = 10


def build(context: Context) -> Outcome:
    return _build_kinds(context, (*BUILT, "exposure", "saved_query"), tests_block=True)


def run(context: Context) -> Outcome:
    return _build_kinds(context, MODELS)


def seed(context: Context) -> Outcome:
    return _build(context, select(context, ("seed",)))


def snapshot(context: Context) -> Outcome:
    return _build_kinds(context, ("snapshot",))


def test(context: Context) -> Outcome:
    return _build(context, select(context, TESTS), failures_skip=False)


def freshness(context: Context) -> Outcome:
    sources = list(filter(has_freshness, select(context, ("source",))))
    has_hooks = bool(context.project.workspace.flags.get("source_freshness_run_project_hooks", True))
    path = context.options(FreshnessOptions).output_path
    write = partial(context.artifacts.write_sources, file=Path(path) if path else None)
    return _build(context, sources, write, runs_project_hooks=has_hooks)


def _build_kinds(context: Context, kinds: Sequence[str], *, tests_block: bool = False) -> Outcome:
    """A retry reads what the first command built here, as that command did, and audits with all of its tests."""
    nodes = select(context, kinds)
    audited = {node.unique_id for node in nodes if context.retried and is_audited(node, context.request)}
    is_needed = context.retried and (audited or context.options(StateOptions).favor_state)
    first = select(replace(context, retried={}), kinds) if is_needed else []
    others = (node for node in first if node.resource_type == "test" and node.unique_id not in context.retried)
    nodes += [test for test in others if any(read.unique_id in audited for read in context.project.tables_read(test))]
    return _build(context, nodes, built_here={node.unique_id for node in first}, tests_block=tests_block)


def _build(
    context: Context,
    nodes: Sequence[Node],
    write: Callable[[Sequence[NodeResult], float], None] | None = None,
    built_here: Collection[str] = (),
    **differences: bool,
) -> Outcome:
    options = context.options(BuildOptions)
    if context.options(BudgetOptions).max_bytes is not None:
        from strate.commands.plan import over_budget

        if refusal := over_budget(context, nodes):
            context.log.error(refusal)
            return Outcome(1, error=refusal)
    rules = building.BuildRules(
        options.lock_timeout, context.console.policy, cache(partial(excluded_ids, context)), **differences
    )
    history = context.history() if context.request.reads_all_rows else None
    if history:
        history.begin(nodes)
    with context.executor(nodes, builds=True, built_here=built_here) as executor:
        outcome = context.report(lambda: building.build(executor, nodes, rules), write)
        if history and outcome.results:
            history.add(outcome.results, context.console.policy)
        for result in outcome.results:
            if options.show and result.node.resource_type == "seed" and result.status is Status.SUCCESS:
                query = f"select * from {context.project.relation(result.node)} limit {_SEED_ROWS_SHOWN}"
                result.preview = executor.connections.warehouse().connection.query(query)
                answers.show(result, context.console)
    return outcome

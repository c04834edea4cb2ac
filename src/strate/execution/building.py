"""Builds and tests the selected nodes: their schemas, the project's hooks, and the graph between them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from strate.backends.client import WarehouseError
from strate.checking.findings import refuse_errors, refuse_unknown_waivers
from strate.compiling.config import DataTestConfig
from strate.errors import InterruptedRunError
from strate.execution.bookkeeping import bookkeeping, takes_lock
from strate.execution.dry_runs.tracking import DryRuns
from strate.execution.events import NodeResult, RunStarted, Status
from strate.execution.executor import Executor
from strate.execution.leftovers import clear_leftovers, warning_on_failure
from strate.execution.materializations.registry import materialization_of
from strate.execution.opting import is_audited
from strate.execution.project_hooks import end_members, run_project_hooks
from strate.execution.referring_tables import taking_turns
from strate.execution.scheduler import run_graph, skipped
from strate.execution.skipping.wanted import is_wanted, ledger_schema
from strate.execution.task import NodeTask, Work
from strate.execution.warehouse import Warehouse
from strate.messages import Code
from strate.project.nodes import REFERABLE, Node
from strate.state.locks import Locks
from strate.templating.relation import Relation
from strate.warning_policy import WarningPolicy

if TYPE_CHECKING:
    from strate.execution.auditing.audits import Audits
    from strate.execution.skipping.skipper import Skipper


class BuildRules(msgspec.Struct, frozen=True):
    lock_timeout: int
    warnings: WarningPolicy
    excluded: Callable[[], Collection[str]]
    """What --exclude names."""
    tests_block: bool = False
    """A node waits for its parents' tests."""
    failures_skip: bool = True
    runs_project_hooks: bool = True


def build(executor: Executor, chosen: Sequence[Node], rules: BuildRules) -> list[NodeResult]:
    nodes, workspace = [node for node in chosen if not node.is_ephemeral], executor.project.workspace
    if not nodes:
        executor.log.warn(Code.NOTHING_SELECTED, "Nothing is selected, so there is nothing to do.")
        return []
    warehouse = executor.connections.warehouse()
    # A warehouse that is out of reach is one error, not one for each node.
    warehouse.connection.open()
    nodes = executor.prepare(nodes, rules.excluded)
    unasked = frozenset(node.unique_id for node in nodes) - {node.unique_id for node in chosen}
    executor.threads.emit(RunStarted(nodes, workspace.target.name, executor.threads.count, unasked))
    skips = any(is_wanted(node, executor.request) for node in nodes)
    tables = {executor.project.relation(node) for node in nodes if _is_stored(executor, node)}
    create_schemas(warehouse, tables | {ledger_schema(executor.project)} if skips else tables)
    executor.dry_runs.mark(warehouse)
    started = run_project_hooks(executor, "on-run-start") if rules.runs_project_hooks else []
    if any(result.failed for result in started) and workspace.flags.get("skip_nodes_if_on_run_start_fails"):
        results = [skipped(executor, node, "An on-run-start hook failed.") for node in nodes]
    else:
        results = _run_nodes(executor, nodes, rules, _skipper(executor) if skips else None)
    with warning_on_failure(warehouse.log, "The marks of a dry run were not removed"), suppress(InterruptedRunError):
        executor.dry_runs.unmark(warehouse, results)
    members = partial(end_members, executor.project, results)
    ended = run_project_hooks(executor, "on-run-end", members) if rules.runs_project_hooks else []
    return started + results + ended


def _skipper(executor: Executor) -> "Skipper":
    from strate.execution.skipping.skipper import Skipper

    return Skipper(executor)


def _audits(executor: Executor, nodes: Sequence[Node], rules: BuildRules) -> "Audits | None":
    if not any(is_audited(node, executor.request) for node in nodes):
        return None
    if not rules.tests_block:
        executor.log.info("Only `strate build` audits. This command runs no tests, and publishes what it builds.")
        return None
    from strate.execution.auditing.audits import Audits

    return Audits(executor, nodes, partial(_warning_fails, rules.warnings))


def _run_nodes(
    executor: Executor, nodes: Sequence[Node], rules: BuildRules, skipper: "Skipper | None"
) -> list[NodeResult]:
    audits = _audits(executor, nodes, rules)
    with bookkeeping(executor, nodes, rules.lock_timeout) as locks:
        build_one = partial(build_node, locks, executor.dry_runs, skipper=skipper, audits=audits)
        work = partial(_build_and_judge, build_one, rules.warnings)
        results = run_graph(
            executor, nodes, work, tests_block=rules.tests_block, failures_skip=rules.failures_skip, audits=audits
        )
    if skipper:
        skipper.finish(executor.connections.warehouse())
    return results


def _is_stored(executor: Executor, node: Node) -> bool:
    if node.resource_type == "test":
        return DataTestConfig.of(node.config).stores(executor.request.store_failures)
    return node.resource_type == "function" or (node.has_relation and node.resource_type != "source")


def create_schemas(warehouse: Warehouse, tables: set[Relation]) -> None:
    schemas = {table.without_identifier() for table in tables}

    def absent(database: str | None) -> list[Relation]:
        existing = set(warehouse.catalog.schemas(database))
        return sorted(
            (s for s in schemas if s.database == database and existing.isdisjoint((s.schema, s.key[1]))), key=str
        )

    for database in {schema.database for schema in schemas}:
        for schema in absent(database):
            try:
                warehouse.connection.execute(warehouse.backend.ddl.create_schema(schema), repeatable=True)
            except WarehouseError:
                # IF NOT EXISTS does not help while another run is making the same schema.
                if schema in absent(database):
                    raise


def _warning_fails(warnings: WarningPolicy, test: Node) -> bool:
    return warnings.fails(Code.TEST_FAILURE) and Code.TEST_FAILURE not in test.waived


def _build_and_judge(build_one: Work, warnings: WarningPolicy, task: NodeTask) -> None:
    build_one(task)
    if task.result.status is Status.WARN and task.node.resource_type == "test" and _warning_fails(warnings, task.node):
        task.result.status = Status.FAIL


def build_node(
    locks: Locks, dry_runs: DryRuns, task: NodeTask, skipper: "Skipper | None" = None, audits: "Audits | None" = None
) -> None:
    node, warehouse, result = task.node, task.warehouse, task.result
    if node.resource_type in ("exposure", "saved_query"):
        result.status = Status.NO_OP
        return
    materialization = materialization_of(task.project, warehouse.backend, node)
    refuse_unknown_waivers(node)
    _warn_of_shared_table(task)
    if node.materialized == "incremental":
        refuse_errors(task.project, warehouse.backend, node, warehouse.log.warn)
    build: Work = (
        partial(skipper.build, materialization.build, partial(locked, locks)) if skipper else materialization.build
    )
    build = partial(audits.build, build) if audits else build
    try:
        with taking_turns(warehouse, node):
            if takes_lock(node):
                with locked(locks, task), dry_runs.building(warehouse, result):
                    build(task)
            else:
                build(task)
    finally:
        _save_statements(task)


def _warn_of_shared_table(task: NodeTask) -> None:
    """A run that defers to another target is meant to only read that target's tables."""
    node, state = task.node, task.inputs.deferred
    if state and node.resource_type in REFERABLE and state.is_other_target:
        table = task.project.relation(node)
        if table.key in state.tables:
            text = (
                f"{node.label} writes to {table}, which belongs to the run in {state.folder}."
                " Give it a schema that depends on the target, or --exclude it."
            )
            task.warehouse.log.warn_or_stop(Code.SHARED_TABLE, text)


@contextmanager
def locked(locks: Locks, task: NodeTask) -> Iterator[None]:
    """Two runs that add rows to one table at once would double them, so they take turns."""
    warehouse, table = task.warehouse, task.project.relation(task.node)
    with locks.hold(warehouse, table) as lock, warehouse.transaction.guarded_by(lock.confirm):
        clear_leftovers(warehouse, table, is_locked=lock.is_held)
        try:
            yield
        finally:
            # The model's config can add to what is described, which its children must not get.
            warehouse.catalog.altered(table)


def _save_statements(task: NodeTask) -> None:
    if task.node.resource_type in ("source", "unit_test") or task.threads.cancellation.is_cancelled:
        return
    if error := task.files.save_run(task.node, ";\n\n".join(task.warehouse.connection.usage.statements)):
        task.warehouse.log.warn(Code.UNWRITABLE_FILE, str(error))

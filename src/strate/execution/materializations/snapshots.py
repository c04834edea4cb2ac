"""The snapshot materialization: a row for each version of each record."""

from strate.compiling.compiled import CompiledNode
from strate.compiling.compiler import Rendering
from strate.compiling.config import SnapshotConfig
from strate.errors import StrateError
from strate.execution.materializations.lifecycle import build_planned, read_facts
from strate.execution.materializations.snapshot_queries import SnapshotQueries
from strate.execution.task import NodeTask
from strate.planning.node_plan import NodePlan
from strate.planning.planner import plan_snapshot


def build(task: NodeTask) -> None:
    def plan_with(rendering: Rendering, compiled: CompiledNode) -> NodePlan:
        facts, config = read_facts(task, compiled, with_columns=True), SnapshotConfig.of(task.node.config)
        existing = facts.existing
        if existing and not existing.is_table:
            cause = f"{existing} is a {existing.type}, and a snapshot needs a table."
            raise StrateError(cause, hint="Drop it or rename the snapshot.")
        queries = SnapshotQueries(task, rendering, config, compiled.sql, facts.columns if existing else None)
        if not existing:
            return plan_snapshot(compiled, facts, config, queries.first_versions())
        return plan_snapshot(compiled, facts, config, *queries.changes(existing))

    build_planned(task, plan_with)

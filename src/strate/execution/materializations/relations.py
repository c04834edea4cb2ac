"""The view, materialized_view, table and incremental materializations."""

from strate.backends.strategies import node_write
from strate.compiling.compiled import CompiledNode
from strate.execution.materializations.lifecycle import build_planned, read_facts
from strate.execution.task import NodeTask
from strate.planning.node_plan import NodePlan
from strate.planning.planner import keeps_table, plan_incremental, plan_relation


def build(task: NodeTask) -> None:
    build_planned(task, lambda _, compiled: plan(task, compiled))


def plan(task: NodeTask, compiled: CompiledNode) -> NodePlan:
    node, request = task.node, task.request
    if node.materialized != "incremental":
        return plan_relation(compiled, read_facts(task, compiled), request, node.materialized)
    strategy = node_write(task.warehouse.backend.strategies, task.project, node)
    is_kept = keeps_table(compiled, task.warehouse.catalog.find(compiled.table), request)
    return plan_incremental(compiled, read_facts(task, compiled, with_columns=is_kept), request, strategy)

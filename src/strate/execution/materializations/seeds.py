"""The seed materialization."""

from strate.compiling.compiled import CompiledNode
from strate.execution.leftovers import clear_leftovers
from strate.execution.materializations.lifecycle import build_planned, read_facts
from strate.execution.task import NodeTask
from strate.planning.node_plan import NodePlan
from strate.planning.planner import plan_seed


def build(task: NodeTask) -> None:
    clear_leftovers(task.warehouse, task.project.relation(task.node), is_locked=False)
    build_planned(task, lambda _, compiled: plan(task, compiled))


def plan(task: NodeTask, compiled: CompiledNode) -> NodePlan:
    file = task.project.workspace.packages[task.node.package_name].root / task.node.original_file_path
    return plan_seed(compiled, read_facts(task, compiled, with_columns=True), task.request, file)

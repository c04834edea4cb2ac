"""A project's own `{% materialization %}` block, which does everything itself, hooks and commit included."""

from strate.compiling.compiled import CompiledNode
from strate.compiling.compiler import Rendering
from strate.execution.task import NodeTask
from strate.planning.node_plan import NodePlan
from strate.planning.planner import plan_custom


def build(task: NodeTask) -> None:
    node, macro = task.node, task.project.library.materialization(task.node.materialized, built_in=False)
    assert macro

    def unit() -> None:
        rendering = Rendering(task.compiler, node)
        if node.resource_type != "seed":
            task.compile(rendering)
        task.warehouse.catalog.find(rendering.this)  # so that the schema's listing is shared
        task.warehouse.transaction.check_guard()
        rendering.scope.call(macro, node.file)
        if main := rendering.scope.members["load_result"]("main"):
            task.result.message = str(main["response"])

    task.warehouse.transaction.run(unit)


def plan(task: NodeTask, compiled: CompiledNode) -> NodePlan:
    return plan_custom(compiled)

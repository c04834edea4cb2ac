"""Runs a piece of Jinja that is not a node: a macro, or the SQL of --inline."""

from collections.abc import Mapping
from typing import Any

from strate.compiling.compiler import Rendering
from strate.errors import StrateError, nearest
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.scheduler import attempt
from strate.execution.task import NodeTask
from strate.project import configs
from strate.project.nodes import Node
from strate.project.workspace import Workspace


def loose_node(
    workspace: Workspace, name: str, code: str, file: str, package: str | None = None, unique_id: str | None = None
) -> Node:
    package = package or workspace.root.name
    return Node(
        unique_id=unique_id or f"sql_operation.{package}.{name}",
        resource_type="operation",
        package_name=package,
        name=name,
        path=f"{name}.sql",
        original_file_path=f"{name}.sql",
        file=file,
        fqn=[package, name],
        raw_code=code,
        config=configs.defaults("operation"),
        database=workspace.target.database,
        schema=workspace.target.schema,
        alias=name,
    )


def run_macro(executor: Executor, full_name: str, arguments: Mapping[str, Any]) -> NodeResult:
    library, workspace = executor.project.library, executor.project.workspace
    package, _, name = full_name.rpartition(".")
    macro = library.find(name, *([package] if package else [library.root, *library.packages]))
    if not macro:
        raise StrateError(f"There is no macro named '{full_name}'.", hint=nearest(name, (m.name for m in library)))

    def call(task: NodeTask) -> None:
        task.warehouse.transaction.run(
            lambda: Rendering(task.compiler, task.node).scope.call(macro, macro.path, **arguments)
        )

    owner = macro.package if macro.package in workspace.packages else None
    return attempt(executor, loose_node(workspace, name, "", macro.path, owner, macro.unique_id), call)

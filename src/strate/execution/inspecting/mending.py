"""The commands that `verify` suggests, and the descendants that a difference reaches."""

import json
import shlex
from collections.abc import Iterable
from datetime import UTC

from strate.compiling.config import NodeConfig, SchemaChange
from strate.execution.inspecting.comparison import Comparison, Verdict
from strate.execution.task import NodeTask
from strate.messages import counted
from strate.planning.windows import Calendar, consecutive
from strate.project.nodes import Node, Project

# Without these a suggested command could act on another project, warehouse or day.
_REPEATED_FLAGS = ("project_dir", "profiles_dir", "profile", "target", "vars", "as_of", "local", "local_sources")
_WIDEN_CONTRACT = "Give the contract a data_type that holds these values, and verify again."


def advise_on_table(task: NodeTask, comparison: Comparison, *, lost: int) -> None:
    """For a model without batches, which only a full refresh mends. That would leave no trace of `lost` rows."""
    verdict = comparison.verdict
    if lost:
        verdict.advice.append(
            f"The query no longer gives {counted(lost, 'row')} of the table. If an input has expired them,"
            " rebuilding the table would erase history. If they are wrong, delete them and verify again."
        )
    elif _needs_wider_contract(task, comparison):
        verdict.advice.append(_WIDEN_CONTRACT)
    elif comparison.has_own_columns:
        verdict.advice.append("Rebuilding the table would erase the columns that only it has. Drop them first.")
    elif not NodeConfig.of(task.node.config).refreshes(True):
        verdict.advice.append("Rebuilding the table would mend it, but the model sets full_refresh to false.")
    else:
        if verdict.extra_rows and not comparison.narrowed:
            verdict.advice.append("A row that sums up history is right to differ if an input has expired part of it.")
        verdict.commands.append(_full_refresh(task))


def advise_on_batches(
    task: NodeTask, comparison: Comparison, calendar: Calendar, numbers: Iterable[int], *, may_refresh: bool
) -> None:
    """`may_refresh` says that a full refresh would put a row in the place of each that the table has."""
    verdict, config = comparison.verdict, NodeConfig.of(task.node.config)
    adapts = config.on_schema_change in (SchemaChange.APPEND, SchemaChange.SYNC)
    is_blocked = (comparison.narrowed or comparison.lacks_columns) and not adapts
    if _needs_wider_contract(task, comparison):
        verdict.advice.append(_WIDEN_CONTRACT)
    elif (
        (is_blocked or comparison.lacks_columns)
        and may_refresh
        and config.refreshes(True)
        and not comparison.has_own_columns
    ):
        verdict.commands.append(_full_refresh(task))
    else:
        if is_blocked:
            verdict.advice.append("First set on_schema_change to append_new_columns, so that the columns can change.")
        verdict.commands += _windows(task.project, task.node, calendar, numbers)


def add_descendants(task: NodeTask, verdict: Verdict) -> None:
    project, unique_id = task.project, task.node.unique_id
    reached = (project.nodes[found] for found in project.descendants([unique_id]) - {unique_id})
    verdict.descendants = sorted(node.label for node in reached if node.resource_type in ("model", "snapshot"))
    children = (project.nodes[found] for found in project.child_ids[unique_id])
    selectors = sorted(f"{child.label}+" for child in children if child.resource_type == "model")
    if verdict.commands and selectors:
        # A repair keeps what a descendant's inputs have expired, which a window or a full refresh would not.
        verdict.commands.append(_run(project, "--repair", "--select", *selectors))


def _needs_wider_contract(task: NodeTask, comparison: Comparison) -> bool:
    return (
        bool(comparison.narrowed) and NodeConfig.of(task.node.config).has_contract and not comparison.contract_holds()
    )


def _full_refresh(task: NodeTask) -> str:
    return _run(task.project, "--full-refresh", "--select", task.node.label)


def _windows(project: Project, node: Node, calendar: Calendar, numbers: Iterable[int]) -> list[str]:
    """A command for each stretch of batches, so that none between them is touched."""

    def bound(number: int) -> str:
        start = calendar.start(number)
        return (
            start.astimezone(UTC).isoformat()
            if calendar.size == "hour"
            else f"{start.astimezone(calendar.zone).date()}"
        )

    return [
        _run(
            project, "--select", node.label, "--event-time-start", bound(run.start), "--event-time-end", bound(run.stop)
        )
        for run in consecutive(numbers)
    ]


def _run(project: Project, *words: str) -> str:
    arguments, flags = project.workspace.invocation.arguments, []
    for name in _REPEATED_FLAGS:
        if value := arguments.get(name):
            flags += [f"--{name.replace('_', '-')}", json.dumps(value, default=str) if name == "vars" else str(value)]
    return shlex.join(["strate", "run", *words, *flags])

"""The commands that `verify` suggests, and the descendants that a difference reaches."""

from collections.abc import Iterable

from strate.compiling.config import NodeConfig, SchemaChange
from strate.compiling.lineage_code import lineage_of
from strate.execution.inspecting.comparison import Comparison, Verdict
from strate.execution.suggestions import run_command, window_commands
from strate.execution.task import NodeTask
from strate.messages import counted
from strate.planning.windows import Calendar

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
    elif verdict.extra_rows and not comparison.narrowed and lineage_of(task.project, task.node).summarises:
        verdict.advice.append(
            "A row that sums up history is right to differ if an input has expired part of it."
            " Rebuild the table only if the inputs still have all of their rows."
        )
    else:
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
        verdict.commands += window_commands(task.project, task.node, calendar, numbers)


def add_descendants(task: NodeTask, verdict: Verdict) -> None:
    project, unique_id = task.project, task.node.unique_id
    reached = (project.nodes[found] for found in project.descendants([unique_id]) - {unique_id})
    verdict.descendants = sorted(node.label for node in reached if node.resource_type in ("model", "snapshot"))
    children = (project.nodes[found] for found in project.child_ids[unique_id])
    selectors = sorted(f"{child.label}+" for child in children if child.resource_type == "model")
    if verdict.commands and selectors:
        # A repair keeps what a descendant's inputs have expired, which a window or a full refresh would not.
        verdict.commands.append(run_command(project, "--repair", "--select", *selectors))


def _needs_wider_contract(task: NodeTask, comparison: Comparison) -> bool:
    return (
        bool(comparison.narrowed) and NodeConfig.of(task.node.config).has_contract and not comparison.contract_holds()
    )


def _full_refresh(task: NodeTask) -> str:
    return run_command(task.project, "--full-refresh", "--select", task.node.label)

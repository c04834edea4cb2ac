"""The commands that `verify` suggests, and the descendants that a difference reaches."""

from collections.abc import Iterable

from strate.compiling.config import NodeConfig, SchemaChange
from strate.compiling.lineage_code import lineage_of
from strate.execution.suggestions import command, run_command, window_commands
from strate.execution.task import NodeTask
from strate.execution.verifying.comparison import Comparison, Fix, Verdict
from strate.messages import counted
from strate.planning.windows import Calendar

_WIDEN_CONTRACT = "Give the contract a data_type that holds these values, and verify again."


def advise_on_table(task: NodeTask, comparison: Comparison, *, lost: int, in_window: bool) -> None:
    """For a model without batches. The query no longer gives `lost` of its rows."""
    verdict, fix = comparison.verdict, _fix_command(task, in_window=in_window)
    is_keyless = not task.node.config.get("unique_key")
    if comparison.unfixable:
        names = " ".join(sorted(comparison.unfixable))
        verdict.advice.append(
            f"Some columns are not meant to equal the query. To leave them out: --ignore-columns {names}"
        )
    if obstacle := _obstacle(task, comparison):
        verdict.advice.append(obstacle)
    elif lost and is_keyless and verdict.missing_rows:
        verdict.advice.append(
            f"The query no longer gives {counted(lost, 'row')} of the table, which may be history or old versions of"
            f" the missing rows. `{fix}` adds the missing rows, and with --delete it also removes those."
        )
    elif verdict.extra_rows > lost and not comparison.narrowed and lineage_of(task.project, task.node).summarises:
        verdict.advice.append(
            "A row that sums up history is right to differ if an input has expired part of it."
            f" If the inputs still have all of their rows, `{fix}` writes the difference."
        )
    else:
        if lost or verdict.extra_rows > verdict.missing_rows:
            count = lost or verdict.extra_rows - verdict.missing_rows
            verdict.advice.append(_staying(task, count, _fix_command(task, "--delete", in_window=in_window)))
        if verdict.missing_rows or comparison.lacks_columns:
            verdict.commands.append(fix)


def advise_on_batches(
    task: NodeTask, comparison: Comparison, calendar: Calendar, numbers: Iterable[int], *, may_refresh: bool
) -> None:
    """`may_refresh` says that a full refresh would put a row in the place of each that the table has."""
    verdict, config, obstacle = comparison.verdict, NodeConfig.of(task.node.config), _obstacle(task, comparison)
    if obstacle == _WIDEN_CONTRACT:
        verdict.advice.append(obstacle)
    elif obstacle and may_refresh and config.refreshes(True) and not comparison.has_own_columns:
        verdict.commands.append(run_command(task.project, "--full-refresh", "--select", task.node.selector))
    elif comparison.lacks_columns and not obstacle:
        verdict.commands.append(_fix_command(task))
    else:
        verdict.advice += [obstacle] if obstacle else []
        verdict.commands += window_commands(task.project, task.node, calendar, numbers)


def advise_after_fix(task: NodeTask, comparison: Comparison, fix: Fix) -> None:
    """Why the table still differs. No command is given as safe, since each would erase rows."""
    verdict, delete = comparison.verdict, _fix_command(task, "--delete")
    advice = verdict.advice = []
    verdict.commands = []
    if fix.replaced_all and not (fix.added_columns or fix.widened_columns):
        advice.append("Every row was replaced. If a column differs in each run, name it with --ignore-columns.")
    if fix.staying_rows:
        advice.append(_staying(task, fix.staying_rows, delete))
    if fix.may_have_doubles:
        advice.append("Some of them look like old versions of the rows that were added, so the table may hold both.")
    elif fix.staying_rows and fix.added_rows and not task.node.config.get("unique_key"):
        advice.append("Without a unique_key, a row that has changed is there in both of its versions.")
    if fix.staying_totals:
        advice.append(
            f"Not replaced: {counted(fix.staying_totals, 'row')} whose numbers would fall, as they do when an input has"
            f" expired part of what they sum up. If the inputs were meant to lose rows: `{delete}`"
        )
    if fix.moved_rows:
        advice.append(
            f"Not replaced: {counted(fix.moved_rows, 'row')} with one version inside what may be written and the other"
            " outside. Widen the window, or leave it out."
        )
    if any(batch["expired"] for batch in verdict.batches):
        advice.append("Expired batches were left as they are. Only --delete together with a window changes them.")
    if verdict.equal or not fix.has_written:
        return
    if NodeConfig.of(task.node.config).post_hooks:
        advice.append("The post-hooks ran after the fix. What they delete or change differs while the query gives it.")
    elif not (fix.staying_rows or fix.staying_totals or fix.moved_rows or verdict.batches or verdict.notes):
        advice.append("An input changed meanwhile, or a column differs in each run. Name that with --ignore-columns.")


def _staying(task: NodeTask, count: int, delete: str) -> str:
    below = (task.project.nodes[key] for key in task.project.descendants([task.node.unique_id]) - {task.node.unique_id})
    names = " ".join(sorted(node.selector for node in below if node.materialized == "incremental"))
    reach = f" That also deletes whatever the models below hold beyond their queries. To spare them: --exclude {names}"
    return (
        f"The query no longer gives {counted(count, 'row')} of the table. Such rows may be history that an input has"
        f" expired, so they stay. If they are wrong: `{delete}`{reach if names else ''}"
    )


def _obstacle(task: NodeTask, comparison: Comparison) -> str | None:
    """What must be changed before the table can take the query's values."""
    config = NodeConfig.of(task.node.config)
    if comparison.narrowed and config.has_contract and not comparison.contract_holds():
        return _WIDEN_CONTRACT
    adapts = config.on_schema_change in (SchemaChange.APPEND, SchemaChange.SYNC)
    if (comparison.narrowed and not adapts) or (
        comparison.lacks_columns and config.on_schema_change is SchemaChange.FAIL
    ):
        return "First set on_schema_change to append_new_columns, so that the columns can change."
    return None


def _fix_command(task: NodeTask, *flags: str, in_window: bool = True) -> str:
    """It compares what this command has compared."""
    arguments, words = task.project.workspace.invocation.arguments, ["--fix", *flags, "--select", task.node.selector]
    if ignored := arguments.get("ignore_columns"):
        words += ["--ignore-columns", *ignored]
    if task.request.window and in_window:
        words += ["--event-time-start", arguments["event_time_start"], "--event-time-end", arguments["event_time_end"]]
    return command(task.project, "verify", *words)


def add_descendants(task: NodeTask, verdict: Verdict) -> None:
    project, unique_id = task.project, task.node.unique_id
    reached = (project.nodes[found] for found in project.descendants([unique_id]) - {unique_id})
    verdict.descendants = sorted(node.label for node in reached if node.resource_type in ("model", "snapshot"))
    children = (project.nodes[found] for found in project.child_ids[unique_id])
    selectors = sorted(f"{child.selector}+" for child in children if child.resource_type == "model")
    # A fix goes on to the descendants by itself.
    if verdict.commands and selectors and verdict.commands != [_fix_command(task)] and task.node.is_microbatch:
        # A repair keeps what a descendant's inputs have expired, which a window or a full refresh would not.
        verdict.commands.append(run_command(project, "--repair", "--select", *selectors))

"""What a run, `status` and `plan` say of the rows that wait behind a watermark."""

from strate.execution.suggestions import command, run_command
from strate.execution.watermarks.model import WatchedModel
from strate.messages import counted
from strate.planning.watch import Obstacle, Waiting
from strate.sql.watermarks import Shape


def waiting_text(model: WatchedModel, waiting: Waiting) -> str:
    text = _late_rows_text(model, waiting)
    if not (mark := model.future_mark()):
        return text
    verify = command(model.task.project, "verify", "--select", model.task.node.selector)
    return (
        f"{text}\nThe watermark is in the future, at {mark}, so every new row arrives behind it. If that time is a"
        f" mistake, correct it in the source. `{verify}` then shows how to correct the table."
    )


def _late_rows_text(model: WatchedModel, waiting: Waiting) -> str:
    project, selector = model.task.project, model.task.node.selector
    rows, since = counted(waiting.rows, "row"), f" (from {waiting.earliest})" if waiting.earliest else ""
    found = f"{rows} behind its watermark {'is' if waiting.rows == 1 else 'are'} missing or out of date{since}."
    fix = f"`{command(project, 'verify', '--fix', '--select', selector)}`"
    see = f"To see the difference: `{command(project, 'verify', '--select', selector)}`"
    match waiting.obstacle:
        case None:
            return f"{found} To load the late rows: `{run_command(project, '--repair', '--select', f'{selector}+')}`"
        case Obstacle.NOT_REWOUND:
            takes_own = model.watermark.shape is Shape.ACCUMULATES
            resets = " That computes its running totals afresh, as a first build would." if takes_own else ""
            inputs = " or ".join(dict.fromkeys(each.name for each in model.inputs))
            return (
                f"at least {rows} of {inputs} arrived behind its watermark{since}. --repair cannot load late rows,"
                f" because {model.obstacle}. If its inputs still have all of their rows, {fix} mends it.{resets}"
            )
        case Obstacle.FALLS:
            return (
                f"{found} Writing them again would lower some totals, as it does when an input has expired rows that"
                f" they sum up. If its inputs still have all of their rows, {fix} mends it."
            )
        case Obstacle.EXPIRED:
            return (
                f"{found} An input has expired rows that the same totals were made from, so writing them again"
                f" would erase history. {see}"
            )
        case Obstacle.OTHER_IDS:
            return f"{found} The table has rows of the same times under other ids, so --repair could double them. {see}"
        case Obstacle.NO_KEY | Obstacle.AMBIGUOUS:
            return (
                f"{found} Without a key for each row, --repair could double some. {fix} adds the new versions. The old"
                " ones stay beside them unless you add --delete, which also removes history that its inputs have lost."
            )


def mended_text(model: WatchedModel, rows: int) -> str:
    """A plain run of a model below does not look at rows older than its `catch_up_days`."""
    project, node, built = model.task.project, model.task.node, model.task.warehouse.build_order.later
    below = (project.nodes[key] for key in project.descendants([node.unique_id]) - {node.unique_id})
    left = sorted(
        n.label for n in below if n.materialized == "incremental" and project.relation(n).key[1:] not in built
    )
    text = f"loaded {counted(rows, 'late row')}."
    repair = run_command(project, "--repair", "--select", f"{node.selector}+")
    return f"{text} To bring them to {', '.join(left)}: `{repair}`" if left else text

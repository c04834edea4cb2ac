"""A write that removes most of what it replaces is announced before the table changes."""

from strate.messages import Code, Log, counted


def announce_loss(log: Log, name: str, write: str, *, lost: int, replaced: int) -> None:
    """`write` is the subject of a sentence, such as `the full refresh`."""
    if 2 * lost > replaced:
        cause = "Check whether an input is half loaded, or has expired its old rows."
        text = f"{name}: {write} removes {lost:,} of the {counted(replaced, 'row')} that it replaces. {cause}"
        log.warn_or_stop(Code.LARGE_LOSS, text)

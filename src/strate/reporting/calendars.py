"""`status` in the terminal: a character for each batch, so that it reads without colour."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC
from functools import lru_cache
from itertools import groupby

from strate.execution.inspecting.marks import MarkStatus
from strate.execution.inspecting.status import AnyStatus, ModelStatus
from strate.messages import counted
from strate.planning.history import NEEDING_REPAIR, State
from strate.planning.windows import Calendar
from strate.reporting import marks

MARKS = {
    State.BUILT: "#",
    State.OPEN: "o",
    State.FAILED: "X",
    State.MISSING: ".",
    State.STALE: "!",
    State.UNRECORDED: "?",
}
_MEANINGS = {
    State.OPEN: " (built before its period ended)",
    State.STALE: " (its input has changed)",
    State.UNRECORDED: " (not built by strate)",
}
Paint = Callable[[str, str], str]


@lru_cache(maxsize=64)
def calendar_rows(calendar: Calendar, numbers: range) -> list[tuple[str, int, range]]:
    """Each row's title, the column of its first batch, and the positions of its batches."""

    def place(number: int) -> tuple[str, int]:
        start = calendar.start(number).astimezone(UTC if calendar.size == "hour" else calendar.zone)
        if calendar.size in ("hour", "day"):
            return (f"{start:%Y-%m-%d}", start.hour) if calendar.size == "hour" else (f"{start:%Y-%m}", start.day - 1)
        if calendar.size == "year":
            return f"{start.year // 10 * 10}s", start.year % 10
        return str(start.year), start.month - 1 if calendar.size == "month" else (start.timetuple().tm_yday - 1) // 7

    rows, position = [], 0
    for title, group in groupby(map(place, numbers), key=lambda found: found[0]):
        places = list(group)
        rows.append((title, places[0][1], range(position, position := position + len(places))))
    return rows


def notes(status: ModelStatus) -> Iterator[str]:
    if status.outdated:
        way_out = "A run with --repair prints the command that rebuilds them."
        yield f"{counted(status.outdated, 'batch')} came from an earlier version of the model. {way_out}"
    if status.unwatched_because:
        yield f"Not watched: {status.unwatched_because}, so a plain run does not notice late rows."
    if status.counts[State.UNRECORDED]:
        unrecorded = counted(status.counts[State.UNRECORDED], "batch")
        yield f"The ledger has no record of how {unrecorded} were built. `strate verify` compares them with the query."
    if status.expired:
        yield f"An input has expired the rows of {counted(status.expired, 'batch')}, so only this table has them."
    if any(status.counts[state] for state in NEEDING_REPAIR):
        yield f"To mend: {status.repair_command}"


def drawn(statuses: Iterable[AnyStatus], paint: Paint) -> Iterator[str]:
    """A text for each model, and then the legend."""
    ending, has_batches = "No incremental model is selected.", False
    for status in statuses:
        if isinstance(status, MarkStatus):
            lines = (f"  {note}\n" for note in marks.status_notes(status))
            yield f"{status.node.label}: {marks.status_headline(status)}\n{''.join(lines)}"
            ending = ending if has_batches else ""
            continue
        has_batches = True
        yield "\n".join(_lines(status, paint))
        ending = "  ".join(f"{paint(mark, state)} {state}{_MEANINGS.get(state, '')}" for state, mark in MARKS.items())
    if ending:
        yield ending


def _lines(status: ModelStatus, paint: Paint) -> Iterator[str]:
    counts = ", ".join(f"{count:,} {state}" for state, count in status.counts.items() if count)
    yield f"{status.node.label}, by {status.calendar.size}: {counts or 'no batch has begun'}"
    rows = [
        (title, column, status.states[where.start : where.stop])
        for title, column, where in calendar_rows(status.calendar, status.numbers)
    ]
    for state, group in groupby(rows, key=lambda row: row[2][0] if len(set(row[2])) == 1 else None):
        alike = list(group)
        # A long stretch in one state is one line.
        if state and len(alike) > 3:
            yield f"  {alike[0][0]} to {alike[-1][0]}  all {paint(state, state)}"
            continue
        for title, column, states in alike:
            drawing = "".join(paint(MARKS[state] * len(list(run)), state) for state, run in groupby(states))
            yield f"  {title}  {' ' * column}{drawing}"
    yield from (f"  {note}" for note in notes(status))
    yield ""

"""A watermark in words, for `status`, its page and `plan`."""

from collections.abc import Iterator
from datetime import UTC, datetime

from strate.execution.inspecting.marks import Mark, MarkStatus


def headline(mark: Mark) -> str:
    at = f", loaded up to {mark.value}" if mark.value else ""
    return f"watermark on {' and '.join(mark.filters)}{at}"


def notes(mark: Mark) -> Iterator[str]:
    if mark.last_run:
        yield f"Last run: {datetime.fromtimestamp(mark.last_run, UTC):%Y-%m-%d %H:%M} UTC."
    if mark.advice:
        yield mark.advice[0].upper() + mark.advice[1:]
        return
    yield "No run has looked for late rows yet." if mark.waiting_rows is None else "No late rows were found."
    if mark.unwatched_inputs:
        yield f"Late rows of {', '.join(mark.unwatched_inputs)} are not looked for. `strate verify` finds those."
    if mark.not_rewound_because:
        yield f"--repair cannot load its late rows, because {mark.not_rewound_because}."


def status_notes(status: MarkStatus) -> Iterator[str]:
    yield from notes(status.mark) if status.mark else [f"Not watched: {status.unwatched_because}."]


def status_headline(status: MarkStatus) -> str:
    return headline(status.mark) if status.mark else "incremental"

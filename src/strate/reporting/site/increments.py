"""What the site shows of an incremental model: its calendar or its watermark."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from strate.execution.inspecting.marks import MarkStatus
from strate.execution.inspecting.status import AnyStatus, ModelStatus
from strate.execution.suggestions import run_command
from strate.project.nodes import Project
from strate.reporting import marks
from strate.reporting.calendars import calendar_rows, notes

_MOST_BATCHES = 1100


def increments(project: Project, status: AnyStatus) -> dict[str, Any]:
    if isinstance(status, MarkStatus):
        headline = marks.status_headline(status)
        return {"headline": headline[0].upper() + headline[1:], "rows": [], "notes": list(marks.status_notes(status))}
    counts = ", ".join(f"{count:,} {state}" for state, count in status.counts.items() if count)
    older = max(0, len(status.numbers) - _MOST_BATCHES)
    hint = "`strate status --html` with --event-time-start and --event-time-end shows others."
    return {
        "headline": f"By {status.calendar.size}{': ' if counts else ''}{counts}",
        "rows": list(_rows(status, older)),
        "notes": [*notes(status), *[f"The last {_MOST_BATCHES:,} batches are drawn. {hint}"] * bool(older)],
        "command": run_command(project, "--select", f"{status.node.selector}+"),
    }


def _rows(status: ModelStatus, skipped: int) -> Iterator[dict[str, Any]]:
    calendar = status.calendar
    zone = UTC if calendar.size == "hour" else calendar.zone
    for title, column, positions in calendar_rows(calendar, status.numbers[skipped:]):
        batches = []
        for position in (skipped + each for each in positions):
            number, record = status.numbers[position], status.records[position]
            start, end = (bound.astimezone(zone).isoformat(timespec="minutes") for bound in calendar.batch(number))
            facts = record and record.rows, record and record.built_at
            batches.append((calendar.label(number), status.states[position], *facts, start, end))
        yield {"title": title, "column": column, "batches": batches}

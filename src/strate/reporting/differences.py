"""The text of `verify`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from strate.execution.inspecting.verifying import Verdict
from strate.messages import counted
from strate.reporting.answers import table

_MOST_BATCHES = 8
_ADVICE = {
    "stale": "Building again mends these: run their window. --repair finds them if a fingerprint changed.",
    "expired": "An input no longer has their rows, so building them again would erase history. --repair keeps them.",
    "slicing": "The SQL needs rows from outside the batch. Give the input an input window under meta.strate.",
}


def described(verdicts: Sequence[Verdict]) -> str:
    return "\n".join(line for verdict in verdicts for line in _lines(verdict)) or "No incremental model is selected."


def _kind(batch: Mapping[str, Any]) -> str:
    return "expired" if batch["expired"] else str(batch["cause"])


def _lines(verdict: Verdict) -> Iterator[str]:
    if verdict.equal:
        yield f"{verdict.name} equals its query."
        return
    counts = (
        f": {counted(verdict.missing_rows, 'row')} missing, {verdict.extra_rows:,} extra" if verdict.columns else ""
    )
    yield f"{verdict.name} does not equal its query{counts}."
    yield from (f"  {note}" for note in verdict.notes)
    for cause, advice in _ADVICE.items():
        if ids := [batch["id"] for batch in verdict.batches if _kind(batch) == cause]:
            more = f" and {len(ids) - _MOST_BATCHES} more" if len(ids) > _MOST_BATCHES else ""
            yield f"  {cause}: {', '.join(ids[:_MOST_BATCHES])}{more}. {advice}"
    if not verdict.batches and verdict.missing_rows + verdict.extra_rows:
        yield "  Earlier runs left other rows than the query gives now. --full-refresh rebuilds the table."
    for title, rows in (
        ("Missing from the table", verdict.missing_samples),
        ("Only in the table", verdict.extra_samples),
    ):
        if rows:
            yield f"  {title}, for example:"
            yield from (f"    {line}" for line in table(verdict.columns, rows).splitlines())

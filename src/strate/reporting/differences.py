"""The text of `verify`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from strate.execution.verifying.comparison import Fix, Verdict
from strate.execution.verifying.graph import Action, Fixed
from strate.messages import counted
from strate.reporting.answers import table

_MOST_BATCHES = 8
_NONE_SELECTED = "No incremental model is selected."
_ADVICE = {
    "stale": "These batches differ from what their query returns now.",
    "expired": "An input no longer has their rows, so building them again would erase history. --repair keeps them.",
    "slicing": "The SQL needs rows from outside the batch. Give the input an input window under meta.strate.",
}
_ACTIONS = {
    Action.REBUILT: "was rebuilt",
    Action.UP_TO_DATE: "needs nothing",
    Action.LEFT: "was left as it is",
    Action.SKIPPED: "was skipped",
    Action.FAILED: "could not be rebuilt",
}
_LEFT_OUT = {
    "no_event_time": "whose event time is NULL",
    "outside_batches": "outside every batch (before `begin`, or after now)",
    "unbuilt": "in batches that were never built",
    "outside_window": "outside the window",
}


def described(verdicts: Sequence[Verdict]) -> str:
    return "\n".join(line for verdict in verdicts for line in _lines(verdict)) or _NONE_SELECTED


def described_fix(fixed: Fixed) -> str:
    lines = [line for verdict in fixed.models for line in _fix_lines(verdict)]
    lines += [f"{each.name} {_ACTIONS[each.action]}. {each.reason}".rstrip() for each in fixed.descendants]
    return "\n".join(lines) or _NONE_SELECTED


def _fix_lines(verdict: Verdict) -> Iterator[str]:
    if not (fix := verdict.fix):
        yield f"{verdict.name} was not mended."
        yield from (f"  {line}" for note in verdict.notes for line in note.splitlines())
        return
    if fix.has_written:
        kept = f" The old rows are in {fix.kept_in}." if fix.kept_in else ""
        yield f"{verdict.name}: {_written(fix)}.{kept}"
    yield from _lines(verdict)


def _written(fix: Fix) -> str:
    rows = (("added", fix.added_rows), ("replaced", fix.replaced_rows), ("deleted", fix.deleted_rows))
    columns = (("added", fix.added_columns), ("widened", fix.widened_columns))
    parts = [f"{verb} the column {name}" for verb, names in columns for name in names]
    return ", ".join([*parts, *(f"{verb} {counted(count, 'row')}" for verb, count in rows if count)])


def _kind(batch: Mapping[str, Any]) -> str:
    return "expired" if batch["expired"] else str(batch["cause"])


def _lines(verdict: Verdict) -> Iterator[str]:
    if not verdict.equal:
        yield from _differences(verdict)
    elif verdict.left_out:
        yield f"{verdict.name} has no difference in the rows that were compared."
    else:
        yield outcome(verdict)
    for key, count in verdict.left_out.items():
        side, _, reason = key.partition("_")
        yield f"  Left out: {counted(count, 'row')} of the {side} {_LEFT_OUT[reason]}."
    if verdict.ignored_columns:
        yield f"  Left out: the values of {', '.join(verdict.ignored_columns)}."
    if verdict.descendants:
        yield f"  The difference reaches {', '.join(verdict.descendants)}."
    yield from (f"  {advice}" for advice in verdict.advice)
    if verdict.commands:
        stale = (batch for batch in verdict.batches if _kind(batch) == "stale")
        fewer = sum(max(0, batch["extra_rows"] - batch["missing_rows"]) for batch in stale)
        caution = f", once you are sure that the inputs were meant to lose {counted(fewer, 'row')}" if fewer else ""
        yield f"  To mend it{caution}:"
        yield from (f"    `{command}`" for command in verdict.commands)


def outcome(verdict: Verdict) -> str:
    if verdict.equal:
        return f"{verdict.name} equals its query."
    if not verdict.columns:
        return f"{verdict.name} could not be compared with its query."
    counts = f"{counted(verdict.missing_rows, 'row')} missing, {verdict.extra_rows:,} extra"
    return f"{verdict.name} does not equal its query: {counts}."


def _differences(verdict: Verdict) -> Iterator[str]:
    yield outcome(verdict)
    yield from (f"  {line}" for note in verdict.notes for line in note.splitlines())
    for cause, advice in _ADVICE.items():
        if ids := [batch["id"] for batch in verdict.batches if _kind(batch) == cause]:
            more = f" and {len(ids) - _MOST_BATCHES} more" if len(ids) > _MOST_BATCHES else ""
            yield f"  {cause}: {', '.join(ids[:_MOST_BATCHES])}{more}. {advice}"
    for title, rows in (
        ("Missing from the table", verdict.missing_samples),
        ("Only in the table", verdict.extra_samples),
    ):
        if rows:
            yield f"  {title}, for example:"
            yield from (f"    {line}" for line in table(verdict.columns, rows).splitlines())

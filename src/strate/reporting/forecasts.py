"""The text of `plan`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import astuple

from strate.execution.inspecting.costs import Cost
from strate.execution.inspecting.forecasting import Forecast, Input
from strate.messages import counted
from strate.planning.skipping import Extent
from strate.reporting import marks
from strate.reporting.savings import NOT_SKIPPED

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")


def described(plans: Sequence[Forecast]) -> str:
    lines = [line for plan in plans for line in _lines(plan)]
    if sum(plan.write != "view" and any(astuple(plan.cost)) for plan in plans) > 1:
        columns = zip(*(astuple(plan.cost) for plan in plans), strict=True)
        totals: list[Any] = [
            sum(known) if (known := [v for v in column if v is not None]) else None for column in columns
        ]
        lines.append(f"Together they read {_amount(Cost(*totals))}, as far as is known.")
    return "\n".join(lines) or "No model is selected."


def _lines(plan: Forecast) -> Iterator[str]:
    if plan.error:
        yield f"{plan.name}: cannot run. {plan.error}"
        return
    if plan.work == Extent.UNCHANGED or plan.resource_type != "model":
        yield f"{plan.name}: {plan.write}, {plan.work}, because {plan.because}"
        return
    is_batched = plan.fusion != "none" or plan.unfused_because
    batches = (
        f", {counted(len(plan.batches), 'batch')} in {counted(plan.statements, 'statement')}" if is_batched else ""
    )
    yield f"{plan.name}: {plan.write.replace('_', ' ')}{batches}{f' ({plan.fusion})' if plan.fusion != 'none' else ''}"
    if plan.work:
        yield f"  {plan.work if plan.write in ('view', 'table') else NOT_SKIPPED}, because {plan.because}"
    counts = Counter(batch["reason"] for batch in plan.batches)
    yield from (f"  {counts[reason]} {reason}: {text}" for reason, text in plan.reasons.items())
    if plan.kept:
        yield f"  {len(plan.kept)} kept, since an input no longer has their rows"
    if plan.write not in ("view", "table"):
        yield f"  steps: {'; '.join(plan.steps)}"
    if plan.watermark:
        yield f"  {marks.headline(plan.watermark)}"
        yield from (f"    {note}" for note in marks.notes(plan.watermark))
    if plan.unwatched_because:
        yield f"  not watched: {plan.unwatched_because}"
    if plan.unfused_because:
        yield f"  not fused, because {plan.unfused_because}"
    for found in plan.inputs:
        how = "by window" if found.filtered else f"whole, {plan.statements} times" if plan.statements > 1 else "whole"
        yield f"  reads {found.name} {how}: {_amount(found)}"
        if found.saving:
            saved = Cost(rows=found.saving) if found.bytes is None else Cost(bytes=found.saving)
            yield f"    If it holds events, an event_time on it would save about {_amount(saved)}."
    if plan.write != "view":
        beside = f"; a full refresh {_amount(plan.full_refresh)}" if plan.full_refresh else ""
        yield f"  in all {_amount(plan.cost)}{beside}"
    if plan.watching:
        yield f"  watching for late rows reads {_amount(plan.watching)} more; meta.strate.watch turns it off"


def _amount(read: Input | Cost) -> str:
    if read.rows is not None:
        return counted(read.rows, "row")
    if read.bytes is None:
        return "not known"
    power = min(max(read.bytes.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    size = f"{read.bytes / 1024**power:,.{1 if power else 0}f} {_UNITS[power]}"
    partitions = "" if read.partitions is None else f" in {counted(read.partitions, 'partition')}"
    price = f" (${read.price:,.2f})" if isinstance(read, Cost) and read.price is not None else ""
    return size + partitions + price

"""The times that flags give."""

import re
from datetime import UTC, datetime, timedelta

from strate.errors import StrateError
from strate.project.values import aware, read_moment
from strate.project.yaml_text import parse_yaml

_RELATIVE = re.compile(r"\s*(\d{1,6})\s*(hour|day|week|month|year)s?\s*", re.IGNORECASE | re.ASCII)


def clock(as_of: str | None) -> datetime:
    return aware(read_moment(as_of, "--as-of")).astimezone(UTC) if as_of else datetime.now(UTC)


def requested_window(start: str | None, end: str | None) -> tuple[datetime, datetime] | None:
    """Without a zone, the bounds are read in each model's own."""
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise StrateError("--event-time-start and --event-time-end go together.", hint="Pass both.")
    return _ordered(read_moment(start, "--event-time-start"), read_moment(end, "--event-time-end"))


def sample_window(sample: object, now: datetime) -> tuple[datetime, datetime] | None:
    if sample is None:
        return None
    if isinstance(sample, str) and (relative := _RELATIVE.fullmatch(sample)):
        return _ordered(_earlier(now, int(relative[1]), relative[2].lower()), now)
    if isinstance(sample, str) and "start" in sample:
        sample = parse_yaml(sample, "--sample")
    if not isinstance(sample, dict) or not {"start", "end"} <= sample.keys():
        raise StrateError(
            f"--sample is '{sample}'.", hint="""Write "3 days", or "{start: 2024-01-01, end: 2024-01-08}"."""
        )
    return _ordered(read_moment(sample["start"], "The sample's start"), read_moment(sample["end"], "The sample's end"))


def _earlier(now: datetime, count: int, unit: str) -> datetime:
    try:
        if unit not in ("month", "year"):
            return now - timedelta(**{f"{unit}s": count})
        year, month = divmod(now.year * 12 + now.month - 1 - count * (12 if unit == "year" else 1), 12)
        return now.replace(year, month + 1, min(now.day, 28))
    except (OverflowError, ValueError):
        raise StrateError(f"--sample reaches {count} {unit}s back, before the calendar starts.") from None


def _ordered(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    if aware(start) >= aware(end):
        raise StrateError(f"The window starts at {start} and ends at {end}.", hint="The start must be before the end.")
    return start, end

"""Stops a template that does not end. Only its own thread's processor time counts, and not that of its queries."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from strate.errors import StrateError

VARIABLE = "STRATE_TEMPLATE_SECONDS"
_SECONDS = 10.0
# Reading the clock costs as much as several steps do.
_is_due = cycle([False] * 60 + [True]).__next__


class _Clock(threading.local):
    depth = 0
    """How many templates the thread is inside."""
    started: float | None = None
    """Set at the first look, so that a short template never reads the clock."""


_clock = _Clock()


def enter() -> None:
    _clock.depth += 1


def leave() -> None:
    _clock.depth -= 1
    if not _clock.depth:
        _clock.started = None


def step() -> None:
    """Call it for each turn of a loop and each call."""
    if not _is_due() or not _clock.depth:
        return
    if _clock.started is None:
        _clock.started = time.thread_time()
    elif time.thread_time() - _clock.started > (seconds := _limit()):
        cause = f"The template was stopped after computing for {seconds:g} seconds, since it may never end."
        hint = f"Look for a loop or a recursion that does not stop. If it only needs longer, set {VARIABLE}."
        raise StrateError(cause, hint=hint)


@contextmanager
def paused() -> Iterator[None]:
    """Around a query, which an embedded database works on in the calling thread."""
    before = None if _clock.started is None else time.thread_time()
    try:
        yield
    finally:
        if before is not None and _clock.started is not None:
            _clock.started += time.thread_time() - before


def in_steps(function: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    """For an iterator without end, which a filter such as `list` could drain with no loop in the template."""

    def counted(*args: Any, **kwargs: Any) -> Iterator[Any]:
        for item in function(*args, **kwargs):
            step()
            yield item

    return counted


def _limit() -> float:
    try:
        return float(os.environ.get(VARIABLE) or _SECONDS)
    except ValueError:
        raise StrateError(f"{VARIABLE} is '{os.environ[VARIABLE]}'.", hint="Give a number of seconds.") from None

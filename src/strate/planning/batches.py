"""Which batches of a microbatch model a run builds, and why."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

import msgspec

from strate.planning.facts import TableFacts
from strate.planning.history import NEEDING_REPAIR, History, State, Summary, moment_at, numbers_in
from strate.planning.request import Request
from strate.planning.schedule import Schedule
from strate.planning.states import batch_states, known_expired


class Reason(StrEnum):
    FIRST_BUILD = "first-build"
    FULL_REFRESH = "full-refresh"
    REQUESTED = "requested"
    CURRENT = "current"
    LOOKBACK = "lookback"
    CATCH_UP = "catch-up"
    OPEN = "open"
    MISSING = "missing"
    FAILED = "failed"
    STALE = "stale"


REPAIRS = frozenset({Reason.MISSING, Reason.FAILED, Reason.STALE})
UNASKED = frozenset({Reason.OPEN, Reason.CATCH_UP, *REPAIRS})
"""The user did not ask for these by name, so they must not erase what a source no longer has."""
_RECENT = (Reason.CURRENT, Reason.LOOKBACK)


class BatchPlan(msgspec.Struct, frozen=True):
    reasons: Mapping[int, Reason]
    """Why each batch runs, by its number, in order."""
    kept: tuple[int, ...] = ()
    """Batches that are left alone because an input no longer has their rows."""
    erased: tuple[int, ...] = ()
    """Expired batches that are built all the same, as in dbt."""
    states: Mapping[int, State] = {}
    """For a repair, the state of every batch in scope."""


def scope(schedule: Schedule, request: Request) -> range:
    """The batches that the table should hold, within the command's window if it has one."""
    retained = schedule.retained(request.now)
    asked = schedule.requested(*request.window) if request.window else retained
    start = max(retained.start, asked.start)
    return range(start, max(start, min(retained.stop, asked.stop)))


def plan_batches(schedule: Schedule, facts: TableFacts, request: Request) -> BatchPlan:
    is_repair = request.repair and not request.resumed
    states = batch_states(schedule.calendar, scope(schedule, request), facts) if is_repair else {}
    wanted, found = _wanted(schedule, facts, request, states), facts.assessment
    if not facts.expired:
        return BatchPlan(wanted, states=states)
    endangered = sorted(facts.expired & wanted.keys())
    # Under --repair the lookback keeps history too.
    yields = (Reason.CURRENT,) if request.repair else _RECENT
    kept = dict.fromkeys(number for number in endangered if wanted[number] not in yields)
    reasons = {number: reason for number, reason in wanted.items() if number not in kept}
    # A recent batch may lose its few rows for good reasons, but not together with older ones.
    is_mass_loss = bool(found.held - reasons.keys())
    erased = tuple(n for n in endangered if n in reasons and (n in found.expired or is_mass_loss))
    spared = (found.expired & found.settled) - reasons.keys() if is_repair else ()
    return BatchPlan(reasons, tuple(sorted({*kept, *spared})), erased, states)


def names_its_batches(request: Request) -> bool:
    """Whether the user chose every batch, so that each is built whatever its inputs have lost."""
    return request.full_refresh or bool(request.window and not (request.repair or request.is_sample))


def _wanted(schedule: Schedule, facts: TableFacts, request: Request, states: Mapping[int, State]) -> dict[int, Reason]:
    calendar, now, history = schedule.calendar, request.now, facts.history
    if request.resumed:
        failed = (number for window in request.resumed.failed for number in calendar.numbers(window))
        return dict.fromkeys(sorted(failed), Reason.FAILED)
    if request.window and not (request.repair and history):
        return dict.fromkeys(schedule.requested(*request.window), Reason.REQUESTED)
    if history is None:
        return dict.fromkeys(schedule.until(now), Reason.FULL_REFRESH if request.full_refresh else Reason.FIRST_BUILD)
    repairs = {number: Reason(state) for number, state in states.items() if state in NEEDING_REPAIR}
    if request.window:
        return repairs
    recent = schedule.recent(now)
    waited = dict.fromkeys(facts.assessment.waiting.intersection(schedule.catchable(now)), Reason.CATCH_UP)
    reasons = waited | repairs | _left_over(schedule, now, history, facts.taken_over_at)
    reasons |= {number: Reason.CURRENT if number == recent[-1] else Reason.LOOKBACK for number in recent}
    return dict(sorted(reasons.items()))


def _left_over(schedule: Schedule, now: datetime, history: History, taken_over_at: int | None) -> dict[int, Reason]:
    """What earlier plain runs left unfinished, and what the runs that never happened would have built."""
    calendar, summary = schedule.calendar, history.summary or Summary(last_plain_run=taken_over_at)
    reasons: dict[int, Reason] = {}
    if summary.last_plain_run is not None:
        reasons |= dict.fromkeys(schedule.skipped(moment_at(summary.last_plain_run), now), Reason.CATCH_UP)
    unfinished = (record[:2] for record in history.records.values() if record.awaits_plain_run)
    reasons |= dict.fromkeys(numbers_in(calendar, unfinished) - known_expired(calendar, history), Reason.OPEN)
    reasons |= dict.fromkeys(history.unfinished(calendar, summary.pending), Reason.FAILED)
    retained = schedule.retained(now)
    return {number: reason for number, reason in reasons.items() if number in retained}

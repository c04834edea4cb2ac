"""Which batches a command builds: the Plan, made from what the survey finds."""

from strate.planning.plan import UNASKED, Plan, Request, plan_batches
from strate.running.ledger.expiry import expired, has_lost_input
from strate.running.ledger.survey import Survey
from strate.running.run import Run


def request_for(run: Run, survey: Survey) -> Request:
    existing = run.session.find(run.project.relation(survey.node))
    replaces = bool(existing and (run.fully_refreshes(survey.node) or not existing.is_table))
    repairs = run.options.repair or (survey.settings.repair and run.window is None)
    return Request(run.now, run.window, replaces, repairs and not (run.options.empty or run.sample))


def plan_for(survey: Survey, request: Request) -> Plan:
    history = None if request.full_refresh else survey.history
    # `plan` never scans where that costs money, so there it goes by the ledger alone.
    may_scan = not (survey.run.options.which == "plan" and survey.run.warehouse.capabilities.bills)
    scans = request.repair and history is not None and not request.retried
    reasons = plan_batches(
        survey.schedule, request, history, survey.states(survey.scope(), scan=may_scan) if scans else {}
    ).reasons
    asked_for = request.retried and request.window and not request.repair
    unasked = [number for number, reason in reasons.items() if reason in UNASKED and not asked_for]
    if request.repair:
        unasked += [n for n, reason in reasons.items() if reason == "lookback" and has_lost_input(survey, n)]
    kept = expired(survey, unasked) if history is not None and may_scan else set()
    return Plan({number: reason for number, reason in reasons.items() if number not in kept}, sorted(kept))

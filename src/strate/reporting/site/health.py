"""What is wrong with the data, from the last results and the ledger, and the command that mends each."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from math import inf
from typing import NamedTuple

from strate.execution.events import FAILED, Status
from strate.execution.inspecting.marks import MarkStatus
from strate.execution.inspecting.status import AnyStatus
from strate.execution.suggestions import command, run_command
from strate.execution.testing.freshness import has_freshness
from strate.messages import counted
from strate.planning.history import NEEDING_REPAIR, State
from strate.project.nodes import REFERABLE, TESTS, UNSTORED, Node, Project
from strate.reporting.history import Entry, PastResult
from strate.reporting.site.facts import Facts

_DAY = 24 * 60 * 60
OLD_AFTER_SECONDS = 2 * _DAY
"""An older run, check or page says nothing of today."""

Results = Mapping[str, Sequence[PastResult]]
"""Those of each node, newest first."""


class Kind(StrEnum):
    """In the order in which they are shown."""

    FAILED = "failed"
    HELD_BACK = "held back"
    LATE = "late"
    STALE = "stale"
    WARNING = "warning"
    NOT_WATCHED = "not watched"


class Finding(NamedTuple):
    kind: Kind
    unique_id: str
    text: str
    command: str | None


def findings(project: Project, results: Results, facts: Facts) -> list[Finding]:
    # A result no longer counts if its node has since been changed so that no command could replace it.
    ran = [node for node in project.nodes.values() if node.unique_id in results and _can_run(node)]
    latest = {node.unique_id: results[node.unique_id][0].entry for node in ran}
    found = [each for node in ran for each in _of_result(project, node, latest)]
    harmed = {each.unique_id for each in found if each.kind in (Kind.FAILED, Kind.HELD_BACK)}
    stopped = harmed | project.descendants(harmed)
    for node in ran:
        if is_built(node) and node.unique_id not in stopped:
            found += _of_age(project, node, results, facts)
    for status in facts.statuses:
        found += _of_status(project, status)
    for unique_id, why in facts.unread.items():
        found.append(Finding(Kind.NOT_WATCHED, unique_id, f"Its state could not be read. {why}", None))
    for unique_id in facts.incomplete:
        text = "A dry run built it, so it lacks rows."
        found.append(Finding(Kind.STALE, unique_id, text, _build(project, project.nodes[unique_id])))
    for source in filter(has_freshness, project.of_type("source")):
        found += _of_last_check(project, source, results)
    return sorted(found, key=lambda each: (list(Kind).index(each.kind), each.unique_id))


def is_built(node: Node) -> bool:
    """Whether a build gives it a table or a view."""
    return node.resource_type in REFERABLE and _can_run(node)


def _can_run(node: Node) -> bool:
    return has_freshness(node) if node.resource_type == "source" else not (node.is_ephemeral or node.is_empty)


def _of_age(project: Project, node: Node, results: Results, facts: Facts) -> Iterator[Finding]:
    """For a node that nothing has stopped."""
    key, entry = node.unique_id, results[node.unique_id][0].entry

    def was_built_since(built: str, other: str) -> bool:
        """Since the other last ran, if it ever did. A run that found a node unchanged has not built it."""
        builds = (each.runs_ago for each in results.get(built, ()) if each.entry.status is Status.SUCCESS)
        return next(builds, inf) < (results[other][0].runs_ago if other in results else inf)

    if entry.status is Status.SKIPPED:
        yield Finding(Kind.STALE, key, f"Its last run skipped it. {entry.message or ''}", _build(project, node))
        return
    if key in facts.absent:
        yield Finding(Kind.FAILED, key, "Its table does not exist any more.", _build(project, node))
    # Models may run on different schedules, so these are only warnings.
    if node.materialized != "view" and (
        newer := [p.label for p in project.tables_read(node, UNSTORED) if was_built_since(p.unique_id, key)]
    ):
        yield Finding(Kind.WARNING, key, f"It has not run since {', '.join(newer)} was built.", _build(project, node))
    if any(was_built_since(key, child) for child in project.child_ids[key] if child.startswith("test.")):
        yield Finding(Kind.WARNING, key, "Some of its tests have not run since it was built.", _test(project, node))


def _of_last_check(project: Project, source: Node, results: Results) -> Iterator[Finding]:
    key, now = source.unique_id, project.workspace.invocation.started_at.timestamp()
    if key not in results:
        yield Finding(Kind.NOT_WATCHED, key, "No check of its freshness is known.", _check(project, source))
    elif (last := results[key][0]).entry.status is Status.PASS and now - last.at > OLD_AFTER_SECONDS:
        text = f"Its freshness was last checked {counted(int(now - last.at) // _DAY, 'day')} ago."
        yield Finding(Kind.NOT_WATCHED, key, text, _check(project, source))


def subjects(project: Project, test: Node) -> list[Node]:
    """The nodes that a test is about."""
    declared_on = project.nodes.get(test.details.get("attached_node") or "")
    return [declared_on] if declared_on else project.parents(test)


def _of_result(project: Project, node: Node, latest: Mapping[str, Entry]) -> Iterator[Finding]:
    entry, message = latest[node.unique_id], latest[node.unique_id].message or ""
    if entry.status not in (*FAILED, Status.WARN):
        return
    if node.resource_type == "source":
        is_late = entry.status is not Status.RUNTIME_ERROR
        text = (
            f"It is late: {message}. Load it, check again, and build what reads it."
            if is_late
            else f"Its freshness is not known. {message}"
        )
        yield Finding(Kind.LATE if is_late else Kind.FAILED, node.unique_id, text, _check(project, node))
    elif node.resource_type in TESTS:
        about = subjects(project, node)
        # The model that a test held back says so itself, and its table never had those rows.
        if not any(key in latest and latest[key].is_held_back for key in node.depends_on):
            kind, verb = (Kind.WARNING, "warns") if entry.status is Status.WARN else (Kind.FAILED, "fails")
            text = f"The test {node.label} {verb}. {message}"
            yield from (Finding(kind, each.unique_id, text, _build(project, each)) for each in about)
            if not about:
                yield Finding(kind, node.unique_id, text, _test(project, node))
    elif node.resource_type in ("operation", "function"):
        yield Finding(Kind.FAILED, node.unique_id, f"{node.label} failed. {message}", command(project, "build"))
    elif node.resource_type in REFERABLE:
        audit = ["--audit"] if entry.is_held_back else []
        kind = Kind.HELD_BACK if entry.is_held_back else Kind.FAILED
        yield Finding(kind, node.unique_id, message, _build(project, node, *audit))


def _of_status(project: Project, status: AnyStatus) -> Iterator[Finding]:
    node = status.node
    if status.unwatched_because:
        text = f"A late row would go unnoticed: {status.unwatched_because}."
        yield Finding(Kind.NOT_WATCHED, node.unique_id, text, command(project, "verify", "--select", node.selector))
    if isinstance(status, MarkStatus):
        if (mark := status.mark) and mark.advice:
            repair = (
                None if mark.not_rewound_because else run_command(project, "--repair", "--select", f"{node.selector}+")
            )
            yield Finding(Kind.LATE, node.unique_id, mark.advice[0].upper() + mark.advice[1:], repair)
    elif wrong := [f"{count:,} {state}" for state in NEEDING_REPAIR if (count := status.counts[state])]:
        kind = Kind.FAILED if status.counts[State.FAILED] else Kind.STALE
        yield Finding(kind, node.unique_id, f"Batches need building: {', '.join(wrong)}.", status.repair_command)


def _build(project: Project, node: Node, *flags: str) -> str:
    return command(project, "build", *flags, "--select", f"{node.selector}+")


def _test(project: Project, node: Node) -> str:
    return command(project, "test", "--select", node.selector)


def _check(project: Project, source: Node) -> str:
    return command(project, "source", "freshness", "--select", source.selector)

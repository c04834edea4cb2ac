"""What is wrong with the data, from the last results and the ledger, and the command that mends each."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from itertools import dropwhile
from math import inf
from typing import NamedTuple

from strate.execution.events import FAILED, Status
from strate.execution.inspecting.marks import MarkStatus
from strate.execution.inspecting.status import AnyStatus, ModelStatus
from strate.execution.suggestions import command, run_command
from strate.execution.testing.freshness import has_freshness
from strate.messages import counted
from strate.planning.history import NEEDING_REPAIR, State, moment_at
from strate.project.nodes import REFERABLE, TESTS, UNSTORED, Node, Project
from strate.reporting.history import COMPARED, PastResult, Run, results_by_node
from strate.reporting.site.facts import Facts

_MOST_SELECTED = 20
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
    NOTE = "note"


class Finding(NamedTuple):
    kind: Kind
    unique_id: str
    text: str
    command: str | None


def findings(project: Project, runs: Sequence[Run], facts: Facts) -> list[Finding]:
    results = results_by_node(runs)
    # A result no longer counts if its node has since been changed so that no command could replace it.
    ran = [node for node in project.nodes.values() if node.unique_id in results and _can_run(node)]
    latest = {node.unique_id: results[node.unique_id][0] for node in ran}
    found = [each for node in ran for each in _of_result(project, node, latest)]
    harmed = {each.unique_id for each in found if each.kind in (Kind.FAILED, Kind.HELD_BACK)}
    stopped = harmed | project.descendants(harmed)
    for node in ran:
        if is_built(node) and node.unique_id not in stopped:
            found += _of_age(project, node, results, facts)
    for status in facts.statuses:
        key = status.node.unique_id
        found += _of_status(project, status, has_failed=key in latest and latest[key].entry.status in FAILED)
        found += _of_comparison(project, status.node, results)
    for run in runs:
        found += [] if run.is_finished else _of_unfinished(project, run)
    for unique_id, why in facts.unread.items():
        found.append(Finding(Kind.NOT_WATCHED, unique_id, f"Its state could not be read. {why}", None))
    for unique_id in facts.incomplete:
        text = "A dry run (--empty or --sample) built it last, so it lacks rows."
        found.append(Finding(Kind.STALE, unique_id, text, _build(project, project.nodes[unique_id])))
    for source in filter(has_freshness, project.of_type("source")):
        found += _of_last_check(project, source, results)
    if "--audit" in next((run.flags for run in runs if run.command == "build" and not run.id), ()):
        found = list(map(_audited, found))
    return sorted(found, key=lambda each: (list(Kind).index(each.kind), each.unique_id))


def _audited(finding: Finding) -> Finding:
    """If the project's builds are audited, the command that mends must not publish what they would hold back."""
    words = (finding.command or "").split(" ")
    is_unaudited = words[1:2] == ["build"] and "--audit" not in words
    return finding._replace(command=" ".join([*words[:2], "--audit", *words[2:]])) if is_unaudited else finding


def is_built(node: Node) -> bool:
    """Whether a build gives it a table or a view."""
    return node.resource_type in REFERABLE and _can_run(node)


def _can_run(node: Node) -> bool:
    return has_freshness(node) if node.resource_type == "source" else not (node.is_ephemeral or node.is_empty)


def _of_age(project: Project, node: Node, results: Results, facts: Facts) -> Iterator[Finding]:
    """For a node that nothing has stopped."""
    key, last = node.unique_id, results[node.unique_id][0]

    def was_built_since(built: str, other: str) -> bool:
        """Since the other last ran, if it ever did. A run that found a node unchanged has not built it."""
        builds = (each.runs_ago for each in results.get(built, ()) if each.entry.status is Status.SUCCESS)
        return next(builds, inf) < (results[other][0].runs_ago if other in results else inf)

    if last.entry.status is Status.SKIPPED:
        text = f"Its last run did not build it. {last.entry.message or ''}"
        yield Finding(Kind.STALE, key, text, _build(project, node, *last.flags))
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
        yield Finding(Kind.WARNING, key, text, _check(project, source))


def _of_comparison(project: Project, node: Node, results: Results) -> Iterator[Finding]:
    """What `verify` found holds until it looks again, or the table is built afresh."""
    last = next(iter(results.get(COMPARED + node.unique_id, ())), None)
    if not last or last.entry.status is Status.PASS:
        return
    later = (each for each in results.get(node.unique_id, ()) if each.runs_ago < last.runs_ago)
    built = [each for each in later if each.entry.status is Status.SUCCESS]
    if any("--full-refresh" in each.flags for each in built):
        return
    kind = Kind.NOTE if last.entry.status is Status.WARN else Kind.WARNING if built else Kind.FAILED
    since = " It has run since, which may not have mended that." if built else ""
    text = f"`verify` found that {last.entry.message}{since} This compares it again, and says how to mend it:"
    yield Finding(kind, node.unique_id, text, command(project, "verify", "--select", node.selector))


def _of_unfinished(project: Project, run: Run) -> Iterator[Finding]:
    known = (project.nodes[entry.unique_id] for entry in run.entries if entry.unique_id in project.nodes)
    if nodes := sorted(filter(is_built, known), key=lambda node: node.label):
        began = f"`{' '.join(('strate', run.command, *run.flags))}` began at {moment_at(run.at):%Y-%m-%d %H:%M} UTC"
        text = (
            f"{began} and has not finished. It was to build {counted(len(nodes), 'node')} that no run has built since."
        )
        select = ["--select", *(node.selector for node in nodes)]
        # A full refresh or a window must not reach a node that the run had left out.
        words = [*run.flags, *select] if len(nodes) <= _MOST_SELECTED else []
        yield Finding(Kind.FAILED, "", text, command(project, "build", *words))


def subjects(project: Project, test: Node) -> list[Node]:
    """The nodes that a test is about."""
    declared_on = project.nodes.get(test.details.get("attached_node") or "")
    return [declared_on] if declared_on else project.parents(test)


def _of_result(project: Project, node: Node, latest: Mapping[str, PastResult]) -> Iterator[Finding]:
    *_, entry, flags = latest[node.unique_id]
    message = entry.message or ""
    yield from (Finding(Kind.WARNING, node.unique_id, text, None) for text in entry.warnings)
    if entry.status not in (*FAILED, Status.WARN):
        return
    if node.resource_type == "source":
        is_late = entry.status is not Status.RUNTIME_ERROR
        text = (
            f"It is late: {message}. Once it is loaded, check it again, and then build what reads it."
            if is_late
            else f"Its freshness is not known. {message}"
        )
        yield Finding(Kind.LATE if is_late else Kind.FAILED, node.unique_id, text, _check(project, node))
    elif node.resource_type in TESTS:
        about = subjects(project, node)
        # The model that a test held back says so itself, and its table never had those rows.
        if not any(key in latest and latest[key].entry.is_held_back for key in node.depends_on):
            kind, verb = (Kind.WARNING, "warns") if entry.status is Status.WARN else (Kind.FAILED, "fails")
            text = f"The test {node.label} {verb}. {message}"
            for each in about:
                # A plain run would not load again a row that has been corrected in the source.
                repair = ["--repair"] if each.materialized == "incremental" else []
                yield Finding(kind, each.unique_id, text, _build(project, each, *repair))
            if not about:
                yield Finding(kind, node.unique_id, text, _test(project, node))
    elif node.resource_type in ("operation", "function"):
        yield Finding(Kind.FAILED, node.unique_id, f"{node.label} failed. {message}", command(project, "build"))
    elif node.resource_type in REFERABLE:
        audit = ["--audit"] if entry.is_held_back and "--audit" not in flags else []
        kind = Kind.HELD_BACK if entry.is_held_back else Kind.FAILED
        yield Finding(kind, node.unique_id, message, _build(project, node, *audit, *flags))


def _of_status(project: Project, status: AnyStatus, *, has_failed: bool) -> Iterator[Finding]:
    """If its last run `has_failed`, that finding stands for the batches too."""
    node, repair = status.node, _build(project, status.node, "--repair")
    if status.unwatched_because:
        text = f"A late row would go unnoticed: {status.unwatched_because}."
        yield Finding(Kind.NOT_WATCHED, node.unique_id, text, command(project, "verify", "--select", node.selector))
    if isinstance(status, MarkStatus):
        if (mark := status.mark) and mark.advice:
            # `build` also runs the tests.
            text = mark.advice.removesuffix(f" `{run_command(project, '--repair', '--select', f'{node.selector}+')}`")
            yield Finding(
                Kind.LATE, node.unique_id, text[0].upper() + text[1:], repair if text != mark.advice else None
            )
        return
    if has_failed:
        return
    if wrong := _wrong_batches(status, project.workspace.invocation.started_at):
        parts = (
            f"{len(numbers):,} {state} ({status.calendar.describe(numbers, 2)})" for state, numbers in wrong.items()
        )
        kind = Kind.FAILED if State.FAILED in wrong else Kind.STALE
        yield Finding(kind, node.unique_id, f"These batches need building: {', '.join(parts)}.", repair)
    if status.outdated:
        text = f"{counted(status.outdated, 'batch')} came from an earlier version of its SQL. This says how to rebuild:"
        yield Finding(Kind.NOTE, node.unique_id, text, repair)


def _wrong_batches(status: ModelStatus, now: datetime) -> dict[State, list[int]]:
    """A batch that began after the last run, and less than a day ago, is only waiting for the next run."""

    def is_waiting(batch: tuple[int, State]) -> bool:
        return batch[1] is State.MISSING and (now - status.calendar.start(batch[0])).total_seconds() < _DAY

    due = list(dropwhile(is_waiting, zip(reversed(status.numbers), reversed(status.states), strict=True)))
    found = {wanted: [number for number, state in reversed(due) if state is wanted] for wanted in NEEDING_REPAIR}
    return {state: numbers for state, numbers in found.items() if numbers}


def _build(project: Project, node: Node, *flags: str) -> str:
    """A full refresh or a window could erase history downstream, so it goes no further than the node."""
    selector = f"{node.selector}+" if {*flags} <= {"--audit", "--warn-error", "--repair"} else node.selector
    return command(project, "build", *flags, "--select", selector)


def _test(project: Project, node: Node) -> str:
    return command(project, "test", "--select", node.selector)


def _check(project: Project, source: Node) -> str:
    return command(project, "source", "freshness", "--select", source.selector)

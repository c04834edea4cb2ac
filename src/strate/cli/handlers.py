"""Joins each command's work in `running` to its report in `reporting`."""

import time
from collections.abc import Callable
from pathlib import Path

from strate import __version__
from strate.cli.outcome import Outcome
from strate.errors import StrateError
from strate.messages import Log
from strate.project.nodes import Node
from strate.project.workspace import RootProject
from strate.reporting import answers
from strate.reporting.artifacts import Artifacts
from strate.reporting.console import Console
from strate.running import building, housekeeping, operations, tasks
from strate.running.choosing import chosen_nodes
from strate.running.events import NodeResult, counted
from strate.running.inspecting.documenting import read_catalog
from strate.running.options import Options
from strate.running.run import Run
from strate.running.scheduler import attempt, run_graph
from strate.running.testing.freshness import has_freshness


def _select(run: Run) -> list[Node]:
    nodes = (node for node in chosen_nodes(run) if run.options.which == "list" or not node.is_empty)
    run.selected = {node.unique_id: node for node in nodes}
    return list(run.selected.values())


def _reported(run: Run, console: Console, artifacts: Artifacts, work: Callable[[], list[NodeResult]]) -> Outcome:
    started = time.monotonic()
    results = work()
    seconds = time.monotonic() - started
    failed = any(result.failed for result in results)
    if results and (failed or run.options.which not in ("compile", "show")):
        console.summary(results, seconds)
    (artifacts.write_sources if run.options.which == "freshness" else artifacts.write_run_results)(results, seconds)
    artifacts.write_manifest(results)
    return Outcome(int(failed), results)


def _build(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    nodes = [node for node in _select(run) if node.resource_type != "source" or has_freshness(node)]
    if run.options.max_bytes is not None:
        from strate.running.inspecting.forecasting import over_budget

        if refusal := over_budget(run, nodes):
            run.log.error(refusal)
            return Outcome(1, error=refusal)
    outcome = _reported(run, console, artifacts, lambda: building.build(run, nodes))
    for result in outcome.results:
        if result.preview:
            console.answer(answers.shown(result, run.options))
    return outcome


def _render(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    options = run.options
    work = tasks.show_node if options.which == "show" else tasks.compile_node
    if options.inline:
        inline = operations.loose_node(run, "inline_query", options.inline, "--inline")
        outcome = _reported(run, console, artifacts, lambda: [attempt(run, inline, work)])
        wanted = [inline]
    else:
        if options.which == "show" and not (options.select or options.selector):
            raise StrateError("show needs to know what to show.", hint="Pass --select NAME or --inline SQL.")
        nodes, names = _select(run), " ".join(options.select).split()
        wanted = [node for node in nodes if node.name in names or node.label in names]
        if options.which == "show":
            nodes = wanted = wanted or [node for node in nodes if node.resource_type not in ("test", "unit_test")]
        outcome = _reported(run, console, artifacts, lambda: run_graph(run, nodes, work, failures_skip=False))
    for result in outcome.results:
        if result.node in wanted and not result.failed:
            console.answer(answers.shown(result, options))
    if options.which == "compile" and outcome.success and not wanted:
        run.log.info(
            f"Compiled {counted(len(outcome.results), 'node')} into {run.workspace.root_project.target_path / 'compiled'}",  # noqa: E501
        )
    return outcome


def _generate(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    nodes = _select(run)
    compiled = [node for node in nodes if run.options.compile and node.resource_type != "source"]
    outcome = _reported(
        run, console, artifacts, lambda: run_graph(run, compiled, tasks.compile_node, failures_skip=False)
    )
    artifacts.write_catalog(read_catalog(run, [] if run.options.empty_catalog else nodes))
    run.log.info(f"Wrote manifest.json and catalog.json in {run.workspace.root_project.target_path}")
    return outcome


def _parse(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    artifacts.write_manifest()
    run.log.info(f"Read {counted(len(run.project.nodes), 'node')}.")
    return Outcome()


def _list(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    lines = [
        answers.listed_node(run.project, node, run.options) for node in sorted(_select(run), key=lambda n: n.unique_id)
    ]
    artifacts.write_manifest()
    if lines:
        console.answer("\n".join(lines))
    return Outcome(answer=lines)


def _run_operation(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    return _reported(run, console, artifacts, lambda: [operations.run_operation(run)])


def _debug(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    target = run.workspace.target
    facts = {
        "strate": __version__,
        "project": run.workspace.root.root,
        "profiles": target.file,
    } | target.for_templates()
    console.answer("\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact is not None))
    try:
        run.session.query("select 1")
    except StrateError as error:
        run.log.error(f"The connection failed. {error}")
        return Outcome(1)
    console.answer("The project parses and the connection works.")
    return Outcome()


def _inspect(run: Run, console: Console, artifacts: Artifacts) -> Outcome:
    from strate.cli.inspections import INSPECTIONS

    return INSPECTIONS[run.options.which](run, _select(run), console)


def _deps(root_project: RootProject, options: Options, log: Log) -> Outcome:
    from strate.project.packages.install import install_packages

    install_packages(
        root_project.root,
        root_project.packages_path,
        root_project.read_yaml,
        log.info,
        upgrade=options.upgrade,
        lock_only=options.lock,
    )
    return Outcome()


def _clean(root_project: RootProject, options: Options, log: Log) -> Outcome:
    housekeeping.clean(root_project, log.info)
    return Outcome()


def init(options: Options, log: Log) -> Outcome:
    housekeeping.init(Path.cwd(), str(options.project_name), log.info)
    return Outcome()


WITHOUT_PROFILE = {"deps": _deps, "clean": _clean}
HANDLERS: dict[str, Callable[[Run, Console, Artifacts], Outcome]] = {
    **dict.fromkeys(("build", "run", "seed", "snapshot", "test", "freshness"), _build),
    **dict.fromkeys(("compile", "show"), _render),
    "generate": _generate,
    "parse": _parse,
    "list": _list,
    "run-operation": _run_operation,
    "debug": _debug,
    **dict.fromkeys(("check", "port", "plan", "status", "verify"), _inspect),
}

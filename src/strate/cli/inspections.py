"""The commands that change no table. They leave run_results.json to `retry`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from strate.backends import backend_named
from strate.checking.findings import findings
from strate.checking.model import Model
from strate.cli.outcome import Outcome
from strate.messages import Code
from strate.project.nodes import Node
from strate.project.stored import replace_file
from strate.reporting import advice, calendars, differences, forecasts
from strate.reporting.console import Console
from strate.running.inspecting.forecasting import excess, forecast
from strate.running.inspecting.status import read_status
from strate.running.inspecting.verifying import verify
from strate.running.run import Run
from strate.running.warning_policy import treatment


def _answered(
    run: Run, console: Console, document: dict[str, Any], text: Callable[[], str], failed: bool = False
) -> Outcome:
    as_json = run.options.output == "json"
    console.answer(msgspec.json.encode(document, enc_hook=str).decode() if as_json else text())
    return Outcome(int(failed), answer=document)


def _check(run: Run, nodes: list[Node], console: Console) -> Outcome:
    models = [node for node in nodes if node.materialized == "incremental"]
    found = [finding for node in models for finding in findings(run.project, run.warehouse, node)]
    failed = any(finding.level == "error" or treatment(run.options, Code(finding.rule)) == "error" for finding in found)
    annotations = partial(advice.annotations, found, run.workspace.root.root)
    text = annotations if run.options.output == "github" else partial(advice.described, found, len(models))
    return _answered(run, console, {"findings": msgspec.to_builtins(found)}, text, failed)


def _port(run: Run, nodes: list[Node], console: Console) -> Outcome:
    from strate.checking.port.mapping import ported
    from strate.checking.port.rewriting import Rewriting

    project, target = run.project, backend_named(str(run.options.to))
    source, rewriting = backend_named(run.workspace.dialect.name), Rewriting(project)
    ports = {n.unique_id: ported(Model(project, source, n), target) for n in nodes if n.materialized == "incremental"}
    for node in nodes:
        if node.unique_id in ports and node.package_name != run.workspace.root.name:
            ports[node.unique_id].notes.append("It is in a package, so set this config in dbt_project.yml yourself.")
    changes = {file: (rewriting.text(file), text) for file, text in rewriting.changed_files(ports).items()}
    for file, (_, text) in changes.items() if run.options.write else ():
        replace_file(run.workspace.root.root / file, text.encode())
    document = {"models": msgspec.to_builtins(list(ports.values()))}
    incomplete = run.options.write and not all(port.equivalent for port in ports.values())
    text_of = partial(advice.ported, list(ports.values()), changes, written=run.options.write)
    return _answered(run, console, document, text_of, incomplete)


def _plan(run: Run, nodes: list[Node], console: Console) -> Outcome:
    plans = forecast(run, nodes)
    document = {"models": msgspec.to_builtins(plans)}
    if refusal := run.options.max_bytes is not None and excess(run, plans):
        run.log.error(refusal)
    failed = bool(refusal) or any(plan.error for plan in plans)
    return _answered(run, console, document, lambda: forecasts.described(plans), failed)


def _status(run: Run, nodes: list[Node], console: Console) -> Outcome:
    statuses = [read_status(run, node) for node in nodes if node.is_microbatch]
    if run.options.html:
        from strate.reporting.page import status_page

        Path(run.options.html).write_text(console.masked(status_page(run.project, statuses, run.now)), "utf-8")
        run.log.info(f"Wrote {run.options.html}")
    document = {"models": [status.document() for status in statuses]}
    return _answered(run, console, document, lambda: calendars.drawn(statuses, console.painted))


def _verify(run: Run, nodes: list[Node], console: Console) -> Outcome:
    verdicts = verify(run, [node for node in nodes if node.materialized == "incremental"])
    document = {"models": msgspec.to_builtins(verdicts, enc_hook=str)}
    failed = not all(verdict.equal for verdict in verdicts)
    return _answered(run, console, document, lambda: differences.described(verdicts), failed)


INSPECTIONS: dict[str, Callable[[Run, list[Node], Console], Outcome]] = {
    "check": _check,
    "port": _port,
    "plan": _plan,
    "status": _status,
    "verify": _verify,
}

"""`verify`."""

from collections.abc import Sequence

import msgspec

from strate.commands.context import Context
from strate.commands.options import BuildOptions, ComparisonOptions, VerifyOptions
from strate.commands.outcome import Outcome
from strate.commands.selection import MODELS, excluded_ids, select
from strate.errors import StrateError
from strate.execution.events import Status
from strate.execution.verifying import graph, verdicts
from strate.execution.verifying.comparison import Verdict
from strate.execution.verifying.fixing import FixRules
from strate.project.nodes import Node
from strate.reporting import differences
from strate.reporting.history import Entry


def verify(context: Context) -> Outcome:
    options = context.options(VerifyOptions)
    if options.delete and not options.fix:
        raise StrateError("--delete goes with --fix.", hint="Pass both, or neither to only compare.")
    nodes = select(context, MODELS)
    incremental = [node for node in nodes if node.materialized == "incremental"]
    ignored = context.options(ComparisonOptions).ignored
    if options.fix:
        return _fix(context, incremental, FixRules(ignored, options.delete))
    with context.executor(nodes) as executor:
        found = verdicts.verify(executor, incremental, ignored)
    _note(context, found)
    document = {"models": msgspec.to_builtins(found, enc_hook=str)}
    failed = not all(verdict.equal for verdict in found)
    return context.answer(document, lambda: differences.described(found), failed=failed)


def _fix(context: Context, nodes: list[Node], rules: FixRules) -> Outcome:
    with context.executor(graph.with_descendants(context.project, nodes), builds=True) as executor:
        fixed = graph.Walk(
            executor, nodes, excluded_ids(context), rules, context.options(BuildOptions).lock_timeout
        ).run()
    _note(context, fixed.models)
    document = msgspec.to_builtins(fixed, enc_hook=str)
    return context.answer(document, lambda: differences.described_fix(fixed), failed=fixed.has_failed)


def _note(context: Context, found: Sequence[Verdict]) -> None:
    """For the site. That a window is equal says nothing of the rest, and nor does a load time that differs."""
    ids = {node.label: node.unique_id for node in context.project.of_type("model")}
    entries = [
        Entry(ids[verdict.name], _status(verdict), message=differences.outcome(verdict))
        for verdict in found
        if verdict.columns and not (verdict.equal and context.request.window)
        if verdict.equal or not verdict.unsteady_columns or verdict.missing_rows > verdict.extra_rows
    ]
    if history := context.history():
        history.add_comparisons(entries)


def _status(verdict: Verdict) -> Status:
    """Extra rows alone may be history that an input has expired."""
    return Status.PASS if verdict.equal else Status.FAIL if verdict.missing_rows else Status.WARN

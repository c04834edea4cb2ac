"""`check`."""

from collections.abc import Iterator

import msgspec

from strate.checking.findings import Finding, findings
from strate.commands.context import Context
from strate.commands.outcome import Outcome
from strate.commands.selection import MODELS, select
from strate.errors import StrateError
from strate.execution.refusals import Refusals
from strate.messages import Code
from strate.project.nodes import Node
from strate.reporting import advice


def check(context: Context) -> Outcome:
    project, console = context.project, context.console
    nodes = [node for node in select(context, (*MODELS, "snapshot")) if not node.is_ephemeral]
    models = [node for node in nodes if node.materialized == "incremental"]
    found = [finding for node in models for finding in findings(project, context.backend, node)]
    refused = {finding.model for finding in found if finding.level == "error"}
    found += _refusals(context, nodes, refused)

    def text() -> str:
        if console.options.output == "github":
            return advice.annotations(found, project.workspace.root.root)
        return advice.described(found, len(models))

    failed = any(finding.level == "error" or console.policy.fails(Code(finding.rule)) for finding in found)
    return context.answer({"findings": msgspec.to_builtins(found)}, text, failed=failed)


def _refusals(context: Context, nodes: list[Node], refused: set[str]) -> Iterator[Finding]:
    """An incremental model is taken as on any run but its first."""
    refusals = Refusals(context.project, context.backend, {node.unique_id for node in nodes}, full_refresh=False)
    for node in (node for node in nodes if node.label not in refused):
        try:
            refusals.raise_for(node, incremental=node.materialized == "incremental")
        except StrateError as error:
            message = f"{error.cause} {error.hint}".strip()
            yield Finding("cannot-build", "error", node.label, error.path or node.file, error.line or 1, message)

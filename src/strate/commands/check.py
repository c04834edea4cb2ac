"""`check`."""

import msgspec

from strate.checking.findings import findings
from strate.commands.context import Context
from strate.commands.outcome import Outcome
from strate.commands.selection import MODELS, select
from strate.messages import Code
from strate.reporting import advice


def check(context: Context) -> Outcome:
    project, console = context.project, context.console
    models = [node for node in select(context, MODELS) if node.materialized == "incremental"]
    found = [finding for node in models for finding in findings(project, context.backend, node)]

    def text() -> str:
        if console.options.output == "github":
            return advice.annotations(found, project.workspace.root.root)
        return advice.described(found, len(models))

    failed = any(finding.level == "error" or console.policy.fails(Code(finding.rule)) for finding in found)
    return context.answer({"findings": msgspec.to_builtins(found)}, text, failed=failed)

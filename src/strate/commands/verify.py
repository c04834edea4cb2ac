"""`verify`."""

import msgspec

from strate.commands.context import Context
from strate.commands.options import VerifyOptions
from strate.commands.outcome import Outcome
from strate.commands.selection import MODELS, select
from strate.execution.inspecting import verifying
from strate.reporting import differences


def verify(context: Context) -> Outcome:
    nodes = select(context, MODELS)
    incremental = [node for node in nodes if node.materialized == "incremental"]
    with context.executor(nodes) as executor:
        verdicts = verifying.verify(executor, incremental, context.options(VerifyOptions).ignore_columns)
    document = {"models": msgspec.to_builtins(verdicts, enc_hook=str)}
    failed = not all(verdict.equal for verdict in verdicts)
    return context.answer(document, lambda: differences.described(verdicts), failed=failed)

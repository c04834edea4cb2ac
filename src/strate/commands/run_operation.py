"""`run-operation`."""

from strate.commands.context import Context
from strate.commands.options import OperationOptions
from strate.commands.outcome import Outcome
from strate.execution.operations import run_macro


def run_operation(context: Context) -> Outcome:
    options = context.options(OperationOptions)
    with context.executor([], operates=True) as executor:
        return context.report(lambda: [run_macro(executor, str(options.macro), options.args)])

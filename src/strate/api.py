"""The entry point for programs, such as orchestrators."""

from collections.abc import Sequence

from strate.cli.commands import run_command_line
from strate.commands.outcome import Outcome
from strate.execution.events import NodeResult

__all__ = ["NodeResult", "Outcome", "invoke"]


def invoke(arguments: Sequence[str]) -> Outcome:
    """Run one command, given as on the command line. It prints as the command does, and neither raises nor exits."""
    return run_command_line(list(arguments), keeps_answer=True)

"""The commands that messages suggest, ready to be pasted."""

import json
import shlex
from collections.abc import Iterable
from datetime import UTC

from strate.planning.windows import Calendar, consecutive
from strate.project.nodes import Node, Project

# Without these a suggested command could act on another project, warehouse or day.
_REPEATED_FLAGS = ("project_dir", "profiles_dir", "profile", "target", "vars", "as_of", "local", "local_sources")


def window_commands(project: Project, node: Node, calendar: Calendar, numbers: Iterable[int]) -> list[str]:
    """A command for each stretch of batches, so that none between them is touched."""

    def bound(number: int) -> str:
        start = calendar.start(number)
        return (
            start.astimezone(UTC).isoformat()
            if calendar.size == "hour"
            else f"{start.astimezone(calendar.zone).date()}"
        )

    select = "--select", node.selector
    return [
        run_command(project, *select, "--event-time-start", bound(run.start), "--event-time-end", bound(run.stop))
        for run in consecutive(numbers)
    ]


def run_command(project: Project, *words: str) -> str:
    """`run` would publish rows that an audit holds back."""
    if project.workspace.invocation.arguments.get("audit"):
        return command(project, "build", "--audit", *words)
    return command(project, "build" if project.has_audited_nodes else "run", *words)


def command(project: Project, name: str, *words: str) -> str:
    invocation, flags = project.workspace.invocation, []
    for flag in _REPEATED_FLAGS:
        if value := invocation.arguments.get(flag):
            flags += [f"--{flag.replace('_', '-')}", json.dumps(value, default=str) if flag == "vars" else str(value)]
    # Masked first, since quoting may write a secret in a form that the mask does not know.
    return shlex.join(["strate", name, *words, *map(invocation.mask, flags)])

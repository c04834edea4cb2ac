"""What a command gives back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from strate.execution.events import NodeResult


@dataclass
class Outcome:
    exit_code: int = 0
    """0 done; 1 a node or a check failed; 2 the command could not start, or was interrupted."""
    results: "list[NodeResult]" = field(default_factory=list)
    answer: Any = None
    """What a command that only reports has found, as its `--output json` prints it."""
    error: str | None = None
    """Why the command could not start."""

    @property
    def success(self) -> bool:
        return self.exit_code == 0

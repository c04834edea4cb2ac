"""What a run tells the outside."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import msgspec

from strate.messages import Message, StrateWarning
from strate.planning.skipping import Decision
from strate.planning.windows import Window
from strate.project.nodes import Node
from strate.templating.results import Result

IN_SHADOW = "built_aside"
"""The key of `adapter_response` that says whether the batches went into a shadow table. `retry` reads it."""
HELD_BACK = "held_back"
"""The key that says that the node failed its audit."""


class Status(StrEnum):
    """As dbt spells them."""

    SUCCESS = "success"
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    ERROR = "error"
    RUNTIME_ERROR = "runtime error"
    PARTIAL_SUCCESS = "partial success"
    SKIPPED = "skipped"
    NO_OP = "no-op"


FAILED = frozenset({Status.ERROR, Status.FAIL, Status.RUNTIME_ERROR, Status.PARTIAL_SUCCESS})
_ANSWERED = frozenset({Status.SUCCESS, Status.PASS, Status.WARN, Status.FAIL})


@dataclass
class NodeResult:
    node: Node
    status: Status = Status.SUCCESS
    message: str | None = None
    failures: int | None = None
    rows: int | None = None
    compiled_code: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """What goes into dbt's adapter_response."""
    successful_batches: list[Window] | None = None
    failed_batches: list[Window] | None = None
    referred: dict[str, str] = field(default_factory=dict)
    """The table that each `to:` of its foreign keys stands for."""
    decision: Decision | None = None
    """Under --skip-unchanged: how much of the node was built, and why."""
    seconds_saved: float = 0.0
    """Against its last whole build, less the time of looking."""
    warnings: list[StrateWarning] = field(default_factory=list)
    preview: Result | None = None
    freshness: dict[str, Any] | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    execution_time: float = 0.0
    thread_id: str = "main"

    @property
    def unique_id(self) -> str:
        return self.node.unique_id

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def adapter_response(self) -> dict[str, Any]:
        rows = {} if self.rows is None else {"rows_affected": self.rows}
        facts = self.facts | ({"work": self.decision.amount, "because": self.decision.because} if self.decision else {})
        return {"_message": "OK"} | rows | facts if self.status in _ANSWERED else facts

    @property
    def timing(self) -> list[dict[str, Any]]:
        if self.status is Status.SKIPPED:
            return []
        ended = datetime.fromtimestamp(self.started_at.timestamp() + self.execution_time, UTC)
        return [
            {"name": "compile", "started_at": self.started_at, "completed_at": self.started_at},
            {"name": "execute", "started_at": self.started_at, "completed_at": ended},
        ]


class RunStarted(msgspec.Struct, frozen=True):
    nodes: list[Node]
    target: str
    threads: int
    unasked: frozenset[str] = frozenset()
    """Those of the nodes that were not selected, and are built because the others need them."""


class NodeStarted(msgspec.Struct, frozen=True):
    node: Node


class BatchesDone(msgspec.Struct, frozen=True):
    node: Node
    done: int
    total: int
    rows: int


class NodeFinished(msgspec.Struct, frozen=True):
    result: NodeResult


Event = Message | StrateWarning | RunStarted | NodeStarted | BatchesDone | NodeFinished
Emit = Callable[[Event], None]

"""What a command has found out in the warehouse, for the site."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from strate.execution.executor import Executor
from strate.execution.inspecting.status import AnyStatus
from strate.project.nodes import REFERABLE, Node


@dataclass(frozen=True)
class Facts:
    statuses: Sequence[AnyStatus]
    inspected: Collection[str]
    """The nodes whose tables were looked at."""
    absent: Collection[str]
    """Those of them that were not found."""
    incomplete: Collection[str]
    """Those that a dry run built last."""
    unread: Mapping[str, str] = field(default_factory=dict)
    """Why the status of the other incremental models could not be read."""
    compiled: Mapping[str, str] = field(default_factory=dict)
    catalog: Mapping[str, Any] = field(default_factory=dict)
    """The entries of catalog.json, by unique id."""


def read_facts(executor: Executor, nodes: Iterable[Node], statuses: Sequence[AnyStatus]) -> Facts:
    warehouse = executor.connections.warehouse()
    tables = {node.unique_id: node for node in nodes if node.has_relation and node.resource_type in REFERABLE}
    # The batches of a window say nothing of the others.
    whole = [key for key, node in tables.items() if not (node.is_microbatch and executor.request.window)]
    return Facts(
        statuses,
        frozenset(whole),
        {key for key, node in tables.items() if not warehouse.catalog.find(executor.project.relation(node))},
        [key for key, node in tables.items() if executor.dry_runs.is_incomplete(warehouse, node)],
    )

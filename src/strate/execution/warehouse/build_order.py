"""The other relations that a command builds, as one node sees them. Each is a schema and a name."""

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from strate.compiling.config import NodeConfig
from strate.project.nodes import Node, Project

Places = set[tuple[str, ...]]


@dataclass(frozen=True)
class BuildOrder:
    project: Project
    selected: Collection[str]
    full_refresh: bool
    is_parallel: bool
    own: tuple[str, ...] = ()
    turn: threading.Lock = field(default_factory=threading.Lock)
    """Shared by all the nodes, for those that must not be built at once."""

    def seen_by(self, node: Node) -> Self:
        return replace(self, own=(node.unique_id,))

    @cached_property
    def later(self) -> Places:
        return self._places(self._later)

    @cached_property
    def replaced_later(self) -> Places:
        """Those of `later` that keep none of their rows."""
        return self._places(filter(self._is_replaced, self._later))

    @cached_property
    def beside(self) -> Places:
        """Those that another thread may be building now."""
        others = set(self.selected) - self._later - self.project.ancestors(self.own) - set(self.own)
        return self._places(others if self.is_parallel else ())

    @cached_property
    def _later(self) -> set[str]:
        return {key for key in self.project.descendants(self.own) if key in self.selected}

    def _places(self, ids: Iterable[str]) -> Places:
        nodes = (self.project.nodes[key] for key in ids)
        return {self.project.relation(node).key[1:] for node in nodes if node.has_relation}

    def _is_replaced(self, key: str) -> bool:
        node = self.project.nodes[key]
        is_refreshed = node.materialized == "incremental" and NodeConfig.of(node.config).refreshes(self.full_refresh)
        return is_refreshed or node.materialized in ("table", "view")

"""The configs that nodes inherit from dbt_project.yml, merged once for each folder that sets any."""

import marshal
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from strate.project import configs
from strate.project.inputs import digest_of
from strate.project.nodes import Node
from strate.project.package import Package
from strate.project.workspace import Workspace

Levels = Iterable[Mapping[str, Any]]


class Inherited:
    """A node's own configs lie over its package's. The root project has the last word on the nodes of a package."""

    def __init__(self, resource_type: str, path: tuple[str, ...], package: Package, root: Package) -> None:
        def levels(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
            return [level for level in configs.project_levels(settings, resource_type, path) if level]

        self._resource_type = resource_type
        self._below, self._written_below = levels(package.settings), levels(package.unrendered)
        self._above, self._written_above = (
            ([], []) if package is root else (levels(root.settings), levels(root.unrendered))
        )
        self.digest = digest_of(self._below, self._written_below, self._above, self._written_above)

    def config(self, own: Levels) -> dict[str, Any]:
        return configs.laid_over(marshal.loads(self._base), (*own, *self._above))

    def as_written(self, own: Levels) -> Levels:
        """Weakest first, and not rendered."""
        return (*self._written_below, *own, *self._written_above)

    @cached_property
    def _base(self) -> bytes:
        """Templates can change a node's config in place, so each node needs a deep copy. This is the quickest."""
        return marshal.dumps(configs.laid_over(configs.defaults(self._resource_type), self._below))


class ProjectConfigs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[tuple[str, str, tuple[str, ...]], Inherited] = {}
        files = (form for package in workspace.packages.values() for form in (package.settings, package.unrendered))
        self._paths = {path for file in files for section in file.values() for path in _paths_in(section, ())}

    def of(self, node: Node) -> Inherited:
        path = tuple(node.fqn)
        while path and path not in self._paths:
            path = path[:-1]
        key = (node.package_name, node.resource_type, path)
        if key not in self._known:
            package, root = self._workspace.packages[node.package_name], self._workspace.root
            self._known[key] = Inherited(node.resource_type, path, package, root)
        return self._known[key]


def _paths_in(level: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(level, dict):
        yield path
        for key, inner in level.items():
            yield from _paths_in(inner, (*path, key))

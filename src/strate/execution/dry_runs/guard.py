"""Decides which of the user's own statements a dry run leaves out."""

from functools import cached_property

from strate.backends.backend import Backend
from strate.execution.dry_runs.scope import is_custom
from strate.messages import Log
from strate.project.nodes import Node, Project
from strate.sql.targets import Action, Target, targets_of

_SHOWN = 100


class StatementGuard:
    """For one node. Its SQL may change the tables that it made itself, and replace those outside the project."""

    def __init__(
        self, project: Project, backend: Backend, node: Node, log: Log, *, builds: bool, owns_table: bool
    ) -> None:
        """With `owns_table`, the node's table is being built dry, so nothing in it is worth keeping."""
        self._project, self._backend, self._node, self._log = project, backend, node, log
        self._builds, self._owns_table = builds, owns_table
        self._made: set[str] = set()
        self._kept: set[str] = set()

    def allows(self, statement: str) -> bool:
        harmed = []
        for target in targets_of(statement, self._backend.dialect.grammar):
            if not self._is_harmless(target):
                harmed.append(target.name)
            elif target.action in (Action.CREATE, Action.REPLACE):
                self._made.add(target.name)
        if not self._kept.issuperset(harmed):
            text = " ".join(statement.split())
            shown = text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
            self._log.info(f"{self._node.file}: Not run, since a dry run must not change rows: {shown}")
        self._kept.update(harmed)
        return not harmed

    def _is_harmless(self, target: Target) -> bool:
        action, table, own = target.action, target.name.rpartition(".")[2], str(self._node.alias).lower()
        if action is Action.CALL:
            return not self._backend.capabilities.has_procedures
        if action is Action.CREATE or target.name in self._made:
            return True
        if table.startswith(f"{own}__") and table not in self._project_names:
            return True  # a helper beside the node's table
        if self._owns_table and self._is_own(target.name):
            return True
        if self._builds and is_custom(self._node) and self._is_own(target.name):
            # A project's own materialization must be able to replace its table.
            return action is not Action.CHANGE_ROWS and target.name not in self._kept
        if table in self._project_names or action is Action.CHANGE_ROWS:
            return False
        # A log of runs may grow, but rows whose deletion was left out must not be added again.
        return action is not Action.ADD_ROWS or (self._builds and target.name not in self._kept)

    def _is_own(self, name: str) -> bool:
        path = (self._node.alias, self._node.schema)
        return all(part == str(own).lower() for part, own in zip(reversed(name.split(".")), path, strict=False))

    @cached_property
    def _project_names(self) -> set[str]:
        """Of its tables, sources, schemas and databases."""
        nodes = (node for node in self._project.nodes.values() if node.has_relation)
        return {str(name).lower() for node in nodes for name in (node.alias, node.schema, node.database)}

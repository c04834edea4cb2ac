"""Decides which of the user's own statements a dry run leaves out."""

from strate.execution.dry_runs.scope import is_custom
from strate.execution.warehouse import Warehouse
from strate.project.nodes import Node, Project
from strate.sql.targets import Action, Target, targets_of

_SHOWN = 100


class StatementGuard:
    """For one node. Its SQL may change the tables that it made itself, and replace those outside the project."""

    def __init__(self, project: Project, warehouse: Warehouse, node: Node, *, builds: bool, owns_table: bool) -> None:
        """With `owns_table`, the node's table is being built dry, so nothing in it is worth keeping."""
        self._project, self._warehouse, self._node = project, warehouse, node
        self._builds, self._owns_table = builds, owns_table
        self._made: set[str] = set()
        self._kept: set[str] = set()

    def allows(self, statement: str) -> bool:
        harmed = []
        for target in targets_of(statement, self._warehouse.backend.dialect.grammar):
            if not self._is_harmless(target):
                harmed.append(target.name)
            elif target.action in (Action.CREATE, Action.REPLACE) and target.name:
                self._made.add(target.name)
        if not self._kept.issuperset(harmed):
            text = " ".join(statement.split())
            shown = text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
            self._warehouse.log.info(f"{self._node.file}: Not run, since a dry run must not change rows: {shown}")
        self._kept.update(harmed)
        return not harmed

    def _is_harmless(self, target: Target) -> bool:
        action, name = target
        if action is Action.CALL:
            return not self._warehouse.backend.capabilities.has_procedures
        if name in self._made or (self._owns_table and self._is_own(name)):
            return True
        # What follows a statement that was left out may rest on it, as an insert does on a delete.
        if name in self._kept:
            return False
        if action is Action.CREATE:
            return True
        if self._builds and is_custom(self._node) and self._is_own(name):
            return action is not Action.CHANGE_ROWS  # a project's own materialization has to replace its table
        last = name.rpartition(".")[2]
        if self._is_in_project(last):
            return False
        if last.startswith(f"{self._node.alias}__".lower()):
            return True  # a helper beside the node's table
        # A log of runs may grow.
        return self._builds if action is Action.ADD_ROWS else action is not Action.CHANGE_ROWS

    def _is_own(self, name: str) -> bool:
        path = (self._node.alias, self._node.schema, self._node.database)
        return all(part == str(own).lower() for part, own in zip(reversed(name.split(".")), path, strict=False))

    def _is_in_project(self, name: str) -> bool:
        """Whether a model or a source that exists has this name, or lies in a schema or a database that has it."""
        return any(
            self._warehouse.catalog.find(self._project.relation(node))
            for node in self._project.nodes.values()
            if node.has_relation and name in (str(part).lower() for part in (node.alias, node.schema, node.database))
        )

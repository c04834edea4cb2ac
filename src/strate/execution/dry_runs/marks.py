"""`_strate_dry_runs`: the relations of a schema that were last built from emptied or sampled inputs.

Only a dry run makes the table, so other schemas pay nothing for it. Rows are added, and the newest one counts.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from strate.backends.client import Fault, WarehouseError
from strate.execution.warehouse import Warehouse
from strate.messages import Code
from strate.project.nodes import REFERABLE, Node, Project
from strate.state.warehouse import create_state_table, state_table_beside, table_name
from strate.templating.relation import Relation

DRY_RUNS = "_strate_dry_runs"
_COLUMNS = {"table_name": "text", "written": "bigint", "row_count": "bigint"}
UNCOUNTED = -1
_Place = tuple[str | None, str | None]


class Marks:
    """Call its methods outside any transaction."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._schemas: dict[_Place, dict[str, int]] = {}
        self._lock = threading.RLock()

    def rows(self, warehouse: Warehouse, node: Node) -> int | None:
        """How many rows the dry run left, or UNCOUNTED. None if the node has no mark."""
        marks = self._of_schema(warehouse, node)
        return marks.get(self._name(node)) if marks else None

    def add(self, warehouse: Warehouse, nodes: Iterable[Node], rows: int = UNCOUNTED) -> None:
        for table, group in self._by_schema(nodes).items():
            names = [self._name(node) for node in group]
            entries = [(name, time.time_ns() // 1000, rows) for name in names]
            with self._lock, _warning_if_denied(warehouse, table):
                marks = self._of_schema(warehouse, group[0])
                if not warehouse.catalog.find(table):
                    create_state_table(warehouse, table, _COLUMNS)
                warehouse.connection.execute_all(warehouse.backend.state_tables.add_entries(table, _COLUMNS, entries))
                marks |= dict.fromkeys(names, rows)

    def remove(self, warehouse: Warehouse, nodes: Iterable[Node]) -> None:
        for table, group in self._by_schema(n for n in nodes if self.rows(warehouse, n) is not None).items():
            names = [self._name(node) for node in group]
            with self._lock, _warning_if_denied(warehouse, table):
                warehouse.connection.execute_all(warehouse.backend.state_tables.remove_entries(table, names))
                for name in names:
                    self._of_schema(warehouse, group[0]).pop(name, None)

    def _of_schema(self, warehouse: Warehouse, node: Node) -> dict[str, int]:
        place = node.database, node.schema
        with self._lock:
            if place not in self._schemas:
                self._schemas[place] = self._read(warehouse, self._table(node), place)
            return self._schemas[place]

    def _read(self, warehouse: Warehouse, table: Relation, place: _Place) -> dict[str, int]:
        try:
            if not warehouse.catalog.find(table):
                return {}
        except WarehouseError as error:
            if error.fault is not Fault.DENIED:
                raise
            return {}  # a parent's schema need not be open to this role
        nodes = (node for node in self._project.of_type(*REFERABLE) if (node.database, node.schema) == place)
        query = warehouse.backend.state_tables.read_entries(table, _COLUMNS, list(map(self._name, nodes)), "true")
        with _warning_if_denied(warehouse, table):
            return {row[0]: row[2] for row in sorted(warehouse.connection.query(query).rows, key=lambda row: row[1])}
        return {}

    def _by_schema(self, nodes: Iterable[Node]) -> dict[Relation, list[Node]]:
        groups: dict[Relation, list[Node]] = {}
        for node in nodes:
            groups.setdefault(self._table(node), []).append(node)
        return groups

    def _table(self, node: Node) -> Relation:
        return state_table_beside(self._project.relation(node), DRY_RUNS)

    def _name(self, node: Node) -> str:
        return table_name(self._project.relation(node))


@contextmanager
def _warning_if_denied(warehouse: Warehouse, table: Relation) -> Iterator[None]:
    try:
        yield
    except WarehouseError as error:
        if error.fault is not Fault.DENIED:
            raise
        consequence = "As in dbt, what --empty or --sample built is taken for complete."
        text = f"{table} cannot be used: {error.cause}\n{consequence} Let the role create and change that table."
        warehouse.log.warn(Code.LEDGER_UNAVAILABLE, text)

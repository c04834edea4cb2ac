"""What one command knows of the contents of relations. Each is read once for all of its readers and threads."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from secrets import token_hex

from strate.backends.client import WarehouseError, unless_missing
from strate.execution.asking import asker
from strate.execution.skipping.allowance import Allowance
from strate.execution.skipping.tables import Table, TableReader
from strate.execution.task import NodeTask
from strate.execution.warehouse import Warehouse
from strate.planning.contents import Contents, Derivation, Reading, Unknown, changed_days, differing, digest
from strate.planning.days import UNDATED
from strate.project.nodes import Node
from strate.sql.slicing import Analysis
from strate.state.last_builds import LastBuilds


@dataclass
class _Known:
    """Of one relation, since it was last written to."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    table: Table | None = None
    reading: Reading | None = None
    definition: Reading | None = None
    """A view's."""
    assumed: Contents | None = None


class Readings:
    def __init__(self, last_builds: LastBuilds) -> None:
        self._last_builds = last_builds
        self._known: defaultdict[str, _Known] = defaultdict(_Known)
        self._used: dict[Reading, Table] = {}
        """The readings that something was built from."""
        self._origins: dict[Reading, Table] = {}
        self._has_other_writes = False
        self.seen: dict[str, Reading] = {}
        """The newest reading of each table that has versions."""

    # What is there

    def settings(self, warehouse: Warehouse) -> str:
        query = warehouse.backend.versions.list_settings()
        return digest([tuple(map(str, row)) for row in warehouse.catalog.shared_rows(query)] if query else None)

    def table(self, task: NodeTask, node: Node) -> Table | None:
        """Where the task reads the node. None if nothing is there."""
        warehouse, known = task.warehouse, self._known[node.unique_id]
        with known.lock, unless_missing():
            if known.table is None:
                is_own = node.unique_id == task.node.unique_id or node.resource_type == "test"
                relation = task.project.relation(node) if is_own else task.inputs.relation(node)
                if found := warehouse.catalog.find(relation):
                    known.table = Table.of(warehouse, node, found, self.settings(warehouse))
        return known.table

    def definition(self, task: NodeTask, view: Table) -> Reading:
        known = self._known[view.node.unique_id]
        with known.lock:
            if known.definition is None:
                text = task.warehouse.backend.versions.of_view(view.relation, asker(task.warehouse))
                known.definition = Reading(view.layout, text and digest(text))
            return known.definition

    def reading(self, task: NodeTask, table: Table, allowance: Allowance, *, by_day: bool = False) -> Reading | Unknown:
        key, reader = table.node.unique_id, TableReader(task.warehouse, table)
        known, earlier = self._known[key], self.seen.get(key) or self._last_builds.seen(key)
        with known.lock:
            reading = known.reading or reader.by_version(earlier)
            # A version that has not moved is all that a reader needs, unless it starts to slice.
            if by_day or reading is not earlier or not task.warehouse.backend.capabilities.bills:
                reading = reader.completed(reading, earlier, allowance, by_day=by_day)
            self._keep(known, table, reading)
        if reading.version is None and reading.checksums is None:
            return Unknown(f"{table.node.label} has no version, and reading it is not known to cost less than building")
        return reading

    def derivation(
        self,
        task: NodeTask,
        code: str,
        analysis: Analysis,
        inputs: Mapping[str, Node],
        allowance: Allowance,
        *,
        by_day: bool,
    ) -> Derivation:
        """Of a query over these inputs, as they are now. `by_day` says whether days are worth paying for."""
        return _Deriving(self, self._last_builds, task, allowance).of_query(code, analysis, inputs, by_day=by_day)

    def assumed(self, node: Node) -> Contents | None:
        return self._known[node.unique_id].assumed

    # What changes it

    def assume(self, node: Node, contents: Contents) -> None:
        """For a plan: what the node will hold once it is built."""
        self._known[node.unique_id].assumed = contents

    def note_write(self, node: Node) -> None:
        self._known[node.unique_id] = _Known()

    def note_reading(self, table: Table, reading: Reading) -> None:
        """What the node that has just written the table knows it to hold."""
        self._keep(self._known[table.node.unique_id], table, reading)

    def note_other_writes(self) -> None:
        """The user's own statements may have changed any table."""
        self._has_other_writes, self._known = True, defaultdict(_Known)

    def note_use(self, contents: Contents) -> None:
        waiting, reached = [contents], set()
        while waiting:
            if (each := waiting.pop()) in reached:
                continue
            reached.add(each)
            if isinstance(each, Derivation):
                waiting += each.inputs.values()
            elif isinstance(each, Reading):
                self._used[each] = self._origins[each]

    def changed_during_run(self, warehouse: Warehouse, home: str | None) -> dict[Reading, Reading]:
        """A table may change between its reading and a build, and later change back. So those used are read again.

        The days that moved meanwhile are marked, so that the next command takes them for changed.
        """
        capabilities, found = warehouse.backend.capabilities, {}
        again: dict[str, Reading] = {}
        for reading, table in self._used.items():
            is_elsewhere = table.relation.is_view or table.relation.database != home
            is_exposed = capabilities.admits_other_runs or is_elsewhere
            if not (is_exposed or self._has_other_writes) or (capabilities.bills and not reading.version):
                continue
            if table.layout not in again:
                again[table.layout] = _read_again(warehouse, table, needs_sums=not reading.version)
            if days := _moved(reading, again[table.layout]):
                found[reading] = reading.doubting(days, token_hex(8))
        return found

    def _keep(self, known: _Known, table: Table, reading: Reading) -> None:
        known.reading, self._origins[reading] = reading, table
        if reading.version:
            self.seen[table.node.unique_id] = reading


class _Deriving:
    """One node's look at its inputs. A view is known by its own inputs, as long as it is the one that strate made."""

    def __init__(self, readings: Readings, last_builds: LastBuilds, task: NodeTask, allowance: Allowance) -> None:
        self._readings, self._last_builds, self._task, self._allowance = readings, last_builds, task, allowance
        self._found: dict[tuple[str, bool], Contents] = {}

    def of_query(self, code: str, analysis: Analysis, inputs: Mapping[str, Node], *, by_day: bool) -> Derivation:
        slicing, contents = analysis.slicing, {}
        sliced = slicing.inputs if slicing else frozenset()
        # Those that must be read by day get the allowance first.
        for key in sorted(inputs, key=lambda key: (key not in sliced, key)):
            if (wanted := (key, by_day and key in sliced)) not in self._found:
                self._found[wanted] = self._of_node(inputs[key], by_day=wanted[1])
            contents[key] = self._found[wanted]
            if isinstance(contents[key], Unknown):
                return Derivation(code, contents)
        return Derivation(code, contents, slicing.period if slicing else "day", sliced)

    def _of_node(self, node: Node, *, by_day: bool) -> Contents:
        task, readings = self._task, self._readings
        if assumed := readings.assumed(node):
            return assumed
        if not (table := readings.table(task, node)):
            return Unknown(f"{node.label} does not exist yet")
        last = self._last_builds.build(node.unique_id) if table.relation.is_view else None
        inputs = self._inputs_of_view(last.layouts) if last else None
        if not (last and last.own and inputs is not None) or changed_days(last.own, readings.definition(task, table)):
            return readings.reading(task, table, self._allowance, by_day=by_day)
        if hidden := hidden_input(task, last.analysis):
            return Unknown(f"{node.label} {hidden}")
        # Where a view's days do not follow from its inputs', as when it removes duplicates, they are read from it.
        if table.time and not last.analysis.slicing and not task.warehouse.backend.capabilities.bills:
            return readings.reading(task, table, self._allowance)
        derived = self.of_query(last.code, last.analysis, inputs, by_day=by_day)
        return derived.unknown or derived

    def _inputs_of_view(self, layouts: Mapping[str, str]) -> dict[str, Node] | None:
        """None unless each is still where, and has the columns that, it had when the view was made."""
        nodes = {key: self._task.project.nodes[key] for key in layouts.keys() & self._task.project.nodes.keys()}
        now = {key: table.layout for key, node in nodes.items() if (table := self._readings.table(self._task, node))}
        return nodes if now == layouts else None


def hidden_input(task: NodeTask, analysis: Analysis) -> str | None:
    """The database can come to define a function while the SQL stays the same, so that is asked in each command."""
    if analysis.hidden or not analysis.calls:
        return analysis.hidden
    workspace = task.project.workspace
    place = workspace.relations.create(workspace.target.database, workspace.target.schema, None)
    own = sorted(analysis.calls & task.warehouse.catalog.functions(place))
    return f"calls {own[0]}, which is defined in the database" if own else None


def _read_again(warehouse: Warehouse, table: Table, *, needs_sums: bool) -> Reading:
    reader = TableReader(warehouse, table)
    try:
        reading = reader.by_version(None)
        return reader.completed(reading, None, Allowance(warehouse, None), by_day=False) if needs_sums else reading
    except WarehouseError:
        return Reading(table.layout)


def _moved(old: Reading, new: Reading) -> frozenset[str]:
    """Versions count before sums here, since they also show rows that went and came back."""
    if old.version and old.version != new.version and old.day_versions is not None and new.day_versions is not None:
        return differing(old.day_versions, new.day_versions) or frozenset([UNDATED])
    return changed_days(old, new)

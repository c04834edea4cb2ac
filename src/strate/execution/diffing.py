"""`diff`: how a model's table differs from the one that it has in another state."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

from strate.backends.client import WarehouseError
from strate.backends.comparing import difference, samples_with_totals
from strate.backends.conversions import as_columns
from strate.backends.keyed_comparing import KINDS, Counts, KeyedComparison, frequent_keys
from strate.errors import InterruptedRunError, StrateError, nearest
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.task import NodeTask
from strate.execution.verifying.window import in_window
from strate.messages import Code
from strate.planning.data_types import type_of, wider
from strate.project.nodes import Node
from strate.project.selection.state import State
from strate.project.values import listed
from strate.sql.names import unquoted
from strate.templating.column import Column
from strate.templating.relation import Relation

_SAMPLES = 2
"""Of each kind."""
_SAMPLED_COLUMNS = 100


class Sample(msgspec.Struct):
    kind: str
    """`added`, `removed` or `changed`."""
    key: dict[str, Any]
    old: dict[str, Any]
    new: dict[str, Any]
    """Of a changed row, only the columns that differ."""


class ModelDiff(msgspec.Struct):
    name: str
    equal: bool = False
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = {}
    """How many of the changed rows differ in each."""
    key: list[str] = []
    added_columns: list[str] = []
    removed_columns: list[str] = []
    retyped_columns: dict[str, tuple[str, str]] = {}
    ignored_columns: list[str] = []
    samples: list[Sample] = []
    notes: list[str] = []
    error: str | None = None
    """Why it was not compared."""


def diff(
    executor: Executor, nodes: Sequence[Node], state: State, key: Sequence[str], ignored: Collection[str]
) -> list[ModelDiff]:
    def diff_of(node: Node) -> ModelDiff:
        try:
            with executor.task(NodeResult(node)) as task:
                return task.warehouse.transaction.run(_Differ(task, state, key, ignored).diff, keep=False)
        except InterruptedRunError:
            raise
        except StrateError as error:
            return ModelDiff(node.label, error=str(error))

    executor.connections.warehouse().connection.open()
    return list(executor.threads.pool.map(diff_of, nodes))


class _Differ:
    def __init__(self, task: NodeTask, state: State, key: Sequence[str], ignored: Collection[str]) -> None:
        self._task, self._node, self._state, self._key, self._ignored = task, task.node, state, key, ignored
        self._warehouse, self._sql = task.warehouse, task.warehouse.backend.expressions
        self._query = task.warehouse.connection.query

    def diff(self) -> ModelDiff:
        found, find, table = ModelDiff(self._node.label), self._warehouse.catalog.find, self._task.project.relation
        named, new = self._state.relation(self._node), find(table(self._node))
        if not new:
            raise StrateError(f"{table(self._node)} does not exist.", hint="Build or clone it, or leave it out.")
        if named and named.key == new.key:
            raise StrateError(f"Both states have it in {new}.", hint="Choose another --target or --state.")
        if named and not find(named):
            raise StrateError(f"{named} does not exist.", hint="Build it in the other state, or leave it out.")
        if not (old := named and find(named)):
            [rows] = self._in_window(self._rows(new, self._node.config))
            found.added = int(self._query(f"select count(*) from {rows} as counted").value)
            found.notes.append("The model is new.")
            return found
        old_config = (self._state.previous(self._node) or {})["config"]
        sides = self._in_window(self._rows(old, old_config), self._rows(new, self._node.config))
        before, after = (self._warehouse.connection.describe(f"select * from {side} as described") for side in sides)
        if self._task.request.window and sides[1] != self._rows(new, self._node.config):
            found.notes.append("Rows outside the window, or without a time, are not compared.")
        columns = self._shared_columns(found, before, after)
        old_rows, new_rows = (self._in_types(*side, columns) for side in zip(sides, (before, after), strict=True))
        if not any(self._by_key(found, key, columns, old_rows, new_rows) for key in self._keys(columns)):
            self._by_rows(found, columns, old_rows, new_rows)
        has_new_shape = found.added_columns or found.removed_columns or found.retyped_columns
        found.equal = not (found.added or found.removed or found.changed or has_new_shape)
        return found

    def _rows(self, relation: Relation, config: dict[str, Any]) -> str:
        return self._warehouse.backend.dml.stored_rows(relation, config) if relation.is_table else relation.render()

    def _in_window(self, *sides: str) -> list[str]:
        task = self._task
        has_time = not task.request.window or self._node.event_time or self._node.materialized == "incremental"
        conditions = [in_window(task, rows) if has_time else None for rows in sides]
        if None in conditions:
            cause = f"{self._node.label} has no event_time, and no watermark on a time"
            self._warehouse.log.warn(Code.IGNORED_FLAG, f"{cause}, so all of it is compared, whatever the window.")
        if None in conditions or not task.request.window:
            return list(sides)
        return [
            f"(select * from {rows} as strate_timed where {test})" for rows, test in zip(sides, conditions, strict=True)
        ]

    def _shared_columns(self, found: ModelDiff, before: Sequence[Column], after: Sequence[Column]) -> list[Column]:
        """Each has a type that holds the values of both sides."""
        names = {column.name.lower() for column in (*before, *after)}
        if any(len({column.name.lower() for column in side}) < len(side) for side in (before, after)):
            raise StrateError("Two of its columns differ only in case.", hint="Rename one of them.")
        for name in set(self._ignored) - names:
            if suggestion := nearest(name, names, cutoff=0.8):
                text = f"{self._node.label} has no column '{name}' to ignore. {suggestion}"
                self._warehouse.log.warn(Code.IGNORED_FLAG, text)
        found.ignored_columns = sorted(names.intersection(self._ignored))
        old, new = (
            {c.name.lower(): c for c in side if c.name.lower() not in self._ignored} for side in (before, after)
        )
        found.added_columns = [column.name for name, column in new.items() if name not in old]
        found.removed_columns = [column.name for name, column in old.items() if name not in new]
        shared = []
        for was, now in ((old[name], column) for name, column in new.items() if name in old):
            kind = now.exact_type
            if was.exact_type.lower() != kind.lower():
                found.retyped_columns[now.name] = was.exact_type, kind
                both = wider(type_of(was), type_of(now), self._sql.types["number"])
                kind = both.sql if both else self._sql.types["text"]
            shared.append(now if kind == now.exact_type else type(now).from_description(now.name, kind))
        return shared

    def _in_types(self, rows: str, own: Sequence[Column], columns: Sequence[Column]) -> str:
        values = as_columns(self._sql, own, columns)
        return f"(select {values or '1 as strate_row'} from {rows} as strate_given)"

    def _keys(self, columns: Sequence[Column]) -> Iterator[list[Column]]:
        """The flag's, then the model's unique_key, then those that its tests and its contract declare."""
        known, node = {column.name.lower(): column for column in columns}, self._node
        if lacking := [name for name in self._key if name not in known]:
            hint = f"{nearest(lacking[0], known)} Select only the models that have it.".strip()
            raise StrateError(f"--key names '{lacking[0]}', which is not a compared column of both tables.", hint=hint)
        declared = [self._key, listed(node.config.get("unique_key"))]
        for test in (self._task.project.nodes[key] for key in sorted(self._task.project.child_ids[node.unique_id])):
            about = test.details.get("test_metadata")
            if about and test.details.get("attached_node") == node.unique_id and not test.config.get("where"):
                argument = {"unique": "column_name", "unique_combination_of_columns": "combination_of_columns"}
                declared.append(listed(about["kwargs"].get(argument.get(about["name"]))))
        declared.append(listed(node.details.get("primary_key")))
        for names in dict.fromkeys(tuple(unquoted(str(name).strip()).lower() for name in key) for key in declared):
            if names and set(names) <= known.keys():
                yield [known[name] for name in names]

    def _by_key(self, found: ModelDiff, key: Sequence[Column], columns: Sequence[Column], old: str, new: str) -> bool:
        """False if the key does not pair the rows one to one."""
        others, names = [column for column in columns if column not in key], [column.name for column in key]
        repeats = self._query(frequent_keys(self._sql, key, old, new)).rows
        for null_keys in () if repeats else (False, True):
            comparison = KeyedComparison(self._sql, key, others, old, new, null_keys=null_keys)
            counts = comparison.counts(self._query(comparison.counting()).rows[0])
            if not (counts.is_one_to_one and counts.has_null_keys):
                break
        if repeats or not counts.is_one_to_one:
            found.notes.append(f"Several rows have the same {', '.join(names)}, so that cannot be the key.")
            return False
        found.key, (found.added, found.removed, found.changed) = names, counts[:3]
        found.columns = {column.name: count for column, count in zip(others, counts.by_column, strict=True) if count}
        changed = [column for column in others if column.name in found.columns][:_SAMPLED_COLUMNS]
        shown = [column for column in others if column in changed or column in others[:_SAMPLED_COLUMNS]]
        try:
            found.samples = list(self._samples(comparison, counts, names, shown)) if any(counts[:3]) else []
        except WarehouseError as error:
            found.notes.append(f"No samples could be read. {error.cause}")
        return True

    def _samples(
        self, comparison: KeyedComparison, counts: Counts, key: Sequence[str], others: Sequence[Column]
    ) -> Iterator[Sample]:
        for place, *row in self._query(comparison.sampling(counts, others, _SAMPLES)).rows:
            sample, values = Sample(KINDS[int(place)], dict(zip(key, row, strict=False)), {}, {}), row[len(key) :]
            for column, old, new, differs in zip(others, values[::3], values[1::3], values[2::3], strict=False):
                if sample.kind == "removed" or (sample.kind == "changed" and differs):
                    sample.old[column.name] = old
                if sample.kind == "added" or (sample.kind == "changed" and differs):
                    sample.new[column.name] = new
            yield sample

    def _by_rows(self, found: ModelDiff, columns: Sequence[Column], old: str, new: str) -> None:
        """A changed row then counts as one removed and one added."""
        names = [column.name for column in columns]
        differing = difference(self._sql, columns or [Column("strate_row", "integer")], old, new)
        for *values, surplus, total, _ in self._query(samples_with_totals(differing, _SAMPLES)).rows:
            row = dict(zip(names, values, strict=False))
            if surplus > 0:
                found.added = int(total)
            else:
                found.removed = int(total)
            found.samples.append(Sample("added", {}, {}, row) if surplus > 0 else Sample("removed", {}, row, {}))

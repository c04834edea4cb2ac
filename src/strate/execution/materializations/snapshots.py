"""The snapshot materialization: a row for each version of each record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from strate.compiling.compiled import CompiledNode
from strate.compiling.compiler import Rendering
from strate.compiling.config import HardDeletes, SnapshotConfig
from strate.errors import StrateError
from strate.execution.materializations.lifecycle import build_planned, read_facts
from strate.execution.task import NodeTask
from strate.planning.node_plan import NodePlan
from strate.planning.planner import CHANGE_TYPE, plan_snapshot
from strate.project.values import listed
from strate.sql.names import unquoted
from strate.sql.text import bracketed
from strate.templating.column import Column
from strate.templating.relation import Relation

_OLD, _NEW = "snapshotted_data", "source_data"


def build(task: NodeTask) -> None:
    def plan_with(rendering: Rendering, compiled: CompiledNode) -> NodePlan:
        facts, config = read_facts(task, compiled, with_columns=True), SnapshotConfig.of(task.node.config)
        queries, existing = _Queries(task, rendering, config, compiled.sql), facts.existing
        if existing and not existing.is_table:
            cause = f"{existing} is a {existing.type}, and a snapshot needs a table."
            raise StrateError(cause, hint="Drop it or rename the snapshot.")
        query = queries.changes(existing, facts.columns) if existing else queries.first_versions()
        return plan_snapshot(compiled, facts, config, query)

    build_planned(task, plan_with)


@dataclass(frozen=True)
class _Strategy:
    keys: list[str]
    updated_at: str
    row_changed: str
    scd_id: str


class _Queries:
    def __init__(self, task: NodeTask, rendering: Rendering, config: SnapshotConfig, query: str) -> None:
        self._rendering, self._node, self._config, self._query = rendering, task.node, config, query
        self._sql, self._describe = task.warehouse.backend.expressions, task.warehouse.connection.describe
        self._names, self._marks_deletes = config.names, config.hard_deletes is HardDeletes.NEW_RECORD
        # With --empty or --sample, records that were not read would look deleted.
        self._closes_absent = config.hard_deletes is not HardDeletes.IGNORE and task.request.reads_all_rows
        self._now = self._call("snapshot_get_time")

    def first_versions(self) -> str:
        return f"select *, {self._new_version(self._strategy(None, []))} from {bracketed(self._query)} as sbq"

    def changes(self, target: Relation, old: Sequence[Column]) -> str:
        """Versions to insert, and versions to close. Columns that the table lacks yet are read from it as NULL."""
        new, stored = self._describe(self._query), {column.name.lower() for column in old}
        if missing := [name for name in self._config.meta_columns if unquoted(name).lower() not in stored]:
            hint = "Add or rename the columns to match snapshot_meta_column_names and hard_deletes."
            raise StrateError(f"{target} lacks the snapshot columns {', '.join(missing)}.", hint=hint)
        strategy, added = self._strategy(old, new), [column for column in new if column.name.lower() not in stored]
        nulls = "".join(f", {self._sql.cast('null', c.exact_type)} as {self._sql.quote(c.name)}" for c in added)
        keyed = ", ".join(f"{expression} as {_key(index)}" for index, expression in enumerate(strategy.keys))
        current = f"from {target.render()} where {self._config.is_current()}"
        current = f"from (select *{nulls} {current}) as current_versions" if added else current
        return (
            f"with snapshot_query as {bracketed(self._query)},\n"
            f"{_OLD} as (select *, {keyed}, 1 as dbt_present {current}),\n"
            f"{_NEW} as (select *, {keyed}, 1 as dbt_present, {self._new_version(strategy)} from snapshot_query)\n"
        ) + "\nunion all\n".join(self._kinds_of_change(strategy, new))

    def _kinds_of_change(self, strategy: _Strategy, columns: Sequence[Column]) -> list[str]:
        names, now = self._names, self._now
        keys = [(f"{_OLD}.{_key(index)}", f"{_NEW}.{_key(index)}") for index in range(len(strategy.keys))]
        match = " and ".join(f"({self._sql.same(*pair)})" if len(keys) > 1 else " = ".join(pair) for pair in keys)
        was_deleted = f"{_OLD}.{names.is_deleted} = 'True'" if self._marks_deletes else "false"
        changed = f"(({strategy.row_changed}) or {was_deleted})"
        both = f"{_NEW} left join {_OLD} on {match}"
        newly_absent = f"{_NEW}.dbt_present is null and not coalesce({was_deleted}, false)"
        gone = f"{_OLD} left join {_NEW} on {match} where {newly_absent}"

        def rows(change: str, side: str, meta: str, source: str) -> str:
            values = ", ".join(f"{side}.{self._sql.quote(column.name)}" for column in columns)
            return f"select '{change}' as {CHANGE_TYPE}, {values}, {meta} from {source}"

        def closed(at: str) -> str:
            return self._meta_values(f"{_OLD}.{names.scd_id}", at, at, at, "'False'")

        inserted = ", ".join(f"{_NEW}.{name}" for name in self._config.meta_columns)
        parts = [
            rows("insert", _NEW, inserted, f"{both} where {_OLD}.dbt_present is null or {changed}"),
            rows(
                "close",
                _NEW,
                closed(f"{_NEW}.{names.valid_from}"),
                f"{both} where {_OLD}.dbt_present = 1 and {changed}",
            ),
        ]
        if self._closes_absent:
            parts.append(rows("close", _NEW, closed(now), gone))
        if self._closes_absent and self._marks_deletes:
            marker_id = self._call("snapshot_hash_arguments", [f"{_OLD}.{names.scd_id}", now])
            marker = self._meta_values(marker_id, now, now, f"{_OLD}.{names.valid_to}", "'True'")
            parts.append(rows("insert", _OLD, marker, gone))
        return parts

    def _strategy(self, old: Sequence[Column] | None, new: Sequence[Column]) -> _Strategy:
        config, quote = self._config, self._sql.quote
        if config.strategy not in ("timestamp", "check"):
            return self._custom_strategy(config.strategy, old is not None)
        updated_at = config.updated_at or self._now
        changed = f"({_OLD}.{self._names.valid_from} < {_NEW}.{updated_at})"
        scd_id = self._call("snapshot_hash_arguments", [*config.keys, updated_at])
        strategy = _Strategy(config.keys, updated_at, changed, scd_id)
        if config.strategy == "timestamp" or old is None:
            return strategy
        if config.check_columns is not None:
            new = self._describe(f"select {', '.join(config.check_columns)} from {bracketed(self._query)} as subq")
        stored = {column.name.lower(): quote(column.name) for column in old}
        if any(column.name.lower() not in stored for column in new):
            return replace(strategy, row_changed="true")
        same = (self._sql.same(f"{_OLD}.{stored[c.name.lower()]}", f"{_NEW}.{quote(c.name)}") for c in new)
        return replace(strategy, row_changed=f"not ({' and '.join(f'({test})' for test in same)})")

    def _custom_strategy(self, name: str, exists: bool) -> _Strategy:
        package, _, strategy = name.rpartition(".")
        library, scope, macro_name = (
            self._rendering.project.library,
            self._rendering.scope,
            f"snapshot_{strategy}_strategy",
        )
        macro = library.find(macro_name, package) if package else library.visible(macro_name, self._node.package_name)
        if not macro:
            hint = f"Use timestamp or check, or define {macro_name}."
            raise StrateError(f"The snapshot strategy is '{name}'.", hint=hint)
        given = scope.call(macro, self._node.file, scope["model"], _OLD, _NEW, self._node.config, exists)
        return _Strategy(
            listed(given["unique_key"]), *(str(given[key]) for key in ("updated_at", "row_changed", "scd_id"))
        )

    def _new_version(self, strategy: _Strategy) -> str:
        moment = strategy.updated_at
        # The open end has the same type as the other times.
        open_end = f"coalesce(nullif({moment}, {moment}), {self._config.valid_to_current or 'null'})"
        return self._meta_values(strategy.scd_id, moment, moment, open_end, "'False'")

    def _meta_values(self, *values: str) -> str:
        return ", ".join(f"{value} as {name}" for value, name in zip(values, self._config.meta_columns, strict=False))

    def _call(self, macro: str, *arguments: object) -> str:
        return str(self._rendering.scope.call(macro, self._node.file, *arguments)).strip()


def _key(index: int) -> str:
    return f"dbt_unique_key_{index}"

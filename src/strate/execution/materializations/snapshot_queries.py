"""The queries that find a snapshot's first versions and its changes. Each key has one current version at most."""

from collections.abc import Sequence
from dataclasses import dataclass

from strate.backends.conversions import converted
from strate.compiling.compiler import Rendering
from strate.compiling.config import HardDeletes, SnapshotConfig
from strate.errors import StrateError
from strate.execution.steps.versions import warn_of_repeated_keys
from strate.execution.task import NodeTask
from strate.messages import Code
from strate.planning.data_types import Boolean, Collection, DataType, Exact, Float, Moment, Struct, Text, type_of, wider
from strate.planning.node_plan import Versions
from strate.planning.planner import CHANGE_TYPE, KEY_ROWS, Change
from strate.project.values import listed
from strate.sql.names import unquoted
from strate.sql.text import bracketed
from strate.templating.column import Column
from strate.templating.relation import Relation

_OLD, _NEW = "snapshotted_data", "source_data"
_SORTABLE = Boolean | Exact | Float | Moment | Text
_ALSO_COMPARABLE = ("uuid", "json", "jsonb", "variant", "object", "array", "bytes", "bytea", "blob", "binary")
_MOST_TIE_BREAKERS = 16


@dataclass(frozen=True)
class _Strategy:
    keys: list[str]
    updated_at: str
    row_changed: str
    scd_id: str


class SnapshotQueries:
    def __init__(
        self, task: NodeTask, rendering: Rendering, config: SnapshotConfig, query: str, stored: Sequence[Column] | None
    ) -> None:
        """`stored` has the table's columns, if there is a table."""
        self._rendering, self._node, self._config, self._query = rendering, task.node, config, bracketed(query)
        self._sql, self._connection = task.warehouse.backend.expressions, task.warehouse.connection
        self._log, self._names = task.warehouse.log, config.names
        self._marks_deletes = config.hard_deletes is HardDeletes.NEW_RECORD
        # With --empty or --sample, records that were not read would look deleted.
        self._closes_absent = config.hard_deletes is not HardDeletes.IGNORE and task.request.reads_all_rows
        self._is_built_in = config.strategy in ("timestamp", "check")
        self._now = self._call("snapshot_get_time")
        self._new = self._connection.describe(query)
        self._stored = {column.name.lower(): column for column in stored or ()}

    def first_versions(self) -> str:
        strategy = self._strategy()
        keys = ", ".join(map(_key, range(len(strategy.keys))))
        keyed = f"(select {self._keyed(strategy)} from {self._query} as sbq) as keyed"
        repeated = self._connection.query(
            f"select {keys}, count(*) from {keyed} group by {keys} having count(*) > 1 limit 3"
        )
        if not repeated.rows:
            return f"select *, {self._new_version(strategy)} from {self._query} as sbq"
        warn_of_repeated_keys(self._log, self._node.label, strategy.keys, repeated.rows)
        columns = ", ".join([*(self._sql.quote(column.name) for column in self._new), *self._config.meta_columns])
        return f"select {columns} from {self._source(strategy)} as sbq where dbt_rank = 1"

    def changes(self, target: Relation) -> tuple[str, Versions]:
        """Versions to insert, and versions to close. Columns that the table lacks yet are read from it as NULL."""
        sql, names, stored = self._sql, self._names, self._stored
        if missing := [name for name in self._config.meta_columns if unquoted(name).lower() not in stored]:
            hint = "Add or rename the columns to match snapshot_meta_column_names and hard_deletes."
            raise StrateError(f"{target} lacks the snapshot columns {', '.join(missing)}.", hint=hint)
        strategy, added = self._strategy(), [column for column in self._new if column.name.lower() not in stored]
        nulls = "".join(f", {sql.cast('null', c.exact_type)} as {sql.quote(c.name)}" for c in added)
        current = f"(select *{nulls} from {target.render()} where {self._config.is_current()}) as current_versions"
        live = sql.count_where(f"coalesce({names.is_deleted}, '') <> 'True'") if self._marks_deletes else "count(*)"
        null_counts = ", ".join(
            f"{sql.count_where(f'({key}) is null')} as {_key(index)}" for index, key in enumerate(strategy.keys)
        )
        whole = f"(select count(*) as versions from {target.render()}) as whole"
        counts = f"select * from {whole} cross join (select {live} as live, {null_counts} from {current}) as found"
        size, records, *null_keys = self._connection.query(counts).rows[0]
        if len(strategy.keys) > 1:
            self._warn_of_shared_ids(strategy, current)
        old = self._ranked(f"select *, {self._keyed(strategy)} from {current}", strategy, [names.valid_from])
        # Several current versions of a key can share an id, and a merge takes only one row for each id.
        twins = f"row_number() over (partition by {names.scd_id} order by dbt_rank) as dbt_twin"
        parts = self._kinds_of_change(strategy, self._match(strategy, null_keys, current), target, size)
        query = (
            f"with {_OLD} as (select *, {twins} from {old} as ranked),\n"
            f"{_NEW} as (select * from {self._source(strategy)} as ranked where dbt_rank = 1)\n"
        ) + "\nunion all\n".join(parts)
        return query, Versions(tuple(strategy.keys), int(records) if self._closes_absent else 0)

    def _warn_of_shared_ids(self, strategy: _Strategy, current: str) -> None:
        """The id is a hash of the key's parts as one text, in which NULL and '' look alike."""
        scd_id = self._names.scd_id
        pairs = f"(select distinct {scd_id}, {self._keyed(strategy)} from {current}) as pairs"
        if shared := self._connection.query(
            f"select {scd_id} from {pairs} group by 1 having count(*) > 1 limit 1"
        ).rows:
            cause = (
                f"records with different keys share the {scd_id} {shared[0][0]}, so a change may close the wrong one"
            )
            way_out = "Make unique_key one column that tells them apart."
            self._log.warn_or_stop(Code.DUPLICATE_KEYS, f"{self._node.label}: {cause}. {way_out}")

    def _keyed(self, strategy: _Strategy) -> str:
        return ", ".join(f"{expression} as {_key(index)}" for index, expression in enumerate(strategy.keys))

    def _source(self, strategy: _Strategy) -> str:
        """Of rows with one key the latest comes first. Their values break a tie, so that each run picks the same."""
        rows = f"select *, {self._keyed(strategy)}, {self._new_version(strategy)} from {self._query} as snapshot_query"
        values = [self._sql.quote(column.name) for column in self._new if isinstance(type_of(column), _SORTABLE)]
        return self._ranked(rows, strategy, [self._names.updated_at, *values[:_MOST_TIE_BREAKERS]])

    def _ranked(self, rows: str, strategy: _Strategy, order: Sequence[str]) -> str:
        by_key = f"partition by {', '.join(map(_key, range(len(strategy.keys))))}"
        rank = f"row_number() over ({by_key} order by {', '.join(f'{value} desc nulls last' for value in order)})"
        return f"(select *, {rank} as dbt_rank, count(*) over ({by_key}) as {KEY_ROWS} from ({rows}) as keyed)"

    def _match(self, strategy: _Strategy, null_keys: Sequence[int], current: str) -> str:
        """Only a key that is NULL in some current version needs the slower comparison."""
        sql, same = self._sql, self._sql.same
        if any(null_keys):
            sides = (f"select {self._keyed(strategy)} from {rows}" for rows in (current, f"{self._query} as sbq"))
            old, new = map(self._connection.describe, sides)
            same = sql.same_key if old == new else same
        pairs = ((f"{_OLD}.{_key(index)}", f"{_NEW}.{_key(index)}") for index in range(len(null_keys)))
        return " and ".join(
            f"({same(*pair)})" if nulls else " = ".join(pair) for pair, nulls in zip(pairs, null_keys, strict=True)
        )

    def _kinds_of_change(self, strategy: _Strategy, match: str, target: Relation, size: int) -> list[str]:
        names, now = self._names, self._typed_now()
        was_deleted = f"{_OLD}.{names.is_deleted} = 'True'" if self._marks_deletes else "false"
        # Several current versions of one key, as dbt can leave them, give way to one.
        changed = f"(({strategy.row_changed}) or {was_deleted} or {_OLD}.{KEY_ROWS} > 1)"
        both = f"{_NEW} left join {_OLD} on {match}"
        gone = (
            f"{_OLD} left join {_NEW} on {match} where {_NEW}.dbt_rank is null and not coalesce({was_deleted}, false)"
        )

        def rows(change: Change, side: str, meta: str, source: str) -> str:
            values = ", ".join(f"{self._value(side, column)} as {self._sql.quote(column.name)}" for column in self._new)
            return f"select '{change}' as {CHANGE_TYPE}, {side}.{KEY_ROWS}, {values}, {meta} from {source}"

        def closed(at: str) -> str:
            return self._meta_values(f"{_OLD}.{names.scd_id}", at, at, at, "'False'")

        scd_id, updated_at, valid_from, valid_to = (f"{_NEW}.{name}" for name in names[:4])
        without_id = self._meta_values(f"nullif({scd_id}, {scd_id})", updated_at, valid_from, valid_to, "'False'")
        # A change without a time of its own counts from now, since a version that is closed at NULL stays current.
        since = f"coalesce({valid_from}, {now})" if now and strategy.updated_at != self._now else valid_from
        valid_from = f"case when {_OLD}.dbt_rank is null then {valid_from} else {since} end"
        with_ids = both
        if self._stored[unquoted(names.scd_id).lower()].is_string():
            # A record that comes back, or changes without a new time, would repeat the id of an earlier version, and
            # the merge would skip it. The table's size is never the same twice, as the clock may be.
            used = f"(select distinct {names.scd_id} as dbt_used_id from {target.render()}) as used_ids"
            with_ids += f" left join {used} on used_ids.dbt_used_id = {scd_id}"
            another = self._call("snapshot_hash_arguments", [scd_id, str(size)])
            scd_id = f"case when used_ids.dbt_used_id is null then {scd_id} else {another} end"
        inserted = self._meta_values(scd_id, updated_at, valid_from, valid_to, "'False'")
        is_new = f"{_OLD}.dbt_rank is null or ({_OLD}.dbt_rank = 1 and {changed})"
        parts = [
            rows(Change.INSERT, _NEW, inserted, f"{with_ids} where {is_new}"),
            rows(Change.CLOSE, _NEW, closed(since), f"{both} where {_OLD}.dbt_twin = 1 and {changed}"),
            rows(Change.REPEATED, _NEW, without_id, f"{_NEW} where {KEY_ROWS} > 1"),
        ]
        now = now or self._now
        if self._closes_absent:
            parts.append(rows(Change.DELETE, _NEW, closed(now), f"{gone} and {_OLD}.dbt_twin = 1"))
        if self._closes_absent and self._marks_deletes:
            marker_id = self._call("snapshot_hash_arguments", [f"{_OLD}.{names.scd_id}", self._now])
            marker = self._meta_values(marker_id, now, now, f"{_OLD}.{names.valid_to}", "'True'")
            parts.append(rows(Change.INSERT, _OLD, marker, f"{gone} and {_OLD}.dbt_rank = 1"))
        return parts

    def _value(self, side: str, column: Column) -> str:
        """If a struct's fields have changed, both sides give one that has them all, so that they can be compared."""
        sql, was = self._sql, self._stored.get(column.name.lower(), column)
        own, old, new = was if side == _OLD else column, type_of(was), type_of(column)
        value, both = f"{side}.{sql.quote(own.name)}", wider(old, new, sql.types["number"])
        return converted(sql, value, type_of(own), both) if both and both.field_count else value

    def _typed_now(self) -> str | None:
        """The present time in the type of the records' own times. None if those are numbers or the like."""
        if self._is_built_in and not self._config.updated_at:
            return self._now
        own = unquoted(self._config.updated_at or "").lower()
        stored = self._stored.get(unquoted(self._names.valid_from).lower())
        column = next((column for column in self._new if column.name.lower() == own), stored)
        if column and isinstance(type_of(column), Moment):
            return self._sql.cast(self._now, column.exact_type)
        return self._sql.cast(self._now, self._sql.types["text"]) if column and column.is_string() else None

    def _strategy(self) -> _Strategy:
        config = self._config
        if not self._is_built_in:
            return self._custom_strategy(config.strategy, bool(self._stored))
        updated_at = config.updated_at or self._now
        changed = (
            "true" if not self._stored else self._is_later() if config.strategy == "timestamp" else self._differs()
        )
        return _Strategy(
            config.keys, updated_at, changed, self._call("snapshot_hash_arguments", [*config.keys, updated_at])
        )

    def _is_later(self) -> str:
        """Where the new row has no time, only its values can show a change."""
        names, quote, comparable = self._names, self._sql.quote, self._sql.comparable
        old, new = (f"{side}.{names.updated_at}" for side in (_OLD, _NEW))
        later = f"{_OLD}.{names.valid_from} < {new} or ({old} is null and {new} is not null)"
        same = [
            self._sql.same(comparable(f"{_OLD}.{quote(was.name)}", was), comparable(f"{_NEW}.{quote(now.name)}", now))
            for now in self._new
            if (was := self._stored.get(now.name.lower())) and _can_compare(type_of(was), type_of(now))
        ]
        if not (same and self._typed_now()):
            return later
        return f"{later} or ({new} is null and not ({' and '.join(f'({test})' for test in same)}))"

    def _differs(self) -> str:
        new, stored = self._new, self._stored
        if (checked := self._config.check_columns) is not None:
            new = self._connection.describe(f"select {', '.join(checked)} from {self._query} as subq")
        if any(column.name.lower() not in stored for column in new):
            return "true"
        same = (self._sql.same(self._value(_OLD, column), self._value(_NEW, column)) for column in new)
        return f"not ({' and '.join(f'({test})' for test in same)})"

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


def _can_compare(old: DataType, new: DataType) -> bool:
    """Some types have no equality, and a query that names one fails whatever its rows are."""
    if isinstance(old, Struct | Collection):
        members = old.fields.values() if isinstance(old, Struct) else old.members
        return old == new and all(
            isinstance(m, _SORTABLE | Struct | Collection) and _can_compare(m, m) for m in members
        )
    if isinstance(old, Moment):
        return old == new
    if isinstance(old, Exact | Float):
        return isinstance(new, Exact | Float)
    if isinstance(old, Text | Boolean):
        return type(old) is type(new)
    return old == new and old.sql.lower() in _ALSO_COMPARABLE


def _key(index: int) -> str:
    return f"dbt_unique_key_{index}"

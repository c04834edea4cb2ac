"""The snapshot materialization: a row for each version of each record."""

from dataclasses import dataclass, replace

from strate.backends.table_spec import TableSpec
from strate.errors import StrateError
from strate.planning.writes import SOURCE_ALIAS, TARGET_ALIAS, Upsert
from strate.project.nodes import Node
from strate.project.values import listed
from strate.running.events import NodeResult
from strate.running.materializations.finishing import design_of, finish
from strate.running.materializations.hooks import between_hooks
from strate.running.materializations.relations import compiled
from strate.running.materializations.staging import staged, transfer_of
from strate.running.rendering import Rendering
from strate.running.run import Run
from strate.sql.names import unquoted
from strate.sql.text import bracketed
from strate.templating.column import Column
from strate.templating.relation import Relation

_OLD, _NEW = "snapshotted_data", "source_data"
_META = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted")


@dataclass(frozen=True)
class _Strategy:
    keys: list[str]
    updated_at: str
    row_changed: str
    scd_id: str


class _Snapshot:
    def __init__(self, rendering: Rendering, query: str, design: TableSpec) -> None:
        self.rendering, self.query, self.design = rendering, query, design
        self.run, self.node, self.config = rendering.run, rendering.node, rendering.node.config
        self.session, self.warehouse = self.run.session, self.run.warehouse
        names = [self.config["snapshot_meta_column_names"].get(name) or name for name in _META]
        self.scd_id, self.updated_at, self.valid_from, self.valid_to, self.is_deleted = names
        legacy = "invalidate" if self.config.get("invalidate_hard_deletes") else "ignore"
        self.hard_deletes = self.config.get("hard_deletes") or legacy
        self.marks_deletes = self.hard_deletes == "new_record"
        self.meta = names if self.marks_deletes else names[:-1]
        self.now = self._call("snapshot_get_time")
        self.open_end = self.config["dbt_valid_to_current"]

    def _call(self, macro: str, *arguments: object) -> str:
        return str(self.rendering.scope.call(macro, self.node.file, *arguments)).strip()

    def create(self, existing: Relation | None) -> int | None:
        strategy = self._strategy(None, [])
        query = f"select *, {self._new_version(strategy)} from {bracketed(self.query)} as sbq"
        return self.session.run(
            self.warehouse.ddl.create_table(self.rendering.this, query, self.design, existing)
        ).rows_affected

    def update(self, target: Relation) -> int | None:
        old, new = self.session.columns(target), self.session.describe(self.query)
        stored = {column.name.lower() for column in old}
        if missing := [name for name in self.meta if unquoted(name).lower() not in stored]:
            hint = "Add or rename the columns to match snapshot_meta_column_names and hard_deletes."
            raise StrateError(f"{target} lacks the snapshot columns {', '.join(missing)}.", hint=hint)
        strategy = self._strategy(old, new)
        self.session.widen_strings(new, target, old)
        if added := [column for column in new if column.name.lower() not in stored]:
            self.session.run(self.warehouse.ddl.add_columns(target, added))
        with staged(self.session, self._changes(strategy, target, new), target, self.design) as staging:
            transfer = transfer_of(target, staging.render(), [*old, *added], self.session.columns(staging), self.design)
            change = f"{SOURCE_ALIAS}.dbt_change_type"
            merge = Upsert(
                keys=(self.scd_id,),
                update_columns=(self.valid_to,),
                matched_condition=f"{self._is_current(f'{TARGET_ALIAS}.')} and {change} = 'close'",
                not_matched_condition=f"{change} = 'insert'",
            )
            return self.session.write(self.warehouse.dml.write(merge, transfer)).rows_affected

    def _strategy(self, old: list[Column] | None, new: list[Column]) -> _Strategy:
        name, keys = self.config["strategy"], listed(self.config["unique_key"])
        if name not in ("timestamp", "check"):
            return self._custom_strategy(name, old is not None)
        updated_at = self.config["updated_at"] or self.now
        changed = f"({_OLD}.{self.valid_from} < {_NEW}.{updated_at})"
        strategy = _Strategy(keys, updated_at, changed, self._call("snapshot_hash_arguments", [*keys, updated_at]))
        if name == "timestamp" or old is None:
            return strategy
        if self.config["check_cols"] != "all":
            new = self.session.describe(
                f"select {', '.join(self.config['check_cols'])} from {bracketed(self.query)} as subq"
            )
        stored = {column.name.lower(): self.warehouse.expressions.quote(column.name) for column in old}
        if any(column.name.lower() not in stored for column in new):
            return replace(strategy, row_changed="true")
        same = (
            self.warehouse.expressions.same(
                f"{_OLD}.{stored[c.name.lower()]}", f"{_NEW}.{self.warehouse.expressions.quote(c.name)}"
            )
            for c in new
        )
        return replace(strategy, row_changed=f"not ({' and '.join(f'({test})' for test in same)})")

    def _custom_strategy(self, name: str, exists: bool) -> _Strategy:
        package, _, strategy = name.rpartition(".")
        library, macro_name = self.run.project.library, f"snapshot_{strategy}_strategy"
        macro = library.find(macro_name, package) if package else library.visible(macro_name, self.node.package_name)
        if not macro:
            raise StrateError(
                f"The snapshot strategy is '{name}'.", hint=f"Use timestamp or check, or define {macro_name}."
            )
        scope = self.rendering.scope
        given = scope.call(macro, self.node.file, scope["model"], _OLD, _NEW, self.config, exists)
        return _Strategy(
            listed(given["unique_key"]), *(str(given[key]) for key in ("updated_at", "row_changed", "scd_id"))
        )

    def _is_current(self, prefix: str = "") -> str:
        column = prefix + self.valid_to
        return f"({column} is null or {column} = {self.open_end})" if self.open_end else f"{column} is null"

    def _meta_values(self, *values: str) -> str:
        return ", ".join(f"{value} as {name}" for value, name in zip(values, self.meta, strict=False))

    def _open(self, moment: str) -> str:
        """An open end, of the same type as the other times."""
        return f"coalesce(nullif({moment}, {moment}), {self.open_end or 'null'})"

    def _new_version(self, strategy: _Strategy) -> str:
        moment = strategy.updated_at
        return self._meta_values(strategy.scd_id, moment, moment, self._open(moment), "'False'")

    def _changes(self, strategy: _Strategy, target: Relation, columns: list[Column]) -> str:
        """Versions to insert, and versions to close."""
        keys = [f"dbt_unique_key_{index}" for index in range(len(strategy.keys))]
        keyed = ", ".join(f"{expression} as {key}" for expression, key in zip(strategy.keys, keys, strict=True))
        match = " and ".join(
            f"({self.warehouse.expressions.same(f'{_OLD}.{key}', f'{_NEW}.{key}')})"
            if len(keys) > 1
            else f"{_OLD}.{key} = {_NEW}.{key}"
            for key in keys
        )
        was_deleted = f"{_OLD}.{self.is_deleted} = 'True'" if self.marks_deletes else "false"
        changed = f"(({strategy.row_changed}) or {was_deleted})"
        both = f"{_NEW} left join {_OLD} on {match}"
        newly_absent = f"{_NEW}.dbt_present is null and not coalesce({was_deleted}, false)"
        gone = f"{_OLD} left join {_NEW} on {match} where {newly_absent}"

        def rows(change: str, side: str, meta: str, source: str) -> str:
            values = ", ".join(f"{side}.{self.warehouse.expressions.quote(column.name)}" for column in columns)
            return f"select '{change}' as dbt_change_type, {values}, {meta} from {source}"

        def closed(at: str) -> str:
            return self._meta_values(f"{_OLD}.{self.scd_id}", at, at, at, "'False'")

        inserted = ", ".join(f"{_NEW}.{name}" for name in self.meta)
        parts = [
            rows("insert", _NEW, inserted, f"{both} where {_OLD}.dbt_present is null or {changed}"),
            rows(
                "close", _NEW, closed(f"{_NEW}.{self.valid_from}"), f"{both} where {_OLD}.dbt_present = 1 and {changed}"
            ),
        ]
        # With --empty every record would look deleted.
        if self.hard_deletes != "ignore" and not (self.run.options.empty or self.run.sample):
            parts.append(rows("close", _NEW, closed(self.now), gone))
            if self.marks_deletes:
                marker_id = self._call("snapshot_hash_arguments", [f"{_OLD}.{self.scd_id}", self.now])
                marker = self._meta_values(marker_id, self.now, self.now, f"{_OLD}.{self.valid_to}", "'True'")
                parts.append(rows("insert", _OLD, marker, gone))
        return (
            f"with snapshot_query as {bracketed(self.query)},\n"
            f"{_OLD} as (select *, {keyed}, 1 as dbt_present from {target.render()} where {self._is_current()}),\n"
            f"{_NEW} as (select *, {keyed}, 1 as dbt_present, {self._new_version(strategy)} from snapshot_query)\n"
        ) + "\nunion all\n".join(parts)


def build_snapshot(run: Run, node: Node, result: NodeResult) -> None:
    rendering = Rendering(run, node)
    snapshot = _Snapshot(rendering, compiled(rendering, result), design_of(rendering))
    existing = run.session.find(rendering.this)
    if existing and not existing.is_table:
        raise StrateError(
            f"{existing} is a {existing.type}, and a snapshot needs a table.", hint="Drop it or rename the snapshot."
        )

    def work() -> None:
        run.session.send_header()
        result.rows = snapshot.update(existing) if existing else snapshot.create(existing)
        finish(run, node, run.session.created(rendering.this, "table"), snapshot.design, is_new=not existing)

    between_hooks(rendering, work)

"""From a model's Write to the other warehouse's config."""

from typing import Any

import msgspec
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from strate.backends.backend import Backend
from strate.backends.strategies import texts
from strate.checking.model import Model
from strate.checking.port.carrying import Carrier, NoEquivalentError
from strate.checking.port.layout import LOOKS_LIKE_A_DATE, Layout, one_or_list
from strate.errors import StrateError
from strate.planning.writes import (
    SOURCE_ALIAS,
    TARGET_ALIAS,
    Append,
    CustomWrite,
    Partition,
    ReplaceAll,
    ReplaceKeys,
    ReplacePartitions,
    ReplaceWhere,
    Upsert,
)
from strate.sql.names import rename_qualifier

# For each option of a merge, the config that sets it, on whichever warehouse has one.
_MERGE_OPTIONS = {
    "matched_condition": ("matched_condition", "merge_update_condition"),
    "not_matched_condition": ("not_matched_condition", "merge_insert_condition"),
    "by_source_action": ("not_matched_by_source_action",),
    "by_source_condition": ("not_matched_by_source_condition",),
    "update_expressions": ("merge_update_set_expressions",),
}
MANAGED = (
    *("incremental_strategy", "unique_key", "incremental_predicates", "predicates", "partitions", "overwrite_columns"),
    *(
        "partition_by",
        "cluster_by",
        "liquid_clustered_by",
        "zorder",
        "require_partition_filter",
        "merge_on_using_columns",
    ),
    *("merge_update_columns", "merge_exclude_columns", "skip_matched_step", "skip_not_matched_step"),
    *(
        "target_alias",
        "source_alias",
        "merge_with_schema_evolution",
        *(k for keys in _MERGE_OPTIONS.values() for k in keys),
    ),
)


class Ported(msgspec.Struct):
    name: str
    write: str
    equivalent: bool = True
    config: dict[str, Any] = {}
    """Empty if there is no equivalent. A key of `MANAGED` that is not here is removed."""
    notes: list[str] = []


def ported(model: Model, target: Backend) -> Ported:
    if model.write is None:
        return Ported(model.node.label, "", False, notes=[f"It cannot run where it is: {model.refusal or model.fault}"])
    result = Ported(model.node.label, model.write.name)
    try:
        _Port(model, target, result).run()
    except NoEquivalentError as reason:
        result.equivalent, result.config, result.notes = False, {}, [f"No equivalent: {reason}"]
    return result


class _Port:
    def __init__(self, model: Model, target: Backend, result: Ported) -> None:
        self._model, self._source, self._target = model, model.backend, target
        self._name, self._config, self._note = target.dialect.name, result.config, result.notes.append
        self._keys, self._grammar = target.dialect.config_keys, model.backend.dialect.grammar
        self._carrier, self._layout = Carrier(model, target, self._note), Layout(model, target, self._note)

    def run(self) -> None:
        model = self._model
        assert model.write
        if self._name == self._source.dialect.name:
            self._config |= {key: model.config[key] for key in MANAGED if model.config.get(key) is not None}
            return
        (self._microbatch if model.node.is_microbatch else getattr(self, f"_{model.write.name}"))(model.write)
        self._config |= self._layout.config()
        self._refuse_freezing()
        if "materialized" not in self._config and not isinstance(model.write, CustomWrite):
            self._choose_format()
        if foreign := sorted(model.config.keys() & self._source.dialect.config_keys - self._keys - set(MANAGED)):
            self._note(f"{self._name} does not read {', '.join(foreign)}.")
        if "_dbt_max_partition" in model.node.raw_code:
            self._note("Replace _dbt_max_partition in the SQL with a select of the greatest value from {{ this }}.")

    def _refuse_freezing(self) -> None:
        """A computed predicate survives only if its key is not rewritten at all."""
        for key in ("incremental_predicates", *(key for keys in _MERGE_OPTIONS.values() for key in keys)):
            wanted = texts(self._config, key) if key.endswith(("predicates", "condition")) else ()
            if wanted != texts(self._model.config, key) and self._carrier.computed.intersection(wanted):
                raise NoEquivalentError(f"{key} would need a value that a template computes. Set it by hand.")

    def _overwrites_partitions(self) -> bool:
        return self._target.strategies.has("insert_overwrite") and "partition_by" in self._keys

    def _choose_format(self) -> None:
        """A strategy that plain files cannot do needs Delta."""
        kept = {key: value for key, value in self._model.config.items() if key not in MANAGED}
        try:
            self._target.strategies.write(kept | self._config)
        except StrateError as error:
            if "file_format" not in self._keys:
                raise NoEquivalentError(error.cause) from None
            self._config["file_format"] = "delta"

    def _append(self, write: Append) -> None:
        if self._target.strategies.has("append"):
            self._config["incremental_strategy"] = "append"

    def _custom(self, write: CustomWrite) -> None:
        raise NoEquivalentError(f"the macro {write.macro} decides what happens, so port it by hand.")

    def _upsert(self, write: Upsert) -> None:
        def usual(text: str) -> str:
            renamed = text
            for own, alias in ((write.target_alias, TARGET_ALIAS), (write.source_alias, SOURCE_ALIAS)):
                renamed = renamed if own == alias else rename_qualifier(renamed, own, alias, self._grammar)
            return self._carrier.carried(text, renamed)

        if not write.keys:
            raise NoEquivalentError("a merge with options and no unique_key.")
        lists = {
            "incremental_predicates": [usual(predicate) for predicate in write.predicates],
            "merge_update_columns": list(write.update_columns),
            "merge_exclude_columns": list(write.exclude_columns),
        }
        self._config |= {"incremental_strategy": "merge", "unique_key": one_or_list(write.keys)}
        self._config |= {key: value for key, value in lists.items() if value}
        options = {option: getattr(write, option) for option in _MERGE_OPTIONS}
        options |= {} if write.updates else {"matched_condition": "false"}
        options |= {} if write.inserts else {"not_matched_condition": "false"}
        for option, value in options.items():
            key = next((key for key in _MERGE_OPTIONS[option] if key in self._keys), None)
            if value and not key:
                raise NoEquivalentError(
                    f"a merge on {self._name} takes no {_MERGE_OPTIONS[option][0]}. Put that logic in the SQL."
                )
            if value and key:
                self._config[key] = usual(value) if option.endswith("condition") else value
        if write.adds_columns and self._model.config["on_schema_change"] == "ignore":
            self._config["on_schema_change"] = "append_new_columns"

    def _replace_keys(self, write: ReplaceKeys) -> None:
        if write.source_predicates:
            raise NoEquivalentError("these incremental_predicates filter the new rows. Move them into the SQL first.")
        if self._target.strategies.has("delete+insert"):
            self._config |= {"incremental_strategy": "delete+insert", "unique_key": one_or_list(write.keys)}
            if write.predicates:
                self._config["incremental_predicates"] = [
                    self._carrier.carried(p, rename_qualifier(p, write.target_alias, None, self._grammar))
                    for p in write.predicates
                ]
                if getattr(self._target.strategies.write(self._config), "source_predicates", None):
                    raise NoEquivalentError(
                        f"on {self._name} the predicates would filter the new rows, not the delete."
                    )
            return
        layout = {
            column.lower() for column in (*self._layout.clusters, *(part.column for part in self._layout.partitions))
        }
        if write.predicates:
            raise NoEquivalentError(f"{self._name} cannot narrow the delete with predicates.")
        if all(
            LOOKS_LIKE_A_DATE.search(key) or key.lower() in layout for key in write.keys
        ) and LOOKS_LIKE_A_DATE.search(write.keys[0]):
            self._replace_partitions(ReplacePartitions(tuple(map(Partition, write.keys))))
        else:
            self._upsert(Upsert(write.keys))
            self._note("merge has the same effect only if each key occurs once, in the new rows and in the table.")

    def _replace_partitions(self, write: ReplacePartitions) -> None:
        first = write.partitions[0]
        if (
            write.listed
            and self._target.strategies.has("replace_where")
            and not any(map(self._carrier.is_computed, write.listed))
        ):
            predicate = self._carrier.translated(self._source.dml.in_listed_partitions(write))
            self._config |= {"incremental_strategy": "replace_where", "incremental_predicates": [predicate]}
            return
        if write.listed:
            self._note("A listed partition with no new row is no longer emptied, nor a row outside the list refused.")
        if write.by_copy:
            self._note("The partitions are now replaced together, atomically.")
        if not self._layout.are_by_value(write.partitions) or first.ingestion_time:
            grain = first.granularity or "range"
            raise NoEquivalentError(
                f"a partition is a {grain} of {first.column}, which needs a column of its own. Partition by one first."
            )
        if self._overwrites_partitions() and (
            len(write.partitions) == 1 or not self._target.strategies.bills_by_partition
        ):
            self._layout.partitions = list(write.partitions)
            self._config["incremental_strategy"] = "insert_overwrite"
        elif self._target.strategies.has("delete+insert"):
            self._config |= {
                "incremental_strategy": "delete+insert",
                "unique_key": one_or_list([p.column for p in write.partitions]),
            }
        else:
            raise NoEquivalentError(f"{self._name} partitions by one column only.")

    def _replace_where(self, write: ReplaceWhere) -> None:
        try:
            columns = {
                c.name for p in write.predicates for c in sqlglot.parse_one(p, self._grammar).find_all(exp.Column)
            }
        except SqlglotError:
            columns = set()
        [column] = columns if len(columns) == 1 else [""]
        if not (LOOKS_LIKE_A_DATE.search(column) or column in (part.column for part in self._layout.partitions)):
            raise NoEquivalentError(
                f"{self._name} cannot replace by a predicate. Use microbatch, or a predicate on one date column."
            )
        self._replace_partitions(ReplacePartitions((Partition(column),)))
        self._note(f"Only the new rows' values of {column} are replaced: one with no new row is no longer emptied.")
        self._note("A new row outside the old predicate is no longer refused; it replaces its own partition.")

    def _replace_all(self, write: ReplaceAll) -> None:
        if self._target.strategies.has("insert_overwrite") and not self._target.strategies.bills_by_partition:
            self._config["incremental_strategy"] = "insert_overwrite"
            self._layout.partitions, self._layout.clusters = [], []
        else:
            self._config["materialized"] = "table"
            self._note("As a table it is also replaced whole, and is_incremental() is always false.")

    def _microbatch(self, write: object) -> None:
        self._config["incremental_strategy"] = "microbatch"
        if isinstance(write, Upsert):
            self._note(
                "Each batch now replaces its window instead of merging by unique_key, so rows removed upstream go too."
            )
        if isinstance(write, ReplaceWhere) and write.predicates:
            raise NoEquivalentError(
                "incremental_predicates on a microbatch model mean something else on each warehouse."
            )
        if self._target.strategies.bills_by_partition and not self._layout.partitions:
            size = self._model.config["batch_size"]
            self._layout.partitions = [Partition(str(self._model.node.event_time), None, size.replace("week", "day"))]

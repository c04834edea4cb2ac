"""From a model's strategy to its Write, and the strategies that several warehouses share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from strate.errors import StrateError, nearest
from strate.planning.writes import Append, CustomWrite, ReplaceKeys, ReplaceWhere, Upsert, Write
from strate.project.nodes import Node, Project
from strate.project.values import listed
from strate.templating.library import BUILT_IN_PACKAGE

Config = Mapping[str, Any]


class Strategy(NamedTuple):
    write: Callable[[Config], Write]
    effect: str
    """What it does, for the table in docs/strategies.md."""


class Missing(NamedTuple):
    """A strategy that the warehouse lacks."""

    equivalent: str


class UnsupportedStrategyError(StrateError):
    pass


class Strategies(msgspec.Struct, frozen=True):
    """What each strategy name does on one warehouse."""

    warehouse: str
    """The name to show in a refusal."""
    default: str
    named: dict[str, Strategy | Missing]
    takes_custom: bool = True
    bills_by_partition: bool = False
    """A table has one typed partition column, and a query pays for each partition that it does not rule out."""

    def has(self, name: str) -> bool:
        return isinstance(self.named.get(name), Strategy)

    def name(self, config: Config) -> str:
        name = config.get("incremental_strategy") or "default"
        return self.default if name == "default" else str(name)

    def write(self, config: Config, has_macro: Callable[[str], bool] = lambda _: False) -> Write | CustomWrite:
        name = self.name(config)
        strategy = self.named.get(name)
        if isinstance(strategy, Strategy):
            return strategy.write(config)
        macro = f"get_incremental_{name.replace('+', '_')}_sql"
        if self.takes_custom and has_macro(macro):
            return CustomWrite(macro)
        if strategy:
            raise UnsupportedStrategyError(
                f"{self.warehouse} has no {name} strategy.", hint=f"Use {strategy.equivalent}."
            )
        usable = list(filter(self.has, self.named))
        way_out = f"Use one of {', '.join(usable)}" + (f", or define the macro {macro}." if self.takes_custom else ".")
        raise UnsupportedStrategyError(
            f"incremental_strategy is '{name}'.", hint=f"{nearest(name, usable)} {way_out}".strip()
        )


def node_write(strategies: Strategies, project: Project, node: Node) -> Write | CustomWrite:
    def has_macro(name: str) -> bool:
        macro = project.library.visible(name, node.package_name)
        return bool(macro and macro.package != BUILT_IN_PACKAGE)

    return strategies.write(node.config, has_macro)


def texts(config: Config, key: str) -> tuple[str, ...]:
    return tuple(str(text) for text in listed(config.get(key)) if text)


def predicates(config: Config) -> tuple[str, ...]:
    return texts(config, "predicates") or texts(config, "incremental_predicates")


def _append(config: Config) -> Write:
    return Append()


def merge(config: Config) -> Write:
    update, exclude = texts(config, "merge_update_columns"), texts(config, "merge_exclude_columns")
    if update and exclude:
        raise StrateError("merge_update_columns and merge_exclude_columns are both set.", hint="Keep one of them.")
    keys = texts(config, "unique_key")
    return Upsert(keys, predicates(config), update, exclude) if keys else Append()


def delete_insert(config: Config) -> Write:
    keys = texts(config, "unique_key")
    return ReplaceKeys(keys, predicates(config)) if keys else Append()


def _window_narrowed(config: Config) -> Write:
    """The predicates spare old rows of the window, and do not limit the new ones."""
    aliases = ("DBT_INTERNAL_TARGET", "DBT_INCREMENTAL_TARGET", "DBT_INTERNAL_DEST")
    used = next((alias for alias in aliases if alias in " ".join(predicates(config)).upper()), None)
    return ReplaceWhere(predicates(config), checked=False, target_alias=used)


def replace_window(config: Config) -> Write:
    return ReplaceWhere(checked=False)


def require_format(config: Config, what: str, default: str, *formats: str) -> None:
    if (given := config.get("file_format") or default) not in formats:
        cause = f"{what} does not work on {given} files."
        raise UnsupportedStrategyError(
            cause, hint=f"Set file_format to {' or '.join(formats)}, or use insert_overwrite."
        )


APPEND = Strategy(_append, "adds the new rows")
MERGE = Strategy(merge, "updates by `unique_key` and inserts the rest; appends without a key")
DELETE_INSERT = Strategy(delete_insert, "replaces the rows whose key is in the new rows; appends without a key")
MICROBATCH = Strategy(_window_narrowed, "replaces each batch's window")
BY_PARTITION = Missing("insert_overwrite to replace whole partitions, or merge with a unique_key")
BY_KEY = Missing("delete+insert with the partition column as unique_key")
BY_WINDOW = Missing("microbatch, or delete+insert with a date column as unique_key")

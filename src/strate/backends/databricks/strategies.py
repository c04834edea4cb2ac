"""What each strategy does on Databricks."""

from dataclasses import replace

from strate.backends.spark.strategies import OVERWRITE
from strate.backends.strategies import (
    APPEND,
    MERGE,
    MICROBATCH,
    Config,
    Strategies,
    Strategy,
    merge,
    predicates,
    require_format,
    texts,
)
from strate.errors import StrateError
from strate.planning.writes import Append, ReplaceKeys, ReplaceWhere, Upsert, Write


def _merge(config: Config) -> Write:
    require_format(config, "merge", "delta", "delta", "hudi")
    action = str(config.get("not_matched_by_source_action") or "").strip()
    if action and action.lower() != "delete" and not action.lower().startswith("update"):
        raise StrateError(f"not_matched_by_source_action is '{action}'.", hint="Use 'delete' or 'update set ...'.")
    keyed = merge(config)
    write = replace(
        keyed if isinstance(keyed, Upsert) else Upsert(()),
        updates=not _is_on(config, "skip_matched_step"),
        inserts=not _is_on(config, "skip_not_matched_step"),
        matched_condition=config.get("matched_condition"),
        not_matched_condition=config.get("not_matched_condition"),
        by_source_action=action or None,
        by_source_condition=config.get("not_matched_by_source_condition"),
        adds_columns=_is_on(config, "merge_with_schema_evolution"),
        **{alias: config[alias] for alias in ("target_alias", "source_alias") if config.get(alias)},
    )
    return Append() if write == Upsert(()) else write


def _is_on(config: Config, key: str) -> bool:
    return str(config.get(key)).lower() == "true"


def _delete_insert(config: Config) -> Write:
    require_format(config, "delete+insert", "delta", "delta")
    if not config.get("unique_key"):
        raise StrateError("delete+insert needs a unique_key on Databricks.", hint="Set one, or use append.")
    return ReplaceKeys(texts(config, "unique_key"), source_predicates=texts(config, "incremental_predicates"))


def _replace_where(config: Config) -> Write:
    require_format(config, "replace_where", "delta", "delta")
    return ReplaceWhere(predicates(config)) if predicates(config) else Append()


def _microbatch(config: Config) -> Write:
    require_format(config, "microbatch", "delta", "delta")
    return ReplaceWhere(predicates(config))


STRATEGIES = Strategies(
    warehouse="databricks",
    default="merge",
    named={
        "append": APPEND,
        "merge": Strategy(_merge, f"{MERGE.effect}; takes conditions and a by-source action"),
        "delete+insert": Strategy(_delete_insert, "replaces the rows whose key is in the new rows"),
        "insert_overwrite": OVERWRITE,
        "replace_where": Strategy(_replace_where, "replaces the rows that meet `incremental_predicates`"),
        "microbatch": MICROBATCH._replace(write=_microbatch),
    },
)

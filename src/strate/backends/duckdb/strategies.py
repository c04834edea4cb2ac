"""What each strategy does on DuckDB."""

from dataclasses import replace

from strate.backends.strategies import (
    APPEND,
    BY_KEY,
    BY_WINDOW,
    DELETE_INSERT,
    MERGE,
    MICROBATCH,
    Config,
    Strategies,
    delete_insert,
    merge,
)
from strate.errors import StrateError
from strate.planning.writes import ReplaceKeys, Upsert, Write
from strate.project.values import mapping


def _merge(config: Config) -> Write:
    if config.get("merge_clauses"):
        hint = "Use merge_update_condition, merge_insert_condition and merge_update_set_expressions."
        raise StrateError("merge_clauses is not supported.", hint=hint)
    write = merge({**config, "unique_key": config.get("merge_on_using_columns") or config.get("unique_key")})
    if not isinstance(write, Upsert):
        return write
    return replace(
        write,
        matched_condition=config.get("merge_update_condition"),
        not_matched_condition=config.get("merge_insert_condition"),
        update_expressions=mapping(config.get("merge_update_set_expressions"), "merge_update_set_expressions"),
    )


def _delete_insert(config: Config) -> Write:
    write = delete_insert(config)
    if isinstance(write, ReplaceKeys) and "dbt_incremental_target" in " ".join(write.predicates).lower():
        return replace(write, target_alias="DBT_INCREMENTAL_TARGET")
    return write


STRATEGIES = Strategies(
    warehouse="duckdb",
    default="delete+insert",
    named={
        "append": APPEND,
        "merge": MERGE._replace(write=_merge),
        "delete+insert": DELETE_INSERT._replace(write=_delete_insert),
        "insert_overwrite": BY_KEY,
        "replace_where": BY_WINDOW,
        "microbatch": MICROBATCH,
    },
)

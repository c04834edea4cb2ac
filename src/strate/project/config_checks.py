"""Which values a config may have."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from strate.errors import StrateError, nearest
from strate.project.colours import check_colour
from strate.project.configs import defaults
from strate.project.settings import read_settings
from strate.project.shapes import SCALAR, SCALARS, TEXTS, check_shape, keys
from strate.project.values import read_moment
from strate.templating.dialect import Dialect

BATCH_SIZES = ("hour", "day", "week", "month", "year")
SCHEMA_CHANGE_MODES = ("ignore", "fail", "append_new_columns", "sync_all_columns")
_BOOLEANS = ("enabled", "full_refresh", "concurrent_batches", "store_failures", "quote_columns")
_WITHOUT_DEFAULT = frozenset(
    {"sql_header", "incremental_predicates", "predicates", "merge_update_columns", "merge_exclude_columns"}
    | {"hard_deletes", "invalidate_hard_deletes"}
)
_SHAPE = {
    **keys("materialized incremental_strategy group strategy event_time updated_at sql_header", str),
    **keys("database schema alias target_database target_schema delimiter", SCALAR),
    **keys("unique_key check_cols merge_update_columns merge_exclude_columns", TEXTS),
    **keys("incremental_predicates predicates", SCALARS),
    "persist_docs": dict,
    "indexes": ({"columns": TEXTS}, [{"columns": TEXTS}]),
}
_TEST_KEYS = frozenset({*defaults("test"), "sql_header"})


def validate(config: dict[str, Any], resource_type: str, dialect: Dialect) -> list[str]:
    """Raise on a value that cannot work, tidy the ones that can, and return warnings."""
    for key in _BOOLEANS:
        if not isinstance(config.get(key), int | None):
            config[key] = _one_of(key, str(config[key]).lower(), ("true", "false")) == "true"
    if not config["enabled"]:
        return []
    if resource_type in ("test", "seed", "snapshot") and config["materialized"] not in (resource_type, None):
        raise StrateError(f"materialized is '{config['materialized']}' for a {resource_type}.", hint="Remove it.")
    if colour := (config.get("docs") or {}).get("node_color"):
        check_colour(str(colour))
    if resource_type == "test":
        _one_of("severity", str(config["severity"]).lower(), ("error", "warn"))
        if (kind := config["store_failures_as"]) is not None:
            config["store_failures"] = _one_of("store_failures_as", kind, ("table", "view", "ephemeral")) != "ephemeral"
        elif config["store_failures"] is not None:
            config["store_failures_as"] = "table" if config["store_failures"] else "ephemeral"
        return list(_misspelt(config.keys() - _TEST_KEYS, _TEST_KEYS))
    if resource_type == "function":
        _one_of("type", config["type"], ("scalar", "aggregate", "table"))
        if config["volatility"] is not None:
            _one_of("volatility", config["volatility"], ("deterministic", "stable", "non-deterministic"))
        # YAML reads 3.10 as 3.1, so a version must be text.
        check_shape(config, _SHAPE | keys("runtime_version entry_point", str), "")
        return list(_misspelt(config.keys() - defaults("function").keys(), defaults("function")))
    if resource_type not in ("model", "seed", "snapshot", "source"):
        return []
    check_shape(config, _SHAPE, "")
    for key in ("column_types", "snapshot_meta_column_names"):
        for name, value in config.get(key, {}).items():
            check_shape(value, str, f"{key}.{name}")
    warnings = list(_unread_keys(config, resource_type, dialect))
    if resource_type == "snapshot":
        _validate_snapshot(config)
    if resource_type == "model":
        _one_of("access", config["access"], ("private", "protected", "public"))
        if config["access"] == "public" and config["materialized"] == "ephemeral":
            raise StrateError(
                "access is 'public', but an ephemeral model has no table to share.", hint="Make it a view."
            )
        read_settings(config)
        if config["materialized"] == "incremental":
            warnings += _validate_incremental(config)
    return warnings


def _one_of(key: str, value: Any, allowed: Sequence[str]) -> str:
    if value not in allowed:
        raise StrateError(f"{key} is '{value}'.", hint=f"Use one of {', '.join(allowed)}.")
    return str(value)


def _unread_keys(config: Mapping[str, Any], resource_type: str, dialect: Dialect) -> Iterator[str]:
    """Projects keep their own keys in configs, so only one that looks like a slip of the pen is reported."""
    known = defaults(resource_type).keys() | _WITHOUT_DEFAULT | dialect.config_keys | dialect.format_config_keys
    yield from dialect.config_warnings(config)
    unknown = config.keys() - known
    for key in sorted(unknown & dialect.ignored_config_keys):
        yield f"strate does not apply the config '{key}'."
    yield from _misspelt(unknown - dialect.ignored_config_keys, known)


def _misspelt(unknown: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for key in sorted(unknown):
        if suggestion := nearest(key, known, cutoff=0.84):
            yield f"The config '{key}' has no effect. {suggestion}"


def _validate_incremental(config: dict[str, Any]) -> Iterator[str]:
    if config["on_schema_change"] not in SCHEMA_CHANGE_MODES:
        modes = ", ".join(SCHEMA_CHANGE_MODES)
        yield f"on_schema_change is '{config['on_schema_change']}', so it acts as 'ignore'. Use one of {modes}."
        config["on_schema_change"] = "ignore"
    if config["contract"]["enforced"]:
        _one_of(
            "With an enforced contract, on_schema_change", config["on_schema_change"], ("append_new_columns", "fail")
        )
    if config["incremental_strategy"] != "microbatch":
        return
    examples = {"event_time": "'created_at'", "begin": "'2024-01-01'", "batch_size": "'day'"}
    if missing := [key for key in examples if not config[key]]:
        hint = f"Add {', '.join(f'{key}={examples[key]}' for key in missing)}, with your own values."
        raise StrateError(f"A microbatch model needs {', '.join(missing)} in its config.", hint=hint)
    _one_of("batch_size", config["batch_size"], BATCH_SIZES)
    config["begin"] = read_moment(config["begin"], "begin").isoformat()
    if not re.fullmatch("[0-9]{1,9}", str(config["lookback"])):
        raise StrateError(f"lookback is '{config['lookback']}'.", hint="Give a whole number of batches, 0 or more.")
    config["lookback"] = int(config["lookback"])


def _validate_snapshot(config: Mapping[str, Any]) -> None:
    needed = {"timestamp": ["updated_at"], "check": ["check_cols"]}.get(config["strategy"], [])
    if missing := [key for key in ("strategy", "unique_key", *needed) if not config[key]]:
        raise StrateError(f"This snapshot needs {', '.join(missing)} in its config.")
    if isinstance(config["check_cols"], str) and config["check_cols"] != "all":
        raise StrateError(f"check_cols is '{config['check_cols']}'.", hint="Give a list of columns, or 'all'.")
    if config.get("hard_deletes") is not None:
        _one_of("hard_deletes", config["hard_deletes"], ("ignore", "invalidate", "new_record"))
        if config.get("invalidate_hard_deletes"):
            raise StrateError("Both hard_deletes and invalidate_hard_deletes are set.", hint="Keep hard_deletes.")

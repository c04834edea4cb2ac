"""The options of the commands. run_results.json keeps them all by name, which is how `retry` repeats a command."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from strate.reporting.console import ConsoleOptions

Arguments = Mapping[str, Any]
"""Every option by name, as templates and run_results.json have them."""
_Options = TypeVar("_Options", bound=msgspec.Struct)


class ProjectOptions(msgspec.Struct, frozen=True):
    which: str = ""
    invocation_command: str = ""
    project_dir: str | None = None
    profiles_dir: str | None = None
    profile: str | None = None
    target: str | None = None
    target_path: str | None = None
    threads: int | None = None
    vars: dict[str, Any] = {}
    version_check: bool = True
    partial_parse: bool = True
    write_json: bool = True
    fail_fast: bool = False
    as_of: str | None = None
    local: str | None = None
    local_sources: str | None = None


class WarningOptions(msgspec.Struct, frozen=True):
    warn_error: bool = False
    warn_error_options: dict[str, Any] = {}


class SelectionOptions(msgspec.Struct, frozen=True):
    select: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """`ls` alone tells this from `select`."""
    exclude: tuple[str, ...] = ()
    selector: str | None = None
    resource_types: tuple[str, ...] = ()
    exclude_resource_types: tuple[str, ...] = ()
    indirect_selection: str | None = None


class StateOptions(msgspec.Struct, frozen=True):
    state: str | None = None
    defer: bool = False
    defer_state: str | None = None
    favor_state: bool = False


class RowOptions(msgspec.Struct, frozen=True):
    """Which rows are built, and how."""

    full_refresh: bool = False
    empty: bool = False
    event_time_start: str | None = None
    event_time_end: str | None = None
    sample: Any = None
    fuse: bool = True
    repair: bool = False
    store_failures: bool = False
    skip_unchanged: bool | None = None
    audit: bool | None = None


class BuildOptions(msgspec.Struct, frozen=True):
    lock_timeout: int = 120
    file_timeout: int | None = None
    """--lock-timeout if it was given. A DuckDB file has a shorter default."""
    show: bool = False


class BudgetOptions(msgspec.Struct, frozen=True):
    max_bytes: int | None = None
    price_per_tib: float | None = None


class QueryOptions(msgspec.Struct, frozen=True):
    inline: str | None = None
    inline_direct: str | None = None
    limit: int = 5
    introspect: bool = True


class FreshnessOptions(msgspec.Struct, frozen=True):
    output_path: str | None = None


class DebugOptions(msgspec.Struct, frozen=True):
    connection: bool = False
    config_dir: bool = False


class CleanOptions(msgspec.Struct, frozen=True):
    clean_project_files_only: bool = True


class ListOptions(msgspec.Struct, frozen=True):
    output_keys: tuple[str, ...] = ()


class OperationOptions(msgspec.Struct, frozen=True):
    macro: str | None = None
    args: dict[str, Any] = {}


class DocsOptions(msgspec.Struct, frozen=True):
    compile: bool = True
    empty_catalog: bool = False
    static: bool = False


class ServeOptions(msgspec.Struct, frozen=True):
    host: str = "127.0.0.1"
    port: int = 8080
    browser: bool = True


class PortOptions(msgspec.Struct, frozen=True):
    to: str | None = None
    write: bool = False


class StatusOptions(msgspec.Struct, frozen=True):
    scan: bool = False
    html: str | None = None


class VerifyOptions(msgspec.Struct, frozen=True):
    fix: bool = False
    delete: bool = False


class ComparisonOptions(msgspec.Struct, frozen=True):
    ignore_columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()

    @property
    def ignored(self) -> set[str]:
        return set(_names(self.ignore_columns))

    @property
    def keys(self) -> list[str]:
        return _names(self.key)


def _names(words: tuple[str, ...]) -> list[str]:
    return [name.strip().lower() for names in words for name in names.split(",")]


class DepsOptions(msgspec.Struct, frozen=True):
    upgrade: bool = False
    lock: bool = False
    add_package: str | None = None
    source: str = "hub"


class InitOptions(msgspec.Struct, frozen=True):
    project_name: str | None = None
    skip_profile_setup: bool = False


_GROUPS: tuple[type[msgspec.Struct], ...] = (
    *(ProjectOptions, ConsoleOptions, WarningOptions, SelectionOptions, StateOptions, RowOptions, BuildOptions),
    *(BudgetOptions, QueryOptions, ListOptions, OperationOptions, DocsOptions, PortOptions, StatusOptions),
    *(
        ServeOptions,
        VerifyOptions,
        ComparisonOptions,
        DepsOptions,
        InitOptions,
        FreshnessOptions,
        DebugOptions,
        CleanOptions,
    ),
)


def read_options(group: type[_Options], arguments: Arguments) -> _Options:
    return group(**{name: arguments[name] for name in group.__struct_fields__ if name in arguments})


def with_defaults(given: Arguments) -> dict[str, Any]:
    defaults = {name: value for group in _GROUPS for name, value in msgspec.structs.asdict(group()).items()}
    return defaults | {"file_timeout": given.get("lock_timeout")} | dict(given)


def converted(stored: Arguments) -> dict[str, Any]:
    """Options from a file, with their types. Unknown ones are left out, and a wrong value raises ValidationError."""
    groups = (msgspec.structs.asdict(msgspec.convert(stored, group, strict=False)) for group in _GROUPS)
    return {name: value for group in groups for name, value in group.items() if name in stored}

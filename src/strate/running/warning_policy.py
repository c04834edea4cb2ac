"""Which warnings fail a command and which are not shown: --warn-error and --warn-error-options."""

from typing import Literal

from strate.messages import DBT_NAMES, Code
from strate.project.values import listed
from strate.running.options import Options


def treatment(options: Options, name: Code) -> Literal["silence", "warn", "error"]:
    if name in _named(options, "silence"):
        return "silence"
    if options.warn_error:
        return "error"
    is_error = not _named(options, "error", "include").isdisjoint((name, "all", "*"))
    return "error" if is_error and name not in _named(options, "warn", "exclude") else "warn"


def unknown_errors(options: Options) -> list[str]:
    """The warnings that are to fail a command and that strate never gives. Silencing one of those does no harm."""
    return sorted(_named(options, "error", "include") - {*Code, "all", "*"})


def _named(options: Options, *keys: str) -> set[str]:
    return {
        DBT_NAMES.get(str(name), str(name))
        for key in keys
        for name in listed(options.warn_error_options.get(key))
        if name
    }

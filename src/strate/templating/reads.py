"""Records what templates read besides their own text, so that the parse cache knows what an edit reaches."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from types import SimpleNamespace
from typing import Any

import yaml


class Input(StrEnum):
    """What can be read. A read is one of these and the names that follow; with no names, it is all of that kind."""

    NAME = "name"
    """Which packages have a macro of this name, and whether a package has the name itself."""
    MACRO = "macro"
    """The source of a macro that ran, by package and name."""
    SEARCH_ORDER = "search order"
    DOC = "doc"
    VAR = "var"
    """By package and name."""
    ENV_VAR = "env var"
    METADATA_ENV_VARS = "metadata env vars"
    TARGET = "target"
    FLAG = "flag"
    PROJECT_FLAG = "project flag"
    SETTINGS = "settings"
    """The variables and package versions that `ref.config` shows."""
    VOLATILE = "volatile"
    """The clock, or anything else that differs in every run."""


Read = tuple[str, ...]
_reads: ContextVar[set[Read] | None] = ContextVar("reads", default=None)


def note(*read: str) -> None:
    if (reads := _reads.get()) is not None:
        reads.add(read)


@contextmanager
def recording() -> Iterator[set[Read]]:
    reads: set[Read] = set()
    token = _reads.set(reads)
    try:
        yield reads
    finally:
        _reads.reset(token)


def _reading_all(method: Any) -> Any:
    def noted(self: "WatchedDict", *args: Any) -> Any:
        note(self._kind)
        return method(self, *args)

    return noted


def _reading_key(method: Any) -> Any:
    def noted(self: "WatchedDict", key: Any, *args: Any) -> Any:
        note(self._kind, str(key))
        return method(self, key, *args)

    return noted


class WatchedDict(dict[str, Any]):
    """A copy of a mapping that notes which of its keys are read."""

    def __init__(self, kind: Input, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self._kind = kind

    __getitem__, __contains__, get, pop, setdefault = map(
        _reading_key, (dict.__getitem__, dict.__contains__, dict.get, dict.pop, dict.setdefault)
    )
    __iter__, __reversed__, __len__, __repr__, __eq__, __ne__ = map(
        _reading_all, (dict.__iter__, dict.__reversed__, dict.__len__, dict.__repr__, dict.__eq__, dict.__ne__)
    )
    keys, values, items, copy, popitem = map(
        _reading_all, (dict.keys, dict.values, dict.items, dict.copy, dict.popitem)
    )


yaml.SafeDumper.add_representer(WatchedDict, yaml.SafeDumper.represent_dict)


class WatchedFlags(SimpleNamespace):
    """`flags`, which has the command's flags in capitals."""

    def __getattribute__(self, name: str) -> Any:
        note(Input.FLAG, name.lower())
        return super().__getattribute__(name)

    def __repr__(self) -> str:
        note(Input.FLAG)
        return repr(SimpleNamespace(**vars(self)))

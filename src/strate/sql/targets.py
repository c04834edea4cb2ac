"""Which tables a statement changes, judged by the names that follow its keywords."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from strate.sql.tokens import Kind, Token, code_tokens


class Action(Enum):
    CREATE = auto()
    """It makes a table that is temporary, or was not there."""
    REPLACE = auto()
    DROP = auto()
    """Also a rename, and a column that is dropped or given another type."""
    ADD_ROWS = auto()
    CHANGE_ROWS = auto()
    CALL = auto()
    """A procedure, which may do anything."""


class Target(NamedTuple):
    action: Action
    name: str
    """In lower case and without quotes, as qualified as it was written. Empty if it cannot be read."""


_VERBS = frozenset(
    {"insert", "update", "delete", "merge", "truncate", "copy", "load", "restore", "replace"}
    | {"create", "drop", "alter", "call", "execute", "do"}
)
_IN_QUERIES = frozenset({"insert", "update", "delete", "merge"})
_BEFORE_VERB = frozenset({"", ";", "(", ")", "begin", "then", "else", "do", "loop", "analyze", "analyse", "verbose"})
_BEFORE_NAME = frozenset(
    {"from", "into", "table", "view", "schema", "database", "materialized", "only", "if", "not", "exists", "overwrite"}
    | {"or", "replace", "ignore", "all", "first", "identifier"}
)
_OBJECTS = frozenset({"table", "view", "schema", "database"})
_QUOTES = re.compile(r"""^(\$\w*\$|[a-zA-Z]?['"]+)|(\$\w*\$|['"]+)$""")
# How an emptied or sampled ref starts.
_FILTERED = ["(", "select", "*", "from"]


def targets_of(statement: str, grammar: str) -> Iterator[Target]:
    """Those inside a block, a CTE or the text that it executes count too."""
    tokens = list(code_tokens(statement, grammar))
    words = [token.word or token.text for token in tokens]
    verbs, resume = _IN_QUERIES if words[:1] in (["select"], ["with"], ["from"], ["("]) else _VERBS, 0
    for index, (before, verb) in enumerate(pairwise(["", *words])):
        if index < resume or before not in _BEFORE_VERB or verb not in verbs:
            continue
        end = words.index(";", index) if ";" in words[index:] else len(words)
        rest = words[index + 1 : end]
        if verb in ("execute", "do"):
            for text in (token.text for token in tokens[index:end] if token.kind is Kind.STRING):
                yield from targets_of(_QUOTES.sub("", text), grammar)
        elif found := _action(verb, rest):
            action, skipped = found
            names = list(_names(tokens[index + 1 + skipped : end]))
            yield from (Target(action, name) for name in names or ([] if index else [""]))
        if verb == "create" and not index:
            return  # the body of a routine is not run now
        resume = end if verb in ("merge", "create") else 0


def _action(verb: str, rest: Sequence[str]) -> tuple[Action, int] | None:
    """With the number of words to pass over before the name."""
    kind = next((index for index, word in enumerate(rest[:5]) if word in _OBJECTS), None)
    match verb:
        case "create" | "replace" if kind is not None:
            if {"temp", "temporary", "volatile"}.intersection(rest[:kind]):
                return Action.CREATE, kind
            if "replace" in (verb, *rest[:kind]):
                return Action.REPLACE, kind
            return None if rest[kind + 1 : kind + 2] == ["if"] else (Action.CREATE, kind)
        case "drop" if kind is not None:
            return Action.DROP, kind
        case "alter" if kind is not None and _loses_values(rest):
            return Action.DROP, kind
        case "insert":
            overwrites = {"overwrite", "replace"}.intersection(rest[:8]) or ("do", "update") in pairwise(rest)
            return Action.CHANGE_ROWS if overwrites else Action.ADD_ROWS, 0
        case "copy" if rest[:1] == ["into"] or ("from" in rest and "to" not in rest):
            return Action.ADD_ROWS, 0
        case "load" if rest[:1] == ["data"]:
            return Action.CHANGE_ROWS, kind or 0
        case "update" | "delete" | "merge" | "truncate" | "restore" if rest[:1] != ["set"]:
            return Action.CHANGE_ROWS, 0
        case "call":
            return Action.CALL, 0
    return None


def _loses_values(alteration: Sequence[str]) -> bool:
    return any(
        word in ("rename", "swap", "type", "detach")
        or (word == "drop" and following not in ("constraint", "default", "not", "primary", "foreign"))
        for word, following in pairwise(alteration)
    )


def _names(tokens: Sequence[Token]) -> Iterator[str]:
    """The names at the start, which commas may join."""
    start = 0
    while start + 1 < len(tokens) and tokens[start].word in _BEFORE_NAME and tokens[start + 1].text != ".":
        start += 1
    if [token.word or token.text for token in tokens[start : start + len(_FILTERED)]] == _FILTERED:
        start += len(_FILTERED)
    elif start and tokens[start - 1].word == "identifier":
        start += 1
    name = ""
    for token in tokens[start:]:
        if name and token.text == ",":
            yield name
            name = ""
        elif name and token.text in (".", "-"):
            name += token.text
        elif token.kind is not Kind.SYMBOL and (not name or name[-1] in ".-"):
            name += token.text.strip("\"`'").lower()
        else:
            break
    if name:
        yield name

"""What a statement may do, judged by its keywords. When unsure, it assumes the larger effect."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import dropwhile, pairwise

from strate.sql.tokens import Token


class Effect(Enum):
    READ = auto()
    ROWS = auto()
    """It changes rows, rights or session settings, but not which relations exist."""
    CATALOG = auto()
    """It may create, drop or rename something."""
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()


_QUERIES = frozenset({"select", "with", "from", "values", "table"})
_WRITES = frozenset({"insert", "update", "delete", "merge"})
_CHANGING_FUNCTIONS = frozenset({"set_config", "nextval", "setval"})
_EXPLAINED = _QUERIES | _WRITES | {"create", "drop", "alter", "call", "execute", "declare", "refresh", "copy"}
_LEAVE_SESSION = _WRITES | {
    "truncate",
    "drop",
    "grant",
    "revoke",
    "comment",
    "refresh",
    "analyze",
    "vacuum",
    "optimize",
}
_BY_FIRST_WORD = {
    **dict.fromkeys(("show", "describe", "desc", "summarize", "pivot", "unpivot"), Effect.READ),
    **dict.fromkeys((*_WRITES, "truncate", "copy", "refresh", "grant", "revoke", "comment"), Effect.ROWS),
    **dict.fromkeys(("set", "reset", "unset", "use", "lock", "savepoint", "release"), Effect.ROWS),
    **dict.fromkeys(("analyze", "vacuum", "checkpoint", "optimize", "reindex", "cluster"), Effect.ROWS),
    "begin": Effect.BEGIN,
    **dict.fromkeys(("commit", "end"), Effect.COMMIT),
    **dict.fromkeys(("rollback", "abort"), Effect.ROLLBACK),
}


def keywords(tokens: Sequence[Token]) -> list[str]:
    """The words in lower case, without those that follow a dot or that name a column with AS."""
    first = [token.word for token in tokens[:1]]
    others = (
        token.word
        for before, token in pairwise(tokens)
        if before.text != "." and not (before.word == "as" and token.word in _WRITES)
    )
    return [word for word in (*first, *others) if word]


def effect_of(words: Sequence[str]) -> Effect:
    match words:
        case ["explain", *rest] if "analyze" in rest or "analyse" in rest:
            return effect_of(list(dropwhile(lambda word: word not in _EXPLAINED, rest)))
        case ["explain", *_]:
            return Effect.READ
        case ["start", "transaction", *_]:
            return Effect.BEGIN
        case ["alter", "session", *_] | ["force", "checkpoint", *_]:
            return Effect.ROWS
        case ["commit" | "rollback", "prepared", *_] | ["copy", "from", "database", *_]:
            return Effect.CATALOG
        case ["rollback", *rest] if "to" in rest:
            return Effect.CATALOG
        case [first, *_]:
            return _effect_of_query(words) if first in _QUERIES else _BY_FIRST_WORD.get(first, Effect.CATALOG)
    return Effect.CATALOG


def _effect_of_query(words: Sequence[str]) -> Effect:
    """A query can make a table with INTO, and can write in a CTE or after one."""
    if any(
        word == "into" and before not in ("insert", "merge", "replace", "ignore") for before, word in pairwise(words)
    ):
        return Effect.CATALOG
    return Effect.READ if (_WRITES | _CHANGING_FUNCTIONS).isdisjoint(words) else Effect.ROWS


def needs_autocommit(words: Sequence[str]) -> bool:
    """Whether the statement is refused inside a transaction."""
    match words:
        case (
            ["vacuum" | "checkpoint", *_]
            | ["force", "checkpoint", *_]
            | ["create" | "drop", "database" | "tablespace" | "subscription", *_]
            | ["create" | "drop", "index", "concurrently", *_]
            | ["create", "unique", "index", "concurrently", *_]
            | ["alter", "system", *_]
            | ["alter", "table", *_, "concurrently"]
            | ["commit" | "rollback", "prepared", *_]
            | ["discard", "all"]
            | ["cluster"]
        ):
            return True
        case ["reindex", *rest]:
            return not {"concurrently", "database", "schema", "system"}.isdisjoint(rest)
    return False


def may_change_session(words: Sequence[str]) -> bool:
    """Whether later statements may depend on being sent over the same connection. Any function in a query might."""
    match words:
        case ["create", *rest]:
            return not {"temp", "temporary", "volatile", "secret"}.isdisjoint(rest[:4])
        case ["alter", kind, *_]:
            return kind == "session"
        case [first, *_]:
            return first not in _LEAVE_SESSION
    return True

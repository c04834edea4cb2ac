"""What a rehearsal leaves out: rights, storage and compute. None of it changes a row."""

from collections.abc import Mapping, Sequence
from typing import Any

from strate.sql.tokens import Token
from strate.templating.dialect import Dialect

_SHAPE_ROWS = ("partition", "merge", "matched", "alias", "overwrite_columns")
"""Parts of the names of configs that do change rows."""
_SETTINGS_THAT_CHANGE_VALUES = ("spark.sql.session.timezone", "spark.sql.ansi")


def skipped_options(dialect: Dialect, config: Mapping[str, Any]) -> set[str]:
    keys = {key for key in dialect.config_keys if not any(part in key for part in _SHAPE_ROWS)}
    return {key for key in (*keys, "grants", "partition_by") if config.get(key)}


def is_skipped(statement: Sequence[Token]) -> bool:
    match _words(statement):
        case (
            ["grant" | "revoke" | "optimize" | "vacuum" | "analyze" | "cache" | "uncache" | "refresh" | "msck", *_]
            | ["use", "warehouse" | "role" | "secondary", *_]
            | ["alter", "warehouse", *_]
            | ["alter", "session", "set" | "unset", "query_tag", *_]
            | ["alter", "table" | "view", _, "set", "options" | "tblproperties" | "tag" | "tags", *_]
            | ["alter", "table" | "view", _, "cluster", "by", *_]
            | ["alter", "table" | "view", _, "suspend" | "resume", "recluster", *_]
        ):
            return True
        case ["set", setting, *_]:
            return setting.startswith("spark.") and not setting.startswith(_SETTINGS_THAT_CHANGE_VALUES)
    return False


def _words(tokens: Sequence[Token]) -> list[str]:
    """The tokens in lower case, with a name of several parts as one."""
    words: list[str] = []
    for token in tokens:
        if words and (token.text in (".", "-") or words[-1].endswith((".", "-"))):
            words[-1] += token.text.lower()
        else:
            words.append(token.text.lower())
    return words

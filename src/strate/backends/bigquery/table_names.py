"""Finds the table that a statement names, for the work that is done through the API."""

from collections.abc import Sequence
from typing import NamedTuple

from strate.backends.bigquery.dialect import DIALECT
from strate.sql.tokens import Kind, Token, code_tokens

_REPLACE_TABLE = ["create", "or", "replace", "table"]


class TableName(NamedTuple):
    parts: list[str]
    """The project, the dataset and the table, as they are written."""
    start: int
    end: int


def whole_table(query: str) -> TableName | None:
    """The table, if the query is `select * from` it and no more."""
    start = "select * from "
    name = _name_in(list(code_tokens(query, DIALECT.grammar, len(start)))) if query.startswith(start) else None
    return name if name and name.end == len(query) else None


def replaced_table(script: str) -> TableName | None:
    """The table of the last CREATE OR REPLACE TABLE. Any before it belongs to `sql_header`."""
    tokens = list(code_tokens(script, DIALECT.grammar))
    words = [token.word for token in tokens]
    starts = [index + 4 for index in range(len(words)) if words[index : index + 4] == _REPLACE_TABLE]
    return _name_in(tokens[starts[-1] :]) if starts else None


def _name_in(tokens: Sequence[Token]) -> TableName | None:
    """A name of three parts at the start of the tokens. An unquoted project may have dashes and a colon."""
    parts, end = [""], tokens[0].start if tokens else 0
    for token in tokens:
        is_part = token.kind in (Kind.WORD, Kind.QUOTED_NAME, Kind.NUMBER) or token.text in (".", "-", ":")
        if token.start != end or not is_part:
            break
        # A number takes in the dot that follows it, as in `project-1.dataset`.
        first, *others = [token.text] if token.kind is Kind.QUOTED_NAME else token.text.split(".")
        parts[-1:] = [parts[-1] + first, *others]
        end = token.end
    return TableName(parts, tokens[0].start, end) if len(parts) == 3 and all(parts) else None

"""Parses SQL for analysis. What is sent to the warehouse is never generated from the tree."""

import logging
import re

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from strate.sql.holes import HOLE

MAX_ANALYSED_CHARACTERS = 500_000
MARK = "strate token "
_GIVES_COLUMNS = (exp.Explode, exp.Unnest, exp.Inline, exp.Aliases)
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class UnreadableError(Exception):
    pass


def parse_query(sql: str, dialect: str) -> tuple[exp.Query, list[Token]]:
    """Each SELECT carries a comment with the index of its token, which `select_token` reads."""
    if len(sql) > MAX_ANALYSED_CHARACTERS:
        raise UnreadableError(f"it is longer than {MAX_ANALYSED_CHARACTERS:,} characters")
    reader = Dialect.get_or_raise(dialect)
    try:
        tokens = reader.tokenize(sql)
        for index, token in enumerate(tokens):
            token.comments = [f"{MARK}{index}"] if token.token_type is TokenType.SELECT else []
        statements = reader.parser().parse(tokens, sql)
    except RecursionError:
        raise UnreadableError("it is nested too deeply") from None
    except (SqlglotError, ValueError, IndexError, AttributeError, TypeError, KeyError, AssertionError) as error:
        raise UnreadableError(re.sub(r"\x1b\[\d+m", "", str(error)).partition("\n")[0].strip(" .")) from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise UnreadableError("it is not one query")
    return statements[0], tokens


def select_token(select: exp.Select) -> int | None:
    return next((int(text.removeprefix(MARK)) for text in select.comments or () if text.startswith(MARK)), None)


def filtered_input(query: exp.Expr) -> int | None:
    """The input's number, if this is the subquery that a filtered ref prints."""
    where = query.args.get("where") if isinstance(query, exp.Select) else None
    hole = HOLE.fullmatch(where.this.name) if where and isinstance(where.this, exp.Column) else None
    return int(hole[1]) if hole else None


def is_hole(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and bool(HOLE.fullmatch(node.name))


def own_nodes(select: exp.Select) -> list[exp.Expr]:
    """The parts of a SELECT, without what is inside its subqueries and CTEs."""
    return list(select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query | exp.With)))


def sources_of(select: exp.Select) -> list[exp.Expr]:
    first = select.args.get("from_")
    return [first.this, *(join.this for join in select.args.get("joins") or ())] if first else []


def star_of(projection: exp.Expr) -> exp.Star | None:
    inner = projection.this if isinstance(projection, exp.Column) else projection
    return inner if isinstance(inner, exp.Star) else None


def is_one_column(projection: exp.Expr) -> bool:
    """False for a star, and for an unnested struct or map, whatever its alias."""
    inner = projection.unalias().unnest()
    return not (inner.is_star or isinstance(inner, _GIVES_COLUMNS))


def set_arguments(node: exp.Expr) -> set[str]:
    return {name for name, value in node.args.items() if value}

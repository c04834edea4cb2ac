"""Small edits to SQL text. Whatever is not edited stays as it was written."""

from collections.abc import Iterable

from strate.sql.tokens import Kind, Token, code_tokens, tokenize

_LINE_COMMENT_MARKS = ("--", "//", "#")


def all_of(predicates: Iterable[str]) -> str:
    """Each predicate is bracketed, so that an OR or a trailing comment inside it stays there."""
    closed = (f"({p}\n)" if any(mark in p for mark in _LINE_COMMENT_MARKS) else f"({p})" for p in predicates)
    return " and ".join(closed) or "true"


def bracketed(query: str) -> str:
    """The brackets get lines of their own, since the query may end in a comment."""
    return f"(\n{query}\n)"


def replace_tokens(sql: str, replacements: Iterable[tuple[Token, str]]) -> str:
    """The tokens must be in the order of the text."""
    parts, start = [], 0
    for token, text in replacements:
        parts += [sql[start : token.start], text]
        start = token.end
    return "".join([*parts, sql[start:]])


def without_comments(sql: str, grammar: str) -> str:
    return replace_tokens(sql, ((token, " ") for token in tokenize(sql, grammar) if token.kind is Kind.COMMENT))


def find_word(sql: str, word: str, grammar: str) -> list[Token]:
    """Where a lower-case word occurs, in any case, outside comments, literals and quoted names."""
    return [token for token in code_tokens(sql, grammar) if token.word == word] if word in sql.lower() else []


def replace_word(sql: str, word: str, replacement: str, grammar: str) -> str:
    return replace_tokens(sql, ((token, replacement) for token in find_word(sql, word, grammar)))

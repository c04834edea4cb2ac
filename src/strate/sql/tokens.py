"""Splits SQL into tokens in linear time. It is on the path of every run, so it does not load sqlglot."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import NamedTuple

from strate.sql.grammars import Grammar, grammar_named

_COMMENT_MARK = re.compile(r"/\*|\*/")


class Kind(Enum):
    COMMENT = "comment"
    STRING = "string"
    QUOTED_NAME = "quoted_name"
    WORD = "word"
    NUMBER = "number"
    SYMBOL = "symbol"


_KINDS: dict[str | None, Kind] = {kind.value: kind for kind in Kind}


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """A keyword or a bare name in lower case. It is empty for any other token."""
        return self.text.lower() if self.kind is Kind.WORD else ""


def tokenize(sql: str, grammar: str, start: int = 0) -> Iterator[Token]:
    """Everything but white space. A comment, string or quoted name that is never closed runs to the end."""
    search, nests = _pattern(grammar).search, grammar_named(grammar).nests_comments
    while found := search(sql, start):
        text, first = found[0], found.start()
        if text == "/*":
            text = sql[first : _comment_end(sql, found.end(), nests)]
        yield Token(_KINDS[found.lastgroup], text, first)
        start = first + len(text)


def code_tokens(sql: str, grammar: str, start: int = 0) -> Iterator[Token]:
    """The tokens without the comments."""
    return (token for token in tokenize(sql, grammar, start) if token.kind is not Kind.COMMENT)


def _comment_end(sql: str, start: int, nests: bool) -> int:
    if not nests:
        end = sql.find("*/", start)
        return len(sql) if end < 0 else end + 2
    depth = 1
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


@cache
def _pattern(name: str) -> re.Pattern[str]:
    grammar = grammar_named(name)
    choices = {
        Kind.COMMENT: [*(rf"{mark}[^\r\n]*" for mark in grammar.line_comments), r"/\*"],
        Kind.STRING: list(_strings(grammar)),
        Kind.QUOTED_NAME: [_enclosed(mark, backslash=grammar.backslash_in_names) for mark in grammar.name_quotes],
        Kind.WORD: [r"[^\W\d][\w$]*"],
        Kind.NUMBER: [r"\d+(?:\.\d*)?\w*"],
        Kind.SYMBOL: [*([r"://[^\s;]*"] if grammar.bare_urls else []), "::|:=|=>", r"\S"],
    }
    return re.compile("|".join(f"(?P<{kind.value}>{'|'.join(forms)})" for kind, forms in choices.items()), re.DOTALL)


def _strings(grammar: Grammar) -> Iterator[str]:
    for mark in grammar.string_quotes:
        yield grammar.string_prefix + _enclosed(mark, backslash=grammar.backslash_in_strings)
        if grammar.raw_strings:
            yield f"[rR]{mark}[^{mark}]*{mark}?"
    if grammar.escape_strings:
        yield "[eE]" + _enclosed("'", backslash=True)
    if grammar.dollar_strings:
        tag = r"(?:[^\W\d]\w*+)?" if grammar.dollar_tags else ""
        yield rf"(?P<tag>\${tag}\$).*?(?:(?P=tag)|\Z)"


def _enclosed(mark: str, *, backslash: bool) -> str:
    """A pattern for text between two marks. A single mark is escaped by doubling it."""
    inner_mark = mark * 2 if len(mark) == 1 else f"(?!{mark}){mark[0]}"
    others = rf"[^{mark[0]}\\]+|\\.?" if backslash else f"[^{mark[0]}]+"
    return f"{mark}(?:{others}|{inner_mark})*+(?:{mark})?"

"""Adds the batch key to the user's text by insertion alone, so every expression stays exactly as it was written."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from strate.sql.fusion import BATCH_KEY, DeclinedError
from strate.sql.fusion.keyed_select import Additions
from strate.sql.fusion.vocabulary import exclusion_keyword
from strate.sql.parsing import own_nodes, select_token, star_of

T = TokenType
NOT_FAITHFUL = "the batch key cannot be added without changing the text's meaning"
_OPENING, _CLOSING = (T.L_PAREN, T.L_BRACKET, T.L_BRACE), (T.R_PAREN, T.R_BRACKET, T.R_BRACE)
_CLAUSE_STARTS = (T.WHERE, T.GROUP_BY, T.HAVING, T.QUALIFY, T.WINDOW, T.ORDER_BY)
_JOIN_STARTS = (T.JOIN, T.COMMA, T.LEFT, T.RIGHT, T.FULL, T.INNER, T.CROSS, T.SEMI, T.ANTI, T.ASOF, T.LATERAL)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(sql: str, edits: Sequence[Edit]) -> str:
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [sql[done : edit.start], edit.text]
        done = edit.end
    return "".join((*pieces, sql[done:]))


class SelectText:
    """The tokens of one SELECT."""

    def __init__(self, sql: str, tokens: list[Token], select: exp.Select) -> None:
        self._sql, self._tokens, self._select = sql, tokens, select
        first = select_token(select)
        if first is None:
            raise DeclinedError("a query starts with FROM")
        self._first, self._from = first, 0
        self._level = list(self._own_level())
        """The indexes of its tokens outside any bracket, and of those brackets."""
        if not self._from:
            raise DeclinedError("a query starts with FROM")
        self._clauses = {
            tokens[i].token_type: i for i in self._level if i > self._from and tokens[i].token_type in _CLAUSE_STARTS
        }

    def _own_level(self) -> Iterator[int]:
        depth, tokens = 0, self._tokens
        for index in range(self._first, len(tokens)):
            kind = tokens[index].token_type
            depth -= kind in _CLOSING
            if depth < 0 or (depth == 0 and self._from and kind in (T.UNION, T.EXCEPT, T.INTERSECT, T.SEMICOLON)):
                return
            if depth == 0:
                if kind is T.FROM and not self._from and tokens[index - 1].token_type is not T.DISTINCT:
                    self._from = index
                yield index
            depth += kind in _OPENING

    def _after(self, index: int, text: str) -> Edit:
        end = self._tokens[index].end + 1
        # The aliases in a key are copied from the text, so their quoting is the user's.
        return Edit(end, end, re.sub(r"\{(\d+):(\d+)\}", lambda part: self._sql[int(part[1]) : int(part[2])], text))

    def _last_before(self, start: int, kinds: Sequence[TokenType]) -> int:
        """The last token after `start` and before the next of these kinds."""
        for index, following in pairwise(i for i in self._level if i >= start):
            kind = self._tokens[following].token_type
            is_function = kind in (T.LEFT, T.RIGHT) and self._tokens[following + 1].token_type is T.L_PAREN
            if kind in kinds and not is_function:
                return index
        return self._level[-1]

    def read(self, placeholder: str) -> tuple[Edit, str]:
        """For a filtered ref's own subquery: the edit that replaces it, and the relation's name."""
        tokens = self._tokens
        name = self._sql[tokens[self._from + 1].start : tokens[self._clauses[T.WHERE] - 1].end + 1]
        return Edit(tokens[self._first].start, tokens[self._level[-1]].end + 1, placeholder), name

    def with_key(self, additions: Additions, dialect: str) -> Iterator[Edit]:
        select, tokens, key = self._select, self._tokens, additions.key
        yield from (self._without_key(projection, dialect) for projection in additions.keyless_stars)
        if additions.appends_key:
            comma = "" if tokens[self._from - 1].token_type is T.COMMA else ","
            yield self._after(self._from - 1, f"{comma} {key} as {BATCH_KEY} ")
        if (distinct := select.args.get("distinct")) and distinct.args.get("on"):
            yield self._after(self._first + 3, f"{key}, ")
            if (order := self._clauses.get(T.ORDER_BY)) and tokens[order + 1].token_type is not T.ALL:
                yield self._after(order, f" {key},")
        yield from self._joins(additions)
        if (group := select.args.get("group")) and not group.args.get("all"):
            yield self._after(self._clauses[T.GROUP_BY], f" {key},")
        yield from self._windows(key)

    def _without_key(self, projection: exp.Expr, dialect: str) -> Edit:
        star, keyword = star_of(projection), exclusion_keyword(dialect, is_bare=isinstance(projection, exp.Star))
        assert star
        index = {self._tokens[i].start: i for i in self._level}[star.meta["start"]]
        if star.args.get("except_"):
            return self._after(index + 2, f"{BATCH_KEY}, ")
        return self._after(index, f" {keyword} ({BATCH_KEY})")

    def _joins(self, additions: Additions) -> Iterator[Edit]:
        tokens = self._tokens
        conditioned = [
            p
            for p, join in enumerate(self._select.args.get("joins") or (), 1)
            if join.args.get("on") or join.args.get("using")
        ]
        keywords = [i for i in self._level if i > self._from and tokens[i].token_type in (T.ON, T.USING)]
        if len(keywords) != len(conditioned):
            raise DeclinedError(NOT_FAITHFUL)
        for position, keyword in zip(conditioned, keywords, strict=True):
            if (condition := additions.join_conditions.get(position)) == "":
                yield self._after(keyword + 1, f"{BATCH_KEY}, ")
            elif condition:
                yield self._after(keyword, f" {condition} and (")
                yield self._after(self._last_before(keyword, (*_JOIN_STARTS, *_CLAUSE_STARTS)), ")")
        if same_batch := " and ".join(additions.row_conditions):
            where = self._clauses.get(T.WHERE)
            if where:
                yield self._after(where, f" ({same_batch}) and (")
            yield self._after(
                self._last_before(where or self._from, _CLAUSE_STARTS), ")" if where else f" where ({same_batch}) "
            )

    def _windows(self, key: str) -> Iterator[Edit]:
        """A window that builds on a named one gets its partition from there."""
        tokens, edits = self._tokens, []
        names = {window.name.lower() for window in self._select.args.get("windows") or ()}
        for index in self._window_brackets():
            first = tokens[index + 1]
            if first.token_type is T.PARTITION_BY:
                edits.append(self._after(index + 1, f" {key},"))
            elif first.text.lower() not in names:
                edits.append(self._after(index, f"partition by {key} "))
        windows = [node for node in own_nodes(self._select) if isinstance(node, exp.Window)]
        if len(edits) != sum(not window.args.get("alias") for window in windows):
            raise DeclinedError(NOT_FAITHFUL)
        yield from edits

    def _window_brackets(self) -> Iterator[int]:
        tokens, definitions = self._tokens, self._clauses.get(T.WINDOW, len(self._tokens))
        in_subquery: list[bool] = []
        for index in range(self._first, self._level[-1] + 1):
            kind = tokens[index].token_type
            if kind in _CLOSING:
                in_subquery.pop()
            elif (
                kind in (T.SELECT, T.WITH)
                and in_subquery
                and (kind is T.SELECT or tokens[index - 1].token_type is T.L_PAREN)
            ):
                in_subquery[-1] = True
            elif kind in _OPENING:
                before = tokens[index - 1].token_type
                defines = before is T.ALIAS and index > definitions and not in_subquery
                if (before is T.OVER or defines) and not any(in_subquery):
                    yield index
                in_subquery.append(False)


def without_key(query: exp.Query) -> exp.Query:
    """Take out all that `with_key` adds. What is left must be the query that the user wrote."""
    for node in list(query.walk()):
        if isinstance(node, exp.Where) and isinstance(node.this, exp.Paren) and _is_key(node.this):
            node.pop()
        elif (
            isinstance(node, exp.And)
            and _is_key(node.this)
            and isinstance(node.expression, exp.Paren)
            and not _is_key(node)
        ):
            node.replace(node.expression.this)
        elif node.index is not None and _is_key(node) and not isinstance(node.parent, exp.Coalesce):
            node.pop()
    return query


def _is_key(node: exp.Expr) -> bool:
    """Whether the node is made of nothing but batch keys."""
    if isinstance(node, exp.Column | exp.Identifier):
        return node.name == BATCH_KEY
    glue = isinstance(node, exp.Alias | exp.Ordered | exp.Paren | exp.Coalesce | exp.EQ | exp.And)
    return glue and all(map(_is_key, node.iter_expressions()))

"""The tokenizer, on each grammar's comments, strings and quoted names."""

import random
import subprocess
import sys
import time

import pytest

from strate.sql.statements import split_statements, unterminated
from strate.sql.text import replace_word, without_comments
from strate.sql.tokens import Kind, tokenize

GRAMMARS = ("duckdb", "postgres", "snowflake", "bigquery", "spark", "databricks", "unknown")
PIECES = [*"'\"`\\$;()#\n re", "--", "//", "/*", "*/", "'''", "$$", "$a$", "begin ", "end ", "case ", "1", ":"]


@pytest.mark.parametrize(
    ("grammar", "kind", "text"),
    [
        ("duckdb", Kind.STRING, "'it''s -- \\'"),
        ("duckdb", Kind.COMMENT, "/* a /* b */ ' */"),
        ("postgres", Kind.STRING, "E'a\\'b'"),
        ("postgres", Kind.STRING, "$f$ $$ ' $g$ $f$"),
        ("postgres", Kind.WORD, "a$b$"),
        ("postgres", Kind.QUOTED_NAME, '"a""; b"'),
        ("postgres", Kind.SYMBOL, "#"),
        ("snowflake", Kind.COMMENT, "// it's"),
        ("snowflake", Kind.COMMENT, "/* a /* b */"),
        ("snowflake", Kind.STRING, "'a\\'b''c'"),
        ("snowflake", Kind.STRING, "$$ ' $$"),
        ("snowflake", Kind.SYMBOL, ":///tmp/*.csv"),
        ("bigquery", Kind.COMMENT, "# it's"),
        ("bigquery", Kind.STRING, "'''a'b''\n'''"),
        ("bigquery", Kind.STRING, 'rb"""a"b"""'),
        ("bigquery", Kind.STRING, "r'a\\'b'"),
        ("bigquery", Kind.STRING, "''"),
        ("bigquery", Kind.QUOTED_NAME, "`a\\`b`"),
        ("spark", Kind.STRING, "r'\\'"),
        ("spark", Kind.STRING, '"a\\"b"'),
        ("databricks", Kind.QUOTED_NAME, "`a``b\\`"),
        ("databricks", Kind.COMMENT, "/* a /* b */ c */"),
    ],
)
def test_one_token(grammar, kind, text):
    assert [token[:2] for token in tokenize(f" {text}\nx", grammar)] == [(kind, text), (Kind.WORD, "x")]


@pytest.mark.parametrize("grammar", GRAMMARS)
def test_any_text_is_covered_by_its_tokens(grammar):
    chance = random.Random(11)
    for _ in range(500):
        sql, end = "".join(chance.choices(PIECES, k=chance.randrange(16))), 0
        for token in tokenize(sql, grammar):
            assert token.start >= end and not sql[end : token.start].strip(), sql
            assert token.text and token.text == sql[token.start : token.end], sql
            end = token.end
        assert not sql[end:].strip(), sql
        assert all(statement.text in sql for statement in split_statements(sql, grammar))
        assert len(unterminated(sql, grammar)) <= len(sql)


@pytest.mark.parametrize("grammar", ["postgres", "snowflake", "bigquery", "spark"])
def test_long_unclosed_text_takes_linear_time(grammar):
    started = time.process_time()
    for piece in ("/* ", "'\\", "$a ", "$a", " ", "begin ", "'''a"):
        split_statements(piece * 20_000, grammar)
    split_statements(" ".join(f"$t{number}$" for number in range(20_000)), grammar)
    assert time.process_time() - started < 5


def test_edits_spare_literals_and_comments():
    assert replace_word("A, 'a', `a`, ab # a", "a", "1", "bigquery") == "1, 'a', `a`, ab # a"
    assert without_comments("a/* b */'--'-- c", "duckdb") == "a '--' "


def test_sqlglot_is_not_loaded():
    program = "import sys, strate.sql.statements, strate.sql.names; assert 'sqlglot' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)

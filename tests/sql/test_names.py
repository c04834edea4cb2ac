"""Which words of an expression are columns."""

import pytest

from strate.sql.names import is_name, names_in, rename_qualifier, replace_columns, unquoted

COLUMNS = {"a", "b", "date", "day", "time", "zone", "end", "two words"}


@pytest.mark.parametrize(
    ("grammar", "expected"),
    [
        ("duckdb", "@a || 'a' || @B || other -- a"),
        ("duckdb", "date(@date) || cast(@a as date) || @b::date || date '2024-01-01'"),
        ("duckdb", "@a.b || @a[@day:@b] || {'a': @b} || f(a := @b)"),
        ("duckdb", "case when @a is distinct from @b then @day else @zone end"),
        ("postgres", "extract(day from @time at time zone @zone) + interval '1' day + @day"),
        ("postgres", "cast(@a as timestamp with time zone) || @b"),
        ("snowflake", "@a:b.day::date || dateadd(day, 1, @day)"),
        ("bigquery", 'concat(date_trunc(@day, day), "a", cast(@a as struct<a date, b date>), @b)'),
        ("spark", "datediff(@day, @date) + datediff(day, @day, @date)"),
    ],
)
def test_only_columns_are_replaced(grammar, expected):
    def marked(name):
        return f"@{name}" if name.lower() in COLUMNS else None

    assert replace_columns(expected.replace("@", ""), marked, grammar) == expected


def test_quoted_columns_are_replaced():
    assert replace_columns('"two words" || "end"', lambda name: f"<{name}>", "postgres") == "<two words> || <end>"


def test_single_names():
    assert all(map(is_name, ["a", " é$1 ", '"a ""b"', "`a-b`"]))
    assert not any(map(is_name, ["", "1a", "a.b", "a b", '""', '"a', '"a""', "'a'", "a -- b"]))
    assert [unquoted(name) for name in (' "a""b" ', "`a`", '"a"."b"')] == ['a"b', "a", '"a"."b"']


def test_qualifiers():
    assert list(names_in("T.`Day` > 'a' + b", "bigquery")) == [(None, "t"), ("t", "day"), (None, "b")]
    assert rename_qualifier("T.a = 't.a' and t", "t", "u", "duckdb") == "u.a = 't.a' and t"
    assert rename_qualifier("t.a = st.a", "t", None, "duckdb") == "a = st.a"

"""Splitting scripts, and what each statement may do."""

import random

import duckdb
import pytest

from strate.sql.statements import Effect, split_statements, unterminated, with_ctes

EFFECTS = {
    Effect.READ: [
        "(select 1) union (select 2)",
        "select 'drop', \"into\", t.update, 1 as delete -- create",
        "with a as (select 1) from a",
        "show create table t",
        "explain delete from t",
        "explain (analyze) select 1",
    ],
    Effect.ROWS: [
        "insert into t select 'create'",
        "with gone as (delete from t returning *) select * from gone",
        "with a as (select 1) insert into t select * from a",
        "explain analyze delete from t",
        "set search_path = a",
        "select set_config('a', 'b', false)",
        "alter session set query_tag = 'a'",
        "grant select on t to reader",
    ],
    Effect.CATALOG: [
        "/* select */ CREATE table t (a int)",
        "select 1 into t",
        "explain analyze create table t as select 1",
        "do $$ begin commit; end $$",
        "call p()",
        "rollback to savepoint a",
        "rollback work to a",
        "copy from database a to b",
        "frobnicate",
        "'text'",
    ],
    Effect.BEGIN: ["begin", "BEGIN TRANSACTION", "begin isolation level serializable", "start transaction"],
    Effect.COMMIT: ["commit", "commit work", "end", "/* a */ END TRANSACTION"],
    Effect.ROLLBACK: ["rollback", "abort", "rollback work"],
}
AUTOCOMMIT = ["vacuum t", "create unique index concurrently on t (a)", "reindex table concurrently t", "checkpoint"]


@pytest.mark.parametrize(("sql", "effect"), [(sql, effect) for effect, texts in EFFECTS.items() for sql in texts])
def test_effects(sql, effect):
    assert [statement[:3] for statement in split_statements(f"{sql}\n;", "postgres")] == [(sql, effect, False)]


def test_what_needs_autocommit():
    found = split_statements(";".join([*AUTOCOMMIT, "select 'vacuum', concurrently"]), "postgres")
    assert [statement.text for statement in found if statement.needs_autocommit] == AUTOCOMMIT


def test_a_comment_mark_in_a_literal_hides_nothing():
    found = split_statements("select '--'; drop table t; -- end\n; /* ; */", "duckdb")
    assert [statement.effect for statement in found] == [Effect.READ, Effect.CATALOG]


@pytest.mark.parametrize(
    ("grammar", "block"),
    [
        ("postgres", "create function f() returns int begin atomic select case when a then 1 end; select 2; end"),
        ("postgres", "create rule r as on insert to t do (select 1; select 2)"),
        ("bigquery", "begin begin transaction; select case when a then if(b, 1, 2) end; commit; end"),
        ("bigquery", "begin select 1; exception when error then begin select 2; end; end"),
        ("bigquery", "if a then select 1; elseif b then if c then select 2; end if; else select 3; end if"),
        ("bigquery", "create procedure p() begin drop table if exists t; end"),
        ("bigquery", "again: repeat set a = 1; until a = 1 end repeat again"),
        ("snowflake", "declare a int; begin for i in 1 to 2 loop a := 1; end loop; end"),
        ("snowflake", "create procedure p() returns int as declare a int; begin return 1; end"),
        ("spark", "begin case when a then select 1; end case; while a do select 2; end while; end"),
        ("databricks", "begin atomic select 1; end"),
    ],
)
def test_a_block_is_one_statement(grammar, block):
    found = split_statements(f"begin; {block}; select begin from t; commit", grammar)
    assert [statement[:2] for statement in found] == [
        ("begin", Effect.BEGIN),
        (block, Effect.CATALOG),
        ("select begin from t", Effect.READ),
        ("commit", Effect.COMMIT),
    ]


def test_scripts_split_as_duckdb_splits_them():
    chance = random.Random(11)
    values = ["';'", "'--'", "'/*'", "e'\\';'", "'\\'", "$a$;$$'$a$", '1 as ";"', "1 /* /* ; */ ' */", "1 -- ;'\n"]
    for _ in range(100):
        parts = [f"select {', '.join(chance.choices(values, k=3))}" for _ in range(chance.randint(1, 4))]
        script = chance.choice([";", ";;\n"]).join(parts)
        assert len(duckdb.extract_statements(script)) == len(parts)
        assert [statement.text for statement in split_statements(script, "duckdb")] == [p.strip() for p in parts]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select 1;\n", "select 1"),
        ("select ';' ; # end", "select ';'  # end"),
        ("select 1;; /* ; */", "select 1 /* ; */"),
        ("select '; -- '", "select '; -- '"),
        ("", ""),
    ],
)
def test_unterminated(sql, expected):
    assert unterminated(sql, "bigquery") == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select 1", "with a as (\nq\n)\nselect 1"),
        ("// with\nWITH b as (r) s", "// with\nWITH a as (\nq\n), b as (r) s"),
        ("with /* c */ recursive b as (r) s", "with /* c */ recursive a as (\nq\n), b as (r) s"),
    ],
)
def test_with_ctes(sql, expected):
    assert with_ctes(sql, {"a": "q"}, "snowflake") == expected

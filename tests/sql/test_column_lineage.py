"""Which columns of `a` and `b` each column of a query comes from."""

import pytest

from strate.sql.column_lineage import Input
from strate.sql.column_lineage.find import column_lineage

INPUTS = [Input("a", ("s", "a"), ("ID", "x", "tags")), Input("b", ("s", "b"), ("id", "y")), Input("c", ("s", "c"), ())]


def traced(sql, dialect="duckdb"):
    found = column_lineage(sql, dialect, INPUTS).columns
    return {
        name: " ".join(f"{table}.{column}" if table else "?" for table, column in own) for name, own in found.items()
    }


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select * exclude (tags) from s.a", {"id": "a.id", "x": "a.x"}),
        ("select x + y as z, 1 as one from s.a join s.b using (id)", {"z": "a.x b.y", "one": ""}),
        ("with b as (select x as y from s.a) select y from b", {"y": "a.x"}),
        ("select x from s.a union all select y from s.b union all (select id from s.b)", {"x": "a.x b.id b.y"}),
        ("select id, x from s.a union all by name select y as x from s.b", {"id": "a.id", "x": "a.x b.y"}),
        ("select x + 1 as p, p * 2 as q from s.a", {"p": "a.x", "q": "a.x"}),
        ("select (select max(y) from s.b where b.id = a.id) as m from s.a", {"m": "a.id b.id b.y"}),
        ("select sum(x) over (partition by id) as t from s.a", {"t": "a.id a.x"}),
        ("select t from s.a, unnest(a.tags) as u(t)", {"t": "a.tags"}),
        ("with c as (select * from s.c) select z as w from c", {"w": "c.z"}),
        ("select z from s.c join other.t on true", {"z": "?"}),
        ("select a.x, b.y as x from s.a, s.b", {"x": "a.x"}),
        ("select to_json(t) as j from s.a as t", {"j": "?"}),
        ("select n from other.t", {"n": "?"}),
        ("select p from (select id, x from s.a) pivot (sum(x) for id in (1 as p))", {"p": "?"}),
        ("with recursive r as (select x as n from s.a union all select n + 1 from r) select n from r", {"n": "a.x"}),
    ],
)
def test_a_query(sql, expected):
    assert traced(sql) == expected


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("snowflake", 'select "X" as v from "S"."A"'),
        ("bigquery", "select X as V from `s`.`a`"),
        ("databricks", "select a.x as v from `s`.`a`"),
        ("postgres", 'select t.x as v from "s"."a" as t'),
    ],
)
def test_each_dialects_names(dialect, sql):
    assert traced(sql, dialect) == {"v": "a.x"}


def test_what_chooses_rows_and_what_cannot_be_read():
    found = column_lineage(
        "with w as (select * from s.a) select y from w join s.b on w.id = b.id where x > 0", "duckdb", INPUTS
    )
    assert found.filters == [("a", "id"), ("a", "x"), ("b", "id")]
    assert column_lineage("select * from s.c", "duckdb", INPUTS).others
    assert column_lineage("select from from", "duckdb", INPUTS).others


@pytest.mark.parametrize(
    "rows", ["id from s.a order by x limit 1", "distinct x from s.a", "x, count(*) from s.a group by all"]
)
def test_other_ways_to_choose_rows(rows):
    assert column_lineage(f"select count(*) as n from (select {rows})", "duckdb", INPUTS).filters == [("a", "x")]


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("duckdb", "select sum(x) over w as v from s.a window w as (order by id)", "a.id a.x"),
        ("postgres", "select rank() over u v from s.a window w as (partition by id), u as (w order by x)", "a.id a.x"),
        ("duckdb", "select x.upper() as v from s.a", "a.x"),
        ("duckdb", "select a.x.concat(id).lower() as v from s.a", "a.id a.x"),
        ("duckdb", "select coalesce(x, tags[id]).upper() as v from s.a", "a.id a.tags a.x"),
        ("duckdb", "select list_transform(tags, x -> x.upper()) as v from s.a", "a.tags"),
        ("duckdb", "select main.upper(x) as v from s.a", "a.x"),
        ("bigquery", "select (x).upper() as v from s.a", "a.x"),
        ("bigquery", "select net.host(x) as v from s.a", "a.x"),
        ("duckdb", "select x as v from s.a as t(x, id)", "a.id"),
        ("snowflake", "with t as (select id, x from s.a) select x as v from t as u(x, id)", "a.id"),
        ("postgres", "with t(y, v) as (select * from s.b) select v from t", "b.y"),
        ("duckdb", "select v from s.c as t(v)", "?"),
        ("duckdb", "with t(v) as (select * from s.c) select v from t", "?"),
        ("snowflake", "with t(v) as (select * from s.c) select v from t", "?"),
        ("duckdb", "select v from (select columns('.*'), id from s.b) as t(u, v)", "?"),
        ("duckdb", "select exists(select 1 from s.b where y = x) as v from s.a", "a.x b.y"),
        ("postgres", "select (select count(*) from s.b where y = x) as v from s.a", "a.x b.y"),
        ("bigquery", "select (select count(*) from unnest(a.tags)) as v from s.a", "a.tags"),
        ("postgres", "select v from s.a, lateral (select y as v, x from s.b) as l", "b.y"),
        ("postgres", "select v from s.a, lateral (values (1, x), (id, 2)) as l(k, v)", "a.x"),
        ("postgres", "select v from s.a, unnest(tags, x) as l(k, v)", "a.x"),
        ("postgres", "select v from s.a, jsonb_each(a.tags) as l(k, v)", "a.tags"),
        ("duckdb", "select id as v from s.a left join s.b using (id)", "a.id"),
        ("duckdb", "select id as v from s.a right join s.b using (id)", "b.id"),
        ("duckdb", "select coalesce(a.id, b.id) as v from s.a left join s.b using (id)", "a.id b.id"),
        ("duckdb", "select v from (select * replace (id as v) from s.c)", "c.id"),
        ("snowflake", "select v from (select * rename (id as v) from s.c)", "c.id"),
        ("duckdb", "select x as v from s.a union all select * from s.c", "? a.x"),
        ("duckdb", "select x as v from s.a except select y from s.b", "a.x"),
        ("duckdb", "select 'v', x as v from s.a", "a.x"),
        ("duckdb", "select md5(c::text) as v from s.c", "?"),
        ("snowflake", "select hash(*) as v from s.a", "?"),
        ("snowflake", "select $2 as v from s.a", "?"),
        ("snowflake", "select identifier('x') as v from s.a", "?"),
        (
            "duckdb",
            "with recursive r(v, p, q) as (from s.a union all select p, q, v from r) select v from r",
            "a.id a.tags a.x",
        ),
    ],
)
def test_an_answer_is_right_or_not_known(dialect, sql, expected):
    assert traced(sql, dialect)["v"] == expected


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("bigquery", "select x from s.a qualify rank() over w = 1 window w as (order by id)", "a.id"),
        ("duckdb", "select x as id from s.a order by id limit 1", "a.x"),
        ("duckdb", "select id, x + 1 as k from s.a order by 2 offset 1", "a.x"),
        ("duckdb", "select x from s.a order by all limit 1", "a.x"),
        ("postgres", "select distinct on (k) x as k from s.a order by k, id", "a.id a.x"),
        ("duckdb", "select x from (s.a join s.b on x = y)", "a.x b.y"),
        ("snowflake", "select y from s.a asof join s.b match_condition (x >= y)", "a.x b.y"),
        ("duckdb", "select x from s.a except select y from s.b", "a.x b.y"),
        ("duckdb", "select id from s.a, unnest(tags) as u(t)", "a.tags"),
        ("duckdb", "select x from s.a natural join s.c", "?"),
    ],
)
def test_each_clause_that_chooses_rows(dialect, sql, expected):
    filters = column_lineage(sql, dialect, INPUTS).filters
    assert " ".join(f"{table}.{column}" if table else "?" for table, column in filters) == expected


@pytest.mark.parametrize(
    ("sql", "columns", "reason"),
    [
        ("select x, max(columns('.*d')) from s.a group by x", ["x"], "by a pattern"),
        ("select * from (select * like '%d' from s.a)", [], "by a pattern"),
        ("select id, x + 1 from s.a", ["id"], "without an alias"),
        ("select a.id, b.id, x as id_1 from s.a, s.b", ["id"], "the same name"),
        ("pivot s.a on id using sum(x)", [], "a pivot"),
        ("with p as (unpivot s.a on id, x) select * from p", [], "a pivot"),
    ],
)
def test_why_other_columns_are_not_known(sql, columns, reason):
    found = column_lineage(sql, "duckdb", INPUTS)
    assert list(found.columns) == columns
    assert reason in found.others


def test_an_unpivoted_subquery_is_said_to_be_a_pivot():
    found = column_lineage("select * from (select id, x from s.a) unpivot (v for k in (x))", "duckdb", INPUTS)
    assert found.columns["v"] == [("", "it comes from a pivot")]

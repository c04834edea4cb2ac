"""Indexes last through every way of building a table again."""

from tests.pings import incremental

INDEXES = [{"columns": ["id"], "unique": True}]


def indexed(project) -> list[str]:
    return [name for (name,) in project.query("select table_name from duckdb_indexes() order by all")]


def test_each_table_keeps_one_index_through_runs_and_full_refreshes(project):
    configs = {"merged": {"incremental_strategy": "merge"}, "replaced": {}, "whole": {"materialized": "table"}}
    for name, config in configs.items():
        sql = "select 1 as id, {{ var('n') }} as n"
        project.write({f"models/{name}.sql": incremental(sql, unique_key="id", indexes=INDEXES, **config)})
    for n, flags in enumerate(["", "", "--full-refresh"]):
        project.run(f"run --vars 'n: {n}' {flags}")
        assert indexed(project) == list(configs)
        assert [project.rows(name) for name in configs] == [[(1, n)]] * 3


def test_the_columns_of_an_indexed_table_can_change(project):
    steps = {
        "select 0 as gone, 1 as id, 1 as n": (0, 1, 1),
        "select 0 as gone, 1 as id, 2 as n, 'new' as added": (0, 1, 2, "new"),
        "select 1 as id, 3 as n, 'new' as added": (1, 3, "new"),
        "select 1::bigint as id, 4.5 as n, 'new' as added": (1, 4.5, "new"),
        "select 1::bigint as id, 5.5 as n, 'new' as renamed": (1, 5.5, "new"),
    }
    for sql, row in steps.items():
        model = incremental(sql, unique_key="id", indexes=INDEXES, on_schema_change="sync_all_columns")
        project.write({"models/m.sql": model})
        project.run("run")
        assert project.rows("m") == [row]
        assert indexed(project) == ["m"]


def test_an_index_goes_with_its_column_and_constraints_stay(project):
    project.query("""
        create schema analytics;
        create table analytics.m (id int check (id > 0), "Old (one)" int);
        create index by_old on analytics.m ("Old (one)");
        insert into analytics.m values (1, 2);
    """)
    project.write({"models/m.sql": incremental("select {{ var('id') }} as id", on_schema_change="sync_all_columns")})
    project.run("run --vars 'id: 0'", exit=1)
    assert (project.rows("m"), indexed(project)) == ([(1, 2)], ["m"])
    project.run("run --vars 'id: 5'")
    assert (project.rows("m"), indexed(project)) == ([(1,), (5,)], [])

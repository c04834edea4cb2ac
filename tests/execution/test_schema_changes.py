"""The four modes of on_schema_change."""

from tests.pings import PINGS, add_pings, incremental, march, microbatch

MODES = ["ignore", "fail", "append_new_columns", "sync_all_columns"]
BEFORE = """select 1 as id, 'red' as "Paint Colour", 3 as legs"""


def change_to(project, sql: str, exit: int) -> str:
    """Build one model a mode, each named after it, and run them again with the new SQL."""
    project.write({f"models/{mode}.sql": incremental(BEFORE, on_schema_change=mode) for mode in MODES})
    project.run("run")
    project.write({f"models/{mode}.sql": incremental(sql, on_schema_change=mode) for mode in MODES})
    return project.run("run", exit=exit).output


def test_columns_match_by_name_in_any_order_and_case(project):
    change_to(project, """select 4 as "LEGS", 'blue' as "paint colour", 2 as id""", exit=0)
    assert [project.rows(mode) for mode in MODES] == [[(1, "red", 3), (2, "blue", 4)]] * 4


def test_a_new_column(project):
    output = change_to(project, """select 2 as id, 9.5 as "group", 'blue' as "Paint Colour", 4 as legs""", exit=1)
    assert "group" in output and "--full-refresh" in output
    assert project.rows("fail") == [(1, "red", 3)]
    assert project.rows("ignore") == [(1, "red", 3), (2, "blue", 4)]
    for mode in ("append_new_columns", "sync_all_columns"):
        assert project.rows(mode) == [(1, "red", 3, None), (2, "blue", 4, 9.5)]


def test_a_column_that_is_gone(project):
    output = change_to(project, "select 2 as id, 4 as legs", exit=1)
    assert "Paint Colour" in output
    assert project.rows("fail") == project.rows("ignore") == [(1, "red", 3)]
    assert project.rows("append_new_columns") == [(1, "red", 3), (2, None, 4)]
    assert project.rows("sync_all_columns") == [(1, 3), (2, 4)]


def test_a_column_of_another_type(project):
    change_to(project, """select 2 as id, 'blue' as "Paint Colour", 4::bigint as legs""", exit=1)
    assert [mode for mode, status in project.statuses().items() if status == "error"] == ["fail"]
    assert [project.columns(mode)["legs"] for mode in MODES] == ["INTEGER", "INTEGER", "INTEGER", "BIGINT"]
    assert project.rows("sync_all_columns", "id, legs") == [(1, 3), (2, 4)]


def test_a_failed_write_undoes_the_change_of_columns(project):
    project.query("""
        create schema analytics;
        create table analytics.m (id int check (id < 2), legs int);
        insert into analytics.m values (1, 3);
    """)
    project.write({"models/m.sql": incremental("select 2 as id, 'x' as added", on_schema_change="sync_all_columns")})
    project.run("run", exit=1)
    assert project.rows("m") == [(1, 3)]


def test_concurrent_batches_add_a_column_once(project):
    add_pings(project, days=8)
    project.write({"models/m.sql": microbatch(f"select sent_at from {PINGS}")})
    project.run(f"run {march(1, 8)}")
    project.write({"models/m.sql": microbatch(on_schema_change="append_new_columns", concurrent_batches=True)})
    project.run(f"run --threads 4 --no-fuse {march(3, 8)}")
    assert project.query("select size from analytics.m order by sent_at") == [(None,)] * 2 + [(1,)] * 6


def test_batches_widen_a_column_once(project):
    add_pings(project, days=4)
    project.write({"models/m.sql": microbatch(f"select sent_at, 1 as share from {PINGS}")})
    project.run(f"run {march(1, 4)}")
    halves = f"select sent_at, (day(sent_at) / 2)::decimal(4, 1) as share from {PINGS}"
    project.write({"models/m.sql": microbatch(halves, on_schema_change="append_new_columns", concurrent_batches=True)})
    project.run(f"run --threads 4 --no-fuse {march(2, 4)}")
    assert project.rows("m", "sent_at::date::text, share::float")[2] == ("2023-03-03", 1.5)


def test_a_contract_warns_only_of_values_that_it_rounds(project):
    columns = (
        "config: {materialized: table, contract: {enforced: true}}, columns: [{name: rate, data_type: 'decimal(9, 2)'}]"
    )
    project.write({"models/s.yml": f"models: [{{name: fits, {columns}}}, {{name: rounds, {columns}}}]"})
    project.write({"models/fits.sql": "select 0.12000 as rate", "models/rounds.sql": "select 0.12345 as rate"})
    assert "narrowed-values" in project.run("run --warn-error", exit=1).output
    assert project.relations() == {"fits": "table"}

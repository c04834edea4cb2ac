import json
import re

import pytest

from tests.execution.ledger.meter import days, install, model, on, states

ORDERS = """
    create schema raw;
    create table raw.orders as
    select i as id, date '2025-01-01' + (i // 2)::int as day, 10 as total from range(6) t(i)
"""
EVERY = "select * from raw.orders"


def incremental(sql=EVERY, **config):
    return f"{{{{ config(materialized='incremental', **{config!r}) }}}} {sql}"


def start(project, **models):
    project.query(ORDERS)
    project.write({f"models/{name}.sql": sql for name, sql in models.items()})
    project.run("run")


def fix(project, flags="", exit=0):
    return json.loads(project.run(f"verify --fix --output json {flags}", exit=exit).stdout)


def done(project, flags="", exit=0):
    return fix(project, flags, exit)["models"][0]["fix"]


def kept_tables(project):
    return [name for name in project.relations() if "__strate_kept_" in name]


@pytest.mark.parametrize(
    "config",
    [
        {"unique_key": "id", "incremental_strategy": "merge"},
        {"unique_key": "id"},
        {"unique_key": "id || '-' || day"},
        {"unique_key": ["day", "id"]},
        {"unique_key": "day"},
    ],
    ids=str,
)
def test_changed_and_late_rows_are_written_and_history_stays(project, config):
    start(project, m=incremental(**config))
    project.query("""
        update raw.orders set total = 99 where id = 2;
        delete from raw.orders where id = 0;
        insert into raw.orders values (9, '2025-01-01', 1)
    """)
    first = done(project, exit=1)
    assert project.rows("m", "id, total") == [(0, 10), (1, 10), (2, 99), (3, 10), (4, 10), (5, 10), (9, 1)]
    assert not first["may_have_doubles"]
    second = done(project, "--delete --warn-error")
    assert project.rows("m") == project.query(f"{EVERY} order by all")
    assert [project.query(f"select id, total from {each['kept_in']}") for each in (first, second)] == [
        [(2, 10)],
        [(0, 10)],
    ]
    assert done(project)["kept_in"] is None and len(kept_tables(project)) == 2


def test_duplicates_null_keys_floats_and_nested_values(project):
    query = """
        select nullif(id, 1) as id, total / 3 + {{ var('noise', 0) }} as share, [{'a': total}] as nested,
            json_object('t', total) as document, map {'k': total} as pairs, {{ var('pass', 1) }} as pass
        from raw.orders
    """
    start(project, keyed=incremental(query, unique_key="id"), keyless=incremental(query))
    project.query("""
        update raw.orders set total = 20 where id = 1;
        insert into raw.orders select * from raw.orders where id = 2;
        insert into analytics.keyed select * from analytics.keyed where id = 3;
        insert into analytics.keyless select * from analytics.keyless where id = 3
    """)
    fix(project, "--delete --ignore-columns pass --vars '{pass: 2, noise: 1.0e-13}'")
    expected = [(0, 1), (2, 1), (2, 2), (3, 1), (4, 1), (5, 1), (None, 2)]
    assert project.rows("keyed", "id, pass") == project.rows("keyless", "id, pass") == expected


def test_without_a_key_a_doubled_row_is_said_and_does_not_reach_the_children(project):
    total = "{{ config(materialized='table') }} select sum(total) from {{ ref('m') }}"
    start(project, m=incremental(), total=total)
    project.query("update raw.orders set total = 11 where id = 2")
    text = project.run("verify --fix", exit=1).stdout
    assert "may hold both" in text and "total was skipped" in text
    assert project.rows("total") == [(60,)]
    project.run(re.findall(r"`strate (.*--delete.*)`", text)[0])
    assert project.rows("total") == [(61,)]


def test_without_a_key_columns_of_two_ages_are_filled_and_the_tables_own_is_kept(project):
    query = "select *, total / 7 as share {{ var('more', '') }} from raw.orders where id >= {{ var('first', 0) }}"
    start(project, m=incremental(query, on_schema_change="append_new_columns"))
    project.query("insert into raw.orders values (6, null, 1)")
    project.run("""run --vars '{first: 6, more: ", id + 1 as a"}'""")
    project.query("alter table analytics.m add column own int; update analytics.m set own = id * 5")
    assert done(project, """--vars '{more: ", id + 1 as a, id + 2 as b"}'""")["added_columns"] == ["b"]
    assert project.rows("m", "id, a, b, own") == [(n, n + 1, n + 2, n * 5) for n in range(7)]


@pytest.mark.parametrize(
    ("mode", "column", "refusal"),
    [("fail", "total, 1 as new", "'fail'"), ("ignore", "total + 0.25 as total", "too narrow")],
)
def test_a_change_of_columns_that_the_config_forbids_is_refused(project, mode, column, refusal):
    start(project, m=incremental(unique_key="id", on_schema_change=mode))
    before, query = project.rows("m"), f"select id, day, {column} from raw.orders"
    project.write({"models/m.sql": incremental(query, unique_key="id", on_schema_change=mode)})
    assert refusal in project.run("verify --fix", exit=1).stdout
    assert project.rows("m") == before
    project.write({"models/m.sql": incremental(query, unique_key="id", on_schema_change="append_new_columns")})
    fix(project)
    assert project.rows("m") == project.query(f"{query} order by all")


def test_the_clock_and_a_merges_first_values_are_not_compared(project):
    query = "select *, total as first_total, current_timestamp as loaded_at from raw.orders"
    config = {"unique_key": "id", "incremental_strategy": "merge", "merge_exclude_columns": ["first_total"]}
    start(project, m=incremental(query, **config))
    project.query("update raw.orders set total = 99 where id = 2")
    [verdict] = fix(project)["models"]
    assert (verdict["ignored_columns"], verdict["fix"]["replaced_rows"]) == (["first_total", "loaded_at"], 1)
    newer = "select id, total, first_total from analytics.m where loaded_at > (select min(loaded_at) from analytics.m)"
    assert project.query(newer) == [(2, 99, 10)]


def test_a_merge_gets_no_second_row_for_a_key(project):
    start(project, m=incremental(unique_key="id", incremental_strategy="merge"))
    project.query("insert into raw.orders values (2, '2025-02-01', 1)")
    assert "id = 2 (2 rows)" in project.run("verify --fix", exit=1).stdout
    assert len(project.rows("m")) == 6


def test_a_total_that_expiry_has_lowered_is_kept_or_announced(project):
    daily = incremental("select day, sum(total) as total from raw.orders group by 1", unique_key="day")
    start(
        project, daily=daily, ever=incremental("select 1 as id, sum(total) as total from raw.orders", unique_key="id")
    )
    project.query("delete from raw.orders where id < 3; update raw.orders set total = 2 where id = 3")
    assert "large-loss" in project.run("verify --fix --warn-error", exit=1).stdout
    assert (project.rows("daily", "total"), project.rows("ever"), kept_tables(project)) == ([(20,)] * 3, [(1, 60)], [])
    assert project.query(f"select * from {done(project, '--select ever')['kept_in']}") == [(1, 60)]


def test_deleting_most_rows_is_announced_first(project):
    start(project, m=incremental())
    project.query("delete from raw.orders")
    assert "removes 6 of the 6 rows" in project.run("verify --fix --delete --warn-error", exit=1).stdout
    assert len(project.rows("m")) == 6
    assert "goes with --fix" in project.run("verify --delete", exit=2).output


def test_nothing_is_written_outside_the_window(project):
    start(project, m=incremental(unique_key="id", event_time="day"), timeless=incremental(unique_key="id"))
    project.query(
        "update raw.orders set total = 1 where id in (0, 2); update raw.orders set day = '2025-01-02' where id = 5"
    )
    text = project.run(f"verify --fix --delete {days(2, 2)}", exit=1).stdout
    assert "Widen the window" in text and "timeless has no event_time" in text
    assert project.rows("m", "id, day(day), total") == [(n, 1 + n // 2, 1 if n == 2 else 10) for n in range(6)]
    assert project.rows("timeless", "sum(total)") == [(60,)]


def test_descendants_follow_in_order(project):
    start(
        project,
        m=incremental(unique_key="id"),
        seen="select * from {{ ref('m') }}",
        copy="{{ config(materialized='table') }} select * from {{ ref('seen') }}",
        daily=incremental("select day, sum(total) as total from {{ ref('copy') }} group by 1", unique_key="day"),
    )
    snapshot = "{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('m') }}"
    project.write({"snapshots/s.sql": f"{{% snapshot s %}}{snapshot}{{% endsnapshot %}}"})
    project.query("update raw.orders set total = 11 where id = 0")
    found = fix(project, "--select m")
    assert [verdict["name"] for verdict in found["models"]] == ["m", "daily"]
    actions = {each["name"]: each["action"] for each in found["descendants"]}
    assert actions == {"seen": "up-to-date", "copy": "rebuilt", "s": "left"}
    assert project.rows("daily", "total") == [(20,), (20,), (21,)]
    assert fix(project, "--select m")["descendants"] == []
    project.query("update raw.orders set total = 12 where id = 0")
    assert "copy was left" in project.run("verify --fix --select m --exclude copy").stdout
    assert project.rows("copy", "max(total)") == [(11,)]


def test_a_failed_write_changes_nothing_and_stops_the_children(project):
    child = incremental("select * from {{ ref('m') }}", unique_key="id")
    start(project, m=incremental(unique_key="id"), child=child)
    project.write({"models/m.sql": incremental(unique_key="id", post_hook="select error('no')")})
    project.query("update raw.orders set total = 1; delete from analytics.m where id = 0")
    assert "m could not be mended" in project.run("verify --fix --delete", exit=1).stdout
    assert (project.rows("m", "sum(total)"), project.rows("child", "sum(total)")) == ([(50,)], [(60,)])
    assert not kept_tables(project)


def test_what_a_post_hook_deletes_does_not_come_back_and_no_other_statement_runs(project):
    emptying = "{% if execute and not is_incremental() and load_relation(this) %}"
    emptying += "{% do run_query('delete from ' ~ this ~ '; commit') %}{% endif %}"
    hooks = {"pre_hook": "delete from raw.orders where id = 9", "post_hook": "delete from {{ this }} where id = 0"}
    start(project, m=incremental(emptying + EVERY, **hooks))
    project.query("insert into raw.orders values (9, null, 1); delete from raw.orders where id = 1")
    project.run("verify --fix", exit=1)
    assert project.rows("m", "id") == [(1,), (2,), (3,), (4,), (5,), (9,)]
    assert "post-hooks ran" in project.run("verify --fix --delete", exit=1).stdout


def test_an_input_that_a_dry_run_emptied_costs_no_rows(project):
    project.write({"models/sources.yml": "sources: [{name: raw, tables: [{name: orders}]}]"})
    copy = "{{ config(materialized='table') }} select * from {{ source('raw', 'orders') }}"
    start(project, copy=copy, seen="select * from {{ ref('copy') }}", m=incremental("select * from {{ ref('seen') }}"))
    project.run("run --empty --select copy")
    text = project.run("verify --fix --delete", exit=1).stdout
    assert len(project.rows("m")) == 6
    project.run(re.findall(r"`strate (.*)`", text)[0])
    fix(project, "--delete")


def test_batches_are_mended_and_the_ledger_stays_true(project):
    child = model("select read_at, watts > 0 as is_on from {{ ref('m') }}", catch_up_days=3)
    install(project, m=model(catch_up_days=3), child=child, below=model("select * from {{ ref('child') }}"))
    project.run(f"run {on(20)}")
    project.query("""
        update raw.readings set watts = '9' where read_at = '2025-01-03 05:00';
        insert into raw.readings values ('2025-01-18 09:00', '2')
    """)
    fix(project, f"--select m --warn-error {on(20)}")
    assert (project.rows("m", "count(*), sum(watts)"), len(project.rows("below"))) == ([(41, 50)], 41)
    project.run(f"run --warn-error {on(20)}")
    assert [set(states(project, f"--scan {on(20)}", name)) for name in ("m", "child", "below")] == [{"open"}] * 3


def test_a_batch_keeps_its_extra_rows_and_an_expired_one_needs_a_window_to_lose_them(project):
    install(project, m=model())
    project.run(f"run {on(10)}")
    project.query("""
        delete from raw.readings where read_at < '2025-01-03' or read_at = '2025-01-06 05:00';
        insert into raw.readings values ('2025-01-06 09:00', '2')
    """)
    assert "Expired batches were left" in project.run(f"verify --fix {on(10)}", exit=1).stdout
    assert len(project.rows("m")) == 21 and 6 in states(project, on(10))["stale"]
    fix(project, f"--delete {on(10)}", exit=1)
    assert len(project.rows("m")) == 20
    project.run(f"run --warn-error {on(10)}")
    fix(project, f"--delete {days(1, 2)} {on(10)}")
    assert len(project.rows("m")) == 16


def test_a_new_column_is_filled_in_every_batch(project):
    install(project, m=model())
    project.run(f"run {on(5)}")
    project.write({"models/m.sql": model().replace("as watts", "as watts, day(read_at) as day")})
    [command] = re.findall(r"`strate (.*)`", project.run(f"verify {on(5)}", exit=1).stdout)
    project.run(command)
    assert project.rows("m", "count(*), count(day)") == [(10, 10)]
    project.run(f"run --warn-error {on(6)}")


def test_batches_that_a_parents_fix_leaves_equal_are_not_built_again(project):
    install(project, m=model(), child=model("select read_at from {{ ref('m') }}"))
    project.run(f"run {on(10)}")
    project.query("update raw.readings set watts = '9' where read_at < '2025-01-05'")
    fix(project, f"--select m {on(10)}")
    assert set(states(project, f"--scan {on(10)}", "child")) == {"open"}
    assert "stale" not in project.run(f"run --repair {on(10)}").output


def test_batches_that_a_new_column_of_a_watermark_model_leaves_equal_are_not_built_again(project):
    newer = "{% if is_incremental() %} where read_at > (select max(read_at) from {{ this }}) {% endif %}"
    config = {"unique_key": "read_at", "event_time": "read_at", "on_schema_change": "append_new_columns"}
    parent = incremental(f"select read_at, 1 as a from raw.readings {newer}", **config)
    install(project, m=parent, child=model("select read_at, a from {{ ref('m') }}"))
    project.run(f"run {on(10)}")
    project.write({"models/m.sql": parent.replace("1 as a", "1 as a, 2 as b")})
    project.run(f"run --repair {on(10)}")
    fix(project, f"--select m {on(10)}")
    assert "stale" not in project.run(f"run --repair {on(10)}").output


def test_a_contract_keeps_its_constraints_and_narrows_nothing(project):
    columns = "[{name: id, data_type: bigint, constraints: [{type: primary_key}]}, {name: total, data_type: '%s'}]"
    contract = "models: [{name: m, config: {contract: {enforced: true}}, columns: %s}]" % (columns % "decimal(9, 1)")
    project.write({"models/m.yml": contract})
    query = "select id, (total / 10)::decimal(9, 2) as total from raw.orders"
    start(project, m=incremental(query, unique_key="id", on_schema_change="append_new_columns"))
    project.query("update raw.orders set total = 12 where id = 1")
    fix(project)
    project.query("alter table raw.orders alter total type double; update raw.orders set total = 12.5 where id = 1")
    assert "contract would cut off" in project.run("verify --fix", exit=1).stdout
    assert project.rows("m", "max(total)::text") == [("1.2",)]


def test_a_table_that_a_dry_run_built_is_filled_and_then_counts_as_whole(project):
    project.query(ORDERS)
    project.write({"models/sources.yml": "sources: [{name: raw, tables: [{name: orders}]}]"})
    project.write({"models/m.sql": incremental("select * from {{ source('raw', 'orders') }}", unique_key="id")})
    project.run("run --empty")
    fix(project)
    project.query("delete from raw.orders where id = 0")
    project.run("run --warn-error")
    assert len(project.rows("m")) == 6


def test_a_load_time_that_a_macro_names_is_not_compared(project):
    stamp = "{% macro stamp(name) %}{{ adapter.dispatch('stamp')(name) }}{% endmacro %}"
    stamp += "{% macro default__stamp(name) %}{{ dbt.current_timestamp_backcompat() }} as {{ name }}{% endmacro %}"
    stamp += "{% macro doubled(name) %}total * 2 as {{ name }}{% endmacro %}"
    project.write({"macros/stamp.sql": stamp})
    start(
        project,
        m=incremental("select id, {{ doubled('twice') }}, {{ stamp('loaded') }} from raw.orders", unique_key="id"),
    )
    project.query("update raw.orders set total = 11 where id = 1")
    [verdict] = fix(project)["models"]
    assert (verdict["ignored_columns"], verdict["fix"]["replaced_rows"]) == (["loaded"], 1)

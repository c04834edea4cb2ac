"""A plain run warns of rows behind the mark until they are loaded, and of nothing else."""

import pytest

from tests.execution.watermarks.orders import (
    NEWEST,
    ORDERS,
    PLAIN,
    QUIET,
    add,
    follow_advice,
    ids,
    incremental,
    since,
    start,
)

TEN = list(range(10))
ALL = f"select * from {ORDERS}"
FETCHED = (
    "{% if is_incremental() %}{% set mark = run_query('select max(updated_at) from ' ~ this).rows[0][0] %}{% endif %}"
)
FORMS = {
    "greater": PLAIN,
    "at_least": ALL + since(f"updated_at >= {NEWEST}"),
    "default": ALL + since("updated_at > (select coalesce(max(updated_at), '1900-01-01') from {{ this }})"),
    "margin": ALL + since(f"updated_at > {NEWEST} - interval 3 day"),
    "by_date": ALL + since("cast(updated_at as date) >= (select max(cast(updated_at as date)) from {{ this }})"),
    "by_text": f"select *, cast(updated_at as text) as stamp from {ORDERS}"
    + since("cast(updated_at as text) > (select max(stamp) from {{ this }})"),
    "by_number": f"select *, epoch(updated_at) as seconds from {ORDERS}"
    + since("epoch(updated_at) > (select max(seconds) from {{ this }})"),
    "zoned": f"with o as (select id, cast(updated_at as timestamptz) as updated_at from {ORDERS}) select * from o"
    + since(f"updated_at > {NEWEST}"),
    "fetched": FETCHED + ALL + since("updated_at > '{{ mark }}'"),
    "inlined": "select * from {{ ref('renamed') }}" + since("changed > (select max(changed) from {{ this }})"),
    "joined": f"select o.*, name from {ORDERS} as o join {{{{ source('raw', 'customers') }}}} using (customer)"
    + since(f"updated_at > {NEWEST}"),
    "deduplicated": PLAIN + "qualify row_number() over (partition by id order by updated_at desc) = 1",
    "load_time": f"select id, updated_at, now() as loaded_at from {ORDERS}" + since(f"updated_at > {NEWEST}"),
}


@pytest.mark.parametrize("strategy", ["merge", "delete+insert"])
def test_each_form_is_watched_and_rewound(project, strategy):
    models = {name: incremental(sql, unique_key="id", incremental_strategy=strategy) for name, sql in FORMS.items()}
    renamed = f"{{{{ config(materialized='ephemeral') }}}} select id, updated_at as changed from {ORDERS}"
    start(project, renamed=renamed, **models)
    project.query("update raw.orders set updated_at = '2024-01-11' where id = 2")
    project.run(QUIET)
    # The late row takes the very place of one that moves on.
    add(project, 50, "2024-01-05 06:00")
    project.query("update raw.orders set updated_at = '2024-01-12' where id = 4")
    for _ in range(2):
        output = project.run("run").output
        assert [name for name in FORMS if f"Warning: {name}: 1 row behind" not in output] == [], output
    project.run("run --repair --warn-error")
    assert {name: ids(project, name) for name in FORMS} == {name: [*TEN, 50] for name in FORMS}
    project.run(QUIET)


def test_an_id_that_commits_late(project):
    start(project, m=incremental(ALL + since("id > (select max(id) from {{ this }})")))
    add(project, 12, "2024-01-11")
    project.run(QUIET)
    add(project, 11, "2024-01-11")
    add(project, 13, "2024-01-12")
    follow_advice(project, project.run("run").output)
    assert ids(project) == [*TEN, 11, 12, 13]
    project.run(QUIET)


def test_a_fixed_window_that_missed_runs(project):
    start(project, m=incremental(ALL + since("updated_at >= current_date - 3"), unique_key="id"))
    project.query("insert into raw.orders values (20, 1, 10, current_date - 5), (21, 1, 10, current_date)")
    output = project.run("run").output
    assert ids(project) == [*TEN, 21] and "1 row behind" in output
    follow_advice(project, output)
    assert ids(project) == [*TEN, 20, 21]


def test_append_adds_only_what_is_missing(project):
    named = FORMS["joined"].replace("o.*", "o.id, o.updated_at")
    start(project, m=incremental(PLAIN), named=incremental(named))
    add(project, 50, "2024-01-03 06:00")
    add(project, 5, "2024-01-06 06:00", customer=2)
    project.query("update raw.customers set name = 'other' where customer = 0")
    project.run("run --repair --warn-error")
    assert ids(project) == ids(project, "named") == sorted([*TEN, 5, 50])
    assert ("other",) not in project.rows("named", "name")


def test_a_missing_row_that_cannot_be_told_from_a_changed_one_is_not_guessed(project):
    start(project, m=incremental(PLAIN.replace("*", "total, updated_at", 1)))
    add(project, 50, "2024-01-03 06:00", total=7)
    project.query("update raw.orders set total = 8 where id = 2")
    assert "verify --fix" in project.run("run --repair").output
    assert project.rows("m", "count(*), sum(total)") == [(10, 100)]


@pytest.mark.parametrize("strategy", ["merge", "delete+insert"])
def test_an_old_version_does_not_replace_a_newer_one(project, strategy):
    start(project, m=incremental(PLAIN, unique_key="id", incremental_strategy=strategy))
    add(project, 3, "2024-01-11", total=11)
    project.run(QUIET)
    add(project, 3, "2024-01-05", total=5)
    project.run(QUIET)
    add(project, 1, "2024-01-04", total=4)
    add(project, 1, "2024-01-06", total=6)
    follow_advice(project, project.run("run").output)
    assert project.query("select id, total from analytics.m where id in (1, 3) order by 1") == [(1, 6), (3, 11)]
    project.run("run --repair --warn-error")


def test_a_key_that_stands_for_a_day_keeps_its_expired_rows(project):
    sql = f"select *, cast(updated_at as date) as day from {ORDERS}" + since("day >= (select max(day) from {{ this }})")
    start(project, m=incremental(sql, unique_key="day"))
    add(project, 49, "2024-01-03 20:00")
    project.run("run --repair")
    project.query("delete from raw.orders where updated_at < '2024-01-03 12:00'")
    add(project, 50, "2024-01-03 13:00")
    follow_advice(project, project.run("run").output)
    assert ids(project) == [*TEN, 49, 50]


def test_a_repair_reaches_past_incremental_predicates(project):
    recent = ["DBT_INTERNAL_DEST.updated_at > '2024-01-08'"]
    start(project, m=incremental(PLAIN, unique_key="id", incremental_strategy="merge", incremental_predicates=recent))
    project.query("update raw.orders set updated_at = '2024-01-04', total = 1 where id = 1")
    follow_advice(project, project.run("run").output)
    assert project.rows("m", "count(*), sum(total)") == [(10, 91)]


def test_a_row_without_a_time(project):
    start(project, m=incremental(PLAIN, unique_key="id"), log=incremental(PLAIN))
    add(project, 50, None)
    assert project.run("run").output.count("1 row behind") == 2
    project.run("run --repair --warn-error")
    assert ids(project) == ids(project, "log") == [*TEN, 50]


def test_a_mark_from_the_future_does_not_hide_new_rows(project):
    start(project, m=incremental(PLAIN, unique_key="id"))
    add(project, 20, "9999-12-31 23:59:59.999999")
    project.run(QUIET)
    add(project, 21, "2024-01-11")
    follow_advice(project, project.run("run").output.partition("in the future")[0])
    assert ids(project) == [*TEN, 20, 21]


def test_the_warning_outlasts_the_watched_days_and_a_repair_looks_further(project):
    start(project, m=incremental(PLAIN, unique_key="id"))
    add(project, 50, "2024-01-05")
    for order_id, day in ((20, "2024-03-01"), (21, "2024-05-01"), (22, "2024-05-02")):
        add(project, order_id, day)
        assert "1 row behind" in project.run("run").output
    project.run("run --repair --warn-error")
    add(project, 51, "2024-01-02")
    project.run(QUIET)
    project.run("run --repair --warn-error")
    assert ids(project) == [*TEN, 20, 21, 22, 50, 51]


def test_a_repair_finds_a_late_dimension_row_and_a_corrected_value(project):
    start(project, m=incremental(PLAIN, unique_key="id"), joined=incremental(FORMS["joined"], unique_key="id"))
    add(project, 20, "2024-01-11", customer=7)
    add(project, 21, "2024-01-12")
    project.run(QUIET)
    project.query("insert into raw.customers values (7, 'late'); update raw.orders set total = 1 where id = 3")
    project.run("run --repair --warn-error")
    assert ids(project, "joined") == [*TEN, 20, 21]
    assert project.rows("m", "sum(total)") == project.rows("joined", "sum(total)") == [(111,)]


def test_what_the_model_or_its_hook_leaves_out_is_not_missing(project):
    filtered = f"select * from (select * from {ORDERS} where total > 0)" + since(f"updated_at > {NEWEST}")
    hook = "delete from {{ this }} where customer = 0"
    start(project, m=incremental(filtered, unique_key="id"), pruned=incremental(PLAIN, unique_key="id", post_hook=hook))
    project.query("update raw.orders set updated_at = '2024-01-11' where id = 1; delete from raw.orders where id = 0")
    project.run(QUIET)
    add(project, 50, "2024-01-05", total=0)
    project.run(f"{QUIET} --select m")
    project.run("run --repair --warn-error")
    assert ids(project, "pruned") == [1, 2, 4, 5, 7, 8, 50]


def test_a_table_from_dbt_is_compared_and_dbt_may_run_in_between(project):
    start(project, m=incremental(PLAIN, unique_key="id"))
    add(project, 20, "2024-01-11")
    project.query("insert into analytics.m select * from raw.orders where id = 20")
    project.run(QUIET)
    project.query("drop table analytics._strate_ledger; delete from analytics.m where id = 4")
    follow_advice(project, project.run("run").output)
    assert ids(project) == [*TEN, 20]


def test_a_failed_repair_and_a_dry_run_forget_nothing(project):
    hook = "select {{ var('divisor', 1) }}"
    start(project, m=incremental(PLAIN, unique_key="id", post_hook=hook))
    add(project, 50, "2024-01-05")
    project.run("run --repair --vars 'divisor: nothing'", exit=1)
    project.run("run --empty --repair --warn-error")
    assert ids(project) == TEN and "1 row behind" in project.run("run").output
    project.run("run --full-refresh --warn-error")
    project.run(QUIET)
    assert project.query("select count(*) from analytics._strate_ledger") == [(1,)]


@pytest.mark.parametrize("setting", [{"watch": False}, {"allow": ["needs-repair"]}, {"repair": True}])
def test_settings(project, setting):
    start(project, m=incremental(PLAIN, unique_key="id", meta={"strate": setting}))
    add(project, 50, "2024-01-05")
    project.run(QUIET)
    assert (50 in ids(project)) == ("repair" in setting)


def test_a_scan_that_fails_does_not_fail_the_model(project):
    sql = "with o as materialized (select id, cast(name as int) as n from {{ ref('names') }} where name <> 'x') from o"
    names = f"select id, case when total = 0 then 'x' else cast(id as text) end as name from {ORDERS} group by all"
    start(project, names=names, m=incremental(sql + since("n > (select max(n) from {{ this }})")))
    add(project, 20, "2024-01-11", total=0)
    add(project, 21, "2024-01-11")
    assert "[watch-failed]" in project.run("run").output
    assert ids(project) == [*TEN, 21]


def test_ids_that_are_numbered_anew_do_not_double_rows(project):
    numbered = f"select row_number() over (order by updated_at) as id, updated_at from {ORDERS}"
    log = "select * from {{ ref('numbered') }}" + since(f"updated_at > {NEWEST}")
    start(project, numbered=numbered, m=incremental(log))
    add(project, 50, "2024-01-02")
    assert "under other ids" in project.run("run --repair").output
    assert ids(project) == list(range(1, 11))


def test_rows_that_were_held_back_until_the_window_passed_them(project):
    window = "updated_at >= timestamp '{{ var('day', '2024-01-11') }}' - interval 2 day"
    held = f"select * from (select * from {ORDERS} where updated_at < '{{{{ var('day', '2024-01-11') }}}}')"
    start(project, m=incremental(held + since(window), unique_key="id"))
    add(project, 20, "2024-01-11 01:00")
    project.run(QUIET)
    add(project, 21, "2024-01-13")
    project.run("run --repair --warn-error --vars 'day: 2024-01-20'")
    assert ids(project) == [*TEN, 20, 21]


def test_a_window_keeps_its_end(project):
    window = "updated_at between current_date - 3 and current_date - 1"
    start(project, m=incremental(ALL + since(window), unique_key="id"))
    project.query("insert into raw.orders values (20, 1, 10, current_date - 5), (21, 1, 10, current_date)")
    project.run("run --repair --warn-error")
    assert ids(project) == [*TEN, 20]


def test_two_inputs_that_share_a_mark(project):
    sides = (f"select id, updated_at from {ORDERS}", "select id, updated_at from {{ ref('older') }}")
    older = f"select id + 100 as id, updated_at - interval 5 day as updated_at from {ORDERS}"
    start(
        project,
        older=older,
        m=incremental(" union all ".join(side + since(f"updated_at > {NEWEST}") for side in sides)),
    )
    add(project, 20, "2024-01-11")
    follow_advice(project, project.run("run").output)
    assert ids(project) == [*TEN, 20, *range(100, 110), 120]


@pytest.mark.parametrize("config", [{"unique_key": "id"}, {}], ids=str)
def test_a_watermark_in_the_future_is_named_as_the_cause(project, config):
    start(project, m=incremental(PLAIN, **config))
    add(project, 50, "2024-01-05")
    assert "future" not in project.run("run").output
    add(project, 51, "2204-01-11")
    project.run("run --repair --warn-error")
    add(project, 52, "2024-01-12")
    assert "in the future, at 2204-01-11 00:00:00" in project.run("run").output
    project.query("update raw.orders set updated_at = '2024-01-11' where id = 51")
    assert "in the future, at 2204-01-11 00:00:00" in project.run("run").output
    assert "verify --fix" in project.run("verify", exit=1).output
    project.run("verify --fix" if config else "verify --fix --delete")
    add(project, 53, "2024-01-13")
    project.run(QUIET)
    assert ids(project) == [*TEN, 50, 51, 52, 53]

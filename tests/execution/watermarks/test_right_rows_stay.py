"""A repair changes no row that was right, and says so where rewinding cannot be trusted."""

import pytest

from tests.execution.watermarks.orders import (
    DAILY,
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

BEYOND = since(f"updated_at > {NEWEST}")


def keeping(order):
    return f"qualify row_number() over (partition by id order by {order}) = 1"


@pytest.mark.parametrize(
    ("columns", "condition", "key"),
    [
        ("id, total", "updated_at >= '2024-01-09'", "id"),
        ("id, total, updated_at, cast(null as int) as part", f"updated_at > {NEWEST}", ["id", "part"]),
    ],
)
def test_an_older_version_does_not_replace_the_one_that_was_just_loaded(project, columns, condition, key):
    sql = f"select {columns} from {ORDERS}" + since(condition) + keeping("updated_at desc")
    start(project, m=incremental(sql, unique_key=key, incremental_strategy="merge"))
    add(project, 4, "2024-01-06", total=20)
    add(project, 4, "2024-01-12", total=30)
    add(project, 50, "2024-01-03", total=1)
    project.run("run --repair --warn-error")
    assert project.query("select id, total from analytics.m where total <> 10 order by id") == [(4, 30), (50, 1)]


@pytest.mark.parametrize("order", ["updated_at", "total desc"])
def test_duplicates_that_are_dropped_in_another_order_are_not_rewound(project, order):
    start(project, m=incremental(PLAIN + keeping(order)))
    add(project, 1, "2024-01-06", total=1)
    assert "--repair cannot load" in project.run("run --repair").output
    assert ids(project) == list(range(10))


def test_a_correction_leaves_the_joined_values_of_other_days(project):
    sql = f"select id, total, updated_at, name from {ORDERS} left join raw.customers using (customer)" + BEYOND
    start(project, m=incremental(sql, unique_key="id"))
    project.query("delete from raw.customers where customer = 0; update raw.orders set total = 1 where id = 1")
    project.run("run --repair")
    assert project.query("select sum(total), count(name) from analytics.m") == [(91, 10)]


def test_updates_do_not_hide_a_late_row_from_a_model_whose_hook_deletes(project):
    start(project, m=incremental(PLAIN, unique_key="id", post_hook="delete from {{ this }} where id = 7"))
    for order in (20, 21):
        add(project, order, "2024-01-11")
    add(project, 22, "2024-01-12")
    project.run(QUIET)
    project.query("update raw.orders set updated_at = '2024-01-13' where id in (20, 21)")
    add(project, 23, "2024-01-11")
    follow_advice(project, project.run("run").output)
    assert 23 in ids(project) and 7 not in ids(project)


def test_a_late_row_is_named_where_two_filtered_inputs_are_joined(project):
    new = f"(select * from {ORDERS} {BEYOND})"
    start(project, m=incremental(f"select a.id, a.updated_at from {new} as a join {new} as b using (id)"))
    add(project, 50, "2024-01-03")
    output = project.run("run --repair").output
    assert "only the new rows of another" in output
    follow_advice(project, output)
    assert 50 in ids(project)


@pytest.mark.parametrize("floor", ["'2024-01-05'", "least(current_date, date '2024-01-05')"])
def test_rows_before_the_first_builds_start_are_not_wanted(project, floor):
    sql = PLAIN.replace("{% endif %}", f"{{% else %}} where updated_at >= {floor} {{% endif %}}")
    start(project, m=incremental(sql, unique_key="id"))
    add(project, 50, "2024-01-02")
    project.run(QUIET)
    add(project, 51, "2024-01-06")
    project.run("run --repair")
    assert ids(project) == [*range(4, 10), 51]


def test_a_fix_of_a_window_does_not_hide_the_rows_that_its_mark_passed(project):
    start(project, m=incremental(f"select *, rank() over (partition by id order by total) as n from {ORDERS}" + BEYOND))
    add(project, 20, "2024-01-12")
    add(project, 21, "2024-01-15")
    project.run("verify --fix --event-time-start 2024-01-14 --event-time-end 2024-01-16")
    follow_advice(project, project.run("run").output)
    assert ids(project)[-2:] == [20, 21]


def test_a_fix_keeps_an_expiring_total_that_a_macro_sums_up(project):
    project.write({"macros/daily.sql": f"{{% macro daily() %}} {DAILY} {{% endmacro %}}"})
    start(project, m=incremental("{{ daily() }}", unique_key="day"))
    add(project, 50, "2024-01-02 23:00")
    project.run("run --repair")
    project.query("delete from raw.orders where id < 2")
    project.run("verify --fix", exit=1)
    assert project.query("select total from analytics.m where day = '2024-01-02'") == [(20,)]


TOTALS = f"select customer, sum(total) as total, max(updated_at) as updated_at from {ORDERS} group by 1"
OF_CHANGED_KEYS = TOTALS.replace(
    "group by", since(f"customer in (select customer from {ORDERS} {BEYOND})") + "group by"
)


def forget(project):
    """As if dbt had built the tables."""
    project.query("drop table analytics._strate_ledger")


@pytest.mark.parametrize("kind", ["view", "table"])
def test_totals_that_a_parent_sums_afresh_are_not_lowered(project, kind):
    parent = f"{{{{ config(materialized='{kind}') }}}} {TOTALS}"
    start(project, totals=parent, m=incremental("select * from {{ ref('totals') }}" + BEYOND, unique_key="customer"))
    project.query("delete from raw.orders where id < 3")
    assert "history-kept" in project.run("run --repair").output
    assert project.rows("m", "total") == [(30,), (30,), (40,)]


def test_totals_are_not_lowered_by_an_expiry_from_before_the_first_run(project):
    start(project, m=incremental(OF_CHANGED_KEYS, unique_key="customer"))
    project.query("delete from raw.orders where id < 3")
    forget(project)
    project.run(QUIET)
    add(project, 50, "2024-01-06", total=1)
    assert "history-kept" in project.run("run --repair").output
    assert project.rows("m", "total") == [(30,), (30,), (40,)]


@pytest.mark.parametrize(("sql", "key"), [(DAILY, "day"), (OF_CHANGED_KEYS, "customer")])
def test_a_row_that_totals_missed_before_the_first_run_is_named(project, sql, key):
    start(project, m=incremental(sql, unique_key=key))
    add(project, 50, "2024-01-06", total=1)
    forget(project)
    follow_advice(project, project.run("run").output)
    assert project.query("select sum(total) from analytics.m") == [(101,)]


def test_a_period_loses_the_key_that_its_rows_have_left(project):
    sql = DAILY.replace("as day,", "as day, customer,").replace("group by 1", "group by 1, 2")
    start(project, m=incremental(sql, unique_key=["day", "customer"], incremental_strategy="merge"))
    project.query("update raw.orders set customer = 7 where id = 4")
    project.run("run --repair")
    assert project.query("select sum(total), max(customer) from analytics.m") == [(100, 7)]


def test_a_late_row_that_takes_the_place_of_another_is_named(project):
    last = "qualify row_number() over (partition by cast(updated_at as date) order by updated_at desc) = 1"
    sql = f"select cast(updated_at as date) as day, total from {ORDERS}"
    start(project, m=incremental(sql + since("updated_at::date > (select max(day) from {{ this }})") + last))
    add(project, 50, "2024-01-06 23:00", total=1)
    assert "verify --fix" in project.run("run --repair").output
    assert len(project.rows("m")) == 10


def test_a_repair_after_an_edit_adds_what_the_model_now_lets_through(project):
    start(project, m=incremental(PLAIN.replace(ORDERS, f"(select * from {ORDERS} where id <> 3)"), unique_key="id"))
    project.write({"models/m.sql": incremental(PLAIN, unique_key="id")})
    project.run("run --repair")
    assert ids(project) == list(range(10))


def test_a_fix_does_not_double_a_table_whose_rows_all_differ(project):
    sql = PLAIN.replace("*", "*, '{{ env_var('JOB', 'a') }}' job", 1)
    start(project, m=incremental(sql))
    assert "--ignore-columns" in project.run("verify --fix", exit=1, env={"JOB": "b"}).output
    assert ids(project) == list(range(10))


def test_the_models_below_that_were_not_repaired_are_named(project):
    child = incremental("select * from {{ ref('m') }}" + BEYOND, unique_key="id")
    start(project, m=incremental(PLAIN, unique_key="id"), child=child)
    add(project, 50, "2023-01-01")
    follow_advice(project, project.run("run --repair --select m").output)
    assert 50 in ids(project, "child")

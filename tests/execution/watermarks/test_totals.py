"""Models that sum rows up: which are rewound, and what is never written again."""

import pytest

from tests.execution.watermarks.orders import (
    DAILY,
    LIFETIME,
    NEWEST,
    ORDERS,
    QUIET,
    add,
    follow_advice,
    incremental,
    since,
    start,
)

BY_CUSTOMER = f"select customer, sum(total) as total, max(updated_at) as updated_at from {ORDERS}"
MONTHLY = DAILY.replace("cast(updated_at as date)", "date_trunc('month', updated_at)")
FORMS = {
    "daily": (DAILY, "day"),
    "monthly": (MONTHLY, "day"),
    "finished": (f"select * from ({BY_CUSTOMER} group by 1)" + since(f"updated_at > {NEWEST}"), "customer"),
    "touched": (
        BY_CUSTOMER + since(f"customer in (select customer from {ORDERS} where updated_at > {NEWEST})") + "group by 1",
        "customer",
    ),
}


def total(project, name="m"):
    return project.rows(name, "sum(total)")[0][0]


@pytest.mark.parametrize("strategy", ["merge", "delete+insert"])
def test_whole_totals_are_written_again(project, strategy):
    models = {
        name: incremental(sql, unique_key=key, incremental_strategy=strategy) for name, (sql, key) in FORMS.items()
    }
    start(project, **models)
    add(project, 20, "2024-02-02", customer=0)
    project.run(QUIET)
    add(project, 50, "2024-01-09 01:00", customer=2, total=5)
    for _ in range(2):
        output = project.run("run").output
        assert [name for name in FORMS if f"Warning: {name}: 1 row behind" not in output] == [], output
    project.run("run --repair --warn-error")
    assert {name: total(project, name) for name in FORMS} == dict.fromkeys(FORMS, 115)
    project.run(QUIET)


def test_a_repair_goes_on_to_the_models_below(project):
    below = "select * from {{ ref('m') }}" + since("day >= (select max(day) from {{ this }})")
    start(project, m=incremental(DAILY, unique_key="day"), below=incremental(below, unique_key="day"))
    add(project, 50, "2024-01-05", total=5)
    project.run("run --repair --select m")
    output = project.run("run").output
    assert "Warning: below" in output
    follow_advice(project, output)
    assert total(project) == total(project, "below") == 105


def test_totals_of_expired_rows_are_kept(project):
    start(project, m=incremental(DAILY, unique_key="day"))
    project.query("delete from raw.orders where updated_at < '2024-01-04'")
    project.run("run --repair --warn-error")
    add(project, 50, "2024-01-02", total=1)
    add(project, 51, "2024-01-05", total=5)
    assert "[history-kept]" in project.run("run --repair").output
    assert total(project) == 105
    assert "[history-kept]" in project.run("run").output


def test_lifetime_totals_of_an_expiring_source_are_kept(project):
    start(project, m=incremental(FORMS["finished"][0], unique_key="customer"))
    project.query("delete from raw.orders where updated_at < '2024-01-04'")
    add(project, 50, "2024-01-05", total=1)
    assert "[history-kept]" in project.run("run --repair").output
    assert total(project) == 100


def test_a_model_that_adds_to_its_own_totals_is_never_rewound(project):
    start(project, m=incremental(LIFETIME, unique_key="customer"))
    add(project, 20, "2024-01-11")
    project.run(QUIET)
    add(project, 50, "2024-01-05", total=5)
    for command in ("run", "run --repair", "run"):
        output = project.run(command).output
        assert "late rows, because it adds new rows to its own totals" in output and total(project) == 110
    follow_advice(project, output)
    assert total(project) == 115
    project.run(QUIET)
    add(project, 51, "2024-01-06", total=5)
    assert "at least 1 row of raw.orders" in project.run("run").output


def test_such_a_model_allows_for_dbt_and_for_expiry(project):
    start(project, m=incremental(LIFETIME, unique_key="customer"))
    add(project, 20, "2024-01-11")
    project.query("update analytics.m set total = total + 10, updated_at = '2024-01-11' where customer = 1")
    project.query("delete from raw.orders where id < 3")
    project.run(QUIET)
    assert total(project) == 110


def days_back(column, days):
    return since(f"{column} >= (select max(day) - {days} from {{{{ this }}}})")


SPINE = f"""
with recent as (select * from {ORDERS} {days_back("updated_at", 8)}),
daily as (select updated_at::date as day, count(*) as orders from recent group by 1),
joined as (select s.day, coalesce(orders, 0) as orders from other.days as s left join daily on s.day = daily.day)
select * from joined {days_back("day", 2)}
"""


def test_a_row_that_only_a_later_filter_leaves_out_is_late(project):
    project.query(
        "create schema other; create table other.days as select date '2024-01-01' + i::int as day from range(10) t(i)"
    )
    by_id = SPINE.replace(days_back("updated_at", 8), since("id > (select max(orders) from {{ this }})"))
    models = {"m": SPINE, "by_id": by_id}
    start(
        project,
        **{name: incremental(sql, unique_key="day") for name, sql in models.items()},
    )
    assert "Not watched: the new rows of raw.orders must also pass a filter on" in project.run("status -s by_id").stdout
    add(project, 20, "2024-01-09")
    project.run(f"{QUIET} -s m")
    add(project, 21, "2024-01-05")
    follow_advice(project, project.run("run -s m").output)
    assert project.rows("m", "sum(orders)") == [(12,)]


def test_what_changes_within_the_lookback_of_a_model_that_is_never_rewound_is_not_late(project):
    recent = since(f"updated_at > {NEWEST} - interval 3 hour")
    start(
        project,
        m=incremental(f"select *, lag(id) over (order by id) as previous from {ORDERS}{recent}", unique_key="id"),
    )
    add(project, 20, "2024-01-10 12:00")
    project.run(QUIET)
    add(project, 21, "2024-01-10 11:00")
    project.run(QUIET)
    project.query("update raw.orders set total = 11 where id = 20")
    project.run(f"{QUIET} --repair")
    assert project.rows("m", "count(*), max(total)") == [(12, 11)]
    add(project, 22, "2024-01-10 08:00")
    assert "at least 1 row of raw.orders" in project.run("run").output


def test_status_names_an_input_that_is_only_joined(project):
    joined = f"select * from {ORDERS} join {{{{ source('raw', 'customers') }}}} using (customer)"
    start(project, m=incremental(joined + since(f"updated_at > {NEWEST}"), unique_key="id"))
    assert "Late rows of raw.customers are not looked for" in project.run("status").stdout

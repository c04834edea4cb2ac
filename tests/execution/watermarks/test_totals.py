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

"""What an input can no longer give stays in the table, whatever stands between the two."""

import pytest

from tests.execution.ledger.meter import READINGS, SOURCES, install, model, on

EXPIRE = "delete from raw.readings where read_at < '2025-01-05'"
TIMED = "{{ config(event_time='read_at') }} "
OVER_VIEW = "select read_at, cast(watts as int) as watts from {{ ref('between') }}"


def test_a_sample_leaves_expired_batches_alone(project):
    install(project, m=model())
    project.run(f"run {on(10)}")
    project.query(EXPIRE)
    project.run(f"run --sample '8 days' --warn-error {on(10)}")
    assert project.rows("m", "count(*)") == [(20,)]


def test_one_branch_of_a_union_may_expire(project):
    union = f"{TIMED} from {READINGS} union all from {{{{ source('raw', 'others') }}}}"
    install(project, between=union, m=model(OVER_VIEW))
    project.write({"models/sources.yml": SOURCES.replace("[{name: readings", "[{name: others}, {name: readings")})
    project.query("create table raw.others as select read_at - interval 1 hour, watts from raw.readings, range(3)")
    project.run(f"run {on(10)}")
    project.query(EXPIRE)
    project.run(f"run --repair --warn-error {on(10)}")
    assert project.rows("m", "count(*)") == [(80,)]


def test_a_running_total_is_not_rewritten_when_its_start_expires(project):
    running = f"{TIMED} select read_at, sum(watts::int) over (order by read_at) as watts from {READINGS}"
    install(project, between=running, m=model(OVER_VIEW, lookback=0))
    project.run(f"run {on(10)}")
    project.query(EXPIRE)
    assert "[history-kept]" in project.run(f"run --repair {on(10)}").output
    assert project.query("select sum(watts) from analytics.m where day(read_at) < 10") == [(sum(range(19)),)]


def test_a_half_loaded_dimension_rewrites_no_totals(project):
    totals = f"select read_at::date as read_at, count(*) as n from {READINGS}, {{{{ ref('phases') }}}} group by 1"
    install(project, phases="from raw.phases", m=model(totals, lookback=0))
    project.query("create table raw.phases as from range(3)")
    project.run(f"run {on(10)}")
    project.query("delete from raw.phases where range > 0")
    assert "[history-kept]" in project.run(f"run --repair {on(10)}").output
    assert project.query("select sum(n) from analytics.m where day(read_at) < 10") == [(54,)]


def test_an_open_batch_that_starts_to_expire_is_named(project):
    install(project, m=model())
    project.query("delete from raw.readings where read_at = '2025-01-04 17:00'")
    project.run("run --as-of 2025-01-04T12:00")
    project.query(f"{EXPIRE}; insert into raw.readings values ('2025-01-04 17:00', '1')")
    assert "kept 1 batch (2025-01-04) unchanged" in project.run(f"run {on(9)}").output


def test_a_restored_source_is_repaired_again(project):
    install(project, m=model())
    project.query("insert into raw.readings select read_at + interval 1 hour, watts from raw.readings")
    project.run(f"run {on(10)}")
    project.query(f"create table raw.saved as from raw.readings; {EXPIRE}")
    project.run(f"run --warn-error {on(10)}")
    project.query("update raw.saved set watts = '5' where read_at = '2025-01-02 17:00'")
    project.query("create or replace table raw.readings as from raw.saved")
    project.run(f"run --repair --warn-error {on(10)}")
    assert project.rows("m", "sum(watts)") == [(44,)]


def test_an_edit_beside_a_new_column_rebuilds_no_history(project):
    install(project, m=model(lookback=0))
    project.run(f"run {on(10)}")
    project.query("alter table raw.readings add column ok bool; update raw.readings set ok = day(read_at) > 8")
    project.write({"models/m.sql": model(lookback=0) + " where ok"})
    project.run(f"run --repair --warn-error {on(10)}")
    assert project.rows("m", "count(*)") == [(20,)]


@pytest.mark.parametrize("start", ["", "-- {{ model.batch.id if model.batch }}\n", "{% do run_query('select 1') %}"])
def test_a_takeover_finds_a_day_that_lacks_rows(project, start):
    install(project, m=model(f"{start} from {READINGS}"))
    kept = "read_at < '2025-01-15' and read_at <> '2025-01-05 17:00'"
    project.query(f"create schema analytics; create table analytics.m as from raw.readings where {kept}")
    assert "1 stale (2025-01-05)" in project.run(f"run {on(15)}").output
    project.run(f"run --repair --warn-error {on(15)}")
    assert project.rows("m", "count(*)") == [(30,)]


def test_a_column_that_only_mentions_the_clock_is_still_summed(project):
    columns = "read_at, case when read_at < now() then watts end as watts, now() as loaded_at -- for audits"
    install(project, between=f"{TIMED} select {columns}\nfrom {READINGS}", m=model(OVER_VIEW))
    project.run(f"run {on(10)}")
    project.query("update raw.readings set watts = '2' where day(read_at) = 4")
    assert "[1 stale]" in project.run(f"run --repair {on(10)}").output
    assert project.rows("m", "sum(watts)") == [(22,)]

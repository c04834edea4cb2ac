"""Plain runs notice late rows, and only those. --repair follows a change wherever it comes from."""

import re

import pytest

from tests.execution.ledger.meter import READINGS, built, install, model, on, states

LATE = "insert into raw.readings values ('2025-01-03 12:00', '9')"
VIEW = "{{ config(event_time='read_at') }} select * from " + READINGS
OVER_VIEW = "select read_at, cast(watts as int) as watts from {{ ref('between') }}"


def follow_advice(project, output):
    for command in re.findall(r"`strate (run .*?)`", output):
        project.run(command)


def test_a_late_row_is_warned_of_until_it_is_loaded_however_old_it_gets(project):
    install(project, m=model(catch_up_days=5), child=model("from {{ ref('m') }}"), off=model(watch=False))
    project.run(f"run --warn-error {on(6)}")
    project.query(LATE)
    for day in (7, 11, 15):
        output = project.run(f"run {on(day)}").output
        assert "m has batches that need repair: 1 stale (2025-01-03)" in output and "also affects child." in output
        assert "off has" not in output
    assert "Not watched: watch is off" in project.run(f"status {on(15)}").output
    follow_advice(project, output)
    assert project.rows("child", "sum(watts)") == [(39,)]
    project.run(f"run --warn-error {on(16)}")


def test_a_late_row_that_the_model_leaves_out_is_no_cause_for_a_warning(project):
    install(project, m=model(f"from {READINGS} where watts = '1'"))
    project.run(f"run {on(10)}")
    project.query(LATE)
    project.run(f"run --warn-error {on(11)}")


def test_a_late_row_shows_through_a_table_of_totals(project):
    totals = (
        "{{ config(materialized='table', event_time='read_at') }} select read_at::date as read_at, count(*) as watts"
    )
    install(project, between=f"{totals} from {READINGS} group by 1", m=model(OVER_VIEW))
    project.run(f"run {on(10)}")
    project.query(LATE)
    assert "1 stale (2025-01-03)" in project.run(f"run {on(11)}").output


def test_what_is_left_of_an_expired_day_does_not_replace_its_total(project):
    totals = "{{ config(event_time='read_at') }} select read_at::date as read_at, count(*) as watts"
    install(project, between=f"{totals} from {READINGS} group by 1", m=model(OVER_VIEW))
    project.run(f"run {on(10)}")
    project.query("delete from raw.readings where read_at < '2025-01-04 12:00' and read_at <> '2025-01-02 05:00'")
    project.run(f"run --repair {on(10)}")
    assert project.rows("m", "sum(watts)") == [(20,)]


def test_the_readers_of_an_input_share_its_count(project):
    install(project, m=model(), other=model(lookback=3))
    project.run(f"run {on(20)}")
    output = project.run(f"run --debug {on(21)}").output
    assert len(re.findall(r"\"readings\" as counted where \(\"read_at\" >= timestamp '2025-01-01", output)) == 1


def test_an_input_that_shrinks_during_the_run_leaves_a_stale_batch(project):
    shrink = "{% if execute and model.batch and model.batch.id == var('at', '') %}"
    shrink += "{% do run_query(\"delete from raw.readings where read_at = '2025-01-03 17:00'\") %}{% endif %}"
    install(project, m=model(f"{shrink} from {READINGS}"))
    output = project.run(f"run --vars '{{at: \"20250102\"}}' {on(8)}").output
    assert "1 stale (2025-01-03)" in output
    project.query("insert into raw.readings values ('2025-01-03 17:00', '1')")
    follow_advice(project, output)
    assert project.rows("m", "count(*)") == [(16,)]


@pytest.mark.parametrize("detect_changes", ["count", "checksum"])
def test_repair_notices_changed_code_in_a_view(project, detect_changes):
    install(project, between=VIEW, m=model(OVER_VIEW, detect_changes=detect_changes))
    project.run(f"run {on(10)}")
    project.write({"models/between.sql": VIEW.replace("*", "read_at, if(day(read_at) = 4, '5', watts) as watts")})
    project.run(f"run --repair {on(10)}")
    assert (4 in built(project), project.rows("m", "sum(watts)")) == (True, [(28,)])


@pytest.mark.parametrize(
    "edit",
    [
        {"size": "week"},
        {"timezone": "Asia/Tokyo"},
        {"detect_changes": "count"},
        {"sql": f"select *, 1 as n from {READINGS}"},
    ],
)
def test_an_edit_neither_hides_a_late_row_nor_rebuilds_history(project, edit):
    project.configure("models: {+on_schema_change: append_new_columns}")
    install(project, m=model(f"from {READINGS}"))
    project.run(f"run {on(28)}")
    project.query(f"{LATE}; alter table raw.readings add column phase int default 3")
    project.write({"models/m.sql": model(**{"sql": f"from {READINGS}"} | edit)})
    project.run(f"run {on(28)}")
    project.run(f"run --repair {on(28)}")
    assert len(built(project)) == 3
    assert project.query("select sum(watts::int) from analytics.m where read_at < '2025-01-28'") == [(63,)]


def test_a_dimension_that_gains_a_row_is_repaired_and_one_that_is_emptied_erases_nothing(project):
    joined = f"select read_at from {READINGS} join {{{{ ref('days') }}}} on day(read_at) = n"
    install(project, days="from raw.days", m=model(joined, lookback=0))
    project.query("create table raw.days as from range(1, 32) t(n) where n <> 4")
    project.run(f"run {on(8)}")
    project.query("insert into raw.days values (4); delete from raw.days where n = 2")
    output = project.run(f"run --repair {on(8)}").output
    assert (project.rows("m", "count(*)"), "kept 1 batch (2025-01-02)" in output) == ([(16,)], True)
    follow_advice(project, output)
    project.run(f"run --repair --warn-error {on(8)}")
    assert project.rows("m", "count(*)") == [(14,)]


def test_the_advice_for_a_changed_model_spares_what_has_expired(project):
    install(project, m=model())
    project.run(f"run {on(10)}")
    project.query("delete from raw.readings where read_at < '2025-01-03 12:00'")
    project.write({"models/m.sql": model(f"select read_at, 2 as watts from {READINGS}")})
    follow_advice(project, project.run(f"run --repair {on(10)}").output)
    assert project.rows("m", "count(*), sum(watts)") == [(20, 34)]


@pytest.mark.parametrize("flags", ["", "--no-fuse"])
def test_a_window_that_would_lose_most_of_its_rows_stops_before_any_batch_changes(project, flags):
    install(project, m=model())
    project.run(f"run {on(10)}")
    project.query("delete from raw.readings where read_at between '2025-01-02 12:00' and '2025-01-06'")
    window = f"run --event-time-start 2025-01-02 --event-time-end 2025-01-07 {flags} {on(10)}"
    assert "removes 7 of the 10 rows" in project.run(f"{window} --warn-error", exit=1).output
    assert project.rows("m", "count(*)") == [(20,)]
    assert "[large-loss]" in project.run(window).output
    assert project.rows("m", "count(*)") == [(13,)]


def test_a_late_row_that_expires_before_it_is_loaded_is_reported_once_more(project):
    install(project, m=model())
    project.run(f"run {on(10)}")
    project.query(LATE)
    project.run(f"run {on(11)}")
    project.query("delete from raw.readings where read_at < '2025-01-05'")
    assert "an input has now expired their rows" in project.run(f"run {on(12)}").output
    project.run(f"run --warn-error {on(13)}")
    assert states(project, on(13)) == {"open": [13]}


@pytest.mark.parametrize("block", ["", "{% do run_query('select 1') %}"])
def test_a_parent_with_a_longer_lookback_is_no_cause_for_a_warning_until_its_rows_change(project, block):
    install(project, m=model(lookback=4), child=model(block + "from {{ ref('m') }}"))
    project.run(f"run {on(10)}")
    project.run(f"run --warn-error {on(11)}")
    project.query("update raw.readings set watts = '2' where day(read_at) = 9")
    assert "child has batches that need repair: 1 stale (2025-01-09)" in project.run(f"run {on(12)}").output

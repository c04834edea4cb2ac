import pytest

from tests.execution.ledger.meter import READINGS, built, days, install, model, on, states

TOTAL = "select date_trunc('week', read_at) as read_at, sum(watts) as watts from {{ ref('between') }} group by 1"


def test_only_a_checksum_sees_a_corrected_value(project):
    install(project, counted=model(detect_changes="count"), summed=model(), blind=model(detect_changes="none"))
    project.run(f"run {on(20)}")
    project.query("update raw.readings set watts = '7' where day(read_at) = 4")
    project.query("delete from raw.readings where read_at = '2025-01-09 05:00'")
    project.run(f"run --repair {on(20)}")
    assert [built(project, name)[:-2] for name in ("counted", "summed", "blind")] == [[9], [4, 9], []]


def test_a_rebuilt_parent_makes_its_child_stale_through_a_view_without_a_scan(project):
    between = "{{ config(event_time='read_at') }} select * from {{ ref('m') }}"
    install(project, m=model(), between=between, weekly=model(TOTAL, size="week", lookback=0))
    project.run(f"run {on(28)}")
    project.query("update raw.readings set watts = '5' where day(read_at) = 8")
    project.run(f"run --select m {days(8, 8)} {on(28)}")
    assert states(project, on(28), "weekly") == {"stale": [6], "open": [27]}
    project.run(f"run --repair {on(28)}")
    assert built(project, "weekly") == [6, 27]
    assert project.query("select watts from analytics.weekly where read_at = '2025-01-06'") == [(22,)]


def test_a_late_row_reaches_every_batch_whose_input_window_holds_it(project):
    rolling = f"""select read_at, count(*) over (order by read_at range interval 47 hours preceding) as recent
        from {READINGS}"""
    install(project, m=model(rolling, input_windows={"raw.readings": {"before": "2 days"}}))
    project.run(f"run {on(20)}")
    project.query("insert into raw.readings values ('2025-01-07 12:00', '1')")
    project.run(f"run --repair {on(20)}")
    assert built(project) == [7, 8, 9, 19, 20]
    project.run(f"verify {on(20)}")


def test_with_a_window_only_what_needs_repair_inside_it_is_built(project):
    install(project, m=model())
    project.run(f"run {on(20)}")
    project.query("delete from analytics.m where day(read_at) in (3, 12)")
    project.run(f"run --repair {days(10, 15)} {on(20)}")
    assert built(project) == [12]
    assert states(project, f"--scan {on(20)}") == {"stale": [3], "open": [20]}


@pytest.mark.parametrize("detect_changes", ["count", "none"])
def test_catching_up_keeps_days_that_the_source_has_expired(project, detect_changes):
    install(project, m=model(lookback=2, detect_changes=detect_changes))
    project.run(f"run {on(5)}")
    project.query("delete from raw.readings where read_at < '2025-01-05 12:00'")
    assert "kept 2 batches" in project.run(f"run {on(12)}").output
    assert project.rows("m", "count(*)") == [(24,)]
    project.run(f"run {days(4, 4)} {on(12)}")
    assert project.rows("m", "count(*)") == [(22,)]


def test_a_wholly_empty_input_repairs_nothing(project):
    install(project, m=model(lookback=0))
    project.run("run --as-of 2025-03-01T09:00")
    project.query("delete from raw.readings")
    project.run("run --repair --as-of 2025-03-01T10:00")
    assert project.rows("m", "count(*)") == [(62,)]


def test_after_one_repair_late_rows_are_found_in_batches_from_before_the_ledger(project):
    install(project, m=model(repair=True))
    project.query("create schema analytics; create table analytics.m as select read_at, 1 as watts from raw.readings")
    assert states(project, on(3)) == {"unrecorded": [1, 2, 3]}
    project.run(f"run {on(20)}")
    assert built(project) == [19, 20]
    project.query("insert into raw.readings values ('2025-01-07 12:00', '1')")
    project.run(f"run {on(20)}")
    assert built(project) == [7, 19, 20]


def test_local_days_are_fingerprinted_as_local_days(project):
    install(project, m=model(timezone="Pacific/Auckland"))
    project.run(f"run {on(20)}")
    project.query("insert into raw.readings values ('2025-01-07 11:00', '1')")
    assert states(project, f"--scan {on(20)}")["stale"] == [8]


def test_an_expired_row_is_kept_although_a_new_one_makes_up_the_count(project):
    install(project, m=model(lookback=0))
    project.query("delete from raw.readings where read_at = '2025-01-01 17:00'")
    project.run("run --as-of 2025-01-01T06:00")
    project.query("update raw.readings set read_at = '2025-01-01 17:00' where day(read_at) = 1")
    assert "kept 1 batch" in project.run(f"run {on(3)}").output
    assert project.query("select hour(read_at) from analytics.m where day(read_at) = 1") == [(5,)]


def test_a_lookback_over_expired_rows_is_kept_by_a_repair_and_warned_of_otherwise(project):
    install(project, m=model(size="month"))
    project.run("run --as-of 2025-02-01T06:00")
    project.query("delete from raw.readings where read_at < '2025-01-10'")
    assert "kept 1 batch (2025-01)" in project.run("run --repair --as-of 2025-02-09").output
    assert project.rows("m", "count(*)") == [(62,)]
    assert "rebuilding 1 batch (2025-01) although" in project.run("run --as-of 2025-02-09").output
    assert project.rows("m", "count(*)") == [(44,)]


def test_a_new_batch_size_fails_no_old_batch_and_a_child_records_the_new_ones(project):
    install(project, m=model(lookback=0), child=model("select * from {{ ref('m') }}"))
    project.run("run --as-of 2025-01-22T00:00")
    project.write({"models/m.sql": model(size="week", lookback=0)})
    project.run(f"run {on(23)}")
    assert built(project) == [20]
    assert states(project, on(23), "child") == {"open": [23]}


@pytest.mark.parametrize("materialized", ["ephemeral", "view", "table"])
def test_a_sample_takes_whole_batches_through_a_parent(project, materialized):
    between = f"{{{{ config(materialized='{materialized}', event_time='read_at') }}}} select * from {READINGS}"
    install(project, between=between, m=model("select * from {{ ref('between') }}"))
    project.run(f"run {on(10)}")
    project.run(f"run --sample '3 days' {on(10)}")
    assert built(project) == [7, 8, 9, 10]
    assert project.rows("m", "count(*)") == [(20,)]


def test_a_dimension_that_is_read_whole_cannot_expire_a_batch(project):
    tariff = "{{ config(event_time='since') }} select * from raw.tariff"
    sql = "select read_at, '{{ model.batch.id if model.batch }}' as batch from {{ ref('tariff').render() }}, "
    install(project, tariff=tariff, m=model(sql + READINGS, lookback=0))
    project.query("create table raw.tariff as select timestamp '2025-01-02 10:00' as since")
    project.run(f"run {on(6)}")
    project.query("update raw.tariff set since = '2025-01-05'; insert into raw.readings values ('2025-01-02', '1')")
    project.run(f"run --repair {on(6)}")
    assert built(project) == [2, 6]


def test_the_scan_sees_what_a_pre_hook_loads(project):
    install(project, m=model())
    project.run(f"run {on(20)}")
    project.configure("models: {+pre-hook: \"insert into raw.readings values ('2025-01-07 12:00', '1')\"}")
    project.run(f"run --repair {on(20)}")
    assert built(project) == [7, 19, 20]


def test_repairing_a_model_that_reads_itself_names_the_later_batches(project):
    so_far = "{% if is_incremental() %} (select count(*) from {{ this }}) {% else %} 0 {% endif %}"
    install(project, m=model(f"select read_at, {so_far} as seen from {READINGS}"))
    project.run(f"run {on(6)}")
    project.query("insert into raw.readings values ('2025-01-02 12:00', '1')")
    assert "just repaired: 2025-01-03 to 2025-01-04." in project.run(f"run --repair {on(6)}").output

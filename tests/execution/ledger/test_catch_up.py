from tests.execution.ledger.meter import READINGS, built, days, install, model, on, states


def test_catching_up_stops_at_catch_up_days_and_the_rest_is_named(project):
    install(project, m=model(catch_up_days=5), off=model(catch_up_days=0))
    project.run(f"run {on(3)}")
    output = project.run(f"run {on(20)}").output
    assert built(project) == [3, 15, 16, 17, 18, 19, 20]
    assert built(project, "off") == [3, 19, 20]
    assert "11 missing (2025-01-04 to 2025-01-14)" in output and "--repair" in output


def test_a_failed_batch_is_finished_by_a_plain_run_however_old(project):
    install(project, m=model(catch_up_days=2))
    project.query("update raw.readings set watts = 'none' where day(read_at) = 2")
    project.run(f"run {on(6)}", exit=1)
    assert states(project, on(6)) == {"failed": [2], "open": [6]}
    project.query("update raw.readings set watts = '1'")
    project.run(f"run {on(25)}")
    assert built(project) == [2, 6, 23, 24, 25]


def test_runs_with_a_window_change_nothing_that_a_plain_run_catches_up(project):
    install(project, m=model(lookback=0))
    project.run(f"run {on(5)}")
    project.query("update raw.readings set watts = 'none' where day(read_at) = 2")
    project.run(f"run {days(1, 2)} {on(8)}", exit=1)
    project.run(f"run {days(8, 12)} {on(8)}")
    output = project.run(f"run {on(9)}").output
    assert built(project) == [5, 6, 7, 8, 9]
    assert "1 failed (2025-01-02)" in output


def test_a_batch_stays_open_until_its_input_window_has_ended(project):
    install(project, m=model(lookback=0, input_windows={"raw.readings": {"after": "2 days"}}))
    project.run(f"run {on(6)}")
    assert states(project, on(6)) == {"open": [4, 5, 6]}
    project.run(f"run {on(7)}")
    assert built(project) == [4, 5, 6, 7]


def test_a_dropped_table_voids_its_rows_and_empty_records_nothing(project):
    install(project, m=model())
    project.run(f"run {on(4)}")
    project.query("drop table analytics.m")
    assert states(project, on(4)) == {"missing": [1, 2, 3, 4]}
    project.run(f"run --empty {on(4)}")
    assert project.query("select count(*) from analytics._strate_ledger") == [(0,)]
    project.run(f"run --warn-error {on(4)}")
    assert built(project) == [1, 2, 3, 4]


def test_the_ledger_has_a_row_a_batch_and_one_for_the_table(project):
    install(project, m=model(lookback=3))
    for flags in (on(8), on(9), f"--full-refresh {on(9)}", f"--repair {on(10)}"):
        project.run(f"run {flags}")
    assert project.query("select table_name, count(*) from analytics._strate_ledger group by 1") == [("m", 11)]


def test_a_newer_format_is_refused_and_nothing_is_written(project):
    install(project, m=model())
    project.run(f"run {on(2)}")
    project.query("update analytics._strate_ledger set format_version = 3")
    assert "Upgrade strate" in project.run(f"run {on(9)}", exit=1).output
    assert project.rows("m", "count(*)") == [(4,)]


def test_a_changed_model_is_reported_and_not_rebuilt(project):
    install(project, m=model())
    project.run(f"run {on(5)}")
    project.write({"models/m.sql": model() + " where true"})
    assert "the model has changed" in project.run(f"run --repair {on(5)}").output
    assert built(project) == [4, 5]


def test_a_new_batch_size_leaves_old_batches_unrecorded(project):
    install(project, m=model(size="week"))
    project.run(f"run {on(4)}")
    project.write({"models/m.sql": model()})
    project.run(f"run {on(4)}")
    assert states(project, on(4)).keys() <= {"unrecorded", "open"}
    assert project.rows("m", "count(*)") == [(10,)]


def test_the_open_first_batch_of_totals_is_finished_without_fingerprints(project):
    totals = f"select read_at::date as read_at, count(*) as n from {READINGS} group by 1"
    install(project, m=model(totals, lookback=0, detect_changes="none"))
    project.run(f"run {on(1)}")
    project.query("insert into raw.readings values ('2025-01-01 23:00', '1')")
    project.run(f"run {on(3)}")
    assert project.rows("m", "day(read_at), n") == [(1, 3), (2, 2), (3, 2)]

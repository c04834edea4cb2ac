"""A batch is written whole or not at all, and `retry` runs what is left."""

from tests.pings import PINGS, add_pings, march, microbatch, set_sizes, sizes


def days(project, outcome: str) -> list[str]:
    return sorted(start[:10] for start, _ in project.results()["model.shop.m"]["batch_results"][outcome])


def test_a_failed_insert_undoes_the_delete_before_it(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch()})
    project.query("""
        create schema analytics;
        create table analytics.m (sent_at timestamp, size int check (size < 100));
        insert into analytics.m select sent_at, 1 from raw.pings;
        update raw.pings set size = case day(sent_at) when 3 then '500' else '2' end;
    """)
    project.run(f"run {march(1, 4)}", exit=1)
    assert sizes(project) == [2, 2, 1, 2]
    assert set(project.relations()) == {"m"}


def test_one_failed_batch_stops_no_other_and_retry_runs_it_alone(project):
    add_pings(project)
    total = "{{ config(materialized='table') }} select sum(size) from {{ ref('m') }}"
    project.write({"models/m.sql": microbatch(), "models/total.sql": total})
    project.run(f"run {march(1, 4)}")

    set_sizes(project, 2, broken_on=2)
    output = project.run(f"run {march(1, 4)}", exit=1).output
    assert "2023-03-02" in output and "garbled" in output and "retry" in output
    assert sizes(project) == [2, 1, 2, 2]
    assert project.statuses() == {"m": "partial success", "total": "skipped"}
    assert days(project, "failed") == ["2023-03-02"]
    assert days(project, "successful") == ["2023-03-01", "2023-03-03", "2023-03-04"]

    project.run("retry", exit=1)
    set_sizes(project, 5)
    project.run("retry")
    assert sizes(project) == [2, 5, 2, 2]
    assert project.rows("total") == [(11,)]


def test_a_failure_of_the_very_first_batch_stops_no_other(project):
    add_pings(project)
    set_sizes(project, 2, broken_on=1)
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {march(1, 4)}", exit=1)
    assert sizes(project) == [2, 2, 2]
    set_sizes(project, 3)
    project.run("retry")
    assert sizes(project) == [3, 2, 2, 2]


def test_a_model_whose_batches_all_fail_is_an_error_reported_once(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch(f"select sent_at, wieght as size from {PINGS}")})
    output = project.run(f"run {march(1, 30)}", exit=1).output
    assert project.statuses() == {"m": "error"}
    assert len(output.splitlines()) < 30
    project.write({"models/m.sql": microbatch()})
    project.run("retry")
    assert sizes(project) == [1] * 4


def test_retry_keeps_the_clock_of_the_run_that_failed(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch(f"select sent_at, wieght as size from {PINGS}")})
    project.run("run --as-of 2023-03-02T15:00", exit=1)
    project.write({"models/m.sql": microbatch()})
    project.run("retry")
    assert sizes(project) == [1, 1]


def test_hooks_run_once_around_all_batches(project):
    add_pings(project)
    before = "insert into raw.notes values ('start')"
    after = "insert into raw.notes select 'end with ' || count(*) from {{ this }}"
    project.write({"models/m.sql": microbatch(pre_hook=before, post_hook=after)})
    project.run(f"run --threads 3 {march(1, 4)}")
    assert project.query("from raw.notes") == [("start",), ("end with 4",)]


def test_more_models_than_threads_each_hold_every_row_once(project):
    add_pings(project, days=25)
    modes = {"eager": True, "serial": False, "unset": None, "eager_too": True}
    project.write({f"models/{name}.sql": microbatch(concurrent_batches=mode) for name, mode in modes.items()})
    for size in (1, 2):
        set_sizes(project, size)
        project.run(f"run --threads 3 --no-fuse {march(1, 25)}")
        assert {name: sizes(project, name) for name in modes} == dict.fromkeys(modes, [size] * 25)


def test_a_hook_that_clears_its_batch_deletes_nothing_when_there_is_no_batch(project):
    add_pings(project)
    bounds = "sent_at >= '{{ model.batch.event_time_start }}' and sent_at < '{{ model.batch.event_time_end }}'"
    clear = f"{{% if is_incremental() %}} delete from {{{{ this }}}} where {bounds} {{% endif %}}"
    project.write({"models/m.sql": microbatch(pre_hook=clear)})
    project.run(f"run {march(1, 4)}")
    project.run("run --as-of 2023-02-01")
    assert sizes(project) == [1, 1, 1, 1]

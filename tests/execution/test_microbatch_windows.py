"""Which batches a command runs, and what each of them replaces."""

import re

import pytest

from tests.harness import profiles
from tests.pings import PINGS, SIZES, add_pings, march, microbatch, set_sizes, sizes

BATCH = """
    {% if execute %}
    select '{{ model.batch.id }}' as id, timestamptz '{{ model.batch.event_time_start }}' as sent_at,
        '{{ model.batch.event_time_end.isoformat() }}' as until
    {% endif %}
"""


def test_a_first_run_starts_at_begin_and_later_ones_look_back(project):
    add_pings(project, days=8)
    project.write(
        {
            "models/usual.sql": microbatch(begin="2023-03-02"),
            "models/none.sql": microbatch(lookback=0),
            "models/three.sql": microbatch(lookback=3),
            "models/past_begin.sql": microbatch(lookback=30, begin="2023-03-05"),
        }
    )
    project.run("run --as-of 2023-03-06T09:00")
    assert sizes(project, "usual") == [1] * 5
    set_sizes(project, 2)
    project.run("run --as-of 2023-03-06T15:00")
    assert sizes(project, "usual") == [1, 1, 1, 2, 2]
    assert sizes(project, "none") == [1, 1, 1, 1, 1, 2]
    assert sizes(project, "three") == [1, 1, 2, 2, 2, 2]
    assert sizes(project, "past_begin") == [2, 2]


def test_each_batch_size_cuts_the_calendar_its_own_way(project):
    begins = {"hour": "2023-12-31 23:30:00", "day": "2023-12-31", "week": "2023-12-28", "month": "2023-12-15"}
    for size, begin in (begins | {"year": "2023-06-01"}).items():
        project.write({f"models/by_{size}.sql": microbatch(BATCH, batch_size=size, begin=begin)})
    project.run("run --as-of 2024-01-01T00:30")
    ends = {
        "hour": {"20231231T23": "2024-01-01T00", "20240101T00": "2024-01-01T01"},
        "day": {"20231231": "2024-01-01T00", "20240101": "2024-01-02T00"},
        "week": {"20231225": "2024-01-01T00", "20240101": "2024-01-08T00"},
        "month": {"202312": "2024-01-01T00", "202401": "2024-02-01T00"},
        "year": {"2023": "2024-01-01T00", "2024": "2025-01-01T00"},
    }
    for size, expected in ends.items():
        assert dict(project.rows(f"by_{size}", "id, until")) == {
            id: f"{end}:00:00+00:00" for id, end in expected.items()
        }


def test_a_given_window_is_widened_to_whole_batches_and_replaces_only_those(project):
    add_pings(project, days=5)
    project.write({"models/m.sql": microbatch(unique_key="size")})
    project.run(f"run {march(1, 5)}")
    assert sizes(project) == [1] * 5, "unique_key plays no part"
    set_sizes(project, 2)
    project.query("delete from raw.pings where day(sent_at) = 3")
    project.run("run --event-time-start 2023-03-02T18:00:00 --event-time-end 2023-03-04T01:00:00")
    assert sizes(project) == [1, 2, 2, 1], "the batch without rows clears its day"


def test_a_begin_in_the_future_writes_no_rows(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch(begin="2023-03-04")})
    project.run("run --as-of 2023-03-02T09:00")
    assert "m" not in project.relations() or sizes(project) == []


def test_rows_outside_the_window_or_without_a_time_are_counted_and_not_written(project):
    add_pings(project)
    moved = f"""
        select sent_at + to_days(shift) as sent_at, 1 as size
        from {PINGS}, (values (0), (1), (-9), (null)) t(shift)
    """
    project.write({"models/m.sql": microbatch(moved)})
    for _ in ("first build", "incremental run"):
        output = project.run(f"run {march(1, 4)}").output
        assert sizes(project) == [1] * 4
        assert re.search(r"\b12 rows", output)


def test_a_model_without_filtered_input_keeps_each_row_once(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch("select sent_at, size::int as size from raw.pings")})
    output = project.run(f"run {march(2, 3)}").output
    assert project.rows("m", "day(sent_at)") == [(2,), (3,)]
    assert "event_time" in output, "a warning says that every batch reads everything"
    assert "outside" not in output


def test_days_are_utc_days_whatever_the_zone_of_the_machine(project):
    add_pings(project)
    project.query("""
        create or replace table raw.pings as
        select unnest([timestamptz '2023-03-01 00:10+00', '2023-03-01 23:50+00', '2023-03-02 00:10+00']) as sent_at
    """)
    daily = f"select sent_at::date as sent_at, count(*) as size from {PINGS} group by all"
    project.write({"models/m.sql": microbatch(daily), "models/zone.sql": ZONE})
    for zone in ("Pacific/Auckland", "America/Anchorage"):
        project.run(f"run {march(1, 2)}", env={"TZ": zone})
        assert sizes(project) == [2, 1]
        assert project.rows("zone") == [("UTC",)]


ZONE = "{{ config(materialized='table') }} select current_setting('TimeZone') as zone"


def test_a_profile_may_set_the_zone_of_the_connection(project):
    settings = {"autoinstall_known_extensions": False, "TimeZone": "Asia/Tokyo"}
    project.write({"models/zone.sql": ZONE, "profiles.yml": profiles(dev={"settings": settings})})
    project.run("run")
    assert project.rows("zone") == [("Asia/Tokyo",)]


def test_empty_changes_no_row_of_an_existing_table(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {march(1, 4)}")
    set_sizes(project, 2)
    project.write({"models/fresh.sql": microbatch()})
    project.run(f"run --empty {march(1, 4)}")
    assert sizes(project) == [1] * 4
    assert sizes(project, "fresh") == []
    project.run(f"run --empty --full-refresh {march(1, 4)}")
    assert sizes(project) == []


def test_a_sample_is_widened_to_whole_batches(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {march(1, 4)}")
    set_sizes(project, 2)
    project.run("""run --sample "{'start': '2023-03-02 18:00:00', 'end': '2023-03-03 06:00:00'}" """)
    assert sizes(project) == [1, 2, 2, 1]


@pytest.mark.parametrize(("flags", "day"), [("--as-of 2023-03-03T15:00", 3), (march(2, 2), 2)])
def test_compile_renders_the_latest_batch_or_the_given_window(project, flags, day):
    add_pings(project)
    project.write({"models/m.sql": microbatch(SIZES)})
    project.run(f"compile {flags}")
    compiled = project.read("target/compiled/shop/models/m.sql")
    assert project.query(f"select day(sent_at) from ({compiled}\n)") == [(day,)]
    assert "m" not in project.relations()

"""A full refresh is built beside the table and swapped in."""

import re

from tests.pings import add_pings, march, microbatch, set_sizes, sizes

CLOCK = "--as-of 2023-03-04T15:00"
DESCRIBED = "models: [{name: m, description: Every ping, columns: [{name: size, description: In bytes}]}]"


def test_the_new_table_has_what_a_first_build_has(project):
    add_pings(project)
    hook = "insert into raw.notes select '{{ this.identifier }} ' || sum(size) from {{ this }}"
    model = microbatch(
        indexes=[{"columns": ["sent_at"], "unique": True}],
        persist_docs={"relation": True, "columns": True},
        post_hook=hook,
    )
    project.write({"models/m.sql": model, "models/m.yml": DESCRIBED, "models/child.sql": "from {{ ref('m') }}"})
    for size, flags in enumerate(["", "--full-refresh", "--full-refresh -s m", ""], start=1):
        set_sizes(project, size)
        project.run(f"run {CLOCK} {flags}")
        assert project.relations() == {"m": "table", "child": "view"}
        assert project.query("select table_name, is_unique from duckdb_indexes() where table_name ^@ 'm'") == [
            ("m", True)
        ]
        assert project.query("select comment from duckdb_tables() where table_name = 'm'") == [("Every ping",)]
        comments = "select comment from duckdb_columns() where table_name = 'm' and column_name = 'size'"
        assert project.query(comments) == [("In bytes",)]
    assert sizes(project, "child") == [3, 3, 4, 4]
    assert project.query("from raw.notes") == [("m 4",), ("m 8",), ("m 12",), ("m 14",)]


def test_a_failure_leaves_the_old_table_and_retry_resumes(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {CLOCK}")
    set_sizes(project, 2, broken_on=3)
    project.run(f"run --full-refresh {CLOCK}", exit=1)
    assert sizes(project) == [1] * 4
    project.run("retry", exit=1)
    assert sizes(project) == [1] * 4
    set_sizes(project, 3)
    project.run("retry")
    assert sizes(project) == [2, 2, 3, 2]
    assert project.relations() == {"m": "table"}


def test_a_new_full_refresh_inherits_nothing_from_a_failed_one(project):
    add_pings(project)
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {CLOCK}")
    set_sizes(project, 2, broken_on=3)
    project.run(f"run --full-refresh {CLOCK}", exit=1)
    set_sizes(project, 3)
    project.write({"models/m.sql": microbatch(begin="2023-03-03")})
    project.run(f"run --full-refresh {CLOCK}")
    assert sizes(project) == [3, 3]


def test_with_a_window_only_that_is_kept_and_the_rest_is_counted(project):
    add_pings(project, days=20)
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {march(1, 20)}")
    output = project.run(f"run --full-refresh {march(2, 4)}").output
    assert sizes(project) == [1] * 3
    assert re.search(r"\b17 rows", output)


def test_the_config_beats_the_flag_both_ways(project):
    add_pings(project)
    project.write(
        {"models/never.sql": microbatch(full_refresh=False), "models/always.sql": microbatch(full_refresh=True)}
    )
    project.run(f"run {CLOCK}")
    set_sizes(project, 2)
    project.run(f"run {CLOCK}")
    assert sizes(project, "always") == [2] * 4
    set_sizes(project, 3)
    project.run(f"run --full-refresh {CLOCK}")
    assert sizes(project, "never") == [1, 1, 3, 3]


def test_a_view_is_replaced_by_the_whole_history(project):
    add_pings(project)
    project.write({"models/m.sql": "select 1 as other"})
    project.run("run")
    project.write({"models/m.sql": microbatch()})
    project.run(f"run {CLOCK}")
    assert project.relations() == {"m": "table"}
    assert sizes(project) == [1] * 4

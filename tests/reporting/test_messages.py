"""An error gives the file, the line, the cause and the way out."""

import pytest

from tests.pings import microbatch

MISTAKES = {
    "ref": ({"models/m.sql": "select 1\n\nfrom {{ ref('plnats') }}"}, 2, ["models/m.sql:3", "plnats", "'plants'"]),
    "source": (
        {
            "models/m.sql": "\nfrom {{ source('farm', 'bedz') }}",
            "models/s.yml": "sources: [{name: farm, tables: [{name: beds}]}]",
        },
        2,
        ["models/m.sql:2", "bedz", "beds"],
    ),
    "jinja": ({"models/m.sql": "select\n{{ 1 + }}"}, 2, ["models/m.sql:2"]),
    "yaml": ({"models/s.yml": "models:\n  - name: a\n   tags: b"}, 2, ["models/s.yml:3"]),
    "cycle": (
        {"models/m.sql": "from {{ ref('n') }}", "models/n.sql": "from {{ ref('m') }}"},
        2,
        ["models/m.sql", "m -> n -> m"],
    ),
    "env_var": ({"models/m.sql": "select {{ env_var('SOIL') }}"}, 2, ["models/m.sql:1", "SOIL"]),
    "batch_size": (
        {"models/m.sql": microbatch("select 1", batch_size="weekly")},
        2,
        ["models/m.sql", "weekly", "hour"],
    ),
    "no begin": ({"models/m.sql": microbatch("select 1", begin=None)}, 2, ["models/m.sql", "begin"]),
    "bad begin": ({"models/m.sql": microbatch("select 1", begin="1 March")}, 2, ["models/m.sql", "1 March"]),
    "lookback": ({"models/m.sql": microbatch("select 1", lookback=-1)}, 2, ["models/m.sql", "lookback"]),
    "event_time": (
        {"models/m.sql": microbatch("select date '2023-03-01' as sent_on")},
        1,
        ["models/m.sql", "event_time", "sent_at", "sent_on"],
    ),
    "var": ({"models/m.sql": "select\n{{ var('depth') }}"}, 1, ["models/m.sql:2", "depth", "--vars"]),
    "macro": (
        {"models/m.sql": "select\n{{ wtaer() }}", "macros/w.sql": "{% macro water() %}1{% endmacro %}"},
        1,
        ["models/m.sql:2", "wtaer", "'water'"],
    ),
    "column": (
        {"models/m.sql": "{{ config(materialized='table') }}\nselect\n  hieght\nfrom {{ ref('plants') }}"},
        1,
        ["models/m.sql:3", "hieght", "height"],
    ),
    "sql beside jinja": (
        {"models/m.sql": "{% set n = 1 %}\n\nselect *\nfrom {{ ref('plants') }} where hieght > {{ n }}"},
        1,
        ["models/m.sql:4", "LINE 4"],
    ),
    "sql of a batch": (
        {"models/m.sql": microbatch("select\n  hieght\nfrom {{ ref('plants') }}")},
        1,
        ["models/m.sql:3"],
    ),
    "sql": ({"models/m.sql": "select 1\nfrom from"}, 1, ["models/m.sql:2", "syntax"]),
    "materialization": ({"models/m.sql": "{{ config(materialized='tabel') }} select 1"}, 1, ["tabel", "'table'"]),
    "python": (
        {"models/m.py": "def model(dbt, session):\n    return None\n"},
        1,
        ["models/m.py", "returned None", "DuckDB relation"],
    ),
    "override": (
        {"macros/o.sql": "{% macro duckdb__create_table_as(a, b, c) %}{% endmacro %}"},
        0,
        ["macros/o.sql", "duckdb__create_table_as"],
    ),
}


@pytest.mark.parametrize(("files", "exit", "words"), MISTAKES.values(), ids=MISTAKES)
def test_mistake(project, files, exit, words):
    project.write({"models/plants.sql": "select 1 as height"} | files)
    output = project.run("run --as-of 2023-03-02T09:00", exit=exit).output
    assert [word for word in words if word not in output] == [], output


def test_a_database_that_another_process_holds_is_explained(project):
    project.write({"models/m.sql": "select 1"})
    with project.connect():
        output = project.run("run --lock-timeout 1", exit=2).output
    assert "Waiting up to 1 second for" in output and "wh.duckdb" in output and "Close the program" in output


def test_a_failed_hook_of_the_project_names_no_line_of_the_file(project):
    project.configure("on-run-start: select absent")
    project.write({"models/m.sql": "select 1 as id"})
    output = project.run("run", exit=1).output
    assert "dbt_project.yml: An on-run-start hook failed" in output and "LINE 0" not in output

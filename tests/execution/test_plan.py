import json

import pytest

from strate.backends import backend_named
from tests.execution.ledger.meter import READINGS, install, model, on


def plans(project, flags):
    return {plan["name"]: plan for plan in json.loads(project.run(f"plan --output json {flags}").stdout)["models"]}


def test_a_plan_changes_nothing_reads_through_unbuilt_views_and_points_at_a_large_input(project):
    view = f"{{{{ config(event_time='read_at') }}}} select * from {READINGS}"
    big = "{{ config(materialized='table') }} select * from range(200000)"
    install(project, v=view, big=big, m=model("select * from {{ ref('v') }}, {{ ref('big') }} limit 1"))
    plan = plans(project, on(10))["m"]
    assert project.relations() == {}
    assert (plan["fusion"], plan["statements"], plan["unfused_because"]) == ("none", 10, "it has LIMIT")
    assert [(found["rows"], found["saving"]) for found in plan["inputs"]] == [(20, None), (2_000_000, 1_800_000)]


def test_a_planned_repair_reaches_the_children_and_is_what_then_runs(project):
    install(project, m=model(), child=model("select * from {{ ref('m') }}"))
    project.run(f"run {on(10)}")
    project.query("insert into raw.readings values ('2025-01-03 12:00', '1')")
    planned = plans(project, f"--repair {on(14)}")
    reasons = [batch["reason"] for batch in planned["child"]["batches"]]
    assert reasons == ["stale", "open", "catch-up", "catch-up", "lookback", "current"]
    assert (planned["m"]["cost"]["rows"], planned["m"]["full_refresh"]["rows"]) == (13, 29)
    project.run(f"run --repair {on(14)}")
    assert len(project.results()["model.shop.child"]["batch_results"]["successful"]) == len(reasons)


@pytest.mark.parametrize(
    ("warehouse", "explanation", "expected"),
    [
        (
            "snowflake",
            '{"GlobalStats": {"partitionsTotal": 9, "partitionsAssigned": 2, "bytesAssigned": 512}}',
            (512, 2),
        ),
        (
            "spark",
            "Join, Statistics(sizeInBytes=9.0 GiB)\n+- Relation a[id] parquet, Statistics(sizeInBytes=1.5 KiB)",
            (1536, None),
        ),
        ("spark", "Relation a[id] JDBC, Statistics(sizeInBytes=8.0 EiB)", (None, None)),
    ],
)
def test_estimates_are_read_from_explain(warehouse, explanation, expected):
    assert backend_named(warehouse).catalog.estimated(explanation) == expected

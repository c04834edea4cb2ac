"""`plan` and --max-bytes where reading costs money."""

import json

import pytest

from tests.conformance.sql import INT, model, select

WINDOW = "--event-time-start 2024-01-01 --event-time-end 2024-01-04"
BATCHED = {"materialized": "incremental", "incremental_strategy": "microbatch", "event_time": "ts", "batch_size": "day"}


@pytest.mark.warehouses("bigquery", "spark")
def test_a_plan_has_bytes_scans_nothing_and_a_budget_holds(site):
    rows = select({"id": INT, "ts": "timestamp"}, [(1, "2024-01-01 10:00:00")])
    project = site.project
    if site.type == "spark":
        # The local server cuts plans short, to save time.
        whole_plans = {"spark.sql.maxPlanStringLength": "100000"}
        site.change_profile(server_side_parameters=site.settings.get("server_side_parameters", {}) | whole_plans)
    project.write({"models/events.sql": model(site.type, rows, materialized="table", event_time="ts")})
    project.run("run")
    project.write(
        {"models/m.sql": model(site.type, "select * from {{ ref('events') }}", begin="2024-01-01", **BATCHED)}
    )
    planned = project.run(
        f"plan --select m {WINDOW} --as-of 2024-01-05 --no-fuse --price-per-tib 1048576 --output json --debug"
    )
    [plan] = json.loads(planned.stdout)["models"]
    assert "count(" not in planned.stderr
    assert plan["cost"]["bytes"] > 0
    if site.type == "bigquery":
        assert plan["cost"]["price"] == 3 * 10, "three statements at the minimum of 10 MiB, at a dollar each"
    assert "over --max-bytes" in project.run(f"run --select m {WINDOW} --max-bytes 1", exit=1).output
    assert "over --max-bytes" in project.run(f"plan --select m {WINDOW} --max-bytes 1", exit=1).output
    assert "m" not in dict(site.listing())
    project.run(f"run --select m {WINDOW} --max-bytes 1GB")
    assert site.rows("m", "id") == [(1,)]

    def watching():
        [found] = json.loads(project.run("plan --select m --as-of 2024-01-05 --output json").stdout)["models"]
        return found["watching"]

    assert watching()["bytes"] > 0
    project.configure("models: {+meta: {strate: {watch: false}}}")
    assert watching() is None

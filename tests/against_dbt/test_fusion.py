"""A sample of the random queries, fused on strate and batch by batch on dbt."""

import random

import yaml

from tests.execution.fusion.generator import SOURCES, WINDOW, Queries, model, rows
from tests.harness import PROJECT_FILE, profiles

# dbt does not cut the batch that creates the table to its window, so what it leaves outside is removed on both sides.
TRIM = "delete from {{ this }} where t is null or t < '2024-03-29' or t >= '2024-04-03'"


def test_fused_runs_leave_dbts_tables(both):
    chance = random.Random(99)
    queries = Queries(chance)
    data = [f"create table raw.{name} as {rows(chance, count)}" for name, count in (("a", 60), ("b", 40), ("d", 8))]
    settings = {"on-run-start": ["create schema raw", *data], "models": {"+post-hook": TRIM}}
    project_file = PROJECT_FILE + yaml.safe_dump(settings)
    both.write({"dbt_project.yml": project_file, "profiles.yml": profiles(), "models/sources.yml": SOURCES})
    both.write({f"models/m{number}.sql": model(queries.query(), {}) for number in range(16)})
    assert both.run("run", *WINDOW.split()) == {}
    sent = [file.read_text() for file in (both.strate.project / "target/run/shop/models").glob("m*.sql")]
    assert sum("strate_batch" in sql for sql in sent) >= 6

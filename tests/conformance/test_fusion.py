"""Random queries, fused and unfused, on the real engines other than DuckDB."""

import random

import pytest

from tests.conformance.sql import BASE_CONFIG
from tests.conformance.sql import model as configured
from tests.execution.fusion.generator import SETTINGS, SOURCES, WINDOW, Queries, model, rows

MODELS = {"postgres": 40, "spark": 2}


@pytest.mark.warehouses(*MODELS)
def test_fused_equals_unfused(site):
    chance, project = random.Random(7), site.project
    with site.connection() as connection:
        connection.execute(site.backend.ddl.create_schema(site.relation()))
        for name, count in (("a", 60), ("b", 40), ("d", 8)):
            connection.execute(f"create table {site.relation(name)} as {rows(chance, count)}")
    project.configure(f"vars: {{raw: {site.schema}}}\nmodels: {BASE_CONFIG.get(site.type, {})}")
    queries = Queries(chance, portable=True)
    models = [model(queries.query(), chance.choice(SETTINGS)) for _ in range(MODELS[site.type])]
    project.write({"models/sources.yml": SOURCES})
    project.write({f"models/{kind}/{kind}{n}.sql": sql for n, sql in enumerate(models) for kind in ("fused", "slow")})
    project.run(f"run {WINDOW} --select slow --no-fuse")
    project.run(f"run {WINDOW} --select fused")
    assert any("strate_batch" in project.read(f"target/run/shop/models/fused/fused{n}.sql") for n in range(len(models)))
    for number, sql in enumerate(models):
        assert site.rows(f"fused{number}") == site.rows(f"slow{number}"), sql


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_function_that_the_database_defines_later_ends_fusion(site):
    batched = {"incremental_strategy": "microbatch", "event_time": "ts", "batch_size": "day", "begin": "2024-01-01"}
    query = "select ts, soundex('a') as code from {{ ref('events') }}"
    site.project.write(
        {
            "models/events.sql": configured(site.type, "select timestamp '2024-01-01' as ts", event_time="ts"),
            "models/m.sql": configured(site.type, query, materialized="incremental", **batched),
        }
    )
    site.project.run("run --select events")
    assert "defined in the database" not in site.project.run("plan --select m --as-of 2024-01-03").output
    body = "(x) as x" if site.type == "duckdb" else "(x text) returns text language sql as 'select x'"
    site.query(f"create function {site.schema}.soundex{body}")
    assert "soundex is defined in the database" in site.project.run("plan --select m --as-of 2024-01-03").output

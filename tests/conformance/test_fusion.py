"""Random queries, fused and unfused, on the real engines other than DuckDB."""

import random

import pytest

from tests.conformance.sql import BASE_CONFIG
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

"""Fused runs leave exactly the rows of unfused ones. STRATE_TEST_FUSION_ROUNDS lengthens the random search."""

import json
import os
import random
from collections import Counter

import pytest

from tests.execution.fusion import shapes
from tests.execution.fusion.generator import SETTINGS, SOURCES, WINDOW, Queries, model, rows
from tests.harness import profiles

ROUNDS = int(os.environ.get("STRATE_TEST_FUSION_ROUNDS", "1"))
MODELS_A_ROUND = 80
PASSING = "{{ config(materialized='ephemeral', event_time='t') }} select * from {{ source('raw', 'a') }} where v < 3"


def compare(project, chance, models, time_type="timestamp"):
    """Run both ways, and give the kind of fusion of each model."""
    project.query("create schema raw; create macro numbered() as count(*) over ()")
    project.query("create macro share_of_total(x) as x / sum(x) over ()")
    for name, count in (("a", 60), ("b", 40), ("d", 8)):
        project.query(f"create table raw.{name} as {rows(chance, count, time_type)}")
    project.write({f"models/{name}.sql": sql for name, sql in models.items()})
    targets = profiles(dev={"threads": 2}, slow={"schema": "slow", "threads": 2})
    project.write({"models/sources.yml": SOURCES, "models/passing.sql": PASSING, "profiles.yml": targets})
    project.run(f"run {WINDOW} --target slow --no-fuse --quiet")
    plans = {plan["name"]: plan for plan in json.loads(project.run(f"plan {WINDOW} --output json").stdout)["models"]}
    project.run(f"run {WINDOW} --quiet")
    unequal, retried = [], []
    with project.connect() as database:
        for name, sql in models.items():
            fused, slow = (
                (table.columns, table.types, Counter(map(repr, table.fetchall())))
                for table in (database.table(f"{schema}.{name}") for schema in ("analytics", "slow"))
            )
            unequal += [sql] * (fused != slow)
            # A fused statement that failed would be run again batch by batch, and hide the fault.
            run = project.read(f"target/run/shop/models/{name}.sql")
            retried += [sql] * (run.count("create temporary") > plans[name]["statements"])
        assert not unequal, "\n".join(unequal)
        assert not retried, "\n".join(retried)
        ledger = "select table_name, batch_start, row_count from {}._strate_ledger order by all"
        assert (
            database.execute(ledger.format("analytics")).fetchall()
            == database.execute(ledger.format("slow")).fetchall()
        )
    return {name: plan["fusion"] for name, plan in plans.items()}


def test_each_shape_gets_its_kind_and_the_same_rows(project):
    listed = {"widened": shapes.WIDENED, "keyed": shapes.KEYED, "none": shapes.UNFUSED}
    named = {f"{kind}_{index}": (kind, sql) for kind, queries in listed.items() for index, sql in enumerate(queries)}
    kinds = compare(project, random.Random(1), {name: model(sql, {}) for name, (_, sql) in named.items()})
    assert {sql: kinds[name] for name, (_, sql) in named.items()} == {sql: kind for kind, sql in named.values()}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_queries(project, seed):
    chance = random.Random(seed)
    queries = Queries(chance)
    sizes = ["day"] * 50 + ["week", "month"] * 4 + ["hour"]
    listed = [shape for shape in shapes.WIDENED + shapes.KEYED + shapes.UNFUSED if "EPHEMERAL" not in shape]
    texts = (queries.inside(chance.choice(listed)) if n % 2 else queries.query() for n in range(MODELS_A_ROUND))
    models = {f"m{n}": model(sql, chance.choice(SETTINGS), chance.choice(sizes)) for n, sql in enumerate(texts)}
    kinds = Counter(compare(project, chance, models, ("timestamp", "timestamptz", "date")[seed % 3]).values())
    print(dict(kinds))
    assert kinds["keyed"] > MODELS_A_ROUND // 4

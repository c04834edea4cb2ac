"""A run killed at any moment loses and doubles nothing, and leaves nothing that needs a person."""

import json
import os
import random
import threading
import time
from datetime import date, timedelta

import pytest

from strate.api import invoke
from strate.execution.leftovers import staging_suffix
from tests.conformance.sql import model

KILLS = int(os.environ.get("STRATE_TEST_KILLS", "6"))
BEGIN = date(2025, 1, 1)
ROWS_A_DAY = 500
FILES = {
    "models/sources.yml": """
        sources: [{name: raw, schema: "{{ target.schema }}", tables: [{name: ticks, config: {event_time: ticked_at}}]}]
    """,
    "models/copied.sql": f"""
        {{{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='ticked_at',
                  batch_size='day', begin='{BEGIN}', meta={{'strate': {{'max_fused_batches': 3}}}}) }}}}
        select * from {{{{ source('raw', 'ticks') }}}}
    """,
}


def until_building(process):
    """Most of a short run is start-up, where a kill proves nothing."""
    next(line for line in process.stdout if line.startswith("Running"))
    return time.monotonic()


@pytest.mark.warehouses("duckdb", "postgres")
def test_killed_runs(site):
    project, chance = site.project, random.Random(20)
    project.write(FILES)
    ticks, copied = site.relation("ticks"), site.relation("copied")
    with site.connection() as connection:
        connection.execute(f"""
            {site.backend.ddl.create_schema(site.relation())};
            create table {ticks} as
            select i as id, timestamp '{BEGIN}' + i / {ROWS_A_DAY}.0 * interval '1 day' as ticked_at
            from generate_series(0, {30 * ROWS_A_DAY - 1}) as t(i)
        """)

    def strate(*arguments, day):
        root, clock = str(project.root), f"{BEGIN + timedelta(day - 1)}T23:59"
        outcome = invoke([*arguments, "--project-dir", root, "--profiles-dir", root, "--as-of", clock, "--quiet"])
        assert outcome.success, outcome
        return outcome.answer

    def rows_by_day():
        if "copied" not in dict(site.listing()):
            return {}
        counted = site.query(f"select cast(ticked_at as date), count(*), count(distinct id) from {copied} group by 1")
        return {f"{day:%Y%m%d}": counts for day, *counts in counted}

    whole = {f"{BEGIN + timedelta(day):%Y%m%d}": [ROWS_A_DAY] * 2 for day in range(30)}
    killed, longest = 0, 1.0
    while killed < KILLS:
        kind = ("first build", "plain run", "full refresh")[killed % 3]
        with site.connection() as connection:
            connection.execute(f"drop table if exists {copied}")
        if kind != "first build":
            strate("run", day=5)
        with project.start(f"run --as-of 2025-01-30T23:59 {'--full-refresh' * (kind == 'full refresh')}") as process:
            started = until_building(process)
            timer = threading.Timer(chance.uniform(0, longest), process.kill)
            timer.start()
            process.communicate()
            timer.cancel()
        assert process.returncode in (0, -9)
        if process.returncode == 0:
            longest = time.monotonic() - started
        killed += process.returncode == -9
        [status], found = strate("status", day=30)["models"], rows_by_day()
        claimed = [batch["id"] for batch in status["batches"] if batch["state"] in ("built", "open")]
        assert all(found.get(day) == whole[day] for day in claimed), f"{kind}: {json.dumps(status)}"
        strate("run", day=30)
        assert rows_by_day() == whole, kind
        assert dict(site.listing()).keys() == {"ticks", "copied", "_strate_ledger"}, kind


@pytest.mark.warehouses("spark", "snowflake", "bigquery")
def test_the_next_run_puts_back_a_spare_and_clears_staging_tables(site):
    config = {"materialized": "incremental", "file_format": "parquet"}
    site.project.write({"models/m.sql": model(site.type, "select 2 as id", **config), "seeds/s.csv": "id\n1\n"})
    recent, old = staging_suffix(), "__strate_tmp_65000000abcdef"
    others = [f"s{recent}", f"m2{old}"]
    with site.connection() as connection:
        connection.execute(site.backend.ddl.create_schema(site.relation()))
        for name in ("m__strate_spare", "m__strate_next", f"m{recent}", f"m__strate_new{recent}", f"s{old}", *others):
            connection.execute(f"create table {site.relation(name)} as select 1 as id")
    assert "put back" in site.project.run("build").output
    assert site.rows("m") == [(1,), (2,)]
    assert {name.lower() for name, _ in site.listing()} == {"m", "s", "_strate_locks", *others}

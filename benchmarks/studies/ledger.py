"""What the ledger costs."""

import statistics
from collections.abc import Iterator

from benchmarks import projects
from benchmarks.studies.bench import Bench, heading, row

UNWATCHED = "models: {+meta: {strate: {watch: false}}}\n"
MODEL = """
{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='seen_at', batch_size='day',
          begin='2022-01-01') }}
select timestamp '2022-01-01' as seen_at
"""


def study(bench: Bench) -> Iterator[str]:
    watched, unwatched = (bench.fresh(projects.sessions(bench.scale), name) for name in ("watched", "unwatched"))
    (unwatched / "dbt_project.yml").write_text(projects.COMMON_FILES["dbt_project.yml"] + UNWATCHED)
    # The first run of each is the backfill.
    pairs = [(bench.time(watched, "run"), bench.time(unwatched, "run")) for _ in range(1 + 7 * bench.repeat)][1:]
    with_watch, without = (statistics.median(times) for times in zip(*pairs, strict=True))
    yield heading("The ledger", "Time")
    yield row("Daily run", with_watch)
    yield row("The same with `watch: false`", without)

    count = max(1, round(100 * bench.scale))
    files = {f"models/model_{number}.sql": MODEL for number in range(count)}
    folder, clock = bench.fresh(projects.Project("", projects.COMMON_FILES | files)), "--as-of=2024-12-31T12:00"
    bench.time(folder, "run", clock)
    yield row(f"`status`, {count} models of 1,096 batches", bench.median(lambda: bench.time(folder, "status", clock)))

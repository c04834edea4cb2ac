"""What the ledger costs."""

import statistics
from collections.abc import Iterator

from benchmarks import projects
from benchmarks.measure import timed
from benchmarks.studies.bench import Bench, heading, row

# The product has no switch for this. A ledger that cannot be made or found is what a role without rights meets.
WITHOUT_LEDGER = """
import gc; gc.set_threshold(200_000, 20, 100)
from dataclasses import replace
from strate.execution.microbatch import build
from strate.state import ledger
build._record_plan = lambda model, plan: replace(plan, record=None)
ledger.LEDGER = "absent"
from strate.cli import main
main()
"""
MODEL = """
{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='seen_at', batch_size='day',
          begin='2022-01-01') }}
select timestamp '2022-01-01' as seen_at
"""


def study(bench: Bench) -> Iterator[str]:
    folder = bench.fresh(projects.sessions(bench.scale))
    bench.time(folder, "run")
    without = [str(bench.strate.with_name("python")), "-c", WITHOUT_LEDGER, "run"]
    pairs = [(bench.time(folder, "run"), timed(without, folder)) for _ in range(7 * bench.repeat)]
    kept, bare = (statistics.median(times) for times in zip(*pairs, strict=True))
    yield heading("The ledger", "Time")
    yield row("Daily run", kept)
    yield row("The same without a ledger", f"{bare:.2f} s (the ledger adds {kept / bare - 1:.0%})")

    count = max(1, round(100 * bench.scale))
    files = {f"models/model_{number}.sql": MODEL for number in range(count)}
    folder, clock = bench.fresh(projects.Project("", projects.COMMON_FILES | files)), "--as-of=2024-12-31T12:00"
    bench.time(folder, "run", clock)
    yield row(f"`status`, {count} models of 1,096 batches", bench.median(lambda: bench.time(folder, "status", clock)))

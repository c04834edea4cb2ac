"""Whether a daily run grows with the history behind it."""

import statistics
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from benchmarks import projects
from benchmarks.studies.bench import Bench, heading, row

NOW = date(2025, 1, 1)
CHAIN = 3
MODEL = """
{{{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='hour', batch_size='hour',
          begin='{begin}') }}}}
select date_trunc('hour', {time}) as hour, sum(watts) as watts from {{{{ {parent} }}}} group by 1
"""
SOURCES = "sources: [{name: raw, tables: [{name: readings, config: {event_time: read_at}}]}]"


def meters(count: int, days: int) -> projects.Project:
    """Chains of hourly models over one source, which has two readings an hour."""
    begin, files = NOW - timedelta(days=days), {"models/sources.yml": SOURCES}
    for number in range(count):
        parent = f"ref('model_{number - 1}')" if number % CHAIN else "source('raw', 'readings')"
        time = "hour" if number % CHAIN else "read_at"
        files[f"models/model_{number}.sql"] = MODEL.format(begin=begin, time=time, parent=parent)
    rows = f"select timestamp '{begin}' + to_minutes(30 * i) as read_at, i % 7 as watts from range({48 * days}) t(i)"
    return projects.Project(
        "", projects.COMMON_FILES | files, f"create schema raw; create table raw.readings as {rows}"
    )


def study(bench: Bench) -> Iterator[str]:
    count, clock = max(1, round(300 * bench.scale)), f"--as-of={NOW.isoformat()}"
    folders: dict[str, Path] = {}
    for title, days in (("One month", 31), ("Three years", 1096)):
        folders[title] = bench.fresh(meters(count, days), f"days_{days}")
        # The second run is the first daily one. It is left out so that both sides start alike.
        for _ in range(2):
            bench.time(folders[title], "run", clock)
    turns = [[bench.time(folder, "run", clock) for folder in folders.values()] for _ in range(bench.repeat)]
    times = [statistics.median(column) for column in zip(*turns, strict=True)]
    yield heading(f"Daily run of {count} hourly models", "Time", "Beside one month", "Peak memory")
    for (title, folder), time in zip(folders.items(), times, strict=True):
        yield row(title, time, f"{time / times[0]:.2f}x", f"{bench.peak_megabytes(folder, 'run', clock):,} MB")

"""A meter that is read twice a day through January 2025, and models over it."""

import json

READINGS = "{{ source('raw', 'readings') }}"
SOURCES = "sources: [{name: raw, tables: [{name: readings, config: {event_time: read_at}}]}]"


def model(sql=f"select read_at, cast(watts as int) as watts from {READINGS}", size="day", lookback=1, **settings):
    return (
        "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='read_at',"
        f" begin='2025-01-01', batch_size='{size}', lookback={lookback}, meta={{'strate': {settings}}}) }}}}\n{sql}"
    )


def install(project, **models):
    project.write({"models/sources.yml": SOURCES} | {f"models/{name}.sql": sql for name, sql in models.items()})
    project.query("""
        create schema raw;
        create table raw.readings as
        select timestamp '2025-01-01 05:00' + to_hours(12 * i) as read_at, '1' as watts from range(62) t(i)
    """)


def on(day):
    return f"--as-of 2025-01-{day:02}T20:00"


def days(first, last):
    return f"--event-time-start 2025-01-{first:02} --event-time-end 2025-01-{last + 1:02}"


def built(project, name="m"):
    """The days of the month on which the last run's batches start."""
    return [int(start[8:10]) for start, _ in project.results()[f"model.shop.{name}"]["batch_results"]["successful"]]


def states(project, flags, name="m"):
    """The days in each state other than built."""
    [found] = json.loads(project.run(f"status --select {name} --output json {flags}").stdout)["models"]
    by_state = {}
    for batch in found["batches"]:
        if batch["state"] != "built":
            by_state.setdefault(batch["state"], []).append(int(batch["id"][6:8]))
    return by_state

"""After any history, --repair leaves what a full refresh leaves, and rebuilds nothing without a reason."""

import random
from datetime import date, timedelta
from itertools import pairwise

import pytest

from strate.api import invoke
from tests.execution.ledger.meter import install, model
from tests.harness import OUTPUT, profiles

BEGIN = date(2025, 1, 1)
ROLLUP = "select date_trunc('{}', read_at) as read_at, sum(watts) as watts, count(*) as parts from {} group by 1"
MODELS = {
    "daily": model(detect_changes="checksum", catch_up_days=4),
    "between": "{{ config(event_time='read_at') }} select * from {{ ref('daily') }} where watts > 0",
    "weekly": model(ROLLUP.format("week", "{{ ref('between') }}"), "week", 0, detect_changes="checksum"),
    "monthly": model(ROLLUP.format("month", "{{ ref('weekly') }}"), "month", 0, detect_changes="checksum"),
}
TABLES = ("daily", "weekly", "monthly")


def first_day(name, day):
    return {"daily": day, "weekly": day - timedelta(day.weekday()), "monthly": day.replace(day=1)}[name]


class History:
    def __init__(self, project):
        self.project = project
        path = str(self.project.root / OUTPUT["path"])
        self.project.write({"profiles.yml": profiles(dev={"path": path, "threads": 2})})
        install(self.project, **MODELS)
        # An older row shows that deleted rows have not merely expired.
        self.project.query("insert into raw.readings values ('2024-01-01', '1')")
        self.today = date(2025, 2, 5)
        # The batches that have a reason to be built again, kept apart from anything that strate records.
        self.doubtful = {name: set() for name in TABLES}
        self.closed = {name: set() for name in TABLES}
        self.strate("run")

    def strate(self, *arguments, succeeds=True):
        root = str(self.project.root)
        places = ["--project-dir", root, "--profiles-dir", root]
        outcome = invoke([*arguments, *places, "--as-of", f"{self.today}T20:00", "--quiet"])
        assert outcome.exit_code in ((0,) if succeeds else (0, 1)), outcome
        rebuilt_freely = {}
        for result in (result for result in outcome.results if result.node.name in TABLES):
            name, child = result.node.name, dict(pairwise(TABLES)).get(result.node.name)
            batches = {window.start.date(): window.end.date() for window in result.successful_batches or ()}
            rebuilt_freely[name] = batches.keys() & (self.closed[name] - self.doubtful[name])
            self.closed[name] |= {start for start, end in batches.items() if end <= self.today}
            self.doubtful[name] -= batches.keys()
            self.doubtful[name] |= {window.start.date() for window in result.failed_batches or ()}
            for start, end in batches.items() if child else ():
                self.doubtful[child] |= {first_day(child, start), first_day(child, end - timedelta(1))}
        return rebuilt_freely

    def change(self, offset, sql):
        day = BEGIN + timedelta(offset)
        self.project.query(sql.format(day=day))
        self.doubtful["daily"].add(day)
        return day

    def a_row_arrives_late(self, offset):
        self.change(offset, "insert into raw.readings values ('{day} 23:59:59.999999', '3')")

    def rows_are_corrected(self, offset):
        self.change(offset, "update raw.readings set watts = watts::int + 1 where read_at::date = '{day}'")

    def rows_are_deleted(self, offset):
        self.change(offset, "delete from raw.readings where read_at::date = '{day}'")

    def a_table_is_edited_by_hand(self, offset, name, edit):
        day = first_day(name, BEGIN + timedelta(offset))
        self.project.query(f"{edit.format(f'analytics.{name}')} where read_at::date = '{day}'")
        for later in TABLES[TABLES.index(name) :]:
            self.doubtful[later].add(day := first_day(later, day))

    def runs_are_skipped(self, days):
        self.today += timedelta(days)

    def a_plain_run(self, selected):
        self.strate("run", "--select", selected)

    def a_windowed_run(self, offset, length, fails):
        start = BEGIN + timedelta(offset)
        if fails:
            self.change(offset, "insert into raw.readings values ('{day} 01:00', 'broken')")
        self.strate(
            "run", f"--event-time-start={start}", f"--event-time-end={start + timedelta(length)}", succeeds=not fails
        )
        self.project.query("delete from raw.readings where watts = 'broken'")

    def a_plain_run_fails(self):
        self.change((self.today - BEGIN).days - 1, "insert into raw.readings values ('{day} 01:00', 'broken')")
        self.strate("run", succeeds=False)
        self.project.query("delete from raw.readings where watts = 'broken'")

    def check_repair(self):
        rebuilt_freely = self.strate("run", "--repair")
        lookback_and_catch_up = {self.today - timedelta(days) for days in range(5)}
        assert rebuilt_freely["daily"] <= lookback_and_catch_up
        assert not rebuilt_freely["weekly"] and not rebuilt_freely["monthly"]
        repaired = [self.project.rows(name) for name in TABLES]
        self.strate("run", "--full-refresh")
        assert repaired == [self.project.rows(name) for name in TABLES]


@pytest.mark.parametrize("seed", range(6))
def test_repair_after_a_random_history(project, seed):
    chance, history = random.Random(seed), History(project)
    pick, between = chance.choice, chance.randint
    steps = [
        lambda: history.a_row_arrives_late(between(0, 44)),
        lambda: history.rows_are_corrected(between(0, 44)),
        # Losing the first day would be expiry to the rollups, which keep their history.
        lambda: history.rows_are_deleted(between(1, 44)),
        lambda: history.a_table_is_edited_by_hand(
            between(0, 44), pick(TABLES), pick(["delete from {}", "update {} set watts = -5"])
        ),
        lambda: history.runs_are_skipped(between(1, 9)),
        lambda: history.a_plain_run(pick(["daily+", "daily", "weekly", "monthly"])),
        lambda: history.a_windowed_run(between(5, 25), between(1, 8), pick([True, False])),
        history.a_plain_run_fails,
    ]
    for _ in range(16):
        pick(steps)()
    history.check_repair()


def test_a_deletion_in_the_first_week_is_not_taken_for_expiry(project):
    history = History(project)
    history.rows_are_deleted(4)
    history.check_repair()

"""A plain run reads only the ledger's recent rows, and still says what a reading of all of them would."""

import json
import random
import re

import pytest

from strate.api import invoke
from strate.state import ledger_rows
from tests.execution.ledger.meter import days, install, model, on

CHILD = model("select * from {{ ref('m') }}")


@pytest.fixture
def strate(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def run(command):
        invoke(command.split())
        return capsys.readouterr().out

    return run


def test_a_daily_run_reads_a_few_rows_of_a_long_history(project, strate, monkeypatch):
    install(project, m=model(size="hour", catch_up_days=2))
    strate(f"run {on(30)}")
    fetch, read = ledger_rows._fetch, []
    monkeypatch.setattr(ledger_rows, "_fetch", lambda *given: (rows := fetch(*given), read.extend(rows))[0])
    assert "ok" in strate(f"run {on(30)}")
    assert project.query("select count(*) from analytics._strate_ledger") == [(29 * 24 + 20 + 1,)]
    assert 0 < len(read) < 100


@pytest.mark.parametrize("seed", range(3))
def test_the_warning_of_a_plain_run_agrees_with_status(project, strate, seed):
    install(project, m=model(catch_up_days=2), child=CHILD)
    chance, warned = random.Random(seed), 0
    strate(f"run {days(3, 4)} {on(5)}")
    for day in range(6, 30, 2):
        first, only = chance.randint(1, day - 2), chance.choice(["-s m", "-s child", ""])
        project.query(f"update raw.readings set watts = if(day(read_at) = {chance.randint(1, 40)}, 'x', '1')")
        strate(f"run {only} {days(first, first + 1)} {on(day)}")
        project.query("update raw.readings set watts = '1'")
        if chance.random() < 0.3:
            continue
        output = strate(f"run {on(day)}")
        for found in json.loads(strate(f"status --output json {on(day)}"))["models"]:
            line = "".join(re.findall(rf" {found['name']} has batches that need repair: .*", output))
            said = {state: int(count) for count, state in re.findall(r"(\d+) (missing|failed|stale)", line)}
            assert said == {s: n for s in ("missing", "failed", "stale") if (n := found["counts"][s])}, output
            warned += bool(said)
    assert warned

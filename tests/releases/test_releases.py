"""What a release stored still opens, and what it offered still works. `record.py` made the JSON files."""

import json

import pytest

from strate.api import invoke
from strate.backends.client import WarehouseError
from strate.backends.duckdb.client import DuckDBConnection
from tests.execution.ledger.meter import SOURCES, on
from tests.releases.record import FOLDER, MODELS, answers, interface, tables

LEDGER = "analytics._strate_ledger"


@pytest.fixture(params=sorted(FOLDER.glob("*.json")), ids=lambda file: file.stem)
def release(request, project):
    recorded = json.loads(request.param.read_text("utf-8"))
    project.write({"models/sources.yml": SOURCES} | {f"models/{name}.sql": sql for name, sql in MODELS.items()})
    with project.connect() as connection:
        connection.execute("create schema raw; create schema analytics")
        for name, table in recorded["tables"].items():
            connection.execute(f"create table {name} ({table['columns']})")
            connection.executemany(
                f"insert into {name} values ({', '.join('?' * len(table['rows'][0]))})", table["rows"]
            )
    return recorded


def as_in(old, new):
    """The new answer without the keys that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_in(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_in(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_status_and_plan_give_the_same_answers_and_change_nothing(project, release):
    scanned = release["answers"][f"status --scan --output json {on(16)}"]["models"]
    assert {b["state"] for model in scanned for b in model["batches"]} == {
        "built",
        "open",
        "failed",
        "missing",
        "stale",
    }
    before = tables(project)
    assert as_in(release["answers"], answers(project)) == release["answers"]
    assert tables(project) == before


def test_the_first_write_migrates_all_of_the_ledger(project, release):
    others = f"select * exclude (format_version) from {LEDGER} where table_name <> 'summed' order by all"
    before = project.query(others)
    project.run(f"run --select summed {on(16)}")
    assert project.query(f"select distinct format_version from {LEDGER}") == [(2,)]
    assert project.query(others) == before
    project.run(f"run --repair {on(19)}")
    project.run(f"verify --select summed {on(19)}")


@pytest.mark.parametrize("word", ["update", "insert"])
def test_a_run_that_dies_around_the_migration_loses_nothing(project, release, monkeypatch, word):
    execute = DuckDBConnection.execute

    def dying(self, sql, **options):
        if word in sql.lower() and "_strate_ledger" in sql:
            raise WarehouseError("The run died.")
        return execute(self, sql, **options)

    monkeypatch.setattr(DuckDBConnection, "execute", dying)
    monkeypatch.chdir(project.root)
    assert not invoke(["run", *on(16).split()]).success
    assert as_in(release["answers"], answers(project)) == release["answers"]


def test_every_flag_setting_attribute_and_key_is_still_there(project, release):
    assert set(release["interface"]) - interface(project) == set()

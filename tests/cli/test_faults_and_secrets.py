"""A failing machine gives a clear error and loses nothing; names stay text; secrets stay out of what is written."""

import os
import resource

import pytest
import yaml

from tests.harness import PATIENCE_SECONDS, profiles
from tests.pings import add_pings, incremental, microbatch

TABLE = "{{ config(materialized='table') }} select md5(n::text) from range({{ var('n') }}) t(n)"


def with_room_for(size: int) -> dict:
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_a_full_disk_leaves_the_table_and_no_stale_results(project):
    project.write({"models/m.sql": TABLE, "seeds/s.csv": "a\n" + "12345\n" * 60_000})
    project.run("run --vars 'n: 1'")
    assert "Free some room" in project.run("run --vars 'n: 200000'", exit=1, **with_room_for(2**20)).output
    assert "TMPDIR" in project.run("seed --vars 'n: 1'", exit=1, **with_room_for(300_000)).output
    output = project.run("run --vars 'n: 2' --log-path logs", exit=2, **with_room_for(10)).output
    assert "strate.log cannot be written" in output and "run_results.json cannot be written" in output
    assert not (project.root / "target/run_results.json").exists()
    assert len(project.rows("m")) == 1


def test_rows_that_were_appended_are_a_success_even_if_their_sql_cannot_be_saved(project):
    project.write({"models/m.sql": incremental("select 1"), "target/run": "a file in the folder's way"})
    assert "cannot be written" in project.run("run").output
    assert project.statuses() == {"m": "success"}


def test_a_read_only_database_is_explained(project):
    project.query("select 1")
    read_only = profiles(dev={"config_options": {"access_mode": "read_only"}})
    project.write({"models/m.sql": "select 1", "profiles.yml": read_only})
    assert "Make the database writable" in project.run("run", exit=2).output


def test_a_reader_that_goes_away_stops_no_build_but_a_lost_answer_is_an_error(project):
    project.write({"models/m.sql": TABLE})
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed_pipe, (project.root / "answer").open("w") as file:
        for rows, exit, command, options in (
            (1, 0, "run", {"stdout": closed_pipe}),
            (2, 0, "run", {"preexec_fn": lambda: os.close(1)}),
            (2, 0, "ls", {"stdout": closed_pipe}),
            (2, 2, "ls --no-write-json", {"stdout": file} | with_room_for(1)),
        ):
            with project.start(f"{command} --vars 'n: {rows}'", **options) as process:
                errors = process.communicate(timeout=PATIENCE_SECONDS)[1]
            assert (process.returncode, "answer cannot be written" in errors) == (exit, bool(exit)), errors
            assert len(project.rows("m")) == rows


def test_a_signal_while_parsing_is_an_interruption(project):
    loop = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    project.write({"models/m.sql": "{{ log('stalling', info=true) }}" + loop})
    with project.start("run") as process:
        try:
            assert "stalling" in process.stdout.readline()
            process.terminate()
            assert "Interrupted" in process.communicate(timeout=PATIENCE_SECONDS)[0]
        finally:
            process.kill()
    assert process.returncode == 2


def test_quotes_and_semicolons_stay_text(project):
    name = 'it\'s "a"; b--'
    quoted = '"' + name.replace('"', '""') + '"'
    seed, tests = f"from {{{{ ref({name + 's'!r}) }}}}", ["unique", {"accepted_values": {"values": [name]}}]
    column = {"name": name, "quote": True, "description": name, "data_tests": tests}
    properties = {
        "seeds": [{"name": f"{name}s", "config": {"event_time": "sent_at"}}],
        "models": [{"name": name + kind, "description": name, "columns": [dict(column)]} for kind in "vmi"],
    }
    project.configure("models: {+persist_docs: {relation: true, columns: true}}")
    project.write(
        {
            "profiles.yml": profiles(dev={"schema": name}),
            f"seeds/{name}s.csv": f"{quoted},sent_at\n{quoted},2023-03-01 01:00:00\n",
            f"models/{name}e.sql": "{{ config(materialized='ephemeral') }}" + seed,
            f"models/{name}v.sql": f"from {{{{ ref({name + 'e'!r}) }}}}",
            f"models/{name}m.sql": microbatch(seed),
            f"models/{name}i.sql": incremental(seed, unique_key=quoted, incremental_strategy="merge"),
            "models/p.yml": yaml.safe_dump(properties),
        }
    )
    for command in ("build", "build --repair", "verify"):
        project.run(f"{command} --as-of 2023-03-02T12:00")
    for kind in "vmi":
        assert project.query(f'select {quoted} from {quoted}.{quoted[:-1]}{kind}"') == [(name,)]
    assert project.query("select distinct comment from duckdb_columns() where comment is not null") == [(name,)]
    assert f"{name}m" in project.query(f"from {quoted}._strate_ledger")[0]


def files_holding(project, word: str) -> list[str]:
    written = (file for file in project.root.rglob("*") if file.is_file() and file.name != "profiles.yml")
    return [file.name for file in written if file.suffix != ".duckdb" and word.encode() in file.read_bytes().lower()]


def test_a_secret_in_the_target_is_in_no_file(project):
    add_pings(project)
    secret = {"DBT_ENV_SECRET_SCHEMA": 'Hunter2\'s "é" <b>'}
    schema = "{{ env_var('DBT_ENV_SECRET_SCHEMA') }}"
    project.write({"profiles.yml": profiles(dev={"schema": schema}), "models/m.sql": microbatch()})
    project.write({"models/n.sql": "{{ log(target.schema | upper, true) }}{{ log(target, true) }} from {{ ref('m') }}"})
    for command in (
        "build",
        "debug",
        "status --html page.html",
        "ls --output json",
        "plan --output json",
        "docs generate",
    ):
        output = project.run(f"{command} --debug --log-path logs --as-of 2023-03-03", env=secret).output
        assert "hunter2" not in output.lower(), command
    assert files_holding(project, "hunter2") == []


@pytest.mark.parametrize(
    "text",
    [
        profiles(dev={"attach": [{"path": "/absent/db password=hunter2"}]}),
        profiles(dev={"attach": [{"path": "/absent/db://me:hunter2@host"}]}),
        profiles(dev={"secrets": [{"type": "http", "bearer_token": "hunter2 and so on " * 20, "bad key": 1}]}),
        "shop: {outputs: [{password: hunter2}]}",
        "shop: {password: !hunter2 }",
    ],
    ids=["setting", "url", "excerpt", "list", "tag"],
)
def test_a_broken_profile_shows_no_password(project, text):
    project.write({"profiles.yml": text, "models/m.sql": "select 1"})
    assert "hunter2" not in project.run("run --debug", exit=2).output


def test_clean_follows_no_link_and_keeps_sources(project):
    project.write({"models/a/m.sql": "", ".git/HEAD": "", "notes/a": "", "target/a": "", "../outside/a/b": ""})
    for link, destination in {"target/link": "../../outside", "out": "../outside", "in": "notes"}.items():
        (project.root / link).symlink_to(destination)
    for folder in ("out", "out/a", project.root.parent / "outside", "models/a", ".git", "."):
        project.configure(f"clean-targets: [target, '{folder}']")
        project.run("clean", exit=2)
    assert (project.root / "target/a").exists()
    project.configure("clean-targets: [target, in]")
    project.run("clean")
    assert {path.name for path in project.root.iterdir()}.isdisjoint({"target", "in"})
    assert all((project.root / name).exists() for name in ("models/a/m.sql", ".git/HEAD", "notes/a", "../outside/a/b"))

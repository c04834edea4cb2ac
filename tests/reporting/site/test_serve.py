"""`docs serve`, and the history that the site is made from."""

import json
import re
import shlex
import signal
from contextlib import closing
from http.client import HTTPConnection

import pytest

from strate.api import invoke
from strate.reporting import history


def site_data(project):
    return json.loads(re.search('type="application/json">(.*?)</script>', project.read("target/index.html"))[1])


def findings(project, flags=""):
    project.run(f"docs generate {flags}")
    return sorted(f"{each['kind']}: {each['text']}"[:30] for each in site_data(project)["findings"])


def test_only_the_site_is_served_and_only_under_a_local_name(project):
    project.write({"models/m.sql": "select 1 as id"})
    assert "docs generate" in project.run("docs serve --no-browser", exit=2).output
    project.run("docs generate")
    with project.start("docs serve --no-browser --port 0") as process:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])

            def status(path, **headers):
                with closing(HTTPConnection("127.0.0.1", port)) as connection:
                    connection.request("GET", path, headers=headers)
                    return connection.getresponse().status

            paths = ("/", "/catalog.json", "/run_results.json", "/../profiles.yml")
            assert [*map(status, paths), status("/", Host="example.com")] == [200, 200, 404, 404, 403]
            assert "--port" in project.run(f"docs serve --no-browser --port {port}", exit=2).output
            (project.root / "target" / "index.html").unlink()
            assert status("/") == 404
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 0)


def test_the_last_thirty_runs_outlive_tidying_and_damage(project, monkeypatch):
    monkeypatch.setattr(history, "_TIDIED_ABOVE_BYTES", 1000)
    project.write({"models/m.sql": "{{ config(materialized='table') }} from range({{ var('n') }})"})
    monkeypatch.chdir(project.root)
    for rows in range(33):
        assert invoke(["run", "--vars", f"n: {rows}", "--quiet"]).success
        with (project.root / "target" / "run_history.jsonl").open("a") as file:
            file.write("\n{cut off")
    invoke(["run", "--vars", "n: 99", "--empty", "--quiet"])
    project.run("docs generate --vars 'n: 1'")
    [node] = site_data(project)["nodes"]
    assert [run[3] for run in node["runs"]] == list(range(32, 2, -1))
    assert project.read("target/run_history.jsonl").count("model.shop.m") == 30


def test_health_does_not_miss_what_left_no_failed_model(project):
    project.configure("models: {+materialized: table}\non-run-end: select {{ var('word', 1) }}")
    project.write({"models/a.sql": "select 1 as id", "models/b.sql": "from {{ ref('a') }}"})
    project.write({"tests/of_a.sql": "from {{ ref('a') }} limit 0", "tests/alone.sql": "from range({{ var('n', 0) }})"})
    project.run("build")
    assert findings(project) == []
    project.run("run --select a")
    assert findings(project) == ["warning: It has not run since ", "warning: Some of its tests hav"]
    project.run("build --vars '{word: absent, n: 1}'", exit=1)
    assert findings(project) == ["failed: The test alone fails. ", "failed: shop-on-run-end-0 fail"]
    project.run("build")
    project.run("run --empty --select b")
    project.query("drop table analytics.a")
    assert findings(project) == ["failed: Its table does not exi", "stale: A dry run built it, so "]


def test_the_address_that_is_printed_is_served(project):
    project.write({"target/index.html": "The site"})
    # Like the machine's own name, this leads to the loopback address and is not "localhost".
    with project.start("docs serve --no-browser --port 0 --host 127.1") as process:
        try:
            with closing(HTTPConnection(re.search("http://(.*?)/", process.stdout.readline())[1])) as connection:
                connection.request("GET", "/")
                assert connection.getresponse().status == 200
        finally:
            process.send_signal(signal.SIGINT)


def test_a_model_that_keeps_failing_does_not_fill_the_history(project, monkeypatch):
    monkeypatch.setattr(history, "_TIDIED_ABOVE_BYTES", 0)
    project.write({"models/m.sql": "select {{ var('id') }} as id", "tests/t.sql": "from {{ ref('m') }} limit 0"})
    monkeypatch.chdir(project.root)
    for value in (1, "first_fault", "first_fault", "last_fault"):
        invoke(["build", "--vars", f"id: {value}", "--quiet"])
    kept = project.read("target/run_history.jsonl")
    assert (kept.count('"pass"'), kept.count('"skipped"')) == (1, 1)
    assert "last_fault" in kept
    assert "first_fault" not in kept


def test_tests_that_never_ran_and_a_parent_found_unchanged_are_not_missed(project):
    project.configure("models: {+materialized: table}")
    project.write({"models/a.sql": "select {{ var('id', 1) }} as id", "models/b.sql": "from {{ ref('a') }}"})
    project.write({"tests/of_a.sql": "from {{ ref('a') }} limit 0"})
    project.run("run")
    assert findings(project) == ["warning: Some of its tests hav"]
    for _ in range(2):
        project.run("run --skip-unchanged --select a --vars 'id: 2'")
    assert findings(project) == ["warning: It has not run since ", "warning: Some of its tests hav"]
    assert site_data(project)["nodes"][0]["runs"][0][1] == "no-op"


SOURCE = "sources: [{{name: raw, tables: [{{name: '{}', identifier: loads, config: {{loaded_at_field: ts, {}}}}}]}}]"
LIMIT = "freshness: {warn_after: {count: 1, period: day}}"


def test_an_old_check_and_a_result_that_cannot_be_replaced_do_not_count(project):
    project.query("create schema raw; create table raw.loads as select timestamp '2024-01-01' as ts")
    project.write({"models/raw.yml": SOURCE.format("loads", LIMIT), "models/m.sql": "select absent"})
    project.run("source freshness --as-of 2024-01-01")
    assert findings(project, "--as-of 2024-01-02") == []
    assert findings(project, "--as-of 2024-01-09") == ["not watched: Its freshness was"]
    project.run("source freshness")
    project.run("run", exit=1)
    assert len(findings(project)) == 2
    project.write({"models/raw.yml": SOURCE.format("loads", "")})
    project.write({"models/m.sql": "{{ config(materialized='ephemeral') }} select 1 as id"})
    assert findings(project) == []


@pytest.mark.parametrize("name", ["all orders", "a,b+c [d]"])
def test_a_suggested_command_selects_a_node_with_an_odd_name(project, name):
    versions = f"models: [{{name: '{name} 2', versions: [{{v: 1}}]}}]"
    project.write({"models/raw.yml": SOURCE.format(name, LIMIT), "models/versions.yml": versions})
    project.write({f"models/marts/{file}.sql": "select absent" for file in (name, f"{name} 2_v1", "all")})
    project.run("run", exit=1)
    project.run("docs generate")
    site = site_data(project)
    assert len(site["findings"]) == 4
    for finding in site["findings"]:
        selector = shlex.quote(shlex.split(finding["command"])[-1])
        listed = project.run(f"ls --output json --output-keys unique_id --select {selector}").stdout
        assert json.loads(listed) == {"unique_id": site["nodes"][finding["node"]]["id"]}


def test_no_secret_gets_past_the_mask_quoted_or_cut(project):
    secret = "it's " + "hunter2 " * 20
    project.write({"models/m.sql": "select '{{ var('key') }}' as key"})
    flags, env = f"--vars {shlex.quote(json.dumps({'key': secret}))}", {"DBT_ENV_SECRET_KEY": secret}
    printed = project.run(f"run {flags}", env=env, exit=1).output
    assert "LINE" in printed
    assert "hunter" not in printed + project.read("target/run_results.json")
    project.run(f"docs generate {flags}", env=env)
    assert "hunter" not in project.read("target/index.html")

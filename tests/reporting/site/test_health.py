"""What the front page finds, and the history that it is made from."""

import json
import re
import shlex

import pytest

from strate.api import invoke
from strate.reporting import history
from tests.execution.ledger.meter import days, install, model, on


def site_data(project):
    return json.loads(re.search('type="application/json">(.*?)</script>', project.read("target/index.html"))[1])


def findings(project, flags=""):
    project.run(f"docs generate {flags}")
    return sorted(f"{each['kind']}: {each['text']}"[:30] for each in site_data(project)["findings"])


def mend(project, flags=""):
    """Run the commands that the front page gives."""
    project.run(f"docs generate {flags}")
    commands = [each["command"] for each in site_data(project)["findings"]]
    for command in commands:
        project.run(command.removeprefix("strate "))
    return commands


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
    assert findings(project) == ["failed: Its table does not exi", "stale: A dry run (--empty or -"]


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
    assert findings(project, "--as-of 2024-01-09") == ["warning: Its freshness was las"]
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


def test_a_rejected_full_refresh_is_repeated_and_goes_no_further(project):
    child = model("select * from {{ ref('m') }}")
    install(project, m=model(), child=child)
    project.write({"tests/t.sql": "from {{ ref('m') }} where watts is null"})
    project.run(f"build {on(5)}")
    project.write({"models/m.sql": model("select read_at, null::int as watts from {{ source('raw', 'readings') }}")})
    project.run(f"build --audit --full-refresh --select m {on(5)}", exit=1)
    project.write({"models/m.sql": model("select read_at, 7 as watts from {{ source('raw', 'readings') }}")})
    assert mend(project, on(5)) == [f"strate build --audit --full-refresh --select m {on(5)}"]
    assert project.rows("m", "distinct watts") == [(7,)]


def test_a_failed_backfill_is_one_finding_whose_command_mends_it(project):
    install(project, m=model())
    project.run(f"run {on(9)}")
    project.query("update raw.readings set watts = 'none' where day(read_at) = 2")
    project.run(f"run {days(2, 2)} {on(9)}", exit=1)
    project.query("update raw.readings set watts = '5' where day(read_at) = 2")
    assert len(mend(project, on(9))) == 1
    assert (findings(project, on(9)), project.rows("m", "max(watts)")) == ([], [(5,)])


def test_a_batch_is_missing_only_once_it_is_a_day_old_and_an_edit_is_noted(project):
    install(project, m=model())
    project.run(f"run {on(5)}")
    assert findings(project, "--as-of 2025-01-06T00:10") == []
    assert findings(project, "--as-of 2025-01-07T00:10") == ["stale: These batches need buil"]
    project.write({"models/m.sql": model() + " where true"})
    assert findings(project, on(5)) == ["note: 5 batches came from an e"]


MERGED = """{{ config(materialized='incremental', unique_key='id') }} from {{ source('raw', 'orders') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"""


@pytest.fixture
def merged(project):
    project.query("create schema raw; create table raw.orders as select range as id, 1 as total from range(10)")
    project.write({"models/m.sql": MERGED, "models/raw.yml": "sources: [{name: raw, tables: [{name: orders}]}]"})
    project.run("build")
    return project


def test_what_verify_found_stays_until_it_is_mended(merged):
    merged.query("delete from analytics.m where id < 3")
    merged.run("verify", exit=1)
    assert findings(merged) == ["failed: `verify` found that m "]
    merged.run("verify --fix")
    assert findings(merged) == []
    merged.query("delete from analytics.m where id < 3")
    merged.run("verify", exit=1)
    merged.run("run")
    assert findings(merged) == ["warning: `verify` found that m"]
    merged.run("run --full-refresh")
    assert findings(merged) == []
    merged.query("delete from raw.orders where id < 3")
    merged.run("verify", exit=1)
    assert findings(merged) == ["note: `verify` found that m do"]


def test_the_commands_for_a_corrected_row_and_a_late_one_leave_nothing(merged):
    merged.write({"tests/t.sql": "from {{ ref('m') }} where total is null"})
    merged.query("insert into raw.orders values (20, null)")
    merged.run("build", exit=1)
    merged.query("update raw.orders set total = 1")
    assert mend(merged) and findings(merged) == []
    merged.query("insert into raw.orders values (15, 1)")
    merged.run("build")
    assert mend(merged) and findings(merged) == []
    assert merged.rows("m", "count(total)") == [(12,)]


def test_a_large_loss_is_shown_until_the_next_run(merged):
    merged.query("delete from raw.orders where id < 9")
    merged.run("run --full-refresh --warn-error", exit=1)
    merged.run("docs generate")
    assert site_data(merged)["findings"][0]["command"] == "strate build --warn-error --full-refresh --select m"
    merged.run("run --full-refresh")
    assert findings(merged) == ["warning: m: the full refresh r"]
    merged.run("run")
    assert findings(merged) == []


def test_the_status_page_knows_of_a_dropped_table_and_of_what_it_left_out(merged):
    merged.write({"models/t.sql": "{{ config(materialized='table') }} select 1 as id"})
    merged.run("run")
    merged.query("drop table analytics.t")
    merged.run("status --html target/index.html")
    assert [each["text"] for each in site_data(merged)["findings"]] == ["Its table does not exist any more."]
    merged.run("status --select m --html target/index.html")
    assert [node["name"] for node in site_data(merged)["nodes"] if node["is_inspected"]] == ["m"]


def test_a_killed_run_is_reported_until_its_nodes_are_built(project):
    slow = "{{ config(materialized='table') }} select count(*) as n from range({{ var('n', 1) }}) where range % 7 = 1"
    project.write({"models/slow.sql": slow, "models/other.sql": "select 1 as id"})
    project.run("run")
    with project.start("run --vars 'n: 1000000000000'") as process:
        assert "Running" in process.stdout.readline()
        process.kill()
    project.run("run --select other")
    assert findings(project) == ["failed: `strate run` began at "]
    assert (mend(project), findings(project)) == (["strate build --select slow"], [])


def test_a_load_time_that_differs_is_no_finding(merged):
    merged.write({"models/m.sql": MERGED.replace("}} from", "}} select *, now() as loaded_at from", 1)})
    merged.run("run --full-refresh")
    merged.run("verify", exit=1)
    assert findings(merged) == []


@pytest.mark.parametrize(
    ("flag", "setting"),
    [("--audit", ""), ("", "flags: {audit: true}"), ("", "models: {+meta: {strate: {audit: true}}}")],
)
def test_no_suggested_command_gets_round_the_audit(merged, flag, setting):
    merged.configure(setting)
    merged.write({"tests/t.sql": "from {{ ref('m') }} where total is null"})
    merged.query("insert into raw.orders values (-1, null)")
    [warned] = re.findall("`strate (.*?)`", merged.run(f"build {flag}").output)
    merged.run("docs generate")
    [shown] = (each["command"].removeprefix("strate ") for each in site_data(merged)["findings"])
    for command in (warned, shown):
        assert "Held back" in merged.run(command, exit=1).output
    assert len(merged.rows("m")) == 10


def test_a_model_that_is_held_back_points_to_its_incremental_parent(merged):
    merged.write({"models/t.sql": "{{ config(materialized='table') }} from {{ ref('m') }}"})
    merged.write({"tests/of_t.sql": "from {{ ref('t') }} where total is null"})
    merged.query("insert into raw.orders values (20, null)")
    assert "To check: `strate verify --select m`" in merged.run("build --audit", exit=1).output

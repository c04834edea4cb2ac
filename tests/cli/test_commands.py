"""The commands, their flags and their exit codes."""

import json

import pytest

from tests.harness import profiles


@pytest.fixture
def shop(project):
    project.write(
        {
            "seeds/fruit.csv": "name\nfig\nplum\n",
            "models/base/clean.sql": "{{ config(tags='nightly') }} from {{ ref('fruit') }}",
            "models/basket.sql": "{{ config(materialized='table') }} from {{ ref('clean') }}",
            "models/lonely.sql": "select {{ var('answer', 1) }} as n, '{{ target.name }}' as target",
            "tests/has_names.sql": "from {{ ref('basket') }} where name is null",
        }
    )
    return project


def test_each_command_runs_its_own_kind_of_node(shop):
    for command, names in {
        "seed": {"fruit"},
        "run": {"clean", "basket", "lonely"},
        "test": {"has_names"},
        "build": {"fruit", "clean", "basket", "lonely", "has_names"},
        "build --select +basket --exclude fruit": {"clean", "basket", "has_names"},
    }.items():
        shop.run(command)
        assert set(shop.statuses()) == names


def test_parse_ls_and_compile_build_nothing(shop):
    shop.run("parse")
    manifest = json.loads(shop.read("target/manifest.json"))
    assert manifest["nodes"]["model.shop.basket"]["depends_on"]["nodes"] == ["model.shop.clean"]
    for flags, names in {
        "-s tag:nightly+": ["basket", "clean", "has_names"],
        "-s lonely path:models/base": ["clean", "lonely"],
        "-s +basket,config.materialized:view": ["clean"],
        "--resource-type model --exclude clean+": ["lonely"],
    }.items():
        assert sorted(shop.run(f"ls --output name {flags}").stdout.split()) == names
    assert not (shop.root / "wh.duckdb").exists()
    shop.run("compile")
    assert shop.read("target/compiled/shop/models/basket.sql").strip() == 'from "wh"."analytics"."clean"'
    assert shop.relations() == {}


def test_empty_builds_the_columns_without_the_rows(shop):
    shop.run("seed")
    shop.run("run --empty")
    assert shop.columns("basket") == {"name": "VARCHAR"}
    assert shop.rows("basket") == []


def test_vars_and_target_come_from_flags_or_the_environment(shop):
    shop.write({"profiles.yml": profiles(prod={"schema": "{{ env_var('SHOP_SCHEMA') }}"})})
    shop.run("run -s lonely --vars '{answer: 42}' --target prod", env={"SHOP_SCHEMA": "live"})
    assert shop.query("from live.lonely") == [(42, "prod")]
    shop.run("run -s lonely", env={"DBT_TARGET": "prod", "SHOP_SCHEMA": "other"})
    assert shop.query("from other.lonely") == [(1, "prod")]
    shop.run("run -s lonely")
    assert shop.rows("lonely") == [(1, "dev")]


def test_the_project_and_the_profile_may_be_elsewhere(shop):
    shop.write({"profiles.yml": None, "keys/profiles.yml": profiles(dev={"path": str(shop.root / "wh.duckdb")})})
    shop.run("build --project-dir shop --profiles-dir shop/keys", cwd=shop.root.parent)
    assert shop.rows("basket") == [("fig",), ("plum",)]
    assert shop.statuses()["has_names"] == "pass"


def test_a_selection_of_nothing_warns_and_succeeds(shop):
    output = shop.run("run -s baskte").output
    assert "baskte" in output and "basket" in output


def test_retry_after_a_success_runs_nothing(shop):
    shop.run("build")
    shop.query("delete from analytics.basket")
    shop.run("retry")
    assert shop.rows("basket") == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("biuld", ["biuld", "build"]),
        ("run --ful-refresh", ["--full-refresh"]),
        ("run --target dve", ["dve", "dev"]),
        ("run --threads 0", ["--threads"]),
        ("run --vars '[1'", ["--vars"]),
        ("run --as-of yesterday", ["yesterday", "YYYY-MM-DD"]),
        ("run --event-time-start 2023-03-01", ["--event-time-end"]),
        ("run --event-time-start 2023-03-02 --event-time-end 2023-03-01", ["2023-03-01"]),
        ("run --project-dir seeds", ["dbt_project.yml"]),
        ("retry", ["run_results.json"]),
    ],
)
def test_a_command_that_cannot_start_exits_with_2(shop, command, words):
    output = shop.run(command, exit=2).output
    assert [word for word in words if word not in output] == []


def test_help_lists_a_commands_own_flags_first_and_each_flag_once(project):
    text = project.run("verify --help").stdout
    order = ["--fix /", "Selection:", "--exclude ", "Project:", "--threads", "Output and warnings:", "--quiet /"]
    assert sorted(order, key=text.index) == order
    assert {text.count(word) for word in order} == {1}
    assert "verify" in project.run("--help").stdout.partition("Commands that strate adds:")[2]


def test_help_imports_no_engine_parser_or_client(project):
    lines = project.run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    heavy = {"duckdb", "sqlglot", "jinja2", "yaml", "rich", "agate", "psycopg", "pyspark", "google", "snowflake"}
    assert "click" in imported and not imported & heavy

import json
import re
from pathlib import Path

import pytest

from strate.api import invoke
from strate.messages import DBT_NAMES, Code

CAUSES = {
    "NoNodesForSelectionCriteria": ({}, "-s m absent"),
    "NothingToDo": ({}, "--exclude m"),
    "UnusedResourceConfigPath": ({"dbt_project.yml": "{name: shop, profile: shop, seeds: {a: {+tags: b}}}"}, ""),
    "NoNodeForYamlKey": ({"models/p.yml": "models: [{name: absent}]"}, ""),
    "NodeNotFoundOrDisabled": ({"tests/t.sql": "from {{ ref('absent') }}"}, ""),
    "DuplicateYAMLKeysDeprecation": ({"models/p.yml": "version: 2\nversion: 2"}, ""),
    "LogTestResult": ({"tests/t.sql": "{{ config(severity='warn') }} select 1"}, ""),
}


@pytest.mark.parametrize("name", CAUSES)
def test_a_warning_fails_a_command_by_its_name(project, monkeypatch, capsys, name):
    files, flags = CAUSES[name]
    project.write({"models/m.sql": "select 1"} | files)
    monkeypatch.chdir(project.root)

    def succeeds(options: str) -> bool:
        return invoke(["build", *flags.split(), "--warn-error-options", options]).success

    assert succeeds(f"{{error: all, silence: [{name}]}}")
    assert "Warning" not in capsys.readouterr().out
    assert succeeds(f"{{error: all, warn: [{name}]}}")
    assert succeeds(f"{{error: [{', '.join(CAUSES.keys() - {name})}]}}")
    assert not succeeds(f"{{error: [{name}]}}")
    assert not succeeds("{error: all}")


WARNS = "{% do exceptions.warn('The key customer_id is repeated in the source') %} select 1 as x"


def test_a_warning_is_known_by_its_code_and_not_by_its_wording(project):
    project.write({"models/m.sql": WARNS})
    project.run("run --warn-error-options '{error: [DuplicateYAMLKeysDeprecation, repeated-key]}'")
    project.run("run --warn-error-options '{error: [template-warning]}'", exit=2)
    assert "[template-warning]" in project.run("run").output
    lines = map(json.loads, project.run("run --log-format json").stdout.splitlines())
    assert [line["info"]["code"] for line in lines if line["info"]["level"] == "warn"] == ["template-warning"]


def test_a_node_waives_a_warning_for_itself_alone(project):
    allow = "{{ config(meta={'strate': {'allow': ['template-warning', 'test-warning']}}) }}"
    project.write({"models/m.sql": allow + WARNS, "tests/t.sql": allow + "{{ config(severity='warn') }} select 1"})
    project.run("build --warn-error")
    project.write({"models/other.sql": WARNS})
    project.run("build --warn-error", exit=2)


def test_a_waiver_that_names_no_warning_is_refused(project):
    project.write({"models/m.sql": "{{ config(meta={'strate': {'allow': ['templat-warning']}}) }} select 1"})
    assert "template-warning" in project.run("run", exit=1).output


def test_the_manual_explains_every_code():
    docs = Path(__file__).parents[2] / "docs"
    warnings, rules = ((docs / name).read_text("utf-8") for name in ("warnings.md", "rules.md"))
    assert {*re.findall(r"(?m)^\| `([a-z-]+)`", warnings), *re.findall(r"(?m)^### (\S+)", rules)} == set(Code)
    assert all(f"`{name}`" in warnings for name in DBT_NAMES)


def test_a_command_that_fails_only_on_a_warning_says_so(project):
    project.write({"models/m.sql": "select 1"})
    assert "warnings that count as errors" in project.run("run --exclude m --warn-error", exit=1).output
    assert "has no key errors" in project.run("run --warn-error-options '{errors: all}'").output


def test_a_template_warning_that_is_an_error_fails_its_node_as_on_dbt(project):
    warns = f"{{% if execute %}}{WARNS}{{% endif %}}"
    project.write({"models/m.sql": warns, "models/child.sql": "from {{ ref('m') }}"})
    project.run("run --warn-error-options '{error: [JinjaLogWarning]}'", exit=1)
    assert (project.statuses(), project.relations()) == ({"m": "error", "child": "skipped"}, {})
    project.write({"models/m.sql": "{{ config(meta={'strate': {'allow': ['JinjaLogWarning']}}) }}" + warns})
    project.run("run --warn-error")

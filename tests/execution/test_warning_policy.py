import pytest

from strate.api import invoke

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

"""The parse cache: it gives what a cold parse gives, and parses only what a change reaches."""

import json
import os
import re
from random import Random

import pytest

import strate
from strate.api import invoke
from strate.project.cache import CACHE_FILE, STEPS_FILE, engine_version
from tests.harness import PROJECT_FILE, profiles
from tests.project.cache_project import ENVIRONMENT, FILES, FLAGS, macro, tagged


@pytest.fixture
def parse(project, monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code, its output and its manifest."""
    monkeypatch.chdir(project.root)

    def run(*arguments, command="parse"):
        file = project.root / "target/manifest.json"
        file.unlink(missing_ok=True)
        code = invoke([command, *arguments]).exit_code
        manifest = json.loads(file.read_text("utf-8")) | {"metadata": None} if file.exists() else None
        return code, "".join(capsys.readouterr()), manifest

    return run


@pytest.mark.parametrize("seed", range(int(os.environ.get("STRATE_TEST_CACHE_SEEDS", "4"))))
def test_after_any_edits_a_cached_parse_equals_a_cold_one(seed, project, parse, monkeypatch):
    def apply(state):
        project.write({name: state[name] for name in FILES if state[name] or (project.root / name).exists()})
        for name in ENVIRONMENT:
            monkeypatch.setenv(name, state[name]) if state[name] else monkeypatch.delenv(name, raising=False)
        return [word for name in FLAGS for word in state[name]]

    random, versions = Random(seed), FILES | ENVIRONMENT | FLAGS
    edits = [(name, version) for name in versions for version in versions[name]]
    valid, history, exit_codes = {name: versions[name][0] for name in versions}, [], []
    for _ in range(50):
        history.append(dict(random.sample(edits, random.choice((0, 1, 1, 2, 4)))))
        arguments = apply(valid | history[-1])
        cached = parse(*arguments)
        assert cached == parse(*arguments, "--no-partial-parse"), history
        exit_codes.append(cached[0])
        # The next round undoes edits that broke the project.
        valid |= {} if cached[0] else history[-1]
    assert exit_codes.count(0) > 30


def announcing(name, text=""):
    return f"{{% if not execute %}}{{{{ print('PARSING {name}') }}}}{{% endif %}} {text} select 1 as id"


def described(test="announces", description="The key."):
    return json.dumps({"models": [{"name": "plain", "description": description, "data_tests": [test]}]})


REACH = {
    "dbt_project.yml": PROJECT_FILE + "vars: {colour: red, size: 1}",
    "profiles.yml": profiles(prod={}),
    "macros/label.sql": macro("label", "{{ inner() }}") + macro("inner", "one") + macro("unused", "one"),
    "macros/announces.sql": "{% test announces(model, n=1) %}" + announcing("test") + "{% endtest %}",
    "models/plain.sql": announcing("plain"),
    "models/calls.sql": announcing("calls", "{{ label() }} {{ ref('plain') }}"),
    "models/dispatches.sql": announcing("dispatches", "{{ dbt.type_string() }}"),
    "models/marts/reads.sql": announcing("reads", "{{ var('colour') }} {{ env_var('SHOP_TIER', '') }}"),
    "models/settings.sql": announcing("settings", "{{ target.name }} {{ flags.FAIL_FAST }}"),
    "models/properties.yml": described(description="{{ doc('key') }}"),
    "models/docs.md": "{% docs key %}The key.{% enddocs %}",
}
EVERYTHING = "plain calls dispatches reads settings test"


@pytest.fixture
def parsed(project, parse):
    """Parses a project whose nodes say when they are parsed. Each call gives the names of those that were."""

    def names(*arguments, command="parse"):
        code, output, _ = parse(*arguments, command=command)
        assert code == 0, output
        return set(re.findall(r"PARSING (\w+)", output))

    project.write(REACH)
    assert names() == set(EVERYTHING.split())
    return names


@pytest.mark.parametrize(
    ("file", "text", "reached"),
    [
        ("models/plain.sql", announcing("plain", "-- edited\n"), "plain"),
        ("models/new.sql", announcing("new"), "new"),
        ("models/calls.sql", None, ""),
        ("macros/label.sql", REACH["macros/label.sql"].replace("one", "two", 1), "calls"),
        ("macros/label.sql", macro("inner", "one") + macro("label", "{{ inner() }}"), ""),
        ("macros/new.sql", macro("new", ""), ""),
        ("macros/new.sql", macro("duckdb__type_string", "text"), "dispatches"),
        ("macros/new.sql", macro("env_var", "", "name, default"), "reads"),
        ("macros/new.sql", macro("generate_schema_name", "all", "custom, node"), EVERYTHING),
        ("dbt_project.yml", PROJECT_FILE + "vars: {colour: blue, size: 1}", "reads"),
        ("dbt_project.yml", PROJECT_FILE + "vars: {colour: red, size: 2}", ""),
        ("dbt_project.yml", REACH["dbt_project.yml"] + "\nmodels: {shop: {marts: {+tags: [mart]}}}", "reads"),
        ("models/properties.yml", described(description="Another."), "plain"),
        ("models/properties.yml", described({"announces": {"n": 2}}, "{{ doc('key') }}"), "test"),
        ("models/docs.md", "{% docs key %}Another.{% enddocs %}", "plain"),
        ("models/more.md", "{% docs other %}Another.{% enddocs %}", ""),
    ],
)
def test_an_edit_parses_only_what_it_reaches(project, parsed, file, text, reached):
    project.write({file: text})
    assert parsed() == set(reached.split())
    assert parsed() == set()


def test_a_variable_or_a_flag_parses_only_what_reads_it(parsed, monkeypatch):
    monkeypatch.setenv("SHOP_OTHER", "1")
    assert parsed("--select", "plain", "--vars", "size: 3", command="ls") == set()
    monkeypatch.setenv("SHOP_TIER", "gold")
    assert parsed() == {"reads"}
    assert parsed("--target", "prod") == {"settings"}
    assert parsed("--target", "prod", "--fail-fast") == {"settings"}


@pytest.mark.parametrize("read", ["run_started_at", "invocation_id", "modules.datetime.date.today()", "[1] | random"])
def test_a_node_that_reads_the_clock_or_chance_is_always_parsed(project, parsed, read):
    project.write({"models/plain.sql": announcing("plain", f"{{{{ {read} }}}}")})
    assert [parsed(), parsed()] == [{"plain"}, {"plain"}]


def test_a_mended_error_parses_only_its_file(project, parse, parsed):
    project.write({"models/calls.sql": "{{ broken"})
    assert parse()[0] == 2
    project.write({"models/calls.sql": announcing("calls")})
    assert parsed() == {"calls"}


def test_another_version_of_strate_parses_everything(parsed, monkeypatch, request):
    request.addfinalizer(engine_version.cache_clear)
    monkeypatch.setattr(strate, "__version__", "999.0")
    engine_version.cache_clear()
    assert [parsed(), parsed()] == [set(EVERYTHING.split()), set()]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data.replace(b"plain", b"plane"), lambda data: b""]
)
def test_a_damaged_cache_is_rebuilt(project, parsed, damage):
    for name in (CACHE_FILE, STEPS_FILE):
        file = project.root / "target" / name
        file.write_bytes(damage(file.read_bytes()))
    assert [parsed(), parsed()] == [set(EVERYTHING.split()), set()]


def test_a_secret_is_not_cached_and_the_other_nodes_are(project, parsed, monkeypatch):
    secret = "hunter2-hunter2"
    monkeypatch.setenv("DBT_ENV_SECRET_TOKEN", secret)
    monkeypatch.setenv("SHOP_TOKEN", secret)
    project.write(
        {
            "models/copies.sql": announcing("copies", tagged("env_var('SHOP_TOKEN')")),
            "models/holds.sql": announcing("holds", f"-- {secret}\n"),
        }
    )
    assert [parsed(), parsed()] == [{"copies", "holds"}] * 2
    for name in (CACHE_FILE, STEPS_FILE):
        assert secret.encode() not in (project.root / "target" / name).read_bytes()

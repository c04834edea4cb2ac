"""Records what a released strate stores and offers. Run it with that release's Python, from this repository's root:

RELEASE/.venv/bin/python -m tests.releases.record NAME
"""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.execution.ledger.meter import days, install, model, on
from tests.harness import Project

FOLDER = Path(__file__).parent
MODELS = {
    "summed": model(detect_changes="checksum"),
    "counted": model(detect_changes="count", catch_up_days=2),
    "child": model("select * from {{ ref('counted') }}", size="week", detect_changes="count"),
}
QUESTIONS = [
    f"{command} --output json {on(day)}"
    for command in ("status", "status --scan", "plan", "plan --repair", f"plan --repair {days(2, 6)}")
    for day in (16, 19)
]


def make_history(project):
    """It leaves batches that are built, open, failed, missing, and stale by a parent, a count or a checksum."""
    install(project, **MODELS)
    project.run(f"run {on(6)}")
    project.run(f"run --select counted {days(2, 2)} {on(6)}")
    project.query("update raw.readings set watts = 'broken' where day(read_at) = 15")
    project.run(f"run {on(16)}", exit=1)
    project.query("""
        update raw.readings set watts = if(day(read_at) = 3, '7', '1');
        insert into raw.readings values ('2025-01-04 09:00', '1')
    """)


def answers(project):
    return {question: json.loads(project.run(question).stdout) for question in QUESTIONS}


def tables(project):
    names = project.query("select table_schema || '.' || table_name from information_schema.tables order by 1")
    return {
        name: {
            "columns": ", ".join(f"{column} {kind}" for column, kind, *_ in project.query(f"describe {name}")),
            "rows": project.query(f"select columns(*)::varchar from {name} order by all"),
        }
        for (name,) in names
    }


def key_paths(value, above=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, above)}
    items = value.items() if isinstance(value, dict) else ()
    return {path for key, item in items for path in (f"{above}.{key}", *key_paths(item, f"{above}.{key}"))}


def interface(project):
    """The names of all that a program can use: flags, variables, settings, attributes and the keys of JSON."""
    from strate import api
    from strate.project.settings import Settings
    from tests.docs.reference import commands

    names = {f"setting {name}" for name in Settings.__struct_fields__}
    for name, command in commands():
        for option in command.params:
            variables = [option.envvar] if isinstance(option.envvar, str) else option.envvar or ()
            names |= {f"flag {name} {word}" for word in (*option.opts, *option.secondary_opts, *variables)}
    with chdir(project.root):
        outcome = api.invoke(["run", "--quiet", *on(19).split()])
    for kind, value in (("Outcome", outcome), ("NodeResult", outcome.results[0])):
        names |= {f"attribute {kind}.{name}" for name in dir(value) if not name.startswith("_")}
    documents = {name: json.loads(project.read(f"target/{name}.json")) for name in ("run_results", "manifest")}
    documents["manifest"] = dict.fromkeys(documents["manifest"]) | {"nodes": [*documents["manifest"]["nodes"].values()]}
    documents["log"] = [json.loads(line) for line in project.run(f"run --log-format json {on(19)}").stdout.splitlines()]
    documents["verify"] = json.loads(project.run(f"verify --output json {on(19)}", exit=1).stdout)
    return names | {f"key {name}{path}" for name, document in documents.items() for path in key_paths(document)}


def main(name):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        make_history(project)
        record = {"tables": tables(project), "answers": answers(project), "interface": sorted(interface(project))}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])

"""The manual's commands run and print what it shows, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import reference
from tests.harness import PATIENCE_SECONDS
from tests.offline import OFFLINE_ENV

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]
IN_THE_SHOP = (
    *("audit", "dry-runs", "functions", "fusion", "ledger", "microbatch", "plan-and-port", "pull-requests"),
    *("python-models", "scheduling", "site", "skipping", "verify", "watermarks"),
)
# Each page that has commands to try, and the folder that its reader is in.
WALKED = {
    "README.md": ".",
    "docs/getting-started.md": ".",
    **{f"docs/{name}.md": "examples/shop" for name in IN_THE_SHOP},
    "docs/rehearsal.md": "examples/rehearsal",
    "docs/rules.md": "examples/rehearsal",
    "examples/shop/README.md": "examples/shop",
    "examples/rehearsal/README.md": "examples/rehearsal",
}
# `.ci/run` and `.ci/check-package` are what runs these.
INSTALLS_OR_TESTS = re.compile(r"pip install|pytest|benchmarks")
MARK = "=== next command"


def blocks(page, kinds):
    return re.findall(rf"^```({kinds})\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def steps(page):
    """Each command, with the lines of its output that the page shows."""
    for kind, text in blocks(page, "sh|console"):
        if kind == "sh":
            found = [(command[0], []) for command in re.finditer(r"(?s:cat [^\n]*<<'END'.*?\nEND)|.+", text)]
        else:
            found = [(lines[0], lines[1:]) for lines in map(str.splitlines, re.split(r"(?m)^\$ ", text)[1:])]
        yield from (step for step in found if not INSTALLS_OR_TESTS.search(step[0]))


def timeless(line):
    return re.sub(r"\d+\.\d+s\b", "", line).rstrip()


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("target", "*.duckdb"))
    return tmp_path


def execute(command, folder):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DBT_", "STRATE_"))}
    env = inherited | OFFLINE_ENV | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.run(command, cwd=folder, env=env, timeout=PATIENCE_SECONDS, **pipes)


@pytest.mark.parametrize("name", WALKED)
def test_the_commands_of_a_page_run_in_order(name, clone):
    walked = list(steps(ROOT / name))
    script = "".join(f'{command}\necho "{MARK} $?"\n' for command, _ in walked)
    parts = re.split(rf"{MARK} (\d+)\n", execute(["bash", "-c", script], clone / WALKED[name]).stdout)
    assert walked
    for (command, shown), output, code in zip(walked, parts[:-1:2], parts[1::2], strict=True):
        assert int(code) == ("# exits 1" in command), f"{command}\n{output}"
        assert set(map(timeless, shown)) <= set(map(timeless, output.splitlines())), f"{command}\n{output}"


def test_the_python_example_runs(clone):
    [(_, program)] = blocks(ROOT / "docs/python.md", "python")
    finished = execute([sys.executable, "-c", program], clone)
    assert (finished.returncode, "model.shop.sessions success" in finished.stdout) == (0, True), finished.stdout


def test_no_page_has_commands_that_are_not_run():
    assert {page.relative_to(ROOT).as_posix() for page in PAGES if any(steps(page))} == WALKED.keys()
    unrun = (line for page in PAGES for _, text in blocks(page, "text") for line in text.splitlines())
    assert [line for line in unrun if re.match(r"\$ |strate ", line)] == []


def test_every_command_named_in_the_text_takes_the_flags_that_it_is_shown_with():
    known = dict(reference.commands())
    for page in PAGES:
        for line in re.findall(r"`strate ([a-z][^`]*)`", page.read_text("utf-8")):
            words = shlex.split(line)
            command = known.get(" ".join(words[:2])) or known[words[0]]
            taken = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
            assert {word for word in words if word.startswith("--")} <= taken, f"{page.name}: {line}"


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run: python -m tests.docs.reference"


def test_the_shell_completes_commands_and_flags(tmp_path):
    def completions(line):
        words = f"COMP_WORDS={shlex.quote(line)} COMP_CWORD={len(line.split()) - 1}"
        return execute(["bash", "-c", f"{words} _STRATE_COMPLETE=bash_complete strate"], tmp_path).stdout.split()

    assert completions("strate ver") == ["plain,verify"]
    assert completions("strate run --select a b --rep") == ["plain,--repair"]

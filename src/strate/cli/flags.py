"""The flags, in the groups that commands share."""

import re
from collections.abc import Sequence
from copy import copy
from typing import Any

import click

_RESOURCE_TYPES = (
    *("model", "seed", "snapshot", "test", "unit_test", "source", "analysis", "exposure", "metric"),
    *("semantic_model", "saved_query", "function", "all", "default"),
)
# They tune parts of dbt that strate does not have.
_INERT_SWITCHES = (
    *("static-parser", "use-experimental-parser", "populate-cache", "cache-selected-only", "partial-parse-file-diff"),
    *("send-anonymous-usage-stats", "use-colors-file", "macro-debugging", "log-cache-events", "use-fast-test-edges"),
    *("show-resource-report", "single-threaded", "show-all-deprecations", "inject-ephemeral-ctes"),
    *("export-saved-queries", "include-saved-query"),
)
_INERT_VALUES = ("printer-width", "log-file-max-bytes", "partial-parse-file-path")


class Greedy(click.Option):
    """Takes every word up to the next flag, as dbt's --select does."""


def spread(arguments: Sequence[str], parameters: Sequence[click.Parameter]) -> list[str]:
    """Repeat a greedy flag before each of its words, which is the form that click reads."""
    greedy = {name for parameter in parameters if isinstance(parameter, Greedy) for name in parameter.opts}
    words: list[str] = []
    flag = None
    for word in arguments:
        if word.startswith("-"):
            flag = word if word in greedy else None
        elif flag and words[-1] != flag:
            words.append(flag)
        words.append(word)
    return words


def _resource_types(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    """One argument may hold several, with spaces between them."""
    choice = click.Choice(_RESOURCE_TYPES, case_sensitive=False)
    return tuple(choice.convert(word, parameter, context) for word in " ".join(given).split())


def _mapping(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from strate.errors import StrateError
    from strate.project.yaml_text import parse_yaml

    try:
        return {str(key): value for key, value in parse_yaml(text, parameter.opts[0]).items()}
    except StrateError as error:
        raise click.BadParameter(f"{error.cause} Write it like '{{key: value}}'.") from None


def _byte_count(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    size = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([KMGTP])(I?))?B?", (text or "0").strip().upper(), re.ASCII)
    if not size:
        raise click.BadParameter(f"'{text}' is not a size. Write it like 500000, 50GB or 1.5TiB.")
    unit = (1024 if size[3] else 1000) ** " KMGTP".index(size[2] or " ")
    return None if text is None else int(float(size[1]) * unit)


def value(
    names: str, text: str, *, env: bool = True, kind: type[click.Option] = click.Option, **settings: Any
) -> click.Option:
    declarations = names.split()
    name = declarations[0].lstrip("-").partition("/")[0].replace("-", "_").upper()
    settings.setdefault("default", None)
    return kind(declarations, help=text, envvar=[f"DBT_ENGINE_{name}", f"DBT_{name}"] if env else None, **settings)


def switch(name: str, text: str, *short: str, **settings: Any) -> click.Option:
    return value(" ".join((f"--{name}/--no-{name}", *short)), text, **settings)


def words(names: str, text: str, **settings: Any) -> click.Option:
    return value(names, text, kind=Greedy, multiple=True, **settings)


def unlisted(*options: click.Option, acts: bool = True) -> list[click.Option]:
    """Copies that the help leaves out and no variable sets. dbt takes its global flags in every place."""
    copies = list(map(copy, options))
    for option in copies:
        option.hidden, option.envvar, option.expose_value = True, None, acts
    return copies


def output(*formats: str) -> click.Option:
    return value("--output", "The format of the output.", type=click.Choice(formats), env=False)


INERT = [
    *(switch(name, "", hidden=True, expose_value=False) for name in _INERT_SWITCHES),
    *(value(f"--{name}", "", hidden=True, expose_value=False) for name in _INERT_VALUES),
]
CONSOLE = [
    switch("quiet", "Print only errors, and the output of commands such as ls.", "-q"),
    switch("debug", "Also print every SQL statement.", "-d"),
    switch("print", "Show what templates print().", hidden=True),
    switch("use-colors", "Colour the output on a terminal.", hidden=True),
    value(
        "--log-format",
        "Plain lines, or one JSON object a line.",
        type=click.Choice(["text", "json", "default", "debug"]),
    ),
    value(
        "--log-level",
        "Print only messages of this level and above.",
        type=click.Choice(["debug", "info", "warn", "error", "none"]),
    ),
    value("--log-path", "A folder in which to keep strate.log, with every statement.", metavar="DIR"),
    value(
        "--log-format-file",
        "The format of the log file. With json, dbt.log is written too, by default in logs/.",
        type=click.Choice(["text", "json", "default", "debug"], case_sensitive=False),
    ),
    value(
        "--log-level-file",
        "Keep only messages of this level and above in the log file.",
        type=click.Choice(["debug", "info", "warn", "error", "none"], case_sensitive=False),
    ),
    switch("warn-error", "Fail on warnings."),
    value(
        "--warn-error-options", "Warnings to fail on or to silence, by their codes.", callback=_mapping, metavar="YAML"
    ),
    switch("fail-fast", "Stop at the first failure.", "-x"),
    switch("partial-parse", "Use the parse cache (default)."),
    switch("version-check", "Honour require-dbt-version (default)."),
    switch("write-json", "Write manifest.json and the other artifacts (default)."),
    value("--record-timing-info -r", "", hidden=True, env=False),
    switch("upload-to-artifacts-ingest-api", "", hidden=True),
    value("--sqlparse", "", hidden=True, expose_value=False),
    *INERT,
]
TARGET = [value("--profile", "The profile, if not the project's own."), value("--target -t", "The profile's target.")]
PROJECT = [
    value("--project-dir", "The folder of dbt_project.yml.", metavar="DIR"),
    value("--profiles-dir", "The folder of profiles.yml. Default: here, ~/.dbt, the project.", metavar="DIR"),
    *TARGET,
    value("--target-path", "Where compiled SQL and artifacts go.", metavar="DIR"),
    value("--vars", "Variables, as YAML.", callback=_mapping, env=False, metavar="YAML"),
    value("--threads", "How many models and batches run at once.", type=click.IntRange(1, 1000), env=False),
    value("--local", "Run a cloud warehouse's project on this DuckDB file instead.", env=False, metavar="FILE"),
    value(
        "--local-sources", "With --local: a folder of CSV and Parquet files for the sources.", env=False, metavar="DIR"
    ),
    value("--as-of", "Run as if it were this time, such as 2025-03-01T06:00.", env=False, metavar="TIME"),
    *CONSOLE,
]
STATE = [
    value("--state", "An earlier run's target folder, to compare with.", metavar="DIR"),
    switch("defer", "If a parent is not built here, read the table of the run in --state."),
    value("--defer-state", "The earlier run to defer to, if not --state.", metavar="DIR"),
    switch("favor-state", "Defer even to parents that exist here."),
]
INDIRECT_SELECTION = value(
    "--indirect-selection",
    "Which tests are selected along with a node.",
    type=click.Choice(["eager", "cautious", "buildable", "empty"]),
)
GLOBAL = [*CONSOLE, *unlisted(*TARGET, *STATE, INDIRECT_SELECTION)]
"""These may also stand before the command."""
WITHOUT_SELECTION = [*PROJECT, *unlisted(*STATE, INDIRECT_SELECTION, acts=False)]
SELECTION = [
    words("--select -s --models --model -m select", "The nodes to include.", env=False, metavar="SELECTOR..."),
    words("--exclude", "The nodes to leave out.", env=False, metavar="SELECTOR..."),
    value("--selector", "A selector of selectors.yml.", env=False),
    INDIRECT_SELECTION,
    *STATE,
    *PROJECT,
]
RESOURCES = [
    words(
        "--resource-types --resource-type",
        "Only these kinds of node.",
        callback=_resource_types,
        metavar="KIND...",
    ),
    words(
        "--exclude-resource-types --exclude-resource-type",
        "Not these kinds.",
        callback=_resource_types,
        metavar="KIND...",
    ),
]
FULL_REFRESH = switch("full-refresh", "Rebuild incremental models and seeds from nothing.", "-f")
EMPTY = switch("empty", "Only check the SQL, by reading no rows. Views and tables are left empty.")
WINDOW = [
    value("--event-time-start", "The start of the period to work on, such as 2025-01-01.", metavar="TIME"),
    value("--event-time-end", "The end of that period. It is not included.", metavar="TIME"),
]
FUSE = switch("fuse", "Run consecutive batches as one statement where that is safe (default).", env=False)
LOCK_TIMEOUT = value(
    "--lock-timeout",
    "How long to wait for a table that another run or a reader has locked (default: 120, or 10 for a DuckDB file).",
    type=click.IntRange(0),
    env=False,
    metavar="SECONDS",
)
SKIP_UNCHANGED = switch(
    "skip-unchanged", "Skip the nodes whose inputs are unchanged, and rebuild only a table's changed days."
)
BATCHES = [
    SKIP_UNCHANGED,
    FULL_REFRESH,
    EMPTY,
    *WINDOW,
    value("--sample", """Read only the parents' latest rows, such as "3 days"."""),
    FUSE,
    value(
        "--repair",
        "Also search all of history for late, changed and missing rows, and load them.",
        is_flag=True,
        env=False,
    ),
    LOCK_TIMEOUT,
    value(
        "--max-bytes",
        "Refuse to start if the plan would read more, such as 50GB.",
        callback=_byte_count,
        env=False,
        metavar="SIZE",
    ),
]
AUDIT = switch("audit", "Test each table before its new rows are published, and hold them back if a test fails.")
STORE_FAILURES = switch("store-failures", "Keep each test's failing rows in a table.")
SHOW = value("--show", "Print a sample of each seed.", is_flag=True, env=False)
INLINE = value("--inline", "SQL to use instead of a node.", env=False, metavar="SQL")
INTROSPECT = switch("introspect", "Let templates query the warehouse (default).")
ARGS = value("--args", "The macro's arguments, as YAML.", callback=_mapping, env=False, metavar="YAML")
IGNORE_COLUMNS = words("--ignore-columns", "Columns not to compare, such as load times.", env=False, metavar="NAME...")

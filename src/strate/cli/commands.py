"""The commands and the flags that each takes."""

from collections.abc import Sequence
from typing import Any

import click

from strate import DBT_VERSION, __version__
from strate.cli import flags
from strate.cli.flags import BATCHES, PROJECT, RESOURCES, SELECTION, WITHOUT_SELECTION, output, switch, value, words
from strate.cli.help import write_commands, write_options
from strate.commands.outcome import Outcome

_TYPED = click.core.ParameterSource.COMMANDLINE


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, flags.spread(args, self.params))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_options(ctx, formatter)


class _Program(click.Group):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_commands(self, formatter)
        write_options(ctx, formatter)


def _command(
    name: str, text: str, parameters: Sequence[click.Parameter], which: str | None = None, **settings: Any
) -> click.Command:
    def call(**given: Any) -> Outcome:
        from strate.cli.driver import drive

        own = click.get_current_context()
        root = own.find_root()
        # A flag before the command counts for more than a variable.
        typed = {key: found for key, found in given.items() if own.get_parameter_source(key) is _TYPED}
        sources = (given, root.params, typed)
        chosen = {key: found for source in sources for key, found in source.items() if found not in (None, ())}
        command_line, keeps_answer = root.obj
        return drive(chosen | {"which": which or name, "invocation_command": command_line}, keeps_answer=keeps_answer)

    return _Command(name, callback=call, params=list(parameters), help=text, **settings)


_LIST = [
    output("selector", "name", "path", "json"),
    words("--output-keys", "The keys of --output json.", env=False),
    words("--models --model -m", "Like --select, but lists only models.", env=False, metavar="SELECTOR..."),
    words("--select -s", "The nodes to include.", env=False, metavar="SELECTOR..."),
    *RESOURCES,
    *SELECTION[1:],
]
_RENDERING = [flags.INLINE, output("text", "json"), flags.FULL_REFRESH, flags.INTROSPECT, *flags.WINDOW, *SELECTION]
_FRESHNESS = [
    value("--output -o output_path", "Where to write sources.json instead.", env=False, metavar="FILE"),
    *SELECTION,
]
_REPORT = [output("text", "json"), *flags.WINDOW, *SELECTION]
_COMMANDS = [
    _command(
        "build",
        "Build and test seeds, models and snapshots, parents first.",
        [flags.AUDIT, *BATCHES, flags.STORE_FAILURES, flags.SHOW, *RESOURCES, *SELECTION],
    ),
    _command("run", "Build models.", [*BATCHES, *SELECTION]),
    _command("seed", "Load CSV files as tables.", [flags.SKIP_UNCHANGED, flags.FULL_REFRESH, flags.SHOW, *SELECTION]),
    _command(
        "snapshot",
        "Add the latest changes to the snapshots.",
        [flags.SKIP_UNCHANGED, flags.EMPTY, flags.LOCK_TIMEOUT, *SELECTION],
    ),
    _command(
        "test", "Run data tests and unit tests.", [flags.SKIP_UNCHANGED, flags.STORE_FAILURES, *RESOURCES, *SELECTION]
    ),
    _command(
        "retry",
        "Run the nodes that the last command failed or skipped.",
        [
            flags.STATE[0],
            flags.FUSE,
            flags.LOCK_TIMEOUT,
            *PROJECT,
            *flags.unlisted(flags.FULL_REFRESH, *flags.STATE[1:], flags.INDIRECT_SELECTION),
        ],
    ),
    _command("compile", "Write each node's SQL to target/compiled.", [flags.EMPTY, *_RENDERING]),
    _command(
        "show",
        "Print the first rows of a node's query.",
        [
            value("--limit", "How many rows to print (default: 5). -1 prints all.", type=int, env=False),
            value("--inline-direct", "SQL to send as it is, without reading the models.", env=False, metavar="SQL"),
            *_RENDERING,
        ],
    ),
    _command(
        "plan",
        "Show what `run` would build and read. It changes nothing.",
        [
            output("text", "json"),
            value(
                "--price-per-tib",
                "What a tebibyte costs on BigQuery, in dollars (default: 6.25).",
                type=click.FloatRange(0),
                env=False,
            ),
            *BATCHES,
            *SELECTION,
        ],
    ),
    _command(
        "check",
        "Find incremental models that lose rows or read too much.",
        [output("text", "json", "github"), *SELECTION],
    ),
    _command(
        "port",
        "Translate incremental configs for another warehouse.",
        [
            value("--to", "The other warehouse, as `type:` names it.", env=False, required=True, metavar="WAREHOUSE"),
            value("--write", "Edit the files, not just show the difference.", is_flag=True, env=False),
            output("text", "json"),
            *SELECTION,
        ],
    ),
    _command(
        "status",
        "Show what is missing or late in each incremental model.",
        [
            value(
                "--scan", "Also read the inputs, to find late rows that no run has seen yet.", is_flag=True, env=False
            ),
            value(
                "--html",
                "Also write the project's site to this file, opened at these models.",
                env=False,
                metavar="FILE",
            ),
            *_REPORT,
        ],
    ),
    _command(
        "verify",
        "Compare each incremental table with its query.",
        [
            flags.IGNORE_COLUMNS,
            switch("fix", "Write the rows and columns that differ, here and in the models downstream.", env=False),
            switch("delete", "With --fix: also remove the rows that the query no longer gives.", env=False),
            flags.LOCK_TIMEOUT,
            *_REPORT,
        ],
    ),
    _command(
        "clone",
        "Copy tables from the target whose manifest is in --state.",
        [
            switch("full-refresh", "Replace the tables that already exist.", "-f"),
            flags.LOCK_TIMEOUT,
            *RESOURCES,
            *SELECTION,
        ],
    ),
    _command(
        "diff",
        "Compare rows with another target, whose manifest is in --state.",
        [
            words("--key", "The columns that identify a row.", env=False, metavar="NAME..."),
            flags.IGNORE_COLUMNS,
            output("text", "json", "markdown"),
            *flags.WINDOW,
            *RESOURCES,
            *SELECTION,
        ],
    ),
    _command("parse", "Read the project and write its manifest.", WITHOUT_SELECTION),
    _command("ls", "List the selected nodes.", _LIST, "list"),
    _command("list", "List the selected nodes.", _LIST, hidden=True),
    _command(
        "run-operation",
        "Run a macro.",
        [click.Argument(["macro"]), flags.ARGS, *flags.STATE, *PROJECT, *flags.unlisted(flags.INDIRECT_SELECTION)],
    ),
    _command(
        "deps",
        "Install the project's packages.",
        [
            value("--upgrade", "Ignore the lock file.", is_flag=True, env=False),
            value("--lock", "Only write the lock file.", is_flag=True, env=False),
            value("--add-package", "First add this package to the list.", env=False, metavar="NAME@VERSION"),
            value(
                "--source",
                "Where the added package is (default: hub).",
                type=click.Choice(["hub", "git", "local"]),
                env=False,
            ),
            *WITHOUT_SELECTION,
        ],
    ),
    _command(
        "debug",
        "Check the project, the profile and the connection.",
        [
            value("--connection", "Check only the profile and the connection.", is_flag=True, env=False),
            value("--config-dir", "Only print the folder of profiles.yml.", is_flag=True, env=False),
            *WITHOUT_SELECTION,
        ],
    ),
    _command(
        "clean",
        "Delete the folders in clean-targets.",
        [switch("clean-project-files-only", "Refuse folders outside the project (default)."), *WITHOUT_SELECTION],
    ),
    _command(
        "init",
        "Start a project on DuckDB.",
        [
            click.Argument(["project_name"]),
            value("--skip-profile-setup -s", "Write no profiles.yml.", is_flag=True, env=False),
            *flags.CONSOLE,
        ],
    ),
    click.Group(
        "source",
        [
            _command("freshness", "Check how recently each source was loaded.", _FRESHNESS),
            _command("snapshot-freshness", "The older name of freshness.", _FRESHNESS, "freshness", hidden=True),
        ],
        help="`source freshness` checks how recently sources were loaded.",
    ),
    click.Group(
        "docs",
        [
            _command(
                "generate",
                "Write the project's site, manifest.json and catalog.json.",
                [
                    switch("compile", "Compile too (default).", env=False),
                    value("--empty-catalog", "Read nothing from the warehouse.", is_flag=True, env=False),
                    value("--static", "Also write the site as static_index.html.", is_flag=True, env=False),
                    *SELECTION,
                ],
            ),
            _command(
                "serve",
                "Show the site in a browser.",
                [
                    value("--port", "The port to listen on (default: 8080).", type=click.IntRange(0, 65535), env=False),
                    value("--host", "The address to listen on (default: 127.0.0.1).", env=False),
                    switch("browser", "Open the site in a browser (default).", env=False),
                    *WITHOUT_SELECTION,
                ],
            ),
        ],
        help="`docs generate` writes the site, and `docs serve` shows it.",
    ),
]
STRATE = click.version_option(f"{__version__} (for dbt {DBT_VERSION} projects)", "--version", "-V", prog_name="strate")(
    _Program(
        "strate",
        _COMMANDS,
        params=list(flags.GLOBAL),
        help="Runs dbt projects, and makes their incremental models correct, cheap and fast."
        " `strate COMMAND --help` lists a command's flags.",
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
)


def run_command_line(arguments: list[str], *, keeps_answer: bool = False) -> Outcome:
    try:
        outcome = STRATE.main(
            arguments, "strate", standalone_mode=False, obj=(" ".join(("strate", *arguments)), keeps_answer)
        )
    except click.ClickException as error:
        error.show()
        return Outcome(2, error=error.format_message())
    except click.Abort:
        return Outcome(2, error="Interrupted.")
    return outcome if isinstance(outcome, Outcome) else Outcome(outcome or 0)

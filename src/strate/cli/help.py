"""Lays out --help in sections, so that what is particular to a command comes first."""

from collections.abc import Sequence

import click

from strate.cli import flags

_SHARED = {"Output and warnings": flags.CONSOLE, "Project": flags.PROJECT, "Selection": flags.SELECTION}
"""A flag is listed under the first of these that has it."""
_OWN_COMMANDS = ("status", "check", "plan", "verify", "diff", "port")


def write_options(context: click.Context, formatter: click.HelpFormatter) -> None:
    sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *reversed(_SHARED))}
    for parameter in context.command.get_params(context):
        if row := parameter.get_help_record(context):
            titles = (title for title, shared in _SHARED.items() if parameter in shared)
            sections[next(titles, "Options")].append(row)
    for title, rows in sections.items():
        _write(formatter, title, rows)


def write_commands(group: click.Group, formatter: click.HelpFormatter) -> None:
    rows = [(name, command.help or "") for name, command in group.commands.items() if not command.hidden]
    _write(formatter, "Commands, as in dbt", [row for row in rows if row[0] not in _OWN_COMMANDS])
    _write(formatter, "Commands that strate adds", [row for row in rows if row[0] in _OWN_COMMANDS])


def _write(formatter: click.HelpFormatter, title: str, rows: Sequence[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)

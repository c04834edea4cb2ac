"""`status`. It reads and prints one model at a time, so that its memory does not grow with the project."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from strate.commands.context import Context
from strate.commands.options import StatusOptions
from strate.commands.outcome import Outcome
from strate.commands.selection import MODELS, select
from strate.execution.inspecting.status import AnyStatus, read_status
from strate.reporting import calendars
from strate.reporting.console import Console
from strate.reporting.dbt_runs import note_dbt_run

_SPOOLED_BYTES = 2**24


def status(context: Context) -> Outcome:
    options, console, nodes = context.options(StatusOptions), context.console, select(context, MODELS)
    documents: list[dict[str, Any]] = []

    def remembered(statuses: Iterable[AnyStatus]) -> Iterator[AnyStatus]:
        for found in statuses:
            if context.keeps_answer:
                documents.append(found.document())
            yield found

    with context.executor(nodes) as executor:
        read = partial(read_status, executor, scan=options.scan)
        statuses: Iterable[AnyStatus] = remembered(read(node) for node in nodes if node.materialized == "incremental")
        if options.html:
            from strate.reporting.site.facts import read_facts
            from strate.reporting.site.page import write_site

            statuses = list(statuses)
            note_dbt_run(context.project.workspace)
            others = context.project.of_type("seed", "snapshot")
            write_site(
                context.project,
                read_facts(executor, [*nodes, *others], statuses),
                Path(options.html),
                start="/incremental",
            )
            context.log.info(f"Wrote {options.html}")
        if console.options.output == "json":
            _print_json(console, statuses)
        else:
            for text in calendars.drawn(statuses, console.painted):
                console.answer(text)
    return Outcome(answer={"models": documents})


def _print_json(console: Console, statuses: Iterable[AnyStatus]) -> None:
    """The models wait in a file, so that an error leaves no half of a document."""
    with SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
        for found in statuses:
            spool.write(msgspec.json.encode(found.document()) + b"\n")
        spool.seek(0)
        console.answer('{"models":[', end="")
        for index, line in enumerate(spool):
            console.answer(("," if index else "") + line.decode().rstrip(), end="")
        console.answer("]}")

"""Takes dbt's last run into the history, since it writes the same tables and the same run_results.json."""

from datetime import datetime
from typing import Any

import msgspec

from strate.execution.events import Status
from strate.project.workspace import Workspace
from strate.reporting.history import Entry, Run, RunHistory, row_flags

_BUILDING = ("build", "run", "seed", "snapshot", "test")


class _Step(msgspec.Struct):
    started_at: datetime | None = None


class _Result(msgspec.Struct):
    unique_id: str
    status: Status
    execution_time: float
    timing: list[_Step]
    message: str | None = None
    adapter_response: dict[str, Any] = {}


class _Metadata(msgspec.Struct):
    invocation_id: str
    generated_at: datetime


class _Document(msgspec.Struct):
    metadata: _Metadata
    args: dict[str, Any]
    results: msgspec.Raw


def note_dbt_run(workspace: Workspace) -> None:
    """Call it before run_results.json is replaced."""
    try:
        file = workspace.root_project.target_path / "run_results.json"
        document = msgspec.json.decode(file.read_bytes(), type=_Document)
        arguments = document.args
        if arguments.get("which") not in _BUILDING or not str(arguments.get("invocation_command")).startswith("dbt"):
            return
        results = msgspec.json.decode(document.results, type=list[_Result])
    except (OSError, msgspec.DecodeError):
        return
    # dbt does not name a default target. It is this command's only if this command names none either.
    if not (
        target := arguments.get("target") or (not workspace.invocation.arguments["target"] and workspace.target.name)
    ):
        return
    ended = document.metadata.generated_at
    starts = [next((step.started_at for step in result.timing if step.started_at), ended) for result in results]
    first, is_dry = min(starts, default=ended), bool(arguments.get("empty") or arguments.get("sample"))
    entries = [
        _entry(result, (start - first).total_seconds(), is_dry=is_dry)
        for result, start in zip(results, starts, strict=True)
        if not is_dry or result.unique_id.startswith("model.")
    ]
    run = Run(int(first.timestamp()), target, arguments["which"], entries, row_flags(arguments))
    RunHistory(workspace).add_foreign(msgspec.structs.replace(run, id=document.metadata.invocation_id))


def _entry(result: _Result, start: float, *, is_dry: bool) -> Entry:
    if is_dry:
        return Entry(result.unique_id, Status.SKIPPED, message="dbt had --empty or --sample, so it may lack rows.")
    rows = result.adapter_response.get("rows_affected")
    rows = rows if isinstance(rows, int) and rows >= 0 else None
    return Entry(
        result.unique_id, result.status, round(start, 3), round(result.execution_time, 3), rows, result.message
    )

"""target/run_history.jsonl: a line for each run, from which the site knows the last results and their times."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from strate.execution.events import HELD_BACK, NodeResult, Status
from strate.project.stored import replace_file
from strate.project.workspace import Workspace

RUNS_KEPT = 30
_TIDIED_ABOVE_BYTES = 2**24
_LONGEST_MESSAGE = 2000


class Entry(msgspec.Struct, frozen=True, array_like=True):
    unique_id: str
    status: Status
    start: float
    """In seconds after the run's first node started."""
    seconds: float
    rows: int | None
    message: str | None
    is_held_back: bool

    @property
    def is_skipped_test(self) -> bool:
        """Such a test keeps its last verdict."""
        return self.status is Status.SKIPPED and self.unique_id.startswith(("test.", "unit_test."))


class Run(msgspec.Struct, frozen=True):
    at: int
    """The run's clock, in seconds since 1970."""
    target: str
    command: str
    entries: list[Entry]


class PastResult(NamedTuple):
    runs_ago: int
    at: int
    entry: Entry


class RunHistory:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._file = workspace, workspace.root_project.target_path / "run_history.jsonl"
        self._target = workspace.target.name + " --local" * bool(workspace.invocation.arguments["local"])

    def add(self, results: Sequence[NodeResult]) -> None:
        """A run has not failed just because it could not be noted here."""
        invocation, first = self._workspace.invocation, min(result.started_at for result in results)
        entries = [
            Entry(
                invocation.mask(result.unique_id),
                result.status,
                round((result.started_at - first).total_seconds(), 3),
                round(result.execution_time, 3),
                result.rows,
                result.message and invocation.mask(result.message)[:_LONGEST_MESSAGE],
                bool(result.facts.get(HELD_BACK)),
            )
            for result in results
        ]
        run = Run(int(invocation.started_at.timestamp()), self._target, invocation.arguments["which"], entries)
        with suppress(OSError, UnicodeEncodeError):
            with self._file.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(run))
                size = file.tell()
            if size > _TIDIED_ABOVE_BYTES:
                replace_file(self._file, b"\n".join(map(msgspec.json.encode, reversed(list(_needed(self._file))))))

    def runs(self) -> list[Run]:
        """Those of this target, newest first."""
        return [run for run in _needed(self._file) if run.target == self._target]


def results_by_node(runs: Sequence[Run]) -> dict[str, list[PastResult]]:
    """Newest first, as the runs are."""
    results = defaultdict(list)
    for runs_ago, run in enumerate(runs):
        for entry in run.entries:
            if not entry.is_skipped_test:
                results[entry.unique_id].append(PastResult(runs_ago, run.at, entry))
    return dict(results)


def _needed(file: Path) -> Iterator[Run]:
    """Newest first, with the last runs of each node and the last result of each test. A damaged line is passed over."""
    seen: Counter[tuple[str, str, bool]] = Counter()
    for line in reversed(file.read_bytes().splitlines() if file.is_file() else []):
        try:
            run = msgspec.json.decode(line, type=Run)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
        entries = []
        for entry in run.entries:
            # A test's skips are counted apart, so that they do not push out its last verdict.
            key = run.target, entry.unique_id, entry.is_skipped_test
            if (newer := seen[key]) < _kept(entry):
                seen[key] += 1
                # Only a node's last message is shown, and messages would be most of the file.
                entries.append(msgspec.structs.replace(entry, message=None) if newer else entry)
        if entries:
            yield msgspec.structs.replace(run, entries=entries)


def _kept(entry: Entry) -> int:
    return 1 if entry.unique_id.startswith(("test.", "unit_test.", "operation.")) else RUNS_KEPT

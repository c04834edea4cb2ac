"""target/run_history.jsonl: a line for each run, from which the site knows the last results and their times."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from strate.execution.events import HELD_BACK, NodeResult, Status
from strate.messages import Code
from strate.project.nodes import REFERABLE, Node
from strate.project.stored import replace_file
from strate.project.workspace import Workspace
from strate.warning_policy import Treatment, WarningPolicy

RUNS_KEPT = 30
COMPARED = "verify."
"""Before a model's id, it names what `verify` found."""
# The ledger itself says what needs repair.
_ABOUT_ROWS = (
    *(Code.LARGE_LOSS, Code.NARROWED_VALUES, Code.DUPLICATE_KEYS, Code.SEED_LAYOUT, Code.SEED_VALUES),
    *(Code.HISTORY_KEPT, Code.ERASES_EXPIRED, Code.ROWS_OUTSIDE_BATCH, Code.ROWS_OUTSIDE_REFRESH, Code.LATER_BATCHES),
    *(Code.WATCH_FAILED, Code.BUILT_ON_DRY_RUN, Code.VIEWS_DROPPED),
)
_TIDIED_ABOVE_BYTES = 2**24
_LONGEST_MESSAGE = 2000


class Entry(msgspec.Struct, frozen=True, array_like=True):
    unique_id: str
    status: Status
    start: float = 0
    """In seconds after the run's first node started."""
    seconds: float = 0
    rows: int | None = None
    message: str | None = None
    is_held_back: bool = False
    warnings: tuple[str, ...] = ()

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
    flags: list[str] = []
    is_finished: bool = True
    """If not, its entries are the nodes that it set out to build."""
    id: str | None = None
    """Only for a run of dbt."""


class PastResult(NamedTuple):
    runs_ago: int
    at: int
    entry: Entry
    flags: Sequence[str]


class RunHistory:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._file = workspace, workspace.root_project.target_path / "run_history.jsonl"
        self._target = workspace.target.name + " --local" * bool(workspace.invocation.arguments["local"])

    def begin(self, nodes: Iterable[Node]) -> None:
        """A run that is killed leaves only this line."""
        built = (node for node in nodes if node.resource_type in REFERABLE and not node.is_ephemeral)
        self._add_own([Entry(node.unique_id, Status.SKIPPED) for node in built], is_finished=False)

    def add(self, results: Sequence[NodeResult], policy: WarningPolicy) -> None:
        first = min(result.started_at for result in results)
        shown = {code for code in _ABOUT_ROWS if policy.treatment(code) is not Treatment.SILENCE}
        self._add_own(
            [
                Entry(
                    result.unique_id,
                    result.status,
                    round((result.started_at - first).total_seconds(), 3),
                    round(result.execution_time, 3),
                    result.rows,
                    result.message,
                    bool(result.facts.get(HELD_BACK)),
                    tuple(dict.fromkeys(warning.text for warning in result.warnings if warning.code in shown)),
                )
                for result in results
            ]
        )

    def add_comparisons(self, entries: Iterable[Entry]) -> None:
        self._add_own([replace(entry, unique_id=COMPARED + entry.unique_id) for entry in entries])

    def add_foreign(self, run: Run) -> None:
        """Another program's, which is found again until its file is replaced."""
        with suppress(OSError):
            if not (self._file.is_file() and msgspec.json.encode(run.id) in self._file.read_bytes()):
                self._add(run)

    def runs(self) -> list[Run]:
        """Those of this target, newest first."""
        return [run for run in _needed(self._file) if run.target == self._target]

    def _add_own(self, entries: list[Entry], *, is_finished: bool = True) -> None:
        invocation = self._workspace.invocation
        at, command = int(invocation.started_at.timestamp()), invocation.arguments["which"]
        self._add(Run(at, self._target, command, entries, row_flags(invocation.arguments), is_finished))

    def _add(self, run: Run) -> None:
        """A run has not failed just because it could not be noted here."""
        mask = self._workspace.invocation.mask

        def masked(entry: Entry) -> Entry:
            message, *warnings = (mask(text)[:_LONGEST_MESSAGE] for text in (entry.message or "", *entry.warnings))
            return replace(entry, unique_id=mask(entry.unique_id), message=message or None, warnings=tuple(warnings))

        if not run.entries:
            return
        with suppress(OSError, UnicodeEncodeError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(replace(run, entries=list(map(masked, run.entries)))))
                size = file.tell()
            if size > _TIDIED_ABOVE_BYTES and run.is_finished:
                replace_file(self._file, b"\n".join(map(msgspec.json.encode, reversed(list(_needed(self._file))))))


def row_flags(arguments: Mapping[str, Any]) -> list[str]:
    """The flags of a command that decide which rows it publishes."""
    flags = []
    for name in ("audit", "warn_error", "full_refresh", "repair", "event_time_start", "event_time_end"):
        if value := arguments.get(name):
            flags += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return flags


def results_by_node(runs: Sequence[Run]) -> dict[str, list[PastResult]]:
    """Newest first, as the runs are."""
    results = defaultdict(list)
    for runs_ago, run in enumerate(runs):
        for entry in run.entries:
            if run.is_finished and not entry.is_skipped_test:
                results[entry.unique_id].append(PastResult(runs_ago, run.at, entry, run.flags))
    return dict(results)


def _needed(file: Path) -> Iterator[Run]:
    """Newest first, with the last runs of each node and the last result of each test. A damaged line is passed over."""
    seen: Counter[tuple[str, str, bool]] = Counter()
    begun: set[tuple[str, str, bool]] = set()
    for line in reversed(file.read_bytes().splitlines() if file.is_file() else []):
        try:
            run = msgspec.json.decode(line, type=Run)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
        entries = []
        for entry in run.entries:
            # A test's skips are counted apart, so that they do not push out its last verdict.
            key = run.target, entry.unique_id, entry.is_skipped_test
            if not run.is_finished:
                entries += [] if seen[key] or key in begun else [entry]
                begun.add(key)
            elif (newer := seen[key]) < _kept(entry):
                seen[key] += 1
                # Only a node's last message is shown, and messages would be most of the file.
                entries.append(replace(entry, message=None, warnings=()) if newer else entry)
        if entries:
            yield replace(run, entries=entries)


def _kept(entry: Entry) -> int:
    return 1 if entry.unique_id.startswith(("test.", "unit_test.", "operation.", COMPARED)) else RUNS_KEPT

"""What a command is given once the project is read."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from strate.backends.backend import Backend
from strate.backends.client import Connector
from strate.cancellation import Cancellation
from strate.commands.options import (
    BudgetOptions,
    BuildOptions,
    ProjectOptions,
    QueryOptions,
    RowOptions,
    StateOptions,
    read_options,
)
from strate.commands.outcome import Outcome
from strate.commands.time_flags import requested_window, sample_window
from strate.errors import StrateError
from strate.execution.events import NodeResult
from strate.execution.executor import Executor
from strate.execution.inputs import InputRules
from strate.execution.threads import Threads
from strate.messages import Log
from strate.planning.request import Request, Resumption
from strate.project.nodes import Node, Project
from strate.project.selection.state import State
from strate.reporting.artifacts import Artifacts
from strate.reporting.console import Console
from strate.reporting.dbt_runs import note_dbt_run
from strate.reporting.history import RunHistory

_Options = TypeVar("_Options", bound=msgspec.Struct)


@dataclass(frozen=True)
class Context:
    project: Project
    backend: Backend
    console: Console
    cancellation: Cancellation
    keeps_answer: bool
    """Whether a program will read `Outcome.answer`, so that it must be kept in memory however large."""
    retried: Mapping[str, Resumption | None] = field(default_factory=dict)
    """On a retry, the nodes that did not succeed."""

    def __post_init__(self) -> None:
        settings, state = self.options(ProjectOptions), self.options(StateOptions)
        if settings.local_sources and not settings.local:
            raise StrateError("--local-sources goes with --local.", hint="Name the DuckDB file to rehearse on.")
        if state.defer and not (state.defer_state or state.state):
            raise StrateError("--defer needs an earlier run's manifest.", hint="Pass its folder as --state.")

    def options(self, group: type[_Options]) -> _Options:
        return read_options(group, self.project.workspace.invocation.arguments)

    @property
    def log(self) -> Log:
        return Log(self.console, is_error=self.console.policy.fails)

    @cached_property
    def artifacts(self) -> Artifacts:
        return Artifacts(self.project, is_wanted=self.options(ProjectOptions).write_json)

    @cached_property
    def state(self) -> State | None:
        folder = self.options(StateOptions).state
        return State(self.project, folder) if folder else None

    def history(self) -> RunHistory | None:
        """To add to. It has dbt's last run, if that came after strate's."""
        if not self.options(ProjectOptions).write_json:
            return None
        note_dbt_run(self.project.workspace)
        return RunHistory(self.project.workspace)

    def other_state(self, needed_by: str) -> State:
        """The run whose tables stand in for this one's, or are compared with them."""
        folder = self.options(StateOptions).defer_state
        if not (state := State(self.project, folder) if folder else self.state):
            raise StrateError(f"{needed_by} needs an earlier run's manifest.", hint="Pass its folder as --state.")
        return state.load()

    @contextmanager
    def executor(
        self,
        nodes: Sequence[Node],
        *,
        builds: bool = False,
        inlines_unbuilt: bool = False,
        operates: bool = False,
        built_here: Collection[str] = (),
    ) -> Iterator[Executor]:
        """Unless it `builds`, the SQL is only looked at, so a parent need not exist.

        Unless it builds or `operates`, templates may not change rows.
        """
        settings, state, workspace = self.options(ProjectOptions), self.options(StateOptions), self.project.workspace
        request = self.request
        rules = InputRules(
            self.other_state("--defer") if state.defer else None,
            state.favor_state,
            request.window if request.is_sample else None,
            inlines_unbuilt,
            tolerates_unbuilt=not builds,
            built_here=built_here,
        )
        threads = Threads(workspace.target.threads, self.console, self.cancellation, fail_fast=settings.fail_fast)
        resumptions = {unique_id: found for unique_id, found in self.retried.items() if found}
        executor = Executor(
            self.project,
            nodes,
            self.backend,
            self._connector,
            threads,
            self.log,
            request,
            rules,
            resumptions,
            only_looks=not (builds or operates),
            introspects=self.options(QueryOptions).introspect,
        )
        with closing(executor):
            yield executor

    def report(
        self,
        work: Callable[[], list[NodeResult]],
        write: Callable[[Sequence[NodeResult], float], None] | None = None,
        *,
        always_sums_up: bool = True,
    ) -> Outcome:
        """Do the work, sum it up, and write run_results.json or what `write` writes instead."""
        state, root = self.options(StateOptions), self.project.workspace.root_project
        earlier = (root.state_folder(name).resolve() for name in (state.state, state.defer_state) if name)
        # Cosmos reads the manifest when the first result is logged. One that stands for an earlier run must stay.
        if self.console.structured and root.target_path.resolve() not in earlier:
            self.artifacts.write_manifest()
        started = time.monotonic()
        results = work()
        seconds, failed = time.monotonic() - started, any(result.failed for result in results)
        fails_fast = failed and self.options(ProjectOptions).fail_fast
        if results and (failed or always_sums_up):
            self.console.summary(results, seconds, was_stopped=self.cancellation.is_cancelled and not fails_fast)
        (write or self.artifacts.write_run_results)(results, seconds)
        self.artifacts.write_manifest(results)
        return Outcome(int(failed), results)

    def answer(self, document: dict[str, Any], text: Callable[[], str], *, failed: bool = False) -> Outcome:
        as_json = self.console.options.output == "json"
        self.console.answer(msgspec.json.encode(document, enc_hook=str).decode() if as_json else text())
        return Outcome(int(failed), answer=document)

    @cached_property
    def request(self) -> Request:
        settings, rows = self.options(ProjectOptions), self.options(RowOptions)
        now = self.project.workspace.invocation.started_at
        sample = sample_window(rows.sample, now)
        return Request(
            now,
            has_fixed_clock=bool(settings.as_of),
            window=sample or requested_window(rows.event_time_start, rows.event_time_end),
            is_sample=bool(sample),
            full_refresh=rows.full_refresh,
            repair=rows.repair,
            empty=rows.empty,
            fuse=rows.fuse,
            store_failures=rows.store_failures,
            skip_unchanged=rows.skip_unchanged,
            audit=rows.audit,
            may_pay_to_look=self.options(BudgetOptions).max_bytes is None,
            uses_caches=settings.partial_parse,
        )

    def _connector(self) -> Connector:
        settings, target = self.options(ProjectOptions), self.project.workspace.target
        connector = self._rehearsal(settings.local) if settings.local else self.backend.client(target)
        waits = self.options(BuildOptions)
        connector.lock_timeout, connector.file_timeout = waits.lock_timeout, waits.file_timeout
        return connector

    def _rehearsal(self, file: str) -> Connector:
        from strate.backends.rehearsal.client import RehearsalConnector

        database, sources = self.project.workspace.target.database, self.options(ProjectOptions).local_sources
        return RehearsalConnector(self.backend, database, self.project.nodes.values(), file, sources, self.log)

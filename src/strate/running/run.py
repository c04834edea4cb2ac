"""What all the work of one command shares."""

import threading
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from strate.backends import backend_named
from strate.backends.client import Connector, Returned
from strate.errors import StrateError, unwritable
from strate.messages import Code, Log
from strate.project import manifest
from strate.project.node_context import shared_members
from strate.project.nodes import Node, Project
from strate.project.selection.state import State
from strate.running.catalog import Catalog
from strate.running.events import Emit
from strate.running.moments import requested_window, sample_window
from strate.running.options import Options
from strate.running.session import Session


class Run:
    def __init__(
        self, project: Project, options: Options, now: datetime, emit: Emit, earlier: Mapping[str, Any]
    ) -> None:
        self.project = project
        self.workspace = project.workspace
        self.options = options
        self.now = now
        self.emit = emit
        self.log = Log(emit)
        self.earlier = earlier
        """On a retry, the results that are being retried, by node."""
        self.warehouse = backend_named(self.workspace.dialect.name, rehearsed=bool(options.local))
        if options.local_sources and not options.local:
            raise StrateError("--local-sources goes with --local.", hint="Name the DuckDB file to rehearse on.")
        self.threads = self.workspace.target.threads
        self.sample = sample_window(options, now)
        self.window = self.sample or requested_window(options)
        self.state = State(project, Path(options.state)) if options.state else None
        self.deferred = State(project, Path(options.defer_state)) if options.defer_state else self.state
        if options.defer and not self.deferred:
            raise StrateError("--defer needs an earlier run's manifest.", hint="Pass its folder as --state.")
        self.selected: dict[str, Node] = {}
        self.cancelled = threading.Event()
        self.pool = ThreadPoolExecutor(self.threads, thread_name_prefix="Thread")
        self.members = shared_members(self.workspace, self.log)
        self.book_lock = threading.RLock()
        """Held while one of strate's own tables is made or read."""
        self._known: dict[Hashable, Any] = {}
        self._catalog = Catalog()
        self._sessions: dict[int, Session] = {}
        self._connector: Connector | None = None
        self._lock = threading.Lock()

    def once(self, key: Hashable, work: Callable[[], Returned]) -> Returned:
        """What is worked out once for the run, such as an ephemeral model's SQL."""
        if key not in self._known:
            self._known[key] = work()
        known: Returned = self._known[key]
        return known

    @cached_property
    def graph(self) -> dict[str, Any]:
        return manifest.graph(self.project)

    @property
    def session(self) -> Session:
        """This thread's."""
        thread = threading.get_ident()
        if thread not in self._sessions:
            self._sessions[thread] = self.new_session(self.cancelled)
        return self._sessions[thread]

    def new_session(self, cancelled: threading.Event) -> Session:
        with self._lock:
            if self._connector is None:
                self._connector = self._new_connector()
                for warning in self._connector.warnings:
                    self.log.warn(Code.IGNORED_SETTING, warning)
        return Session(self.warehouse, self._connector, self._catalog, self.emit, cancelled)

    def _new_connector(self) -> Connector:
        if not self.options.local:
            return self.warehouse.client(self.workspace.target)
        from strate.backends.rehearsal.client import RehearsalConnector

        database, nodes = self.workspace.target.database, self.project.nodes.values()
        return RehearsalConnector(
            self.warehouse, database, nodes, self.options.local, self.options.local_sources, self.log
        )

    def fully_refreshes(self, node: Node) -> bool:
        configured = node.config.get("full_refresh")
        return self.options.full_refresh if configured is None else bool(configured)

    def cancel(self) -> None:
        self.cancelled.set()
        for session in list(self._sessions.values()):
            session.cancel()

    def save_sql(self, folder: str, node: Node, sql: str, batch: str | None = None) -> None:
        """Keep a node's SQL under target/compiled or target/run, where dbt keeps it."""
        file = self.workspace.root_project.target_path / folder / compiled_path(node)
        if batch:
            file = file.with_suffix("") / f"{file.stem}_{batch}.sql"
        try:
            self.once(file.parent, lambda: file.parent.mkdir(parents=True, exist_ok=True))
            file.write_text(self.workspace.invocation.mask(sql), "utf-8")
        except OSError as error:
            if folder == "compiled":
                raise unwritable(file, error) from None
            # The statements have taken effect. If the node failed now, `retry` would apply them again.
            self.log.warn(Code.UNWRITABLE_FILE, str(unwritable(file, error)))

    def close(self) -> None:
        self.pool.shutdown()
        for session in self._sessions.values():
            session.close()
        if self._connector:
            self._connector.close()


def compiled_path(node: Node) -> str:
    own_file = node.original_file_path.rpartition("/")[2] == node.path.rpartition("/")[2]
    parts = f"{node.package_name}/{node.original_file_path}{'' if own_file else '/' + node.path}".split("/")
    return "/".join(part for part in parts if part not in ("..", "."))

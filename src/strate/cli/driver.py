"""Takes a command from its flags to its outcome: reads the project, calls the handler, and reports."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from strate.backends import backend_named
from strate.cli import handlers
from strate.cli.outcome import Outcome
from strate.errors import StrateError, unexpected
from strate.messages import Level, Log, Message
from strate.project.cache import load_project
from strate.project.files import is_utf8
from strate.project.masking import Mask
from strate.project.package import PROJECT_FILE
from strate.project.workspace import Invocation, RootProject, Workspace
from strate.reporting.artifacts import Artifacts
from strate.reporting.console import Console
from strate.running.moments import clock
from strate.running.options import Options
from strate.running.run import Run
from strate.running.warning_policy import treatment, unknown_errors

_PROJECT_FLAGS = ("fail_fast", "warn_error", "warn_error_options", "partial_parse", "version_check", "write_json")


def drive(given: dict[str, Any]) -> Outcome:
    options, mask, invocation_id = Options(**given), Mask(os.environ), str(uuid4())
    with closing(Console(options, mask, invocation_id)) as console:
        try:
            if not is_utf8(options.invocation_command):
                raise StrateError("The command line is not UTF-8 text.", hint="Set the terminal to UTF-8.")
            if options.log_path:
                console.open_log(Path(options.log_path))
            return _Driver(options, set(given), console, mask, invocation_id).outcome()
        except KeyboardInterrupt:
            text = "Interrupted."
        except (StrateError, OSError) as error:
            text = str(error)
        except Exception as error:
            from traceback import format_exc

            console(Message(Level.DEBUG, format_exc()))
            text = unexpected(error)
        console(Message(Level.ERROR, text))
        return Outcome(2, error=mask(text))


class _Driver:
    def __init__(self, options: Options, given: set[str], console: Console, mask: Mask, invocation_id: str) -> None:
        self._options, self._given, self._console, self._mask, self._id = options, given, console, mask, invocation_id
        self._log = Log(console)
        self._interrupted = False

    def outcome(self) -> Outcome:
        if self._options.which == "init":
            return handlers.init(self._options, self._log)
        root_project = self._root_project()
        earlier: dict[str, Any] = {}
        if self._options.which == "retry":
            from strate.running.retrying import retried_command

            self._options, earlier = retried_command(
                self._options, Path(self._options.state or root_project.target_path)
            )
            if not earlier:
                self._log.info("Nothing to retry.")
                return Outcome()
            root_project = self._root_project()
        if self._adopt_project_flags(root_project):
            root_project = self._root_project()
        options = self._options
        if options.which in handlers.WITHOUT_PROFILE:
            return handlers.WITHOUT_PROFILE[options.which](root_project, options, self._log)
        workspace = Workspace(root_project, lambda name: backend_named(name, rehearsed=bool(options.local)).dialect)
        project = load_project(workspace, use_cache=options.partial_parse)
        for warning in project.parsed.warnings:
            self._console(warning)
        if self._warned_fatally():
            raise StrateError("Reading the project gave warnings that count as errors.")
        with (
            closing(Run(project, options, root_project.invocation.started_at, self._console, earlier)) as run,
            self._signals(run),
        ):
            outcome = handlers.HANDLERS[options.which](run, self._console, Artifacts(project, options))
        if self._interrupted:
            outcome.exit_code = 2
        elif self._warned_fatally():
            outcome.exit_code = outcome.exit_code or 1
        return outcome

    def _warned_fatally(self) -> bool:
        return any(treatment(self._options, warning.code) == "error" for warning in self._console.warnings)

    def _root_project(self) -> RootProject:
        options = self._options
        folders = {
            name: Path(path)
            for name in ("project_dir", "profiles_dir", "target_path")
            if (path := getattr(options, name))
        }
        invocation = Invocation(
            self._id,
            clock(options),
            dict(os.environ),
            msgspec.structs.asdict(options),
            self._log,
            self._mask,
            profile=options.profile,
            target=options.target,
            threads=options.threads,
            variables=options.vars,
            version_check=options.version_check,
            needs_credentials=not options.local and options.which not in ("check", "port"),
            **folders,
        )
        return RootProject(invocation)

    def _adopt_project_flags(self, root_project: RootProject) -> bool:
        """`flags:` in dbt_project.yml fills in what the command line leaves open."""
        configured = root_project.setting("flags")
        adopted = [
            name
            for name in _PROJECT_FLAGS
            if isinstance(configured, dict) and configured.get(name) is not None and name not in self._given
        ]
        for name in adopted:
            try:
                value = msgspec.convert(configured[name], type(getattr(self._options, name)), strict=False)
            except msgspec.ValidationError as error:
                raise StrateError(f"flags.{name} is not valid: {error}.", path=PROJECT_FILE) from None
            setattr(self._options, name, value)
        if unknown := unknown_errors(self._options):
            self._log.info(f"warn_error_options has no effect on {', '.join(unknown)}, which strate does not give.")
        return bool(adopted)

    @contextmanager
    def _signals(self, run: Run) -> Iterator[None]:
        """A signal cancels the statements and lets the run end in order, so that its results are written."""

        def stop() -> None:
            run.cancel()
            self._log.info("Stopping. A second signal ends strate at once.")

        def interrupt(number: int, _: Any) -> None:
            if self._interrupted:
                os._exit(128 + number)
            self._interrupted = True
            threading.Thread(target=stop).start()

        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, interrupt) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

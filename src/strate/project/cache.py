"""The parse cache. It is used only while everything that the parse read is unchanged."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

import strate
from strate.project.inventory import SourceFile, project_files
from strate.project.nodes import Parsed, Project
from strate.project.stored import load_stored, store
from strate.project.workspace import Workspace

CACHE_FILE = "strate_parse.msgpack"
_FLAG_NAMES = {"flags", "invocation_args_dict"}


class _Cached(msgspec.Struct):
    key: str
    environment: dict[str, str | None]
    arguments: str | None
    """The command's flags, if a template read them."""
    parsed: Parsed


def load_project(workspace: Workspace, *, use_cache: bool = True) -> Project:
    files = project_files(workspace)
    file, key = workspace.root_project.target_path / CACHE_FILE, _key(workspace, files)
    environment, arguments = workspace.root_project.environment, _digest(workspace.invocation.arguments)
    cached = load_stored(file, _Cached) if use_cache else None
    if (
        cached
        and cached.key == key
        and cached.arguments in (None, arguments)
        and all(environment.variables.get(name) == value for name, value in cached.environment.items())
    ):
        return Project(workspace, cached.parsed)

    from strate.project.parsing.parser import parse

    project, volatile_reads = parse(workspace, files)
    # A template that reads the clock may parse differently a moment later.
    if use_cache and volatile_reads <= _FLAG_NAMES:
        fresh = _Cached(key, environment.read, arguments if volatile_reads else None, project.parsed)
        store(file, fresh, workspace.invocation.mask)
    return project


def _key(workspace: Workspace, files: list[SourceFile]) -> str:
    return _digest(
        engine_version(),
        workspace.target.for_templates(),
        workspace.invocation.variables,
        [(package.prefix, package.settings, package.unrendered) for package in workspace.packages.values()],
        [(file.kind, file.package.name, file.folder, file.path, file.text) for file in files],
    )


@cache
def engine_version() -> tuple[str, int]:
    """The release, and the time of the last edit for those who run from a checkout."""
    edited = 0
    with suppress(OSError, ValueError):
        package = Path(strate.__file__).parent
        if package.parent.name == "src":
            edited = max(file.stat().st_mtime_ns for file in package.rglob("*.*") if file.suffix != ".pyc")
    return strate.__version__, edited


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()

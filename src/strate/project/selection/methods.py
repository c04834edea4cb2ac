"""dbt's selection methods: each turns a value into a test of one node."""

from collections.abc import Callable
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from strate.errors import StrateError, nearest
from strate.messages import Warn
from strate.project.nodes import TESTS, Node, Project
from strate.project.selection.changes import CHANGES
from strate.project.selection.state import State, read_artifact
from strate.project.values import aware, listed

Test = Callable[[Node], Any]
_NAMED = ("exposure", "metric", "semantic_model", "saved_query", "unit_test")
_NEVER = datetime.min.replace(tzinfo=UTC)
RESOURCE_TYPES = ("model", "seed", "snapshot", "test", "source", "analysis", "function", *_NAMED)


class Methods:
    def __init__(self, project: Project, state: State | None, warn: Warn) -> None:
        self._project, self._warn = project, warn
        self._given_state = state

    def test_for(self, method: str, value: str) -> Test:
        name, _, key = method.partition(".")
        if name == "config":
            return lambda node: _config_matches(node.config, key.split("."), value)
        if name in _NAMED:
            return lambda node: node.resource_type == name and _ends_with([node.package_name, node.name], value)
        known = [attribute.removeprefix("by_") for attribute in dir(self) if attribute.startswith("by_")]
        if name not in known:
            names = sorted({*known, *_NAMED, "config"} - {"all"})
            raise StrateError(
                f"'{name}' is not a selection method.", hint=nearest(name, names) or f"Use one of {', '.join(names)}."
            )
        test: Test = getattr(self, f"by_{name}")(value)
        return test

    def by_all(self, value: str) -> Test:
        return lambda node: True

    def by_fqn(self, value: str) -> Test:
        def test(node: Node) -> bool:
            with_or_without_package = (node.fqn, node.fqn[1:])
            return any(_fqn_matches(node, fqn, value) for fqn in with_or_without_package)

        return lambda node: node.resource_type != "source" and test(node)

    def by_tag(self, value: str) -> Test:
        return lambda node: any(fnmatchcase(tag, value) for tag in node.tags)

    def by_group(self, value: str) -> Test:
        return lambda node: fnmatchcase(node.config.get("group") or "", value) and node.config.get("group")

    def by_access(self, value: str) -> Test:
        return lambda node: node.config.get("access") == value

    def by_package(self, value: str) -> Test:
        return lambda node: fnmatchcase(
            node.package_name, self._project.workspace.root.name if value == "this" else value
        )

    def by_resource_type(self, value: str) -> Test:
        _one_of("resource_type", value, RESOURCE_TYPES)
        return lambda node: node.resource_type == value

    def by_source(self, value: str) -> Test:
        pattern = value if "." in value else f"{value}.*"

        def test(node: Node) -> bool:
            return _ends_with([node.package_name, node.details["source_name"], node.name], pattern)

        return lambda node: node.resource_type == "source" and test(node)

    def by_path(self, value: str) -> Test:
        root = self._project.workspace.root.root
        pattern = value.replace("\\", "/").removeprefix(f"{root}/").rstrip("/")
        try:
            found = {PurePosixPath(path.relative_to(root).as_posix()) for path in root.glob(pattern)}
        except (ValueError, NotImplementedError, IndexError, OSError):
            raise StrateError(
                f"'{value}' is not a path inside the project.", hint="Write it like models/staging."
            ) from None

        def test(node: Node) -> bool:
            own = PurePosixPath(node.original_file_path)
            return not found.isdisjoint((own, *own.parents, PurePosixPath((node.patch_path or "-").split("://")[-1])))

        return test

    def by_file(self, value: str) -> Test:
        def test(node: Node) -> bool:
            file = PurePosixPath(node.original_file_path)
            return fnmatchcase(file.name, value) or fnmatchcase(file.stem, value)

        return test

    def by_test_name(self, value: str) -> Test:
        def name_of(node: Node) -> Any:
            return node.details.get("test_metadata", {}).get("name", node.name)

        return lambda node: node.resource_type in TESTS and fnmatchcase(name_of(node), value)

    def by_test_type(self, value: str) -> Test:
        _one_of("test_type", value, ("generic", "schema", "singular", "data", "unit"))
        if value in ("unit", "data"):
            return lambda node: node.resource_type == ("unit_test" if value == "unit" else "test")
        return lambda node: node.resource_type == "test" and ("test_metadata" in node.details) != (value == "singular")

    def by_version(self, value: str) -> Test:
        from strate.project.parsing.properties import version_order

        def standing(node: Node) -> str:
            if node.version is None:
                return "none"
            own, latest = version_order(node.version), version_order(node.details["latest_version"])
            return "latest" if own == latest else "old" if own < latest else "prerelease"

        _one_of("version", value, ("latest", "prerelease", "old", "none"))
        return lambda node: node.resource_type == "model" and standing(node) == value

    def by_state(self, value: str) -> Test:
        _one_of("state", value, ("new", "old", "modified", "unmodified", *(f"modified.{change}" for change in CHANGES)))
        state = self._state("state")
        if value in ("new", "old"):
            return lambda node: (state.previous(node) is None) == (value == "new")
        aspects = tuple(value.split(".")[1:]) or CHANGES
        if "contract" in aspects:
            state.check_contracts(self._warn)
        return lambda node: state.changed(node, aspects) != (value == "unmodified")

    def by_result(self, value: str) -> Test:
        results = read_artifact(self._state("result").folder / "run_results.json", "result:").get("results", ())
        found = {result["unique_id"] for result in results if result["status"] == value}
        return lambda node: node.unique_id in found

    def by_source_status(self, value: str) -> Test:
        _one_of("source_status", value, ("fresher",))
        before = _load_times(self._state("source_status").folder)
        now = _load_times(self._project.workspace.root_project.target_path)
        return lambda node: now.get(node.unique_id, _NEVER) > before.get(node.unique_id, _NEVER)

    def _state(self, method: str) -> State:
        if self._given_state is None:
            raise StrateError(
                f"The {method}: selector needs an earlier run to compare with.",
                hint="Pass its target folder as --state.",
            )
        return self._given_state


def _load_times(folder: Path) -> dict[str, datetime]:
    results = read_artifact(folder / "sources.json", "source_status:").get("results", ())
    measured = (result for result in results if result.get("max_loaded_at"))
    return {result["unique_id"]: aware(datetime.fromisoformat(result["max_loaded_at"])) for result in measured}


def _one_of(method: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise StrateError(f"{method}:{value} is not known.", hint=f"Use one of {', '.join(allowed)}.")


def _ends_with(names: list[str], pattern: str) -> bool:
    parts = pattern.split(".")
    return len(parts) <= len(names) and all(map(fnmatchcase, names[-len(parts) :], parts))


def _fqn_matches(node: Node, fqn: list[str], value: str) -> bool:
    versioned = node.resource_type == "model" and node.version is not None
    if fnmatchcase(node.name, value) or (versioned and value in (node.label, node.label.replace(".", "_", 1))):
        return True
    own, wanted = ".".join(fqn).split("."), value.split(".")
    for index, part in enumerate(wanted):
        if index >= len(own):
            return False
        if any(mark in part for mark in "*?[]"):
            return fnmatchcase(".".join(own[index:]), ".".join(wanted[index:]))
        if own[index] != part:
            return False
    return True


def _config_matches(value: Any, keys: list[str], wanted: str) -> bool:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    loosely = isinstance(value, bool) or keys == ["severity"]
    return any(str(item).lower() == wanted.lower() if loosely else str(item) == wanted for item in listed(value))

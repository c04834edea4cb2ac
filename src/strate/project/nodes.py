"""A parsed project: its nodes and the edges between them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from strate.errors import StrateError, nearest
from strate.messages import DBT_NAMES, StrateWarning
from strate.project.values import listed
from strate.project.workspace import Workspace
from strate.templating.library import Library, Macro
from strate.templating.relation import EPHEMERAL_PREFIX, Policy, Relation

REFERABLE = ("model", "seed", "snapshot")
TESTS = ("test", "unit_test")
UNSTORED = ("view", "ephemeral")
"""The materializations that keep no rows, so that a reader gets those of their parents."""
_SELECTOR_SIGN = re.compile(r"[\s,:@+*/\\\[\]]")
_EXPLICIT_OVERRIDES = "require_explicit_package_overrides_for_builtin_materializations"


class Ref(msgspec.Struct, frozen=True):
    name: str
    package: str | None = None
    version: str | int | float | None = None


class Node(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Any resource. What only one kind has is in `details`, under its name in dbt's manifest."""

    unique_id: str
    resource_type: str
    package_name: str
    name: str
    path: str
    original_file_path: str
    file: str
    """The path from the project's folder, for messages."""
    fqn: list[str]
    line: int = 1
    """Where the code starts in the file; 0 if it is made from YAML."""
    raw_code: str = ""
    language: str = "sql"
    checksum: str = ""
    config: dict[str, Any] = {}
    unrendered_config: dict[str, Any] = {}
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    tags: list[str] = []
    description: str = ""
    doc_blocks: list[str] = []
    columns: dict[str, dict[str, Any]] = {}
    patch_path: str | None = None
    refs: list[Ref] = []
    sources: list[tuple[str, str]] = []
    metrics: list[list[str]] = []
    functions: list[Ref] = []
    depends_on: list[str] = []
    macros: list[str] = []
    asks_incremental: bool = False
    """Whether its own code calls is_incremental()."""
    details: dict[str, Any] = {}

    @property
    def materialized(self) -> str:
        return str(self.config.get("materialized", ""))

    @property
    def enabled(self) -> bool:
        return bool(self.config.get("enabled", True))

    @property
    def is_empty(self) -> bool:
        """A file with nothing in it yet, which is listed and never run."""
        return self.resource_type in ("model", "test", "analysis") and not self.raw_code

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def is_python_model(self) -> bool:
        return self.language == "python" and self.resource_type == "model"

    @property
    def is_microbatch(self) -> bool:
        is_batched = self.materialized == "incremental" and self.config.get("incremental_strategy") == "microbatch"
        return is_batched and not self.is_python_model

    @property
    def stores_failures(self) -> bool:
        return self.resource_type == "test" and bool(self.config.get("store_failures"))

    @property
    def has_relation(self) -> bool:
        return (self.resource_type in (*REFERABLE, "source") and not self.is_ephemeral) or self.stores_failures

    @property
    def event_time(self) -> str | None:
        return self.config.get("event_time") or None

    @property
    def waived(self) -> list[str]:
        """The codes of the warnings that `meta.strate.allow` waives."""
        settings = (self.config.get("meta") or {}).get("strate")
        names = listed(settings.get("allow")) if isinstance(settings, dict) else []
        return [DBT_NAMES.get(str(name), name) for name in names]

    @property
    def constraints(self) -> list[dict[str, Any]]:
        """A model's own, and then each of its columns'."""
        if self.resource_type != "model":
            return []
        return [*self.details.get("constraints", ()), *(c for col in self.columns.values() for c in col["constraints"])]

    @property
    def version(self) -> Any:
        return self.details.get("version")

    @property
    def label(self) -> str:
        if self.resource_type == "source":
            return f"{self.details['source_name']}.{self.name}"
        return (
            f"{self.name}.v{self.version}" if self.resource_type == "model" and self.version is not None else self.name
        )

    @property
    def selector(self) -> str:
        """What --select takes for it. Selectors have no quoting, so a sign of their syntax becomes a wildcard."""
        if self.resource_type == "source":
            names = (self.details["source_name"], self.name)
            return "source:" + ".".join(_SELECTOR_SIGN.sub("?", name).replace(".", "?") for name in names)
        # With a wildcard, a version is found only by the whole path.
        is_odd_version = self.version is not None and _SELECTOR_SIGN.search(self.label)
        name = _SELECTOR_SIGN.sub("?", ".".join(self.fqn) if is_odd_version else self.label)
        return f"exposure:{name}" if self.resource_type == "exposure" else name


class Parsed(msgspec.Struct):
    """What parsing yields, and the cache holds."""

    nodes: list[Node] = []
    macros: list[Macro] = []
    docs: list[dict[str, Any]] = []
    macro_properties: dict[str, dict[str, Any]] = {}
    warnings: list[StrateWarning] = []


def cte_relation(workspace: Workspace, node: Node) -> Relation:
    name = f"{EPHEMERAL_PREFIX}{node.alias}"
    return Relation(workspace.dialect, None, None, name, "cte", Policy(identifier=not name.isidentifier()))


def relation_of(workspace: Workspace, node: Node) -> Relation:
    """Where other nodes read it."""
    return cte_relation(workspace, node) if node.is_ephemeral else place_of(workspace, node)


def place_of(workspace: Workspace, node: Node) -> Relation:
    """Its `this`. An ephemeral model has one too, though nothing is built there."""
    if node.resource_type != "source":
        return workspace.relations.create(node.database, node.schema, node.alias, None, node.config.get("quoting"))
    # The project's own quoting does not reach sources.
    policy = workspace.relations.get_default_quote_policy().updated(node.details["quoting"])
    relation = workspace.relations.create(node.database, node.schema, node.alias, None, policy)
    try:
        location = workspace.dialect.source_location(relation, node.name, node.config["meta"] | node.config)
    except StrateError as error:
        raise error.at(node.file) from None
    return replace(relation, location=location)


class Project:
    def __init__(self, workspace: Workspace, parsed: Parsed) -> None:
        self.workspace = workspace
        self.parsed = parsed
        self.library = Library(parsed.macros, workspace.root.name, workspace.dialect, workspace.search_orders())
        self.library.packages_override = not workspace.flags.get(_EXPLICIT_OVERRIDES, True)
        self.nodes = {node.unique_id: node for node in parsed.nodes if node.enabled}
        self.disabled = [node for node in parsed.nodes if not node.enabled]

    def of_type(self, *resource_types: str) -> Iterator[Node]:
        return (node for node in self.nodes.values() if node.resource_type in resource_types)

    def relation(self, node: Node) -> Relation:
        return relation_of(self.workspace, node)

    def parents(self, node: Node) -> list[Node]:
        """What it reads rows from. A function that it calls stands for the function's own parents."""
        ids = (parent for caller in (node, *self.functions(node)) for parent in caller.depends_on)
        return [self.nodes[key] for key in dict.fromkeys(ids) if not key.startswith(("function.", "metric."))]

    def upstream(self, node: Node, through: Callable[[Node], bool]) -> list[Node]:
        """Its parents, and in turn the parents of each one of which `through` is true."""
        found, waiting = {}, self.parents(node)
        while waiting:
            if (parent := waiting.pop()).unique_id not in found:
                found[parent.unique_id] = parent
                waiting += self.parents(parent) if through(parent) else []
        return list(found.values())

    def tables_read(self, node: Node, through: Sequence[str] = ("ephemeral",)) -> list[Node]:
        """Its parents, with each one that is materialized as one of `through` replaced by its own."""
        read = self.upstream(node, lambda parent: parent.materialized in through)
        return [parent for parent in read if parent.materialized not in through]

    def functions(self, node: Node) -> list[Node]:
        """The project's functions that it calls, directly or through one another."""

        def called(caller: Node) -> set[str]:
            return {key for key in caller.depends_on if self.nodes[key].resource_type == "function"}

        if not node.functions:
            return []
        ids = called(node) | reachable(called(node), lambda key: called(self.nodes[key]), None)
        return [self.nodes[key] for key in sorted(ids)]

    @cached_property
    def has_audited_nodes(self) -> bool:
        """By their own settings."""
        settings = (node.config["meta"].get("strate") for node in self.of_type(*REFERABLE))
        return any(isinstance(own, dict) and own.get("audit") for own in settings)

    @cached_property
    def child_ids(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {unique_id: [] for unique_id in self.nodes}
        for node in self.nodes.values():
            for parent in node.depends_on:
                children[parent].append(node.unique_id)
        return children

    @cached_property
    def has_foreign_keys(self) -> bool:
        return any(rule["type"] == "foreign_key" for node in self.nodes.values() for rule in node.constraints)

    def ancestors(self, ids: Iterable[str], depth: int | None = None) -> set[str]:
        return reachable(ids, lambda unique_id: self.nodes[unique_id].depends_on, depth)

    def descendants(self, ids: Iterable[str], depth: int | None = None) -> set[str]:
        return reachable(ids, self.child_ids.__getitem__, depth)

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        named: dict[str, list[Node]] = {}
        for node in self.of_type(*REFERABLE, "source"):
            named.setdefault(node.label if node.resource_type == "source" else node.name, []).append(node)
        return named

    def find_ref(self, ref: Ref, asking_package: str) -> Node:
        named = [n for n in self._by_name.get(ref.name, ()) if n.resource_type != "source"]
        matching = [
            node
            for node in named
            if ref.package in (None, node.package_name)
            and str(node.version) == str(node.details.get("latest_version") if ref.version is None else ref.version)
        ]
        if matching:
            return self._preferred(matching, asking_package)
        wanted = "".join(
            (f"{ref.package}." if ref.package else "", ref.name, f" v{ref.version}" if ref.version else "")
        )
        raise self._not_found("model, seed or snapshot", wanted, ref.name, REFERABLE)

    def find_source(self, source: str, table: str, asking_package: str) -> Node:
        name = f"{source}.{table}"
        if matching := self._by_name.get(name):
            return self._preferred(matching, asking_package)
        raise self._not_found("source", name, name, ("source",))

    def find_metric(self, names: Sequence[str], asking_package: str) -> Node:
        """By its name, which may follow that of its package."""
        named = self._callables.get(("metric", names[-1]), ())
        if matching := [node for node in named if not names[1:] or node.package_name == names[0]]:
            return self._preferred(matching, asking_package)
        raise self._not_found("metric", ".".join(names), names[-1], ("metric",))

    def find_function(self, ref: Ref, asking_package: str) -> Node:
        named = self._callables.get(("function", ref.name), ())
        if matching := [node for node in named if ref.package in (None, node.package_name)]:
            return self._preferred(matching, asking_package)
        raise self._not_found("function", ".".join(filter(None, (ref.package, ref.name))), ref.name, ("function",))

    @cached_property
    def _callables(self) -> dict[tuple[str, str], list[Node]]:
        """What metric() and function() can name, by kind and name."""
        named: dict[tuple[str, str], list[Node]] = {}
        for node in self.of_type("metric", "function"):
            named.setdefault((node.resource_type, node.name), []).append(node)
        return named

    def _preferred(self, nodes: list[Node], asking_package: str) -> Node:
        order = [self.workspace.root.name, asking_package]
        if self.workspace.flags.get("require_ref_searches_node_package_before_root"):
            order.reverse()
        for package in order:
            if found := next((node for node in nodes if node.package_name == package), None):
                return found
        if len(nodes) > 1 and nodes[0].resource_type != "source":
            packages = " and ".join(node.package_name for node in nodes)
            call = "function" if nodes[0].resource_type == "function" else "ref"
            hint = f"Name the package: {call}('{nodes[0].package_name}', '{nodes[0].name}')."
            raise StrateError(f"{packages} each have a '{nodes[0].name}'.", hint=hint)
        return nodes[0]

    def _not_found(self, what: str, wanted: str, name: str, kinds: tuple[str, ...]) -> StrateError:
        for node in self.disabled:
            if node.resource_type in kinds and name in (node.name, node.label):
                return MissingNodeError(
                    f"'{wanted}' is disabled.", f"Enable it ({node.file}), or remove the reference.", True
                )
        hint = nearest(name, {node.label for node in self.of_type(*kinds)}) or "Add it, or remove the reference."
        return MissingNodeError(f"There is no {what} named '{wanted}'.", hint, False)


class MissingNodeError(StrateError):
    def __init__(self, cause: str, hint: str, disabled: bool) -> None:
        super().__init__(cause, hint=hint)
        self.disabled = disabled


def reachable(ids: Iterable[str], neighbours: Callable[[str], Iterable[str]], depth: int | None) -> set[str]:
    reached: set[str] = set()
    frontier = set(ids)
    while frontier and depth != 0:
        frontier = {neighbour for unique_id in frontier for neighbour in neighbours(unique_id)} - reached
        reached |= frontier
        depth = depth and depth - 1
    return reached

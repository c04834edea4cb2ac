"""Renders nodes: refs become relations that carry their filter, and ephemeral parents become CTEs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, cast

import msgspec

from strate.compiling.compiled import CompiledNode
from strate.compiling.config import NodeConfig
from strate.compiling.inlining import Inlining
from strate.errors import StrateError
from strate.messages import Log
from strate.project import manifest
from strate.project.metric_calls import metric_while_running
from strate.project.node_context import Config, node_scope, shared_members
from strate.project.nodes import Node, Project, Ref, cte_relation, place_of
from strate.sql.statements import unterminated, with_ctes
from strate.templating.adapter import Database
from strate.templating.relation import Relation
from strate.templating.scope import Lazy


class Resolver(Protocol):
    """Says where a parent is read."""

    def relation(self, parent: Node) -> Relation:
        """A relation of the type `cte` is read as its query."""

    def sample_filter(self, node: Node, parent: Node) -> str | None:
        """Which rows of a parent with an event time the node reads, if not all."""


class Introspector(Database, Protocol):
    """Answers what templates ask of the warehouse."""

    def compiling(self) -> AbstractContextManager[None]:
        """Entered while a node's query is rendered."""

    def statements(self, rendering: "Rendering") -> object:
        """What the built-in macros know as `strate`."""


@dataclass
class TemplateContext:
    """What all the templates of one command share."""

    project: Project
    log: Log
    selected: Collection[str] = ()
    full_refresh: bool = False
    empty: bool = False
    ctes: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each inlined node that was rendered, its CTE after those that it needs."""

    @cached_property
    def graph(self) -> dict[str, Any]:
        return manifest.graph(self.project)

    @cached_property
    def _members(self) -> dict[str, Any]:
        return shared_members(self.project.workspace, self.log)

    def members(self, node: Node) -> dict[str, Any]:
        return shared_members(self.project.workspace, self.log.waiving(node.waived)) if node.waived else self._members


class Compiler(msgspec.Struct, frozen=True):
    context: TemplateContext
    resolver: Resolver
    introspector: Introspector

    def ctes(self, node: Node) -> dict[str, str]:
        """The CTEs through which an inlined node is read."""
        known, workspace = self.context.ctes, self.context.project.workspace
        if node.unique_id not in known:
            rendering = Rendering(self, node)
            body = rendering.scope.render(node.raw_code, node.file, node.line)
            own = {cte_relation(workspace, node).render(): unterminated(body, workspace.dialect.grammar)}
            known[node.unique_id] = rendering.ctes() | own
        return known[node.unique_id]

    def query_over(self, node: Node, query: Callable[[str], str]) -> str:
        """A query that is made from the node's name, with the CTEs that it needs if the node is inlined."""
        relation, grammar = self.resolver.relation(node), self.context.project.workspace.dialect.grammar
        with self.introspector.compiling():
            return with_ctes(query(relation.render()), self.ctes(node) if relation.is_cte else {}, grammar)


class Rendering:
    """One node's template scope. Its query is rendered first, and its hooks then see what the query left."""

    def __init__(
        self,
        compiler: Compiler,
        node: Node,
        *,
        this: Relation | None = None,
        input_filter: Callable[[Node], str] | None = None,
        members: Mapping[str, Any] | None = None,
        extra_config: Mapping[str, Any] | None = None,
        extra_model: Mapping[str, Any] | None = None,
        database: Database | None = None,
    ) -> None:
        self._compiler, self._context = compiler, compiler.context
        self.project, self.node = compiler.context.project, node
        self.this = this or place_of(self.project.workspace, node)
        self.reads_this = False
        self.starts_over = False
        """The query is rendered as for a first build. The hooks still see that the table exists."""
        self._input_filter = input_filter
        self._in_hook = False
        self._inlined: dict[str, Node] = {}
        self._extra_model = {**(extra_model or {}), "config": {**node.config, **(extra_config or {})}}
        workspace, context = self.project.workspace, self._context
        own = {
            "config": Config(self._extra_model["config"]),
            "this": Lazy(self._read_this),
            "model": Lazy(lambda: manifest.entry(workspace, node) | self._extra_model),
            "graph": Lazy(lambda: context.graph),
            "selected_resources": Lazy(lambda: list(context.selected)),
            "is_incremental": lambda: (self._in_hook or not self.starts_over) and self.is_incremental(),
            "metric": lambda *names: metric_while_running(self.project, node, names),
            "strate": Lazy(lambda: compiler.introspector.statements(self)),
        }
        names = context.members(node) | own | dict(members or {})
        inlining = cast(Database, Inlining(database or compiler.introspector, self._ctes_in, workspace.dialect.grammar))
        finders = (self._ref, self._source, self._function)
        self.scope = node_scope(workspace, self.project.library, node, names, *finders, inlining)

    @cached_property
    def config(self) -> NodeConfig:
        return NodeConfig.of(self.node.config)

    def compile(self) -> CompiledNode:
        sql = self.sql()
        return CompiledNode(self.node, self.config, self.this, sql, reads_this=self.reads_this)

    def sql(self) -> str:
        """The node's query, complete."""
        node, grammar = self.node, self.project.workspace.dialect.grammar
        with self._compiler.introspector.compiling():
            if "test_metadata" in node.details:
                from strate.project.parsing.generic_tests import render_test

                body = render_test(self.project.library, node, self.scope)
            else:
                body = self.scope.render(node.raw_code, node.file, node.line)
            sql = body if node.language == "python" else with_ctes(unterminated(body, grammar), self.ctes(), grammar)
        compiled = {"compiled": True, "compiled_code": sql, "compiled_sql": sql}
        self._extra_model |= compiled
        self.scope.members.update(sql=sql, compiled_code=sql)
        if isinstance(model := dict.get(self.scope.members, "model"), dict):
            model |= compiled
        return sql

    def hook(self, text: str) -> str:
        """Its refs are not emptied or sampled, since it may need a name and not a query."""
        self._in_hook = True
        try:
            return self.scope.render(text, self.node.file)
        finally:
            self._in_hook = False

    def ctes(self) -> dict[str, str]:
        """The inlined models that were referred to, each after its own inlined parents."""
        ctes: dict[str, str] = {}
        for parent in self._inlined.values():
            ctes |= self._compiler.ctes(parent)
        return ctes

    def referred_tables(self) -> dict[str, str]:
        """The table that each `to:` of the node's foreign keys stands for."""
        calls = (constraint["to"] for constraint in self.node.constraints if constraint["to"])
        return {call: self.scope.render(f"{{{{ ({call}).render() }}}}", self.node.file) for call in calls}

    def _ctes_in(self, sql: str) -> dict[str, str]:
        """Those that a template's own query needs. A unit test gives its rows instead."""
        ctes: dict[str, str] = {}
        for parent in list(self._inlined.values()):
            if cte_relation(self.project.workspace, parent).render() in sql:
                ctes |= self._compiler.ctes(parent)
        return ctes

    def is_incremental(self) -> bool:
        if self.node.materialized != "incremental" or self.config.refreshes(self._context.full_refresh):
            return False
        existing = self._compiler.introspector.find(self.this)
        return bool(existing and existing.is_table)

    def _read_this(self) -> Relation:
        self.reads_this = True
        return self.this

    def _ref(self, ref: Ref) -> Relation:
        return self._read(self.project.find_ref(ref, self.node.package_name), f"ref('{ref.name}')")

    def _source(self, source: str, table: str) -> Relation:
        return self._read(self.project.find_source(source, table, self.node.package_name), None)

    def _function(self, ref: Ref) -> Relation:
        function = self.project.find_function(ref, self.node.package_name)
        self._require_parent(function, f"function('{ref.name}')")
        return self._compiler.resolver.relation(function)

    def _require_parent(self, parent: Node, call: str) -> None:
        node = self.node
        if node.resource_type == "operation" or parent.unique_id in (node.unique_id, *node.depends_on):
            return
        line = f"dbt.{call}" if node.is_python_model else f"-- depends_on: {{{{ {call} }}}}"
        hint = f"Add this line to the model: {line}"
        raise StrateError(f"{call} is reached only at run time, so the build order would be wrong.", hint=hint)

    def _read(self, parent: Node, call: str | None) -> Relation:
        node, resolver = self.node, self._compiler.resolver
        is_own = parent.unique_id == node.unique_id
        if call:
            self._require_parent(parent, call)
        relation = resolver.relation(parent)
        if relation.is_cte:
            self._inlined[parent.unique_id] = parent
        if node.resource_type in ("test", "operation") or is_own:
            return relation
        if self._context.empty and not self._in_hook:
            return replace(relation, limit=0)
        if not parent.event_time or (self._in_hook and not self._input_filter):
            return relation
        row_filter = self._input_filter(parent) if self._input_filter else resolver.sample_filter(node, parent)
        return replace(relation, row_filter=row_filter)

"""Renders a node for running: refs become relations that carry their filter, and ephemeral parents become CTEs."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from strate.backends.client import Fault, WarehouseError
from strate.backends.expressions import TimeColumn
from strate.errors import StrateError, nearest
from strate.planning.schedule import Schedule
from strate.planning.windows import Window, span
from strate.project import manifest
from strate.project.node_context import Config, node_scope
from strate.project.nodes import Node, Ref, cte_relation
from strate.project.values import aware
from strate.running.run import Run
from strate.sql.names import is_name, unquoted
from strate.sql.text import bracketed
from strate.templating.column import Column
from strate.templating.relation import Relation
from strate.templating.scope import Lazy

_LEADING_WITH = re.compile(r"(?:\s|--[^\n]*\n|/\*(?s:.*?)\*/)*+with\b(?:\s+recursive\b)?", re.IGNORECASE)
_MAY_END_IN_COMMENT = re.compile(r";\s*(--|/\*)")


class _LazySession:
    """Connects only if a template asks the warehouse something."""

    def __init__(self, run: Run, on_query: Callable[[], None]) -> None:
        self._run = run
        self._on_query = on_query

    def __getattr__(self, name: str) -> Any:
        if name in ("run_for_template", "describe"):
            self._on_query()
        return getattr(self._run.session, name)


class Rendering:
    def __init__(
        self,
        run: Run,
        node: Node,
        *,
        this: Relation | None = None,
        input_filter: Callable[[Node], str] | None = None,
        members: Mapping[str, Any] | None = None,
        extra_config: Mapping[str, Any] | None = None,
        extra_model: Mapping[str, Any] | None = None,
        on_query: Callable[[], None] = lambda: None,
    ) -> None:
        self.run = run
        self.node = node
        self.this = this or run.project.relation(node)
        self.reads_this = False
        self._input_filter = input_filter
        self._ephemerals: dict[str, Node] = {}
        self._extra_model = {**(extra_model or {}), "config": {**node.config, **(extra_config or {})}}
        own = {
            "config": Config(self._extra_model["config"]),
            "this": Lazy(self._read_this),
            "model": Lazy(lambda: manifest.entry(run.workspace, node) | self._extra_model),
            "graph": Lazy(lambda: run.graph),
            "selected_resources": Lazy(lambda: list(run.selected)),
            "is_incremental": self._is_incremental,
            "strate": Lazy(self._statements),
        }
        database: Any = _LazySession(run, on_query)
        names = run.members | own | dict(members or {})
        self.scope = node_scope(run.workspace, run.project.library, node, names, self._ref, self._source, database)

    def sql(self) -> str:
        """The node's query, complete."""
        node = self.node
        if "test_metadata" in node.details:
            from strate.project.parsing.generic_tests import render_test

            body = render_test(self.run.project.library, node, self.scope)
        else:
            body = self.scope.render(node.raw_code, node.file, node.line)
        sql = with_ctes(_unterminated(body, self.run.warehouse.dialect.grammar), self.ctes())
        compiled = {"compiled": True, "compiled_code": sql, "compiled_sql": sql}
        self._extra_model |= compiled
        self.scope.members.update(sql=sql, compiled_code=sql)
        if isinstance(model := dict.get(self.scope.members, "model"), dict):
            model |= compiled
        return sql

    def ctes(self) -> dict[str, str]:
        """The ephemeral models that were referred to, each after its own ephemeral parents."""
        ctes: dict[str, str] = {}
        for parent in self._ephemerals.values():
            ctes |= ephemeral_ctes(self.run, parent)
        return ctes

    def _read_this(self) -> Relation:
        self.reads_this = True
        return self.this

    def _is_incremental(self) -> bool:
        if self.node.materialized != "incremental" or self.run.fully_refreshes(self.node):
            return False
        existing = self.run.session.find(self.this)
        return bool(existing and existing.is_table)

    def _statements(self) -> Any:
        from strate.running.materializations.macro_support import MacroSupport

        return MacroSupport(self)

    def _ref(self, ref: Ref) -> Relation:
        return self._read(self.run.project.find_ref(ref, self.node.package_name), f"ref('{ref.name}')")

    def _source(self, source: str, table: str) -> Relation:
        parent = self.run.project.find_source(source, table, self.node.package_name)
        return self._read(parent, None)

    def _read(self, parent: Node, call: str | None) -> Relation:
        node, run = self.node, self.run
        if (
            call
            and node.resource_type != "operation"
            and parent is not node
            and parent.unique_id not in node.depends_on
        ):
            hint = f"Add this line to the model: -- depends_on: {{{{ {call} }}}}"
            raise StrateError(f"{call} is reached only at run time, so the build order would be wrong.", hint=hint)
        if is_inlined(run, parent):
            self._ephemerals[parent.unique_id] = parent
        relation = built_relation(run, parent)
        if node.resource_type in ("test", "operation") or parent is node:
            return relation
        if run.options.empty:
            return replace(relation, limit=0)
        if parent.event_time and self._input_filter:
            return replace(relation, row_filter=self._input_filter(parent))
        if parent.event_time and run.sample:
            window = _sampled_window(run, node, run.sample)
            return replace(relation, row_filter=run.warehouse.expressions.within(time_column(run, parent), window))
        return relation


def _sampled_window(run: Run, node: Node, sample: tuple[datetime, datetime]) -> Window:
    """A batch replaces all of its window, so whatever feeds it must hold all of that window too."""
    windows = [Window(*map(aware, sample))]
    for unique_id in run.project.descendants([node.unique_id]) & run.selected.keys():
        if (reader := run.project.nodes[unique_id]).is_microbatch:
            schedule = Schedule.of(reader)
            whole = schedule.calendar.window(schedule.requested(*sample))
            windows += [whole, *(whole.widened(schedule.settings.margins(n)) for n in schedule.settings.input_windows)]
    return span(windows)


def is_inlined(run: Run, node: Node) -> bool:
    """Whether a parent is read as a CTE. `plan` reads a view or table that is not built yet as its query."""
    if run.options.which == "plan" and node.materialized in ("view", "table") and not run.options.defer:
        return node.language == "sql" and not run.session.find(run.project.relation(node))
    return node.is_ephemeral


def built_relation(run: Run, node: Node) -> Relation:
    """Where to read a node: its own relation or, with --defer, the earlier run's."""
    if is_inlined(run, node):
        return cte_relation(run.workspace, node)
    relation = run.project.relation(node)
    if not (run.options.defer and run.deferred and node.resource_type != "source" and node.has_relation):
        return relation
    if (run.options.favor_state and node.unique_id not in run.selected) or not run.session.find(relation):
        return run.deferred.relation(node) or relation
    return relation


def ephemeral_ctes(run: Run, node: Node) -> dict[str, str]:
    def render() -> dict[str, str]:
        rendering = Rendering(run, node)
        body = rendering.scope.render(node.raw_code, node.file, node.line)
        return rendering.ctes() | {
            cte_relation(run.workspace, node).render(): _unterminated(body, run.warehouse.dialect.grammar)
        }

    return run.once(("ephemeral", node.unique_id), render)


def _unterminated(sql: str, dialect: str) -> str:
    """Without a closing semicolon, since the query goes inside other statements."""
    if _MAY_END_IN_COMMENT.search(sql):
        from sqlglot import TokenType, tokenize
        from sqlglot.errors import TokenError

        with suppress(TokenError):
            if (tokens := tokenize(sql, dialect)) and tokens[-1].token_type is TokenType.SEMICOLON:
                sql = sql[: tokens[-1].start] + sql[tokens[-1].end + 1 :]
    return sql.rstrip().removesuffix(";")


def with_ctes(sql: str, ctes: Mapping[str, str]) -> str:
    if not ctes:
        return sql
    definitions = ", ".join(f"{name} as {bracketed(body)}" for name, body in ctes.items())
    if start := _LEADING_WITH.match(sql):
        return f"{start[0]} {definitions},{sql[start.end() :]}"
    return f"with {definitions}\n{sql}"


def event_time_sql(run: Run, node: Node) -> str:
    name = str(node.event_time)
    quote = node.columns.get(name, {}).get("quote")
    quoted = node.details.get("quoting", {}).get("column") if quote is None else quote
    return run.warehouse.expressions.quote(name) if quoted else name


def reading(run: Run, node: Node, query: Callable[[str], str]) -> str:
    """A query over a node, given its name, with the CTEs that it needs if the node is ephemeral."""
    return with_ctes(
        query(built_relation(run, node).render()), ephemeral_ctes(run, node) if is_inlined(run, node) else {}
    )


def time_column(run: Run, node: Node) -> TimeColumn:
    """An input's event time, typed by the warehouse."""

    def select(columns: str) -> str:
        return reading(run, node, lambda name: f"select {columns} from {name}")

    try:
        return run.once(("event_time", node.unique_id), lambda: typed_time(run, node, select))
    except WarehouseError as error:
        if error.fault is not Fault.MISSING or run.options.which in ("run", "build"):
            raise
        # Nothing is built yet, so the SQL is only to be looked at.
        return TimeColumn(event_time_sql(run, node), "naive")


def typed_time(run: Run, node: Node, select: Callable[[str], str], known: Sequence[Column] = ()) -> TimeColumn:
    """Find the node's event time among the rows that `select` gives for a column list."""
    written = event_time_sql(run, node)
    columns = known or run.session.describe(select("*"))
    named = sorted(
        (c for c in columns if c.name.lower() == unquoted(written).lower()), key=lambda c: c.name != unquoted(written)
    )
    if named:
        sql, data_type = run.warehouse.expressions.quote(named[0].name), named[0].dtype
    else:
        try:
            sql = written if is_name(written) else f"({written})"
            data_type = run.session.describe(select(f"{written} as event_time"))[0].dtype
        except WarehouseError:
            names = [column.name for column in columns]
            hint = f"{nearest(written, names)} Its columns: {', '.join(names[:30])}.".strip()
            cause = f"The event_time of {node.label} is '{node.event_time}', but it has no such column."
            raise WarehouseError(cause, Fault.INVALID, hint=hint).at(node.file) from None
    if kind := run.warehouse.expressions.time_kind(data_type):
        return TimeColumn(sql, kind)
    cause = f"The event_time of {node.label}, '{node.event_time}', has the type {data_type}."
    hint = "It must be a date or a timestamp. Cast it in a model, and set event_time on that model."
    raise WarehouseError(cause, Fault.INVALID, hint=hint).at(node.file)

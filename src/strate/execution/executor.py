"""Sets up what the threads of one command share, and gives each node its task."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import msgspec

from strate.backends.backend import Backend
from strate.backends.client import Connector
from strate.compiling.compiler import Rendering, TemplateContext
from strate.execution.batch_functions import with_functions
from strate.execution.dry_runs.tracking import DryRuns
from strate.execution.events import NodeResult
from strate.execution.headers import with_true_header
from strate.execution.inputs import InputRules, Inputs
from strate.execution.leftovers import do_chores
from strate.execution.query_comment import client_config, query_comment
from strate.execution.sql_files import SqlFiles
from strate.execution.task import NodeTask
from strate.execution.template_database import TemplateDatabase, WithoutQueries
from strate.execution.threads import Threads
from strate.execution.warehouse import ConnectionPool, Warehouse
from strate.execution.warehouse.build_order import BuildOrder
from strate.execution.warehouse.connection import Usage
from strate.messages import Log
from strate.planning.request import Request, Resumption
from strate.project.catalogs import with_catalog
from strate.project.nodes import Node, Project
from strate.state.ledger import SHADOW_SUFFIX, Ledger
from strate.templating.relation import Relation


class Executor:
    def __init__(
        self,
        project: Project,
        selected: Sequence[Node],
        backend: Backend,
        new_connector: Callable[[], Connector],
        threads: Threads,
        log: Log,
        request: Request,
        rules: InputRules,
        resumptions: Mapping[str, Resumption],
        *,
        only_looks: bool,
        introspects: bool = True,
    ) -> None:
        self.project, self.backend, self.threads, self.request = project, backend, threads, request
        self.log = log
        self._selected = dict.fromkeys(node.unique_id for node in selected)
        order = BuildOrder(project, self._selected, request.full_refresh, is_parallel=threads.count > 1)
        self.connections = ConnectionPool(backend, new_connector, log, threads.cancellation, order, self._locked_tables)
        self.ledger = Ledger(self._tables_in_ledger)
        self._rules, self._resumptions, self._only_looks = rules, resumptions, only_looks
        self._introspects = introspects
        self.dry_runs = DryRuns(project, request, reads_unselected=not (rules.deferred and rules.favor_deferred))
        self._context = TemplateContext(project, self.log, self._selected, request.full_refresh, request.empty)
        self._files = SqlFiles(project.workspace.root_project.target_path, project.workspace.invocation.mask)
        self._totalling = threading.Lock()

    def prepare(self, nodes: Sequence[Node], excluded: Callable[[], Collection[str]] | None = None) -> list[Node]:
        """The nodes to build: these, and the parents that a dry run left incomplete.

        Given what --exclude names, it also adds the functions that batches call.
        """
        nodes = self.dry_runs.prepare(self.connections.warehouse(), nodes)
        if excluded and self.request.reads_all_rows and not self._rules.deferred:
            nodes = with_functions(self.project, nodes, excluded, self.log)
        self._selected |= dict.fromkeys(node.unique_id for node in nodes)
        self._rules = msgspec.structs.replace(self._rules, unsampled=self.dry_runs.scope.whole)
        return nodes

    @contextmanager
    def task(self, result: NodeResult) -> Iterator[NodeTask]:
        """The node's task for the calling thread. What the warehouse counts meanwhile is added to the result."""
        node, warehouse = self._with_catalog(self.dry_runs.node(result.node)), self.connections.warehouse()
        log = self.log.waiving(node.waived).keeping(result.warnings)
        warehouse = replace(warehouse, log=log, build_order=warehouse.build_order.seen_by(node))
        table = self.project.relation(node) if node.has_relation else None
        allows = self._statement_filter(node, warehouse)
        kind = TemplateDatabase if self._introspects else WithoutQueries
        database = kind(warehouse, table, partial(_macro_support, warehouse, allows), allows)
        inputs = Inputs(warehouse, self._context, self._rules, database)
        resumed = self._resumptions.get(node.unique_id)
        request = self.dry_runs.request(node, replace(self.request, resumed=resumed) if resumed else self.request)
        comment = warehouse.transaction.run(lambda: query_comment(inputs.compiler, node), keep=False)
        node = with_true_header(self._context, inputs, node)
        with warehouse.connection.used_for(client_config(self.project, node, comment), comment) as usage:
            try:
                yield NodeTask(
                    self.project,
                    node,
                    request,
                    warehouse,
                    database,
                    inputs,
                    self.ledger,
                    self._files,
                    self.threads,
                    result,
                    lambda: self.task(result),
                )
            finally:
                self._add_up(result, usage)

    def close(self) -> None:
        self.threads.pool.shutdown()
        if self.connections.warehouse().chores:
            with self.connections.lent() as own:
                do_chores(own)
        self.connections.close()

    def _with_catalog(self, node: Node) -> Node:
        workspace = self.project.workspace
        config = with_catalog(node.config, workspace.catalogs, workspace.dialect.catalog_formats)
        return node if config is node.config else msgspec.structs.replace(node, config=config)

    def _statement_filter(self, node: Node, warehouse: Warehouse) -> Callable[[str], bool]:
        """Says which of the user's statements are run."""
        # A unit test's header and queries see the real tables, and must not change them.
        builds = not self._only_looks and node.resource_type != "unit_test"
        if builds and (self.request.reads_all_rows or node.unique_id in self.dry_runs.scope.whole):
            return lambda _: True
        from strate.execution.dry_runs.guard import StatementGuard

        owns_table = builds and self.dry_runs.owns_table(node)
        return StatementGuard(self.project, warehouse, node, builds=builds, owns_table=owns_table).allows

    def _add_up(self, result: NodeResult, usage: Usage) -> None:
        with self._totalling:
            result.facts |= {name: result.facts.get(name, 0) + total for name, total in usage.totals.items()}
            result.facts |= usage.latest

    def _locked_tables(self) -> list[Relation]:
        """Of the whole project, so that the selection does not change the time zone."""
        nodes = self.project.of_type("model", "snapshot")
        return [self.project.relation(node) for node in nodes if node.materialized in ("incremental", "snapshot")]

    def _tables_in_ledger(self) -> list[Relation]:
        project = self.project
        involved = (project.nodes[key] for key in self._selected.keys() | project.ancestors(self._selected))
        tables = [project.relation(node) for node in involved if node.is_microbatch]
        selected = (project.nodes[key] for key in self._selected)
        others = (project.relation(node) for node in selected if node.materialized == "incremental")
        return [
            *dict.fromkeys((*tables, *others)),
            *(self.backend.ddl.beside(table, SHADOW_SUFFIX) for table in tables),
        ]


def _macro_support(warehouse: Warehouse, allows: Callable[[str], bool], rendering: Rendering) -> object:
    from strate.execution.materializations.macro_support import MacroSupport

    return MacroSupport(warehouse, rendering, allows)

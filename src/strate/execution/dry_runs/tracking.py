"""Marks what a command builds dry, and has it built again before a table with history relies on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial

import msgspec

from strate.compiling.config import NodeConfig
from strate.errors import StrateError
from strate.execution.dry_runs.marks import Marks
from strate.execution.dry_runs.scope import Scope, is_built_from_inputs, is_custom, scope_of
from strate.execution.events import NodeResult, Status
from strate.execution.warehouse import Warehouse
from strate.messages import Code
from strate.planning.request import Request
from strate.project.nodes import UNSTORED, Node, Project
from strate.templating.relation import MANAGED_KINDS

_KEPT_UNLESS_REFRESHED = ("incremental", *MANAGED_KINDS)


class DryRuns:
    def __init__(self, project: Project, request: Request, *, reads_unselected: bool) -> None:
        """Without `reads_unselected`, parents that are not selected are read in another environment."""
        self._project, self._request, self._reads_unselected = project, request, reads_unselected
        self._marks = Marks(project)
        self._restarted: set[str] = set()
        self.scope = Scope()

    def prepare(self, warehouse: Warehouse, nodes: Sequence[Node]) -> list[Node]:
        """Settle the scope, and give the nodes to build. Nothing is written."""
        built = {node.unique_id: node for node in nodes if is_built_from_inputs(node)}
        known = self._project.nodes

        @cache
        def is_marked(unique_id: str) -> bool:
            is_read = is_built_from_inputs(known[unique_id]) and (self._reads_unselected or unique_id in built)
            return is_read and self._is_still_dry(warehouse, known[unique_id])

        def has_history(node: Node) -> bool:
            existing = warehouse.catalog.find(self._project.relation(node))
            kind = node.materialized if node.materialized in MANAGED_KINDS else "table"
            may_be_replaced = _is_counted(node) or node.materialized in MANAGED_KINDS
            is_replaced = may_be_replaced and NodeConfig.of(node.config).refreshes(self._request.full_refresh)
            is_dry = is_marked(node.unique_id) and not is_custom(node)
            return bool(existing and existing.type == kind) and not (is_replaced or is_dry)

        scope = scope_of(self._project, built.values(), self._request, lambda n: is_marked(n.unique_id), has_history)
        self.scope, added = scope, [known[unique_id] for unique_id in sorted(scope.added)]
        self._restarted = {
            node.unique_id
            for node in (*built.values(), *added)
            if node.materialized in _KEPT_UNLESS_REFRESHED and is_marked(node.unique_id)
        }.difference(scope.dry)
        sampled = built.keys() & scope.whole if self._request.is_sample else ()
        for ids, text in (
            (scope.added, "Also building these parents, which a dry run (--empty or --sample) left incomplete"),
            (self._restarted, "Building these in full, because only a dry run has built them so far"),
            (sampled, "These read all of their inputs in spite of --sample, so that no incremental table loses rows"),
        ):
            if ids:
                warehouse.log.info(f"{text}: {', '.join(sorted(known[unique_id].label for unique_id in ids))}.")
        return [*nodes, *added]

    def node(self, node: Node) -> Node:
        """The node as it is to be built."""
        if node.unique_id in self._restarted:
            return msgspec.structs.replace(node, config=node.config | {"full_refresh": True})
        return node

    def request(self, node: Node, request: Request) -> Request:
        return replace(request, window=None, is_sample=False) if node.unique_id in self.scope.unwindowed else request

    def owns_table(self, node: Node) -> bool:
        """Whether the node's relation holds nothing that a later run would not build again."""
        return node.unique_id in self.scope.dry and node.resource_type == "model" and not is_custom(node)

    def mark(self, warehouse: Warehouse) -> None:
        """Before anything is built, so that a killed run has left its marks."""
        nodes = (self._project.nodes[unique_id] for unique_id in sorted(self.scope.dry))
        self._marks.add(warehouse, [n for n in nodes if not _is_counted(n) and self._marks.rows(warehouse, n) is None])

    def unmark(self, warehouse: Warehouse, results: Sequence[NodeResult]) -> None:
        """A mark that outlives a killed run only has its relation built once more."""
        built = (r.node for r in results if r.status is Status.SUCCESS and is_built_from_inputs(r.node))
        self._marks.remove(warehouse, [node for node in built if node.unique_id not in self.scope.dry])

    @contextmanager
    def building(self, warehouse: Warehouse, result: NodeResult) -> Iterator[None]:
        """An incremental table's mark has it replaced, so that mark follows each build under the table's lock."""
        node = result.node
        is_dry, is_restarted = node.unique_id in self.scope.dry, node.unique_id in self._restarted
        if not _is_counted(node) or not (is_dry or self._marks.rows(warehouse, node) is not None):
            yield
            return
        count = partial(self._count, warehouse, node)
        before, had_mark = count(), self._marks.rows(warehouse, node)
        if is_dry:
            self._marks.add(warehouse, [node])
        elif not is_restarted:
            self._marks.remove(warehouse, [node])

        def settle(*, has_failed: bool) -> None:
            # A build that failed may still have committed rows.
            after = count()
            is_untouched = has_failed and after == before
            if is_dry and after is not None and not (is_untouched and had_mark != before):
                self._marks.add(warehouse, [node], after)
            elif is_dry or not is_untouched:
                self._marks.remove(warehouse, [node])

        try:
            yield
        except StrateError:
            with suppress(StrateError):
                settle(has_failed=True)
            raise
        settle(has_failed=result.failed)

    def is_incomplete(self, warehouse: Warehouse, node: Node) -> bool:
        """Also if rows were written to it since the dry run, since it may still lack older ones."""
        is_marked = is_built_from_inputs(node) and self._marks.rows(warehouse, node) is not None
        return is_marked and bool(warehouse.catalog.find(self._project.relation(node)))

    def incomplete_inputs(self, warehouse: Warehouse, node: Node) -> list[Node]:
        """What the node's query reads, directly or through views, that a dry run left without all of its rows."""
        is_dry = partial(self.is_incomplete, warehouse)
        read = self._project.upstream(node, lambda parent: parent.materialized in UNSTORED or is_dry(parent))
        return list(filter(is_dry, read))

    def _is_still_dry(self, warehouse: Warehouse, node: Node) -> bool:
        if (left := self._marks.rows(warehouse, node)) is None:
            return False
        if not _is_counted(node):
            return bool(warehouse.catalog.find(self._project.relation(node)))
        rows = self._count(warehouse, node)
        if rows and rows != left:
            # Those rows may be history that the inputs no longer have.
            cause = (
                "A dry run built this table, and rows were written to it since. It is kept, and may lack older rows."
            )
            text = f"{node.file}: {cause} To compare it with its query: `strate verify -s {node.selector}`"
            warehouse.log.waiving(node.waived).warn(Code.BUILT_ON_DRY_RUN, text)
        return rows in (0, left)

    def _count(self, warehouse: Warehouse, node: Node) -> int | None:
        table = warehouse.catalog.find(self._project.relation(node))
        if not (table and table.is_table):
            return None
        rows = warehouse.backend.dml.stored_rows(table, node.config)
        return int(warehouse.connection.query(f"select count(*) from {rows} as stored_rows").value)


def _is_counted(node: Node) -> bool:
    return node.materialized == "incremental"

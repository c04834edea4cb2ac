"""`verify --fix` through the graph: the selected models, parents first, and the descendants that a change reaches."""

from collections.abc import Collection, Sequence
from enum import StrEnum

import msgspec

from strate.errors import StrateError
from strate.execution.bookkeeping import bookkeeping
from strate.execution.building import build_node, locked
from strate.execution.events import NodeResult, Status
from strate.execution.executor import Executor
from strate.execution.scheduler import run_graph
from strate.execution.suggestions import run_command
from strate.execution.task import NodeTask
from strate.execution.verifying.comparison import Verdict
from strate.execution.verifying.fixing import FixRules, fix_model
from strate.execution.watermarks.watching import note_mark, take_baseline
from strate.project.nodes import UNSTORED, Node, Project


class Action(StrEnum):
    REBUILT = "rebuilt"
    UP_TO_DATE = "up-to-date"
    """It stores no rows."""
    LEFT = "left"
    SKIPPED = "skipped"
    FAILED = "failed"


class Descendant(msgspec.Struct):
    """What became of a node that a fix reached, and that was not compared."""

    name: str
    action: Action
    reason: str = ""


class Fixed(msgspec.Struct):
    models: list[Verdict]
    descendants: list[Descendant]

    @property
    def has_failed(self) -> bool:
        unfinished = (Action.SKIPPED, Action.FAILED)
        return not all(v.equal for v in self.models) or any(d.action in unfinished for d in self.descendants)


def with_descendants(project: Project, nodes: Sequence[Node]) -> list[Node]:
    ids = {node.unique_id for node in nodes}
    ids |= project.descendants(ids)
    return [node for key, node in project.nodes.items() if key in ids and node.resource_type in ("model", "snapshot")]


class Walk:
    def __init__(
        self,
        executor: Executor,
        selected: Sequence[Node],
        excluded: Collection[str],
        rules: FixRules,
        lock_timeout: int,
    ) -> None:
        self._executor, self._project, self._rules = executor, executor.project, rules
        self._nodes, self._selected = with_descendants(executor.project, selected), {n.unique_id for n in selected}
        self._excluded, self._lock_timeout = excluded, lock_timeout
        self._outcomes: dict[str, Verdict | Descendant] = {}
        self._changed: set[str] = set()
        self._blocked: dict[str, str] = {}
        """Why nothing may be written from a node's rows."""

    def run(self) -> Fixed:
        executor, warehouse = self._executor, self._executor.connections.warehouse()
        if not self._nodes:
            return Fixed([], [])
        # A warehouse that is out of reach is one error, not one for each node.
        warehouse.connection.open()
        with bookkeeping(executor, self._nodes, self._lock_timeout) as self._locks:
            results = run_graph(executor, self._nodes, self._visit, failures_skip=False)
        outcomes = [outcome for result in results if (outcome := self._outcome(result))]
        return Fixed(
            [o for o in outcomes if isinstance(o, Verdict)], [o for o in outcomes if isinstance(o, Descendant)]
        )

    def _outcome(self, result: NodeResult) -> Verdict | Descendant | None:
        if result.status is Status.SUCCESS:
            return self._outcomes.get(result.unique_id)
        return self._unfinished(result.node, Action.FAILED if result.failed else Action.SKIPPED, result.message or "")

    def _unfinished(self, node: Node, action: Action, reason: str) -> Verdict | Descendant:
        if node.unique_id in self._selected or (action is Action.FAILED and node.materialized == "incremental"):
            return Verdict(node.label, notes=[reason])
        return Descendant(node.label, action, reason)

    def _visit(self, task: NodeTask) -> None:
        node, key = task.node, task.node.unique_id
        if reason := next((self._blocked[parent] for parent in node.depends_on if parent in self._blocked), None):
            self._blocked[key], self._outcomes[key] = reason, self._unfinished(node, Action.SKIPPED, reason)
        elif key in self._selected or self._changed.intersection(node.depends_on):
            self._blocked[key] = f"{node.label} could not be mended, so nothing was written from its rows."
            self._outcomes[key] = outcome = self._mend(task)
            if isinstance(outcome, Verdict) and outcome.fix and outcome.fix.may_have_doubles:
                self._blocked[key] = f"{node.label} may hold two versions of a row, so nothing was written from it."
            else:
                del self._blocked[key]

    def _mend(self, task: NodeTask) -> Verdict | Descendant:
        node, warehouse, dry_runs = task.node, task.warehouse, self._executor.dry_runs
        if node.materialized in UNSTORED:
            self._changed.add(node.unique_id)
            return Descendant(node.label, Action.UP_TO_DATE, "It stores no rows.")
        if node.unique_id in self._excluded:
            return Descendant(node.label, Action.LEFT, "It is excluded.")
        if node.resource_type == "snapshot":
            return Descendant(node.label, Action.LEFT, "It keeps what it saw. Its next run records the change.")
        if node.materialized not in ("incremental", "table", "materialized_view", "dynamic_table"):
            return Descendant(node.label, Action.LEFT, "It has the project's own materialization. Run it yourself.")
        if node.unique_id not in self._selected and not warehouse.catalog.find(self._project.relation(node)):
            return Descendant(node.label, Action.LEFT, "It has not been built yet.")
        self._refuse_dry_runs(task)
        if node.materialized != "incremental":
            build_node(self._locks, dry_runs, task)
            dry_runs.unmark(warehouse, [task.result])
            self._changed.add(node.unique_id)
            return Descendant(node.label, Action.REBUILT)
        with locked(self._locks, task):
            verdict = fix_model(task, self._rules)
            if not (verdict.missing_rows or verdict.notes):
                dry_runs.unmark(warehouse, [task.result])
                if not (node.is_microbatch or task.request.window):
                    take_baseline(task, has_run_hooks=False)
            if task.request.window and verdict.fix and verdict.fix.has_written:
                note_mark(task)
        if verdict.fix and (verdict.fix.has_written or verdict.fix.has_recorded):
            self._changed.add(node.unique_id)
        return verdict

    def _refuse_dry_runs(self, task: NodeTask) -> None:
        node, dry_runs = task.node, self._executor.dry_runs
        dry = dry_runs.incomplete_inputs(task.warehouse, node)
        # A fix of a part of the table would take the mark off all of it.
        is_partial = node.materialized == "incremental" and (node.is_microbatch or task.request.window)
        if is_partial and dry_runs.is_incomplete(task.warehouse, node):
            dry.append(node)
        if names := sorted(each.selector for each in dry):
            hint = f"Nothing was written. First: `{run_command(self._project, '--select', *names)}`"
            raise StrateError(f"A dry run left {', '.join(names)} without all of the rows.", hint=hint)

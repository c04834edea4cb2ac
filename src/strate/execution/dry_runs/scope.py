"""Which nodes a command builds dry, and which it must build from whole inputs. No I/O."""

from collections.abc import Callable, Collection, Iterable

import msgspec

from strate.planning.request import Request
from strate.project.nodes import Node, Project, reachable
from strate.templating.relation import MANAGED_KINDS

_WITHOUT_HISTORY = ("view", "materialized_view", "table", "ephemeral", "seed")


class Scope(msgspec.Struct, frozen=True):
    """Each field holds unique ids."""

    dry: Collection[str] = ()
    """Their relations will lack rows."""
    whole: Collection[str] = ()
    """They hold history or feed a table that does, so they are not sampled."""
    unwindowed: Collection[str] = ()
    """They build their batches as a plain run does, since a reader would not come back for those outside a window."""
    added: Collection[str] = ()
    """They are not selected, but a dry run left them without rows that a table with history is about to read."""


def is_custom(node: Node) -> bool:
    return node.resource_type == "model" and node.materialized not in (*_WITHOUT_HISTORY, *MANAGED_KINDS, "incremental")


def keeps_history(node: Node) -> bool:
    """A project's own materialization may."""
    return node.resource_type in ("model", "snapshot") and node.materialized not in _WITHOUT_HISTORY


def is_built_from_inputs(node: Node) -> bool:
    return node.resource_type in ("model", "snapshot") and not node.is_ephemeral


def scope_of(
    project: Project,
    nodes: Collection[Node],
    request: Request,
    is_marked: Callable[[Node], bool],
    has_history: Callable[[Node], bool],
) -> Scope:
    """`has_history` is true of a table that exists, was not built dry and is not about to be replaced."""
    selected = {node.unique_id for node in nodes}

    def passes_rows_on(node: Node) -> bool:
        """Whether what it gives during this command depends on what its own parents hold now."""
        return node.unique_id in selected or node.materialized in ("view", "ephemeral", "function") or is_marked(node)

    def feeding(unique_id: str) -> list[str]:
        parents = project.parents(project.nodes[unique_id])
        return [each.unique_id for each in parents if each.resource_type != "source" and passes_rows_on(each)]

    def fed(unique_id: str) -> list[str]:
        return [child for child in project.child_ids[unique_id] if passes_rows_on(project.nodes[child])]

    def upstream(readers: Iterable[Node]) -> set[str]:
        ids = {node.unique_id for node in readers}
        return ids | reachable(ids, feeding, None)

    def marked(ids: Iterable[str]) -> set[str]:
        return {unique_id for unique_id in ids if is_marked(project.nodes[unique_id])}

    stateful = [node for node in nodes if keeps_history(node)]
    if request.empty:
        return Scope(selected - {n.unique_id for n in stateful if has_history(n) and not is_custom(n)})
    if request.is_sample:
        # No later run could take a snapshot's first versions back.
        stateful = [node for node in stateful if node.resource_type == "snapshot" or has_history(node)]
    whole = upstream(stateful)
    added = marked(whole - selected)
    if request.is_sample:
        unwindowed = upstream(node for node in stateful if not node.is_microbatch) | marked(whole)
        return Scope(selected - whole, whole, unwindowed, added)
    lacking = marked(upstream(nodes) - selected - whole)
    return Scope(reachable(lacking, fed, None) & selected, whole, added, added)

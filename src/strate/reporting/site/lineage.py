"""The lineage of the columns of a whole project."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from hashlib import sha256

from strate.project.cache import engine_version
from strate.project.nodes import Node, Project
from strate.project.stored import load_stored, store
from strate.sql.column_lineage import ColumnLineage, Input
from strate.sql.column_lineage.find import column_lineage


def project_lineage(
    project: Project, compiled: Mapping[str, str], columns: Mapping[str, Sequence[str]]
) -> dict[str, ColumnLineage]:
    """`columns` are those that the warehouse has. For a table that is not built, its query's stand in."""
    workspace, known, found = project.workspace, dict(columns), {}
    file = workspace.root_project.target_path / "strate_lineage.msgpack"
    earlier, kept = load_stored(file, dict[str, ColumnLineage]) or {}, {}
    queries = {node.unique_id: node.depends_on for node in project.of_type("model", "snapshot")}
    for unique_id in filter(queries.__contains__, TopologicalSorter(queries).static_order()):
        node = project.nodes[unique_id]
        if node.is_python_model or unique_id not in compiled:
            reason = "it is a Python model" if node.is_python_model else "its SQL was not compiled for this page"
            found[unique_id] = ColumnLineage(others=reason)
            continue
        inputs = [
            Input(table.unique_id, _path(project, table), known.get(table.unique_id, ()))
            for table in _tables(project, node)
        ]
        subject = compiled[unique_id], workspace.dialect.grammar, inputs
        key = sha256(repr((engine_version(), subject)).encode(errors="replace")).hexdigest()
        found[unique_id] = kept[key] = lineage = earlier.get(key) or column_lineage(*subject)
        if not (unique_id in known or lineage.others or node.resource_type == "snapshot"):
            known[unique_id] = list(lineage.columns)
    if kept:
        store(file, kept, workspace.invocation.mask)
    return found


def _tables(project: Project, node: Node) -> list[Node]:
    """The query of an ephemeral parent is part of the node's own. An incremental model also reads itself."""
    tables = (table for table in (node, *project.tables_read(node)) if table.has_relation)
    return sorted(tables, key=lambda table: table.unique_id)


def _path(project: Project, node: Node) -> tuple[str, ...]:
    relation = project.relation(node)
    return tuple(
        part for part, is_shown in zip(relation.path, relation.include_policy, strict=True) if part and is_shown
    )

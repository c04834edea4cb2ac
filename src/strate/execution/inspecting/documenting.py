"""`docs generate`: what the warehouse says about each table of the project."""

from collections.abc import Sequence
from typing import Any

from strate.execution.warehouse import Warehouse
from strate.project.nodes import Node, Project
from strate.templating.relation import Relation

_HAS_NO_STATS = {
    "id": "has_stats",
    "label": "Has Stats?",
    "value": False,
    "include": False,
    "description": "None are read.",
}


def read_catalog(warehouse: Warehouse, project: Project, nodes: list[Node]) -> dict[str, dict[str, Any]]:
    catalog: dict[str, dict[str, Any]] = {"nodes": {}, "sources": {}}
    schemas: dict[Relation, dict[str, list[Sequence[Any]]] | None] = {}
    for node in nodes:
        relation = warehouse.catalog.find(project.relation(node)) if node.has_relation else None
        if not relation:
            continue
        schema = relation.without_identifier()
        if schema not in schemas:
            schemas[schema] = _columns_by_table(warehouse, schema)
        if (listed := schemas[schema]) is None:
            rows: list[Sequence[Any]] = [
                (c.name, c.exact_type, None, None) for c in warehouse.connection.columns(relation)
            ]
        else:
            rows = listed.get(str(relation.identifier).lower(), [])
        catalog["sources" if node.resource_type == "source" else "nodes"][node.unique_id] = {
            "metadata": {
                "type": "BASE TABLE" if relation.is_table else warehouse.backend.ddl.kind(relation).upper(),
                "database": relation.database,
                "schema": relation.schema,
                "name": relation.identifier,
                "comment": rows[0][3] if rows else None,
                "owner": None,
            },
            "columns": {
                name: {"name": name, "type": kind, "index": index, "comment": comment}
                for index, (name, kind, comment, _) in enumerate(rows, 1)
            },
            "stats": {"has_stats": _HAS_NO_STATS},
            "unique_id": node.unique_id,
        }
    return catalog


def _columns_by_table(warehouse: Warehouse, schema: Relation) -> dict[str, list[Sequence[Any]]] | None:
    query = warehouse.backend.catalog.list_columns(schema)
    if query is None:
        return None
    tables: dict[str, list[Sequence[Any]]] = {}
    for table, *column in warehouse.connection.query(query).rows:
        tables.setdefault(table.lower(), []).append(column)
    return tables

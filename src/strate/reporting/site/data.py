"""All that the site shows, as one document. Nodes refer to each other by their place in its list."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt

from strate.backends import backend_named
from strate.checking.model import Model
from strate.project.nodes import REFERABLE, TESTS, Node, Project
from strate.project.values import listed
from strate.reporting.calendars import MARKS
from strate.reporting.history import Run, RunHistory, results_by_node
from strate.reporting.site.facts import Facts
from strate.reporting.site.health import OLD_AFTER_SECONDS, findings, is_built, subjects
from strate.reporting.site.increments import increments
from strate.reporting.site.layout import heights
from strate.reporting.site.lineage import project_lineage
from strate.reporting.site.timeline import critical_path
from strate.sql.column_lineage import ColumnLineage, Origin
from strate.sql.names import unquoted

_SHOWN = (*REFERABLE, "source", "exposure")
# HTML in a description stays text, and an image would need the network.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def site_data(project: Project, facts: Facts) -> dict[str, Any]:
    return _Document(project, facts).whole()


def _has_timeline(run: Run) -> bool:
    return run.is_finished and run.command not in ("freshness", "verify")


class _Document:
    def __init__(self, project: Project, facts: Facts) -> None:
        self._project, self._facts, self._mask = project, facts, project.workspace.invocation.mask
        self._nodes = sorted(project.of_type(*_SHOWN), key=lambda node: (node.label, node.unique_id))
        self._places = {node.unique_id: place for place, node in enumerate(self._nodes)}
        self._statuses = {status.node.unique_id: status for status in facts.statuses}
        self._runs = RunHistory(project.workspace).runs()
        self._results = results_by_node(self._runs)
        columns = {key: list(entry["columns"]) for key, entry in facts.catalog.items()}
        self._lineage = project_lineage(project, facts.compiled, columns)
        # Masked first, since Markdown may write a secret in a form that the mask does not know.
        self._html = cache(lambda text: _MARKDOWN.render(self._mask(text)) if text else "")

    def whole(self) -> dict[str, Any]:
        project, workspace, nodes = self._project, self._project.workspace, list(map(self._node, self._nodes))
        edges = [(parent, place) for place, node in enumerate(nodes) for parent in node["parents"]]
        for node, height in zip(nodes, heights(len(nodes), edges), strict=True):
            node["height"] = height
        for test in project.of_type(*TESTS):
            for subject in (each for each in subjects(project, test) if each.unique_id in self._places):
                nodes[self._places[subject.unique_id]]["tests"].append(self._test(test))
        overviews = (doc["block_contents"] for doc in project.parsed.docs if doc["unique_id"] == self._overview_id)
        return {
            "name": workspace.root.name,
            "target": workspace.target.name,
            "now": int(workspace.invocation.started_at.timestamp()),
            "old_after": OLD_AFTER_SECONDS,
            "overview": self._html(next(overviews, "")),
            "marks": MARKS,
            "nodes": nodes,
            "findings": [
                {"kind": kind, "node": self._places.get(key), "text": text, "command": command}
                for kind, key, text, command in findings(project, self._runs, self._facts)
            ],
            "run": next((self._timeline(run) for run in self._runs if _has_timeline(run)), None),
        }

    @property
    def _overview_id(self) -> str:
        return f"doc.{self._project.workspace.root.name}.__overview__"

    def _node(self, node: Node) -> dict[str, Any]:
        project, status = self._project, self._statuses.get(node.unique_id)
        lineage = self._lineage.get(node.unique_id)
        return {
            "id": node.unique_id,
            "name": node.label,
            "selector": node.selector,
            "kind": node.resource_type,
            "is_built": is_built(node),
            "is_inspected": node.unique_id in self._facts.inspected,
            "materialized": node.materialized,
            "strategy": node.config.get("incremental_strategy") if node.materialized == "incremental" else None,
            "package": node.package_name,
            "path": node.original_file_path,
            "described_in": node.patch_path and node.patch_path.rpartition("://")[2],
            "fqn": node.fqn,
            "tags": node.tags,
            "group": node.config.get("group"),
            "owner": self._owner(node),
            "url": node.details.get("url"),
            "relation": project.relation(node).render() if node.has_relation else None,
            "hidden": (node.config.get("docs") or {}).get("show") is False,
            "description": node.description,
            "html": self._html(node.description),
            "raw": node.raw_code,
            "compiled": None if node.is_python_model else self._facts.compiled.get(node.unique_id),
            "parents": [self._places[key] for key in node.depends_on if key in self._places],
            "filtered": self._filtered_parents(node),
            "columns": self._columns(node, lineage),
            "filters": self._origins(node, lineage.filters) if lineage else [],
            "has_unknown_filters": any(not key for key, _ in lineage.filters) if lineage else False,
            "untraced": lineage.others if lineage else None,
            "tests": [],
            "runs": [
                (at, entry.status, entry.seconds, entry.rows)
                for _, at, entry, _ in self._results.get(node.unique_id, ())
            ],
            "increments": increments(project, status) if status else None,
        }

    def _owner(self, node: Node) -> str | None:
        group = self._project.nodes.get(f"group.{node.package_name}.{node.config.get('group')}")
        meta = node.config.get("meta") or node.details.get("meta") or {}
        owner = node.details.get("owner") or meta.get("owner") or (group and group.details.get("owner"))
        parts = [owner.get("name"), *listed(owner.get("email"))] if isinstance(owner, dict) else listed(owner)
        return ", ".join(str(part) for part in parts if part) or None

    def _filtered_parents(self, node: Node) -> list[int] | None:
        """None unless it is built in batches."""
        if not node.is_microbatch:
            return None
        read = Model(self._project, backend_named(self._project.workspace.dialect.name), node).read_by_ref
        return [self._places[parent.unique_id] for parent in read if parent.event_time]

    def _columns(self, node: Node, lineage: ColumnLineage | None) -> list[dict[str, Any]]:
        """Those of the table if it is built, and else those of the query. Documented ones come in either case."""
        described = {unquoted(name).lower(): column for name, column in node.columns.items()}
        stored = self._facts.catalog.get(node.unique_id, {}).get("columns", {})
        names = {name.lower(): name for name in stored or (lineage.columns if lineage else ())}
        columns = []
        for key, name in (names | {key: each["name"] for key, each in described.items() if key not in names}).items():
            about, origins = described.get(key, {}), self._traced(node, lineage, key)
            columns.append(
                {
                    "name": name,
                    "type": stored.get(name, {}).get("type") or about.get("data_type"),
                    "description": about.get("description") or "",
                    "html": self._html(about.get("description") or ""),
                    "from": self._origins(node, origins),
                    "untraced": next((reason for unique_id, reason in origins if not unique_id), None),
                }
            )
        return columns

    def _traced(self, node: Node, lineage: ColumnLineage | None, name: str) -> list[Origin]:
        if lineage is None or name in lineage.columns:
            return lineage.columns[name] if lineage else []
        if lineage.others:
            return [("", lineage.others)]
        return [
            (
                "",
                "the snapshot adds it"
                if node.resource_type == "snapshot"
                else "strate could not match it to the query",
            )
        ]

    def _origins(self, node: Node, origins: Sequence[Origin]) -> list[tuple[int, str]]:
        return [(self._places[key], name) for key, name in origins if key and key != node.unique_id]

    def _test(self, test: Node) -> dict[str, Any]:
        last = next(iter(self._results.get(test.unique_id, ())), None)
        result = {"at": last.at, "status": last.entry.status, "message": last.entry.message} if last else {}
        return {"name": test.label, "column": test.details.get("column_name")} | result

    def _timeline(self, run: Run) -> dict[str, Any]:
        path, nodes = critical_path(self._project, run), self._project.nodes
        steps = [
            {
                "name": nodes[entry.unique_id].label if entry.unique_id in nodes else entry.unique_id,
                "node": self._places.get(entry.unique_id),
                "critical": entry.unique_id in path,
            }
            | {name: getattr(entry, name) for name in ("status", "start", "seconds", "rows")}
            for entry in sorted(run.entries, key=lambda entry: entry.start)
        ]
        return {"at": run.at, "command": f"{'dbt' if run.id else 'strate'} {run.command}", "steps": steps}

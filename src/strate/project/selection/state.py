"""An earlier run's artifacts, from either engine."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from strate.errors import StrateError
from strate.messages import Code, Warn
from strate.project.manifest import SECTIONS, Entry, entry
from strate.project.nodes import REFERABLE, Node, Project
from strate.project.parsing.unrendered import compares_as_written
from strate.project.selection.changes import COMPARISONS, changed_macros
from strate.project.selection.contracts import breaking_changes
from strate.templating.relation import Relation


def read_artifact(file: Path, needed_for: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
    except (OSError, msgspec.DecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StrateError(f"{needed_for} needs this file, which cannot be read: {cause}.", path=str(file)) from None


class State:
    def __init__(self, project: Project, folder: str) -> None:
        self._project = project
        self.folder = project.workspace.root_project.state_folder(folder)

    def load(self) -> "State":
        """Read the manifest now, so that a missing one stops the command and not each node."""
        _ = self._manifest
        return self

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return read_artifact(self.folder / "manifest.json", "--state")

    @cached_property
    def _changed_macros(self) -> set[str]:
        return changed_macros(self._project.library, self._manifest.get("macros", {}))

    def previous(self, node: Node) -> Entry | None:
        section: dict[str, Entry] = self._manifest.get(SECTIONS.get(node.resource_type, "nodes"), {})
        return section.get(node.unique_id)

    def relation(self, node: Node) -> Relation | None:
        """Where the earlier run built the node."""
        old = self.previous(node)
        if not old or not (old.get("relation_name") or node.resource_type == "function"):
            return None
        relations = self._project.workspace.relations
        return relations.create(old["database"], old["schema"], old["alias"], None, old["config"].get("quoting"))

    @cached_property
    def tables(self) -> set[tuple[str, ...]]:
        """The keys of the earlier run's relations."""
        return {relation.key for node in self._project.of_type(*REFERABLE) if (relation := self.relation(node))}

    @cached_property
    def is_other_target(self) -> bool:
        """A manifest does not name its target. The sign of another is a node that moved though its config did not."""
        pairs = ((node, self.previous(node)) for node in self._project.of_type(*REFERABLE))
        return any(
            (old["database"], old["schema"]) != (node.database, node.schema)
            and all(old["config"].get(key) == node.config.get(key) for key in ("database", "schema"))
            for node, old in pairs
            if old
        )

    def removed_models(self) -> list[str]:
        gone = self._manifest.get("nodes", {}).keys() - self._project.nodes.keys()
        return sorted(unique_id.split(".", 2)[2] for unique_id in gone if unique_id.startswith("model."))

    def changed(self, node: Node, aspects: tuple[str, ...]) -> bool:
        old = self.previous(node)
        if old is None or ("macros" in aspects and not self._changed_macros.isdisjoint(node.macros)):
            return True
        new = entry(self._project.workspace, node)
        if "unrendered_schema" in old and compares_as_written(self._project.workspace):
            new, old = (
                found | {key: found[f"unrendered_{key}"] for key in ("database", "schema")} for found in (new, old)
            )
        return any(COMPARISONS[aspect](new, old) for aspect in aspects if aspect != "macros")

    def check_contracts(self, warn: Warn) -> None:
        """Breaking the contract of a versioned model is refused, and that of any other is warned of."""
        project, workspace = self._project, self._project.workspace
        for unique_id, old in self._manifest.get("nodes", {}).items():
            if old["resource_type"] != "model" or not old.get("contract", {}).get("enforced"):
                continue
            node = project.nodes.get(unique_id)
            new, enforced = entry(workspace, node) if node else None, workspace.dialect.enforced_constraints
            if changes := "; ".join(breaking_changes(old, new, enforced, workspace.invocation.started_at)):
                path = node.file if node else old["original_file_path"]
                cause = (
                    f"Compared with {self.folder}, the contract of {unique_id.split('.', 2)[2]} is broken: {changes}."
                )
                if old.get("version") is not None:
                    raise StrateError(cause, hint="Keep this version as it was, and add a new one.", path=path)
                warn(Code.BREAKING_CHANGE, f"{path}: {cause} Tell its readers, or give the model versions.")

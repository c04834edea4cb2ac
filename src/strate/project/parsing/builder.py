"""What every kind of node goes through: its templates are rendered once to learn its config and its parents."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from strate.errors import StrateError
from strate.messages import Code, Log, Message, StrateWarning
from strate.project import configs
from strate.project.config_checks import validate
from strate.project.files import line_of
from strate.project.inventory import SourceFile
from strate.project.manifest import entry
from strate.project.node_context import ConfigRecorder, node_scope, shared_members
from strate.project.nodes import Node, Parsed, Ref, relation_of
from strate.project.values import plain
from strate.project.workspace import Workspace
from strate.templating.library import BUILT_IN_PACKAGE, Library
from strate.templating.relation import Relation
from strate.templating.scope import Lazy, Scope

Levels = Iterable[Mapping[str, Any]]
_PLACE = ("database", "schema", "alias")
VOLATILE = ("run_started_at", "invocation_id", "modules", "flags", "invocation_args_dict", "dbt_metadata_envs")


class NodeBuilder:
    def __init__(self, workspace: Workspace, parsed: Parsed) -> None:
        self.workspace = workspace
        self.parsed = parsed
        self.library = Library(parsed.macros, workspace.root.name, workspace.dialect, workspace.search_orders())
        self.docs: dict[str, str] = {}
        self.volatile_reads: set[str] = set()
        """Which of the names that differ from run to run a template has used."""
        self.members = shared_members(workspace, Log(self._receive))
        self.members |= {name: self._watched(name, self.members[name]) for name in VOLATILE}
        self.members |= {"graph": {}, "selected_resources": [], "is_incremental": lambda: False}
        self._naming = {
            (package, part): self._naming_macro(package, part) for package in workspace.packages for part in _PLACE
        }

    def warn(self, code: Code, text: str) -> None:
        self.parsed.warnings.append(StrateWarning(code, text))

    def _receive(self, said: Message | StrateWarning) -> None:
        """Warnings are kept, so that a cached parse gives them again."""
        if isinstance(said, StrateWarning):
            self.parsed.warnings.append(said)
        else:
            self.workspace.invocation.log.receive(said)

    def _watched(self, name: str, value: Any) -> Lazy:
        def read() -> Any:
            self.volatile_reads.add(name)
            return value

        return Lazy(read)

    def new_node(self, file: SourceFile, resource_type: str, name: str, **fields: Any) -> Node:
        package = file.package.name
        own: dict[str, Any] = {
            "unique_id": f"{resource_type}.{package}.{name}",
            "path": file.path,
            "fqn": file.fqn(name),
            "database": self.workspace.target.database,
            "schema": self.workspace.target.schema,
            "alias": name,
            "config": configs.defaults(resource_type),
        }
        node = Node(
            resource_type=resource_type,
            package_name=package,
            name=name,
            original_file_path=file.original_path,
            file=file.shown,
            **own | fields,
        )
        self.parsed.nodes.append(node)
        return node

    def scope(self, node: Node, config: ConfigRecorder | None = None) -> Scope:
        """A scope in which `ref` and `source` note the node's parents."""

        def note_ref(ref: Ref) -> Relation:
            node.refs.append(ref)
            return relation_of(self.workspace, node)

        def note_source(source: str, table: str) -> Relation:
            node.sources.append((source, table))
            return relation_of(self.workspace, node)

        members = self.members | {"config": config or ConfigRecorder()}
        return node_scope(self.workspace, self.library, node, members, note_ref, note_source)

    def read_code(self, node: Node, properties: Levels = (), run: Callable[[Scope], Levels] | None = None) -> None:
        """Render the node's code, or `run` what stands for it, and settle its config and its place."""
        properties = list(properties)
        with blamed(node):
            node.config = self._config(node, properties)
            recorder = ConfigRecorder()
            scope = self.scope(node, recorder)
            later: Levels = ()
            if run:
                later = run(scope)
            else:
                scope.render(node.raw_code, node.file, node.line)
            self.configure(node, [*properties, *recorder.calls, *later])
            for hook in (*node.config.get("pre-hook", ()), *node.config.get("post-hook", ())):
                scope.render(hook["sql"], node.file)
            node.macros = list(scope.called)
            self._place(node)

    def configure(self, node: Node, levels: list[Mapping[str, Any]]) -> None:
        with blamed(node):
            node.config = self._config(node, levels)
            for warning in validate(node.config, node.resource_type, self.workspace.dialect):
                if Code.IGNORED_CONFIG not in node.waived:
                    self.warn(Code.IGNORED_CONFIG, f"{node.file}: {warning}")
        node.tags = list(dict.fromkeys(map(str, (*node.tags, *node.config["tags"]))))
        for level in self._levels(node, levels, "unrendered"):
            node.unrendered_config |= {key.replace("_hook", "-hook"): plain(value) for key, value in level.items()}

    def enabled_by_project(self, node: Node) -> bool:
        return bool(self._config(node, ())["enabled"])

    def _config(self, node: Node, levels: Levels) -> dict[str, Any]:
        return configs.laid_over(configs.defaults(node.resource_type), self._levels(node, levels, "settings"))

    def _levels(self, node: Node, own: Levels, form: str) -> Iterator[Mapping[str, Any]]:
        """Weakest first. The root project has the last word on the nodes of its packages."""
        package, root = self.workspace.packages[node.package_name], self.workspace.root
        yield from configs.project_levels(getattr(package, form), node.resource_type, node.fqn)
        yield from own
        if package is not root:
            yield from configs.project_levels(getattr(root, form), node.resource_type, node.fqn)

    def _naming_macro(self, package: str, part: str) -> Any:
        """The project's own generate_*_name, if it has one."""
        name = f"generate_{part}_name"
        macro = self.library.visible(name, package)
        if macro and macro.package == BUILT_IN_PACKAGE:
            overridden = self.library.dispatch(name, BUILT_IN_PACKAGE, package).package != BUILT_IN_PACKAGE
            return macro if overridden else None
        return macro

    def _place(self, node: Node) -> None:
        config, target = node.config, self.workspace.target
        version = "" if node.version is None else f"_v{str(node.version).replace('.', '_')}"
        # The built-in naming macros give the same; calling them for every node would slow the parse.
        usual = {
            "database": config["database"] or target.database,
            "schema": target.schema if config["schema"] is None else f"{target.schema}_{str(config['schema']).strip()}",
            "alias": str(config["alias"] or node.name + version).strip(),
        }
        scope = None
        for part, name in usual.items():
            if macro := self._naming[node.package_name, part]:
                scope = scope or self._naming_scope(node)
                name = scope.call(macro, node.file, config[part], entry(self.workspace, node))
            # target_alias is no such setting: it names the table inside a merge.
            fixed = part != "alias" and config.get(f"target_{part}")
            setattr(node, part, fixed or (name and str(name).strip()) or None)
        if not (node.schema and node.alias):
            raise StrateError("generate_schema_name or generate_alias_name gave an empty name for this node.")

    def _naming_scope(self, node: Node) -> Scope:
        scope = self.scope(node)
        scope.members["execute"] = True
        return scope


@contextmanager
def blamed(node: Node) -> Iterator[None]:
    """Give an error about a node its file, and the line that names the setting where there is one."""
    try:
        yield
    except StrateError as error:
        setting = error.cause.split()[0]
        line = line_of(node.raw_code, rf"\b{setting}\s*=") if node.line and setting.isidentifier() else None
        if error.path is None and not node.line:
            error.cause = f"{node.label}: {error.cause}"
        raise error.at(node.file, line and line + node.line - 1) from None

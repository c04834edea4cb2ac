"""The nodes that a command acts on."""

from strate.errors import StrateError
from strate.messages import Code
from strate.project.nodes import TESTS, Node
from strate.project.selection.choose import Chooser, selector_definitions
from strate.project.selection.syntax import from_arguments, from_definitions
from strate.running.run import Run
from strate.running.warning_policy import treatment

_BUILT = ("model", "seed", "snapshot", *TESTS)
_COMPILED = (*_BUILT, "analysis")
_LISTED = (*_BUILT, "source", "exposure", "metric", "semantic_model", "saved_query")
_KINDS = {
    "seed": ("seed",),
    "snapshot": ("snapshot",),
    "test": TESTS,
    "build": (*_BUILT, "exposure", "saved_query"),
    "compile": _COMPILED,
    "generate": (*_COMPILED, "source"),
    "show": _COMPILED,
    "freshness": ("source",),
    "list": _LISTED,
}


def chosen_nodes(run: Run) -> list[Node]:
    options, project = run.options, run.project
    if run.earlier:
        return [
            node
            for unique_id, node in project.nodes.items()
            if unique_id in run.earlier and node.resource_type != "operation"
        ]
    definitions = selector_definitions(project)
    default = next((entry["name"] for entry in definitions if str(entry.get("default")).lower() == "true"), None)
    if name := options.selector or (None if options.select or options.exclude else default):
        selector = from_definitions(name, {entry["name"]: entry.get("definition") for entry in definitions})
    else:
        selector = from_arguments(options.select, options.exclude)
    indirect = options.indirect_selection or run.workspace.flags.get("indirect_selection", "eager")

    def warn(code: Code, text: str) -> None:
        if treatment(options, code) == "error":
            raise StrateError(text, hint="This warning counts as an error, so nothing was run.")
        run.log.warn(code, text)

    ids = Chooser(project, run.state, indirect, warn).choose(selector)
    usual = _KINDS.get(options.which, ("model",))
    groups = {"all": (*usual, "analysis") if options.which == "list" else usual, "default": usual}
    kinds = {kind for name in options.resource_types or ["default"] for kind in groups.get(name, (name,))}
    kinds = (kinds & set(groups["all"])) - set(options.exclude_resource_types)
    return [node for unique_id, node in project.nodes.items() if unique_id in ids and node.resource_type in kinds]

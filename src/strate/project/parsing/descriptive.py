"""Resources that build nothing but stand in the graph: exposures, groups and the semantic layer."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from strate.errors import StrateError, nearest
from strate.project.nodes import Node
from strate.project.parsing.builder import NodeBuilder
from strate.project.parsing.properties import Described, config_of
from strate.project.values import listed, mapping, named_entries

Entry = dict[str, Any]
_METRIC_CALL = re.compile(r"""\s*metric\(.*?(\w+)['"]\s*\)\s*""")
# Templates that walk the graph expect every key.
_UNSET_PARAMETERS: Entry = {"metrics": []} | dict.fromkeys(
    (
        "measure",
        "numerator",
        "denominator",
        "expr",
        "window",
        "grain_to_date",
        "cumulative_type_params",
        "conversion_type_params",
    )
)


def add_descriptive_nodes(builder: NodeBuilder, descriptions: list[Described]) -> None:
    made: list[tuple[Node, Entry]] = []
    for described in _with_measure_metrics(descriptions):
        section, file, entry = described
        if section in _KINDS:
            node = builder.cached(file, (section, entry), partial(_node, builder, described))
            builder.parsed.nodes.append(node)
            made.append((node, entry))
    _link_semantic_layer([(node, entry) for node, entry in made if node.enabled])


def _node(builder: NodeBuilder, described: Described) -> Node:
    section, file, entry = described
    kind, details = _KINDS[section]
    node = builder.new_node(file, kind, entry["name"], line=0, description=str(entry.get("description") or ""))
    try:
        builder.configure(node, [config_of(entry, "meta", "tags")])
        node.details = details(entry)
        for export in node.details.get("exports", ()):
            place = {"alias": export["name"], "schema_name": node.schema, "database": node.database}
            export["config"] = place | export["config"]
        scope = builder.scope(node)
        for reference in listed(entry.get("depends_on")) + listed(entry.get("model")):
            if not _METRIC_CALL.fullmatch(str(reference)):
                scope.render(f"{{{{ {reference} }}}}", file.shown)
    except StrateError as error:
        raise error.at(file.shown) from None
    return node


def _with_measure_metrics(descriptions: list[Described]) -> list[Described]:
    """`create_metric: true` on a measure stands for a simple metric of the same name."""
    written = {described.entry["name"] for described in descriptions if described.section == "metrics"}
    implied = []
    for section, file, entry in descriptions:
        if section != "semantic_models":
            continue
        for measure in named_entries(entry.get("measures"), "measures"):
            name = measure["name"]
            if measure.get("create_metric") and name not in written:
                metric = {"name": name, "type": "simple", "type_params": {"measure": name}}
                implied.append(Described("metrics", file, metric))
    return descriptions + implied


def _picked(entry: Entry, *keys: str) -> Entry:
    return {key: entry.get(key) for key in keys}


def _owner(entry: Entry) -> Entry:
    return {"owner": {"email": None, "name": None} | mapping(entry.get("owner"), "owner")}


def _exposure(entry: Entry) -> Entry:
    return _owner(entry) | _picked(entry, "type", "label", "maturity", "url")


def _semantic_model(entry: Entry) -> Entry:
    details = _picked(entry, "model", "label", "defaults", "primary_entity") | {"node_relation": None}
    for key in ("entities", "measures", "dimensions"):
        details[key] = [_semantic_part(part) for part in named_entries(entry.get(key), key)]
    return details


def _semantic_part(part: Entry) -> Entry:
    keywords = {key: str(part[key]).lower() for key in ("type", "agg") if key in part}
    return {"config": {"meta": {}}} | part | keywords | ({"expr": str(part["expr"])} if "expr" in part else {})


def _filter(value: Any) -> Entry | None:
    return {"where_filters": [{"where_sql_template": text} for text in listed(value)]} if value else None


def _time_window(value: Any) -> Entry | None:
    count, _, unit = str(value).partition(" ")
    return {"count": int(count), "granularity": unit.lower().removesuffix("s")} if count.isdecimal() else None


def _metric_parameters(parameters: Entry) -> Entry:
    def as_input(value: Any) -> Entry:
        given = value if isinstance(value, dict) else {"name": value}
        return {"filter": None, "alias": None} | _metric_parameters(given)

    converters: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("measure", "numerator", "denominator", "base_measure", "conversion_measure"), as_input),
        **dict.fromkeys(("window", "offset_window"), _time_window),
        "cumulative_type_params": lambda given: {"window": None, "grain_to_date": None} | _metric_parameters(given),
        "conversion_type_params": _metric_parameters,
        "metrics": lambda inputs: [as_input(value) for value in listed(inputs)],
        "filter": _filter,
        "expr": str,
    }
    return {key: converters[key](value) if key in converters and value else value for key, value in parameters.items()}


def _metric(entry: Entry) -> Entry:
    return {
        "label": entry.get("label") or entry["name"],
        "type": str(entry.get("type")).lower(),
        "type_params": _UNSET_PARAMETERS | _metric_parameters(mapping(entry.get("type_params"), "type_params")),
        "filter": _filter(entry.get("filter")),
    }


def _saved_query(entry: Entry) -> Entry:
    query = mapping(entry.get("query_params"), "query_params")
    exports = [
        {
            "name": export["name"],
            "unrendered_config": config_of(export),
            "config": {key.replace("schema", "schema_name"): v for key, v in config_of(export).items()},
        }
        for export in named_entries(entry.get("exports"), "exports")
    ]
    parameters = {"metrics": [], "group_by": [], **query, "where": _filter(query.get("where"))}
    return {"label": entry.get("label"), "query_params": parameters, "exports": exports}


_KINDS: dict[str, tuple[str, Callable[[Entry], Entry]]] = {
    "exposures": ("exposure", _exposure),
    "groups": ("group", _owner),
    "semantic_models": ("semantic_model", _semantic_model),
    "metrics": ("metric", _metric),
    "saved_queries": ("saved_query", _saved_query),
}


def _link_semantic_layer(made: list[tuple[Node, Entry]]) -> None:
    metrics = {node.name: node.unique_id for node, _ in made if node.resource_type == "metric"}
    measures = {measure["name"]: node.unique_id for node, _ in made for measure in node.details.get("measures", ())}
    for node, entry in made:
        _depend_on(node, "measure", _measures_used(node), measures)
        _depend_on(node, "metric", _metrics_used(node, entry), metrics)


def _measures_used(node: Node) -> list[str]:
    parameters = node.details.get("type_params", {})
    inputs = parameters | (parameters.get("conversion_type_params") or {})
    return [inputs[key].get("name") for key in ("measure", "base_measure", "conversion_measure") if inputs.get(key)]


def _metrics_used(node: Node, entry: Entry) -> list[str]:
    parameters = node.details.get("type_params", {})
    inputs = (parameters.get("numerator"), parameters.get("denominator"), *listed(parameters.get("metrics")))
    calls = (_METRIC_CALL.fullmatch(str(reference)) for reference in listed(entry.get("depends_on")))
    queried = node.details.get("query_params", {}).get("metrics") or ()
    return [*(part.get("name") for part in inputs if part), *queried, *(call[1] for call in calls if call)]


def _depend_on(node: Node, what: str, names: list[str], known: dict[str, str]) -> None:
    for name in names:
        if name not in known:
            cause = f"{node.name} uses the {what} '{name}', which does not exist."
            raise StrateError(cause, hint=nearest(str(name), known), path=node.file)
        node.depends_on.append(known[name])

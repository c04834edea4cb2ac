"""What a table gets besides its rows: a contract's check, indexes, comments and grants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from strate.backends.table_spec import TableSpec
from strate.errors import StrateError
from strate.messages import Code
from strate.project.nodes import Node
from strate.running.rendering import Rendering
from strate.running.run import Run
from strate.sql.names import unquoted
from strate.templating.column import Column
from strate.templating.relation import Relation


def design_of(rendering: Rendering) -> TableSpec:
    node = rendering.node

    def resolved(rules: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            rule | {"to": rendering.scope.render(f"{{{{ ({rule['to']}).render() }}}}", node.file)}
            if rule["to"]
            else rule
            for rule in rules
        ]

    design = TableSpec(node.config, node.description, node.columns)
    if not design.has_contract:
        return design
    columns = {name: column | {"constraints": resolved(column["constraints"])} for name, column in node.columns.items()}
    design = TableSpec(node.config, node.description, columns, resolved(node.details.get("constraints", ())))
    for rule in (*design.constraints, *(rule for column in columns.values() for rule in column["constraints"])):
        if rule["type"] not in rendering.run.warehouse.capabilities.constraint_types and rule["warn_unsupported"]:
            rendering.run.log.warn(
                Code.UNSUPPORTED_CONSTRAINT,
                f"{node.file}: This warehouse has no {rule['type']} constraint, so it is left out.",
            )
    return design


def check_contract(run: Run, design: TableSpec, query: str, ignoring: str = "") -> None:
    if not design.has_contract:
        return
    warehouse = run.warehouse
    untyped = [name for name, column in design.columns.items() if not column["data_type"]]
    if untyped or not design.columns:
        raise StrateError(
            "An enforced contract needs a data_type for every column.",
            hint=f"Add them: {', '.join(untyped)}".rstrip(": "),
        )
    nulls = (
        f"{warehouse.expressions.cast('null', warehouse.ddl.declared_type(c, design))}"
        f" as {warehouse.ddl.declared_name(c)}"
        for c in design.columns.values()
    )
    promised, actual = (_base_types(run.session.describe(sql)) for sql in (f"select {', '.join(nulls)}", query))
    absent = "no such column"
    broken = [
        f"  {name}: the contract has {promised.get(name, absent)}, the query {actual.get(name, absent)}"
        for name in promised | actual
        if promised.get(name) != actual.get(name) and name != ignoring
    ]
    if broken:
        raise StrateError(
            "\n".join(["The model breaks its contract.", *broken]), hint="Change the query or the columns in its YAML."
        )


def _base_types(columns: Sequence[Column]) -> dict[str, str]:
    return {column.name.lower(): column.dtype.lower() for column in columns}


def finish(run: Run, node: Node, relation: Relation, design: TableSpec, *, is_new: bool) -> None:
    if is_new and not relation.is_view:
        run.session.run(run.warehouse.ddl.create_indexes(relation, design))
    apply_grants(run, node, relation, node.config["grants"])
    persist_docs(run, node, relation)
    run.session.run(run.warehouse.ddl.reconfigure(relation, design, is_new=is_new))
    switches = (
        run.workspace.variables(node.package_name).get(name) for name in run.warehouse.capabilities.upkeep_switches
    )
    if relation.is_table and not any(str(switch).lower() == "true" for switch in switches):
        run.session.run(run.warehouse.ddl.after_write(relation, design))


def persist_docs(
    run: Run, node: Node, relation: Relation, *, for_relation: bool = True, for_columns: bool = True
) -> None:
    wanted = node.config.get("persist_docs") or {}
    if for_relation and wanted.get("relation") and node.description:
        run.session.run(run.warehouse.ddl.comment_on_relation(relation, node.description))
    if for_columns and wanted.get("columns") and node.columns:
        texts = {name: text for name, text in _descriptions(node, run.session.columns(relation)).items() if text}
        run.session.run(run.warehouse.ddl.comment_on_columns(relation, texts) if texts else ())


def with_view_comments(run: Run, node: Node, design: TableSpec, query: str) -> TableSpec:
    if not (
        run.warehouse.capabilities.declares_view_comments and (node.config.get("persist_docs") or {}).get("columns")
    ):
        return design
    return replace(design, comments=_descriptions(node, run.session.describe(query)))


def _descriptions(node: Node, columns: Sequence[Column]) -> dict[str, str]:
    described = {unquoted(name).lower(): column["description"] for name, column in node.columns.items()}
    return {column.name: described.get(column.name.lower()) or "" for column in columns}


def apply_grants(run: Run, node: Node, relation: Relation, grants: Mapping[str, Sequence[str]]) -> None:
    """Leave exactly the configured grants."""
    warehouse = run.warehouse
    if not grants:
        return
    if not warehouse.capabilities.has_grants:
        run.log.warn(Code.IGNORED_CONFIG, "This warehouse has no grants, so the `grants` config is not applied.")
        return
    listing = run.session.query(warehouse.ddl.list_grants(relation))
    rows = (dict(zip(map(str.lower, listing.columns), row, strict=True)) for row in listing.rows)
    current = {(p.lower(), g.lower()): (p, g) for p, g in filter(None, map(warehouse.ddl.granted, rows))}
    wanted = {(p.lower(), unquoted(g).lower()): (p, g) for p, grantees in grants.items() for g in grantees}
    run.session.run(warehouse.ddl.revoke(relation, *grant) for key, grant in current.items() if key not in wanted)
    run.session.run(warehouse.ddl.grant(relation, *grant) for key, grant in wanted.items() if key not in current)

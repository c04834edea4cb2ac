"""A node as --skip-unchanged sees it: its code, its inputs, and whatever else may decide its rows."""

import re
from dataclasses import dataclass
from hashlib import file_digest
from typing import Any, NoReturn

import msgspec

from strate.compiling.compiler import Rendering
from strate.compiling.config import DataTestConfig
from strate.compiling.lineage_code import functions_called
from strate.execution.skipping.readings import Readings, hidden_input
from strate.execution.skipping.tables import Table
from strate.execution.table_specs import table_spec
from strate.execution.task import NodeTask
from strate.execution.testing.shared_query import is_unique_test
from strate.planning.contents import digest
from strate.planning.skipping import LastBuild
from strate.project.cache import engine_version
from strate.project.nodes import Node
from strate.sql import slicing
from strate.sql.statements import Upkeep, upkeep_of
from strate.templating.sandbox import TemplateSignal
from strate.templating.scope import Lazy

_BUILT_IN_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "insert_overwrite", "replace_where")
_DESCRIPTIVE = ("tags", "docs", "meta", "group", "access", "pre-hook", "post-hook")
_EXPIRING = ("hours_to_expiration", "partition_expiration_days")
# Configs that hold SQL which is not part of the query. Only plain conditions are taken on trust.
_SQL_CONFIG = re.compile(r"predicates$|condition|expression|_action$|^partitions$|^updated_at$|_if$|^fail_calc$|_cols$")
_PLAIN_CALLS = re.compile(r"\b(count|sum|min|max|coalesce|cast|date|in|and|or|not)\s*\(", re.IGNORECASE)
_NOT_PLAIN = re.compile(
    r"\w\s*\(|\b(select|current_\w+|localtime\w*|sysdate|now|today|yesterday)\b|_dbt_", re.IGNORECASE
)


class MustBuildError(TemplateSignal):
    """The node cannot be proved unchanged. Its text says why."""


@dataclass(frozen=True)
class Subject:
    node: Node
    sql: str
    code: str
    """A digest of all that decides its rows besides those of its inputs."""
    inputs: dict[str, Table]
    analysis: slicing.Analysis
    hidden: str | None
    has_own_table: bool
    creates_indexes: bool
    finds_repeats: bool

    @property
    def parents(self) -> dict[str, Node]:
        return {key: table.node for key, table in self.inputs.items() if key != self.node.unique_id}


def keeps_history(node: Node) -> bool:
    return node.materialized in ("incremental", "snapshot")


def subject_of(task: NodeTask, node: Node, readings: Readings, last: LastBuild | None) -> Subject:
    """Nothing is written, and no template's query is sent."""
    _refuse_by_kind(task, node)
    # A node that is built is rendered again, and says then what it has to say.
    members = {"strate": Lazy(_refuse_query), "log": _say_nothing, "print": _say_nothing}
    rendering = Rendering(task.compiler, node, members=members)
    with task.database.allowing(_refuse_query):
        sql = "" if node.resource_type == "seed" else rendering.sql()
        hooks = [rendering.hook(hook.sql) for hook in (*rendering.config.pre_hooks, *rendering.config.post_hooks)]
        rest = _rest_of_code(task, rendering)
    grammar = task.warehouse.backend.dialect.grammar
    upkeep = {upkeep_of(hook, grammar) for hook in hooks}
    if None in upkeep:
        raise MustBuildError("a hook may write")
    inputs = {parent.unique_id: _input(task, parent, readings) for parent in _inputs(task, node)}
    if keeps_history(node) and (own := readings.table(task, node)):
        inputs[node.unique_id] = own
    config = {key: value for key, value in node.config.items() if key not in _DESCRIPTIVE}
    code = digest(
        engine_version(),
        readings.settings(task.warehouse),
        sql,
        hooks,
        rest,
        msgspec.json.encode([config, node.config["meta"].get("strate")], order="sorted", enc_hook=str),
        sorted((key, table.layout) for key, table in inputs.items()),
    )
    # Where bytes are billed, looking up some keys costs more than grouping them all.
    finds_repeats = (
        node.resource_type == "test" and is_unique_test(sql, grammar) and not task.warehouse.backend.capabilities.bills
    )
    analysis = last.analysis if last and last.code == code else _analysis(node, sql, grammar, inputs, finds_repeats)
    stores = node.resource_type != "test" or DataTestConfig.of(node.config).stores(task.request.store_failures)
    return Subject(
        node, sql, code, inputs, analysis, hidden_input(task, analysis), stores, Upkeep.INDEX in upkeep, finds_repeats
    )


def _refuse_query(*_: object) -> NoReturn:
    raise MustBuildError("its template runs a query")


def _say_nothing(*_: object, **__: object) -> str:
    return ""


def _refuse_by_kind(task: NodeTask, node: Node) -> None:
    config, kind = node.config, node.materialized
    is_built_in = kind in ("view", "table", "incremental", "snapshot", "seed", "test")
    sql_configs = (_PLAIN_CALLS.sub("", str(value)) for key, value in config.items() if _SQL_CONFIG.search(key))
    reasons = {
        "it is a Python model": node.is_python_model,
        "its batches follow the clock": node.is_microbatch,
        f"a {kind.replace('_', ' ')} is never skipped": not is_built_in,
        "it has the project's own materialization": task.project.library.materialization(kind, built_in=True),
        "it has the project's own strategy": (
            (kind == "incremental" and config.get("incremental_strategy") not in _BUILT_IN_STRATEGIES)
            or (kind == "snapshot" and config.get("strategy") not in ("timestamp", "check"))
        ),
        "it asks for a full refresh": config.get("full_refresh"),
        "it has a sql_header": config.get("sql_header"),
        "its rows expire": any(map(config.get, _EXPIRING)),
        "it calls one of the project's functions": functions_called(task.project, node),
        "SQL in its config may read the clock or a table": any(map(_NOT_PLAIN.search, sql_configs)),
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise MustBuildError(reason)


def _rest_of_code(task: NodeTask, rendering: Rendering) -> Any:
    node, config = rendering.node, rendering.config
    if node.resource_type == "test":
        test = DataTestConfig.of(node.config)
        arguments = "", test.fail_calc, test.warn_if, test.error_if, test.limit
        return str(rendering.scope.call("get_test_sql", node.file, *arguments)), test.stores(
            task.request.store_failures
        )
    # This also gives the warnings that a build would give about its constraints.
    spec = table_spec(task.warehouse, rendering)
    is_described = config.has_contract or config.persists_column_docs or config.persists_relation_docs
    described = (spec.description, spec.columns, spec.constraints) if is_described or spec.is_protected else None
    if node.resource_type != "seed":
        return described
    with (task.project.workspace.packages[node.package_name].root / node.original_file_path).open("rb") as file:
        return described, file_digest(file, "sha256").hexdigest()


def _inputs(task: NodeTask, node: Node) -> list[Node]:
    """An inlined parent is part of the query, so its own parents are inputs."""

    def is_inlined(parent: Node) -> bool:
        return task.inputs.relation(parent).is_cte

    return [parent for parent in task.project.upstream(node, is_inlined) if not is_inlined(parent)]


def _input(task: NodeTask, parent: Node, readings: Readings) -> Table:
    if task.inputs.relation(parent).location:
        raise MustBuildError(f"it reads {parent.label} from files")
    if not (table := readings.table(task, parent)):
        raise MustBuildError(f"{parent.label} does not exist yet")
    return table


def _analysis(node: Node, sql: str, grammar: str, inputs: dict[str, Table], finds_repeats: bool) -> slicing.Analysis:
    if node.resource_type == "seed":
        return slicing.Analysis()
    # The parser is slow to load, and is not needed while the code stays the same.
    from strate.sql.slicing.analyse import analyse

    read = tuple(
        slicing.Input(key, table.relation.render(), tuple(column.name for column in table.columns), table.time_name)
        for key, table in inputs.items()
    )
    event_time = node.event_time and node.event_time.strip('"`')
    found = analyse(slicing.Subject(sql, grammar, read, event_time, node.resource_type == "test", finds_repeats))
    return msgspec.structs.replace(found, slicing=None) if keeps_history(node) else found

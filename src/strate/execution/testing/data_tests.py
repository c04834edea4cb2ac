"""Generic and singular tests: a query for the rows that are wrong."""

from contextlib import suppress
from functools import partial

from strate.backends.table_spec import TableSpec
from strate.compiling.compiled import CompiledNode
from strate.compiling.compiler import Rendering
from strate.compiling.config import DataTestConfig
from strate.errors import StrateError
from strate.execution.events import NodeResult, Status
from strate.execution.grouping import Answer, Group, meets
from strate.execution.materializations.lifecycle import read_facts
from strate.execution.steps.execute import execute
from strate.execution.task import NodeTask
from strate.execution.testing.shared_query import SharedQuery
from strate.messages import counted
from strate.planning.planner import plan_stored_failures
from strate.state.locks import lock_until_commit
from strate.templating.results import Result, agate_table

_ANSWER = ("failures", "should_warn", "should_error")
_YES, _NO = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")


def build(task: NodeTask) -> None:
    group, transaction = task.group, task.warehouse.transaction
    if group and not group.is_asked:
        group.is_asked = True
        transaction.run(lambda: _ask_for_all(task, group))
    if group and (answer := group.answers.get(task.node.unique_id)):
        _take_answer(task, answer)
    else:
        transaction.run(lambda: _run_test(task))


def _ask_for_all(task: NodeTask, group: Group) -> None:
    """An error leaves tests without an answer. Each then runs by itself, and reports the error if it is its own."""
    queries = {}
    for node in group.nodes:
        with suppress(StrateError):
            queries[node.unique_id] = Rendering(task.compiler, node).compile().sql
    if len(queries) < 2:
        return
    shared = SharedQuery(list(queries.values()), task.warehouse.backend.dialect.grammar)
    statement = shared.sql
    try:
        if task.warehouse.transaction.is_open:
            task.warehouse.connection.describe(statement)  # unlike the query, this can fail and leave it usable
        [row] = task.warehouse.connection.query(statement).rows
    except StrateError as error:
        task.threads.cancellation.check_cancelled()
        task.warehouse.log.debug(f"The tests run one by one, since their shared query failed: {error}")
        return
    for (unique_id, sql), rows in zip(queries.items(), shared.failures(row), strict=True):
        if rows is not None:
            group.answers[unique_id] = Answer(sql, statement, rows)


def _take_answer(task: NodeTask, answer: Answer) -> None:
    config, usage = DataTestConfig.of(task.node.config), task.warehouse.connection.usage
    task.result.compiled_code = answer.compiled_sql
    task.files.save_compiled(task.node, answer.compiled_sql)
    # Each test's file under target/run shows the query, but only the test that sent it counts its cost.
    usage.statements[:] = [answer.statement]
    usage.totals.setdefault("round_trips", 0)
    failures = answer.rows if config.limit is None else min(answer.rows, int(config.limit))
    _judge(task.result, config, failures, meets(failures, config.warn_if), meets(failures, config.error_if))


def _run_test(task: NodeTask) -> None:
    node = task.node
    rendering, config = Rendering(task.compiler, node), DataTestConfig.of(node.config)
    compiled = task.compile(rendering)
    task.send_header()
    count = partial(_count_failures, task, rendering, compiled, config)
    if macro := task.project.library.materialization("test", built_in=True):
        rendering.scope.members["strate_count_failures"] = lambda sql: agate_table(_ANSWER, count(str(sql)).rows)
        rendering.scope.call(macro, node.file)
        table = (rendering.scope.members["load_result"]("main") or {}).get("table")
        if table is None or len(table.columns) != len(_ANSWER):
            cause = f"The test materialization must fetch {', '.join(_ANSWER)} in its statement 'main'."
            raise StrateError(cause, path=macro.path, line=macro.line)
        rows = table.rows
    else:
        rows = count(compiled.sql).rows
    if len(rows) != 1 or rows[0][0] is None:
        cause = f"fail_calc, {config.fail_calc}, must give one number."
        raise StrateError(cause, hint="Use an aggregate that is never NULL.")
    failures, warns, errs = rows[0]
    where_to_look = f". The failing rows are in {compiled.table}." if config.stores(task.request.store_failures) else ""
    _judge(task.result, config, failures, _truth(warns), _truth(errs), where_to_look)


def _count_failures(
    task: NodeTask, rendering: Rendering, compiled: CompiledNode, config: DataTestConfig, query: str
) -> Result:
    node, warehouse, limit = task.node, task.warehouse, config.limit
    if config.stores(task.request.store_failures):
        limited = str(rendering.scope.call("get_limit_subquery_sql", node.file, query, limit))
        lock_until_commit(warehouse, compiled.table)
        plan = plan_stored_failures(compiled, read_facts(task, compiled), config, limited)
        execute(task, rendering, plan, TableSpec(node.config, name=node.label))
        warehouse.transaction.commit()
        query, limit = f"select * from {compiled.table}", None
    sql = rendering.scope.call(
        "get_test_sql", node.file, query, config.fail_calc, config.warn_if, config.error_if, limit
    )
    return warehouse.connection.query(task.with_header(str(sql)))


def _truth(value: object) -> bool:
    """A project's own get_test_sql may answer in words, as on a warehouse without booleans."""
    word = str(value).lower() if isinstance(value, str) else None
    if word is not None and word not in (*_YES, *_NO):
        raise StrateError(f"get_test_sql gave '{value}' for should_warn or should_error.", hint="Give true or false.")
    return bool(value) if word is None else word in _YES


def _judge(
    result: NodeResult, config: DataTestConfig, failures: float, warns: bool, errs: bool, where_to_look: str = ""
) -> None:
    result.status, result.failures = Status.PASS, 0
    if (is_error := errs and config.is_error) or warns:
        result.status, result.failures = Status.FAIL if is_error else Status.WARN, int(failures)
        rule = f"fail if {config.error_if}" if is_error else f"warn if {config.warn_if}"
        result.message = f"Got {counted(result.failures, 'result')}, configured to {rule}{where_to_look}"

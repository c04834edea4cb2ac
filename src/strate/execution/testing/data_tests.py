"""Generic and singular tests: a query for the rows that are wrong."""

from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.compiling.config import DataTestConfig
from strate.errors import StrateError
from strate.execution.events import Status
from strate.execution.materializations.lifecycle import read_facts
from strate.execution.steps.execute import execute
from strate.execution.task import NodeTask
from strate.messages import counted
from strate.planning.planner import plan_stored_failures
from strate.state.locks import lock_until_commit


def build(task: NodeTask) -> None:
    task.warehouse.transaction.run(lambda: _run_test(task))


def _run_test(task: NodeTask) -> None:
    node, result, warehouse = task.node, task.result, task.warehouse
    rendering, config = Rendering(task.compiler, node), DataTestConfig.of(node.config)
    compiled = task.compile(rendering)
    query, limit, where_to_look = compiled.sql, config.limit, ""
    task.send_header()
    if config.stores(task.request.store_failures):
        limited = str(rendering.scope.call("get_limit_subquery_sql", node.file, query, limit))
        lock_until_commit(warehouse, compiled.table)
        execute(
            task, rendering, plan_stored_failures(compiled, read_facts(task, compiled), config, limited), TableSpec()
        )
        warehouse.transaction.commit()
        query, limit, where_to_look = f"select * from {compiled.table}", None, f". They are in {compiled.table}."
    sql = rendering.scope.call(
        "get_test_sql", node.file, query, config.fail_calc, config.warn_if, config.error_if, limit
    )
    rows = warehouse.connection.query(str(sql)).rows
    if len(rows) != 1 or rows[0][0] is None:
        cause = f"fail_calc, {config.fail_calc}, must give one number."
        raise StrateError(cause, hint="Use an aggregate that is never NULL.")
    failures, warns, errs = rows[0]
    result.status, result.failures = Status.PASS, 0
    if (is_error := errs and config.is_error) or warns:
        result.status, result.failures = Status.FAIL if is_error else Status.WARN, int(failures)
        rule = f"fail if {config.error_if}" if is_error else f"warn if {config.warn_if}"
        result.message = f"Got {counted(result.failures, 'result')}, configured to {rule}{where_to_look}"

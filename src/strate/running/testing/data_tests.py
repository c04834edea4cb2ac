"""Generic and singular tests: a query for the rows that are wrong."""

from strate.backends.table_spec import TableSpec
from strate.errors import StrateError
from strate.messages import Code
from strate.project.nodes import Node
from strate.running.events import NodeResult, counted
from strate.running.materializations.relations import compiled
from strate.running.rendering import Rendering
from strate.running.run import Run
from strate.running.warning_policy import treatment


def stores_failures(run: Run, node: Node) -> bool:
    configured = node.config["store_failures"]
    return run.options.store_failures if configured is None else bool(configured)


def run_data_test(run: Run, node: Node, result: NodeResult) -> None:
    rendering, session, config = Rendering(run, node), run.session, node.config
    query, limit, where_to_look = compiled(rendering, result), config["limit"], ""
    session.send_header()
    if stores_failures(run, node):
        kind, relation = config["store_failures_as"] or "table", rendering.this
        create = run.warehouse.ddl.create_view if kind == "view" else run.warehouse.ddl.create_table
        limited = str(rendering.scope.call("get_limit_subquery_sql", node.file, query, limit))
        statements = create(relation, limited, TableSpec(), session.find(relation))
        session.atomically(lambda: session.run(statements))
        session.created(relation, kind)
        query, limit, where_to_look = f"select * from {relation}", None, f" They are in {relation}."
    thresholds = (config[key] for key in ("fail_calc", "warn_if", "error_if"))
    rows = session.query(str(rendering.scope.call("get_test_sql", node.file, query, *thresholds, limit))).rows
    if len(rows) != 1 or rows[0][0] is None:
        raise StrateError(
            f"fail_calc, {config['fail_calc']}, must give one number.", hint="Use an aggregate that is never NULL."
        )
    failures, warns, errs = rows[0]
    result.status, result.failures = "pass", 0
    is_error = errs and str(config["severity"]).lower() == "error"
    if is_error or warns:
        result.status = "fail" if is_error or treatment(run.options, Code.TEST_FAILURE) == "error" else "warn"
        result.failures = int(failures)
        rule = f"fail if {config['error_if']}" if is_error else f"warn if {config['warn_if']}"
        result.message = (
            f"Got {counted(result.failures, 'result')}, configured to {rule}{where_to_look and '.'}{where_to_look}"
        )

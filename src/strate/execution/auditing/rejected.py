"""Keeps the rows that failed an audit, which are gone once the write is undone."""

import csv
import io
from collections.abc import Callable

import msgspec

from strate.backends.table_spec import TableSpec
from strate.compiling.compiler import Rendering
from strate.compiling.config import DataTestConfig
from strate.execution.leftovers import staging_suffix
from strate.execution.materializations.lifecycle import read_facts
from strate.execution.steps.execute import execute
from strate.execution.task import NodeTask
from strate.planning.planner import plan_stored_failures
from strate.sql.text import bracketed

MOST_SAVED = 1000
MOST_STORED = 100_000


class RejectedRows:
    """Those of one test, whose task reads the table as it would have been."""

    def __init__(self, task: NodeTask) -> None:
        self._task, self._connection = task, task.warehouse.connection
        # With this, not_null gives the whole row.
        storing = msgspec.structs.replace(task.node, config=task.node.config | {"store_failures": True})
        self._rendering = Rendering(task.compiler, storing)
        self._compiled = self._rendering.compile()
        limit = DataTestConfig.of(task.node.config).limit
        sql = task.inputs.with_own_names(self._compiled.sql)
        query = self._rendering.scope.call("get_limit_subquery_sql", task.node.file, sql, limit)
        self._rows = f"{bracketed(str(query))} as failing_rows"

    def save(self) -> str:
        """It gives a sentence that says where they are."""
        found, text = self._connection.query(f"select * from {self._rows} limit {MOST_SAVED + 1}"), io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([found.columns, *found.rows[:MOST_SAVED]])
        file = self._task.files.save_rejected(self._task.node, text.getvalue())
        return f"The {f'first {MOST_SAVED:,} ' if len(found.rows) > MOST_SAVED else ''}failing rows are in {file}."

    def store(self) -> tuple[str, Callable[[], None]]:
        """For store_failures. It gives such a sentence, and what is left to do once the write has been undone."""
        table, sql = self._compiled.table, self._task.warehouse.backend.expressions
        if not self._task.warehouse.transaction.is_open:
            self._create(f"select * from {self._rows}")
            return f"The failing rows are in {table}.", lambda: None
        # The rollback would take a table with it, so the rows wait here as text.
        columns, text = self._connection.describe(f"select * from {self._rows}"), sql.types["text"]
        texts = ", ".join(sql.cast(sql.quote(column.name), text) for column in columns)
        rows = self._connection.query(f"select {texts} from {self._rows} limit {MOST_STORED + 1}").rows

        def load() -> None:
            ddl, write = self._task.warehouse.backend.ddl, self._task.warehouse.transaction.write
            staging, names = ddl.scratch(table, staging_suffix()), [sql.quote(column.name) for column in columns]
            definitions = [(name, text) for name in names]
            write(ddl.create_empty(staging, definitions, temporary=True))
            self._connection.load(staging, definitions, rows[:MOST_STORED])
            values = (f"{sql.cast(name, c.exact_type)} as {name}" for name, c in zip(names, columns, strict=True))
            self._create(f"select {', '.join(values)} from {staging}")
            write(ddl.unstage(staging))

        which = f"The first {MOST_STORED:,}" if len(rows) > MOST_STORED else "The"
        return f"{which} failing rows are in {table}.", lambda: self._task.warehouse.transaction.run(load)

    def _create(self, query: str) -> None:
        """A table even if the test asks for a view, which would no longer find these rows."""
        task, node = self._task, self._task.node
        config = DataTestConfig.of(node.config | {"store_failures_as": "table"})
        plan = plan_stored_failures(self._compiled, read_facts(task, self._compiled), config, query)
        execute(task, self._rendering, plan, TableSpec(node.config, name=node.label))

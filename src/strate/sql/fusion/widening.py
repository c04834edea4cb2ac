"""Whether each output row keeps the event time of the one input row that it comes from.

Such a query needs no batch key: it can read several batches through one wider filter.
"""

from sqlglot import exp

from strate.sql.lineage import Column, Lineage, Rows
from strate.sql.parsing import own_nodes, set_arguments


def passes_on_event_time(lineage: Lineage, name: str) -> bool:
    """The lineage must follow only the inputs' event times, and the query must have passed `Analysis`."""
    times: set[Column] = set()
    for rows in lineage.steps:
        if not rows.sources:
            times.update(rows.columns.values())
        elif _keeps_rows_apart(rows):
            times.update(
                [column for column in rows.columns.values() if column.copy_of and times.issuperset(column.copy_of)]
            )
    return lineage.output is not None and lineage.output.columns.get(name.lower()) in times


def _keeps_rows_apart(rows: Rows) -> bool:
    """Whether no output row depends on more than one row of a filtered input."""
    query = rows.query
    if not isinstance(query, exp.Select):
        return isinstance(query, exp.Union) and not query.args.get("distinct")
    if set_arguments(query) & {"group", "distinct", "qualify"}:
        return False
    has_window = any(isinstance(node, exp.Window) for node in own_nodes(query))
    return not has_window and sum(source.rows is not None for source in rows.sources) == 1

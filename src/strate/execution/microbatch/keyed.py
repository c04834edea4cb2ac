"""Batches that are merged by key. A key's row lives in the last batch that gave it, and goes when none does."""

from collections.abc import Sequence

from strate.backends.dml import Dml, StagedRows
from strate.planning.writes import Upsert
from strate.templating.column import Column
from strate.templating.relation import Relation


def has_key(
    dml: Dml, write: Upsert, table: Relation, columns: Sequence[Column], alias: str, rows: str, condition: str = "true"
) -> str:
    """Whether one of the `rows` that meet the condition has the key of the row called `alias`."""
    staged = StagedRows(table, rows, [column.name for column in columns])
    matches = (f"{dml.key(key, staged, alias)} = {dml.key(key, staged, 'keyed_rows')}" for key in write.keys)
    return f"exists (select 1 from {rows} as keyed_rows where {' and '.join(matches)} and {condition})"

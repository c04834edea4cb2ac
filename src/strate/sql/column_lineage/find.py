"""The lineage of one query."""

import re
from collections.abc import Sequence

from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from strate.sql.column_lineage import ColumnLineage, Input, Origin
from strate.sql.column_lineage.preparing import UNNAMED, WILDCARDS, prepared
from strate.sql.column_lineage.tracing import Tracer, output_names
from strate.sql.parsing import UnreadableError

_PARSER_FAULTS = (RecursionError, AssertionError, AttributeError, IndexError, KeyError, TypeError, ValueError)


def column_lineage(sql: str, dialect: str, inputs: Sequence[Input]) -> ColumnLineage:
    try:
        scopes = traverse_scope(prepared(sql, dialect, inputs))
        outputs, filters = Tracer(inputs, scopes).whole()
        names = [name.lower() for name in output_names(scopes[-1])]
    except (UnreadableError, SqlglotError, *_PARSER_FAULTS):
        # The error quotes a piece of the SQL, and a piece of a secret would get past the mask.
        return ColumnLineage(others="its SQL could not be analysed")
    columns: dict[str, list[Origin]] = {}
    repeated: set[str] = set()
    for name, origins in zip(names, outputs, strict=True):
        # Of two columns with one name, the first keeps it. The second may take `id_1` from a later column.
        if name in columns or re.sub(r"_\d+$", "", name) in repeated:
            repeated.add(name)
        elif name not in WILDCARDS and not name.startswith(UNNAMED):
            columns[name] = sorted(origins)
    reasons = [reason for wildcard, reason in WILDCARDS.items() if wildcard in names]
    if any(name.startswith(UNNAMED) for name in names):
        reasons.append("its query has an expression without an alias")
    if repeated:
        reasons.append("its query gives two columns the same name")
    return ColumnLineage(columns, sorted(filters), ", and ".join(reasons) or None)

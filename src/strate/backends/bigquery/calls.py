"""Work that BigQuery's API does free of charge, or that its SQL cannot do, written as a statement."""

import json

from strate.backends.bigquery.dialect import DIALECT
from strate.sql.text import without_comments

_PREFIX = "call strate_api."


def api_call(name: str, *arguments: str | None) -> str:
    return f"{_PREFIX}{name}({json.dumps(arguments)[1:-1]})"


def read_call(statement: str) -> tuple[str, list[str]] | None:
    """The name and arguments of an `api_call`, which may have comments around it."""
    code = without_comments(statement, DIALECT.grammar).strip() if _PREFIX in statement else ""
    if not code.startswith(_PREFIX):
        return None
    name, _, arguments = code.removeprefix(_PREFIX).removesuffix(")").partition("(")
    return name, json.loads(f"[{arguments}]")

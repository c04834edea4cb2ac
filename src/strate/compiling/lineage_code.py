"""What the code of a model and of its ancestors says about its rows.

The Jinja is searched, since rendering every ancestor could run its queries. A wrong guess costs only a comparison.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from zlib import crc32

from strate.project.nodes import Node, Project

_SUMMARISES = r"\b(group[\s_]+by|(?<!is )(?<!not )distinct|qualify)\b|\bover\s*\("
_VOLATILE = (
    r"\b((current|local)_?(date|time|timestamp|datetime)|run_started_at|invocation_id|sysdate)\b"
    r"|\b(now|today|getdate|rand|\w*random\w*|\w*uuid\w*)\s*\("
)
_ALIAS = r"\bas\s+[\"`]?(\w+)[\"`]?\s*(,|$|from\b)"


class Lineage(NamedTuple):
    summarises: bool
    """A row may be made of several rows of a source."""
    is_volatile: bool
    """It reads the clock or a random value."""
    volatile_columns: frozenset[str]


def lineage_of(project: Project, node: Node) -> Lineage:
    """Of the node and all of its ancestors."""
    nodes = (project.nodes[key] for key in (node.unique_id, *project.ancestors([node.unique_id])))
    found = [_read(text) for each in nodes for text in _code(project, each)]
    columns = frozenset(name for each in found for name in each.volatile_columns) - {str(node.event_time).lower()}
    return Lineage(any(each.summarises for each in found), any(each.is_volatile for each in found), columns)


def inlined_code(project: Project, node: Node) -> int | None:
    """A hash of the views and ephemeral models that the node reads, whose code acts as part of its own."""
    seen: dict[str, list[str]] = {}
    waiting = project.parents(node)
    while waiting:
        parent = waiting.pop()
        if parent.materialized in ("view", "ephemeral") and parent.unique_id not in seen:
            seen[parent.unique_id] = list(_code(project, parent))
            waiting += project.parents(parent)
    return crc32(repr(sorted(seen.values())).encode()) if seen else None


def _code(project: Project, node: Node) -> Iterator[str]:
    if node.raw_code:
        yield node.raw_code
        yield from project.library.sources(node.macros)


@cache
def _read(code: str) -> Lineage:
    code = code.lower()
    rests = [code[found.end() :].partition("\n")[0] for found in re.finditer(_VOLATILE, code)]
    names = frozenset(alias[1] for rest in rests if (alias := re.search(_ALIAS, rest)))
    return Lineage(bool(re.search(_SUMMARISES, code)), bool(rests), names)

"""What the code of a model and of its ancestors says about its rows.

The Jinja is searched, since rendering every ancestor could run its queries.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple
from zlib import crc32

from strate.project.nodes import UNSTORED, Node, Project
from strate.templating.column import Column

_SUMMARISES = r"\b(group[\s_]+by|(?<!is )(?<!not )distinct|qualify)\b|\bover\s*\("
_SUMS_UP = r"\b(sum|count)\w*\s*\(|\bgroup[\s_]+by\b"
_VOLATILE = (
    r"\b((current|local)_?(date|time|timestamp|datetime)|run_started_at|invocation_id|sysdate)\b"
    r"|\b(current_timestamp_\w+|now|utcnow|today|getdate|rand|\w*random\w*|\w*uuid\w*)\s*\("
)
_COMMENT = r"--[^\n]*|/\*.*?\*/|\{#.*?#\}"
_ALIASED = r"\bas\s+[\"`]?(\w+)[\"`]?\s*(?:,|$|from\b)"
_MACRO = r"\bmacro\s+(\w+)\s*\(\s*(\w+).*?%\}(.*?)\{%[-+]?\s*endmacro"
# Such an expression may give a stored value, which a checksum must not leave out.
_CHOOSES = r"\b(case|when|if|iff|coalesce|ifnull|nvl|least|greatest)\b|[<>=]"


class Lineage(NamedTuple):
    summarises: bool = False
    """A row may be made of several rows of a source."""
    is_volatile: bool = False
    """A column may depend on the clock or on chance, and is not among the `volatile_columns`."""
    volatile_columns: frozenset[str] = frozenset()
    """Those that hold the clock or a random value, or are made from one that does."""
    sources: int = 1
    sums_up: bool = False
    """Its numbers may fall when a source expires rows. Ranking and removing duplicates do not count."""

    def steady(self, columns: Sequence[Column]) -> list[Column]:
        """Those that a checksum or a comparison can rely on."""
        return [column for column in columns if column.name.lower() not in self.volatile_columns] or list(columns)


def lineage_of(project: Project, node: Node) -> Lineage:
    """Of the node and all of its ancestors."""
    nodes = [project.nodes[key] for key in (node.unique_id, *project.ancestors([node.unique_id]))]
    texts = [_read(text) for each in nodes for text in _code(project, each)]
    texts += [_read_python(each.raw_code) for each in nodes if each.is_python_model]
    # A call of a volatile function is as good as a call of the clock.
    functions = {each.name.lower() for each in nodes if each.resource_type == "function" and _varies(project, each)}
    columns = [column for *_, found in texts for column in found]
    columns += [column for each in nodes for column in _named_by_macros(*_code(project, each))]
    reached = [column for column in columns if column.reads_clock or functions & column.words]
    names: set[str] = set()
    while new := {column.name for column in reached if not column.chooses} - names - {str(node.event_time).lower()}:
        names |= new
        reached += [column for column in columns if not column.words.isdisjoint(new)]
    return Lineage(
        any(summarises for summarises, *_ in texts),
        any(column.chooses for column in reached),
        frozenset(names),
        sum(each.resource_type == "source" for each in nodes),
        any(sums_up for _, sums_up, _ in texts),
    )


class _Column(NamedTuple):
    name: str
    words: frozenset[str]
    reads_clock: bool
    chooses: bool


def sums_afresh(project: Project, node: Node) -> bool:
    """Whether its numbers are summed up anew from its sources, and so fall when those expire rows."""

    def is_afresh(each: Node) -> bool:
        return each.materialized not in ("incremental", "snapshot")

    nodes = [node, *filter(is_afresh, project.upstream(node, is_afresh))] if is_afresh(node) else []
    return any(each.is_python_model or any(_read(text)[1] for text in _code(project, each)) for each in nodes)


def code_hash(project: Project, node: Node) -> int:
    """Of all the code that the node's query is made from."""
    return crc32(repr((list(_code(project, node)), inlined_code(project, node))).encode())


def inlined_code(project: Project, node: Node) -> int | None:
    """A hash of the views and ephemeral models that the node reads, whose code acts as part of its own."""
    read = project.upstream(node, lambda parent: parent.materialized in UNSTORED)
    codes = sorted(list(_code(project, parent)) for parent in read if parent.materialized in UNSTORED)
    return crc32(repr(codes).encode()) if codes else None


def _code(project: Project, node: Node) -> Iterator[str]:
    if node.raw_code:
        yield node.raw_code
        yield from project.library.sources(node.macros)
        yield from function_code(project, node)


def function_code(project: Project, node: Node) -> Iterator[str]:
    """All that decides what the functions that it calls give."""
    for function in project.functions(node):
        arguments = [(a["name"], a["data_type"], a["default_value"]) for a in function.details.get("arguments", ())]
        settings = (function.config[key] for key in ("type", "entry_point", "packages"))
        yield function.raw_code
        yield from project.library.sources(function.macros)
        yield repr((arguments, function.details.get("returns", {}).get("data_type"), *settings))


def functions_called(project: Project, node: Node) -> list[Node]:
    """The project's functions that its query calls, perhaps in an ephemeral parent."""
    inlined = (functions_called(project, parent) for parent in project.parents(node) if parent.is_ephemeral)
    return [*project.functions(node), *(function for called in inlined for function in called)]


def _varies(project: Project, function: Node) -> bool:
    is_declared = function.config["volatility"] == "non-deterministic"
    return is_declared or any(re.search(_VOLATILE, text.lower()) for text in _code(project, function))


@cache
def _read_python(code: str) -> tuple[bool, bool, list[_Column]]:
    """Python can do anything with rows, so it is taken to sum them up."""
    from strate.compiling.python_columns import named_columns

    return True, True, [_column(name.lower(), value.lower()) for name, value in named_columns(code)]


def _column(name: str, expression: str) -> _Column:
    reads_clock, chooses = (bool(re.search(pattern, expression)) for pattern in (_VOLATILE, _CHOOSES))
    return _Column(name, frozenset(re.findall(r"\w+", expression)), reads_clock, chooses)


@cache
def _read(code: str) -> tuple[bool, bool, list[_Column]]:
    """Whether the code summarises, whether it sums up, and the columns that it names with AS."""
    code, columns, start = re.sub(_COMMENT, " ", code.lower(), flags=re.DOTALL), [], 0
    for alias in re.finditer(_ALIASED, code, re.MULTILINE):
        expression, start = _last_item(code[start : alias.start()]), alias.end()
        columns.append(_column(alias[1], expression))
    return bool(re.search(_SUMMARISES, code)), bool(re.search(_SUMS_UP, code)), columns


@cache
def _named_by_macros(*codes: str) -> list[_Column]:
    """The columns of calls such as `{{ loaded_at('name') }}`, whose macro gives `... as {{ name }}`."""
    text = re.sub(_COMMENT, " ", "\n".join(codes).lower(), flags=re.DOTALL)
    return [
        _column(name, _last_item(body[: alias.start()]))
        for macro, parameter, body in re.findall(_MACRO, text, re.DOTALL)
        if (alias := re.search(rf"\bas\s+{{{{-?\s*{parameter}\s*-?}}}}", body))
        # A call names a macro without the prefix that dispatch adds.
        for name in re.findall(rf"\b{macro.rpartition('__')[2]}\(\s*(?:{parameter}\s*=\s*)?['\"](\w+)['\"]", text)
    ]


def _last_item(text: str) -> str:
    """What follows the last SELECT or comma that is outside brackets."""
    depth = 0
    for mark in reversed(list(re.finditer(r"[(),]|\bselect\b", text))):
        depth += (mark[0] == ")") - (mark[0] == "(")
        if depth < 0 or (depth == 0 and mark[0] in (",", "select")):
            return text[mark.end() :]
    return text

"""A warehouse counts the lines of the statement that it was sent. The user needs the line of their own file."""

import re

from strate.project.nodes import Node

_EXCERPT = re.compile(r"^LINE (\d+): (.*)$", re.MULTILINE)
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}")
_LEAST_EVIDENCE = 4


def with_source_line(message: str, node: Node) -> str:
    """Give the message the file's line, if it quotes SQL that exactly one line of the file can have produced."""
    excerpt, place = _EXCERPT.search(message), f"{node.file}: "
    # The line on which a hook of the project begins is not known.
    if not excerpt or place not in message or not node.line:
        return message
    quoted = excerpt[2].strip().removeprefix("...").removesuffix("...")
    scores = [_evidence(line.strip(), quoted) for line in node.raw_code.split("\n")]
    best = max(scores)
    if not best or scores.count(best) > 1:
        return message
    number = str(node.line + scores.index(best))
    # The caret on the next line moves with the width of the number.
    rest = message[excerpt.end() :].replace("\n" + " " * len(excerpt[1]), "\n" + " " * len(number), 1)
    renumbered = f"{message[: excerpt.start()]}LINE {number}: {excerpt[2]}{rest}"
    return renumbered.replace(place, f"{node.file}:{number}: ", 1)


def _evidence(line: str, quoted: str) -> int:
    """How strongly a line of the template matches the quoted SQL; 0 if it does not."""
    if quoted in line:
        return len(quoted) + (quoted == line)
    pieces = [piece.strip() for piece in _JINJA.split(line)]
    length = sum(map(len, pieces))
    return length if len(pieces) > 1 and length >= _LEAST_EVIDENCE and all(p in quoted for p in pieces) else 0

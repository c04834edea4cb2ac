"""What a flag asks of every node, and a node's own setting can ask or decline."""

from contextlib import suppress
from typing import Literal

from strate.errors import StrateError
from strate.planning.request import Request
from strate.project.nodes import REFERABLE, UNSTORED, Node
from strate.project.settings import read_settings


def opts_in(node: Node, request: Request, name: Literal["skip_unchanged", "audit"]) -> bool:
    """The flag's --no- form counts for more than the node's setting, and that for more than the flag."""
    if (flag := getattr(request, name)) is False:
        return False
    with suppress(StrateError):  # what reads the node's other settings reports it
        if node.config["meta"].get("strate") and (own := getattr(read_settings(node.config), name)) is not None:
            return bool(own)
    return bool(flag)


def is_audited(node: Node, request: Request) -> bool:
    """A view has no rows to hold back, and --empty writes none."""
    has_rows = node.resource_type in REFERABLE and node.materialized not in UNSTORED
    return has_rows and not request.empty and opts_in(node, request, "audit")

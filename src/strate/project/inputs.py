"""The present value of whatever a template has read, as a digest to compare with the one that was cached."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from strate.project.workspace import Workspace
from strate.templating.library import Library
from strate.templating.reads import Input, Read

Digests = dict[Read, bytes]
FROM_FILES = frozenset({Input.NAME, Input.MACRO, Input.DOC})
"""These cannot change while every file stays the same."""


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def digest_of(*values: object) -> bytes:
    return digest(repr(values).encode(errors="backslashreplace"))


class Inputs:
    library: Library
    docs: Mapping[str, str]
    """The parser sets these two before it renders a template that can read them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[Read, bytes | None] = {}

    def unchanged(self, cached: Digests) -> bool:
        return all(self._digest(read) == before for read, before in cached.items())

    def digests(self, reads: Iterable[Read]) -> Digests | None:
        """None if what follows from these reads must not be cached."""
        digests = {}
        for read in reads:
            if (found := self._digest(read)) is None:
                return None
            digests[read] = found
        return digests

    def _digest(self, read: Read) -> bytes | None:
        if read not in self._known:
            value = repr(self._value(*read)).encode(errors="backslashreplace")
            # A weak password could be found from its digest.
            is_kept = read[0] != Input.VOLATILE and not self._workspace.invocation.mask.is_in(value)
            self._known[read] = digest(value) if is_kept else None
        return self._known[read]

    def _value(self, kind: str, *names: str) -> object:
        workspace, invocation = self._workspace, self._workspace.invocation
        match kind:
            case Input.NAME if names:
                packages = self.library.packages
                return names[0] in packages, [package for package in packages if names[0] in packages[package]]
            case Input.NAME:
                return {package: list(macros) for package, macros in self.library.packages.items()}
            case Input.MACRO:
                macro = self.library.packages.get(names[0], {}).get(names[1])
                return macro and macro.source
            case Input.SEARCH_ORDER:
                return workspace.search_orders().get(names[0])
            case Input.DOC:
                ids = (f"doc.{package}.{names[0]}" for package in workspace.packages)
                return [(unique_id, self.docs[unique_id]) for unique_id in ids if unique_id in self.docs]
            case Input.VAR:
                return names[0] in workspace.packages and _part(workspace.variables(names[0]), names[1])
            case Input.ENV_VAR:
                return invocation.environ.get(names[0])
            case Input.METADATA_ENV_VARS:
                return invocation.metadata_variables
            case Input.TARGET:
                return _part(workspace.target.for_templates(), *names)
            case Input.FLAG:
                return _part(invocation.arguments, *names)
            case Input.PROJECT_FLAG:
                return workspace.flags
            case Input.SETTINGS:
                versions = {name: package.settings.get("version") for name, package in workspace.packages.items()}
                return versions, workspace.root.settings.get("vars"), invocation.variables
        return None


def _part(values: Mapping[str, Any], key: str | None = None) -> object:
    return values if key is None else (key in values, values.get(key))

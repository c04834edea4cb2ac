"""Carries the SQL inside a config over to the other warehouse."""

import re
from collections.abc import Callable

import sqlglot
from sqlglot import Dialect, exp
from sqlglot.errors import ErrorLevel, SqlglotError

from strate.backends.backend import Backend
from strate.checking.model import Model
from strate.project.package import PROJECT_FILE

# What may differ between a text and its source, and a variable's default, which only looks like a constant.
_QUOTING = re.compile(r"""\b(env_)?var\s*\([^()]*\)|[\s'"\\]""")


class NoEquivalentError(Exception):
    """Its text completes "No equivalent: ..."."""


def _bare(text: str) -> str:
    return _QUOTING.sub(lambda found: "?" if len(found[0]) > 1 else "", text)


def _refold(name: exp.Identifier, source: Dialect, target: Dialect) -> None:
    """Quotes that changed nothing in one warehouse must not fix the case in the other."""
    bare = exp.Identifier(this=name.name, quoted=False)
    if name.quoted and name.name.isidentifier():
        quoted, unquoted = (source.normalize_identifier(form.copy()).name for form in (name, bare))
        if quoted == unquoted:
            name.set("this", target.normalize_identifier(bare).name)


class Carrier:
    def __init__(self, model: Model, target: Backend, note: Callable[[str], None]) -> None:
        self._model, self._target, self._note = model, target, note
        self.computed: set[str] = set()
        """The texts that were left as they are."""

    def is_computed(self, text: str) -> bool:
        """Whether a template made the text. To write it back would fix it at today's value."""
        node, root = self._model.node, self._model.project.workspace.root.root
        files = [root / PROJECT_FILE, root / (node.patch_path or "").partition("://")[2]]
        written = [node.raw_code, *(file.read_text(encoding="utf-8") for file in files if file.is_file())]
        return not any(_bare(text) in _bare(place) for place in written)

    def carried(self, text: str, renamed: str) -> str:
        """A predicate of the config, with the other warehouse's aliases, in its dialect."""
        if not self.is_computed(text):
            return self.translated(renamed)
        if renamed != text:
            raise NoEquivalentError(f"a template computes `{text}`, so change its aliases by hand first.")
        self.computed.add(text)
        self._note(f"A template computes `{text}`, so it is left as it is. Translate it by hand if need be.")
        return text

    def translated(self, text: str) -> str:
        try:
            source, target = (
                Dialect.get_or_raise(side.dialect.grammar) for side in (self._model.backend, self._target)
            )
            tree = sqlglot.parse_one(text, source)
            for name in tree.find_all(exp.Identifier):
                _refold(name, source, target)
            return tree.sql(target, unsupported_level=ErrorLevel.RAISE)
        except SqlglotError:
            self._note(f"`{text}` could not be translated, and is left as it is.")
            return text

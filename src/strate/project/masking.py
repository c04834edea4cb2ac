"""Keeps secrets out of everything that is shown or saved."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any
from urllib.parse import quote

import msgspec
from jinja2.filters import do_forceescape

from strate.templating.context import SECRET_PREFIX

HIDDEN = "*****"
# A shorter password is more likely a word that names a table or a user too.
_SHORTEST_CREDENTIAL = 6
_LONG_NUMBER = re.compile(rf"[1-9][0-9]{{{_SHORTEST_CREDENTIAL - 1},17}}")
# A warehouse's error shortens the line of SQL that it quotes, perhaps in the middle of a secret.
_CUT_LINE = re.compile(r"(LINE \d+: )(.*\.\.\..*)")
_CUT_LINE_BYTES = re.compile(_CUT_LINE.pattern.encode())
_CREDENTIAL_KEY = re.compile(
    "pass|pwd|secret|token(?!_uri|_endpoint)|private_key(?!_path)|keyfile_json|(access|account|api)_?key|authorization",
    re.IGNORECASE,
)
_IN_CONNECTION_STRING = re.compile(
    r"(?:(?:password|passwd|pwd|token|secret|key|sig)=)([^\s&;]+)|://[^/:@\s]*:([^/\s]+)@", re.IGNORECASE
)


def secret_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name.startswith(SECRET_PREFIX) and value.strip()}


def with_secret_vars(environ: Mapping[str, str], variables: Mapping[str, Any]) -> dict[str, str]:
    """One of --vars is a secret too if it is named like one."""
    named = {name: value for name, value in variables.items() if name.startswith(SECRET_PREFIX)}
    return {**environ, **{f"{SECRET_PREFIX} {number}": text for number, text in enumerate(_texts_in(named))}}


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def credentials_in(value: Any, *, is_secret: bool = False) -> Iterator[str]:
    """The passwords and tokens of a profile."""
    if isinstance(value, dict):
        # Within a key file or a secrets entry, names such as the project's are not secret.
        for key, item in value.items():
            yield from credentials_in(item, is_secret=bool(_CREDENTIAL_KEY.search(str(key))))
    elif isinstance(value, list):
        for item in value:
            yield from credentials_in(item, is_secret=is_secret)
    elif value and not isinstance(value, bool):
        yield from (found[1] or found[2] for found in _IN_CONNECTION_STRING.finditer(str(value)))
        if is_secret:
            yield str(value)


def without_credentials(text: str) -> str:
    """A URL or a connection string, fit to be shown."""
    return _IN_CONNECTION_STRING.sub(lambda found: found[0].replace(found[1] or found[2], HIDDEN), text)


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON, Python, SQL, a URL, a page or a warehouse that folds names would write it."""
    return {
        *(secret, secret.strip(), secret.upper(), secret.lower(), quote(secret, safe="", errors="replace")),
        *(json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]),
        *(secret.replace("'", "''"), secret.replace('"', '""'), secret.replace("\\", "/"), str(do_forceescape(secret))),
    }


class Mask:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._secrets: list[str] = []
        values = secret_variables(environ).values()
        self._add(values)
        # YAML makes a number of a secret that has only digits.
        self._numbers = {int(value) for value in values if _LONG_NUMBER.fullmatch(value.strip())}

    def add_credentials(self, values: Iterable[str], public: Iterable[object]) -> None:
        """A password that is also, say, the name of the database cannot be hidden without garbling the SQL."""
        shown = str(list(public)).lower()
        self._add(value for value in values if len(value) >= _SHORTEST_CREDENTIAL and value.lower() not in shown)

    def _add(self, values: Iterable[str]) -> None:
        spellings = {spelling for value in values for spelling in _spellings(value)}
        # Longest first, since one secret may contain another.
        self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _CUT_LINE.sub(lambda found: found[1] + self._without_pieces(found[2]), text) if self._secrets else text

    def _without_pieces(self, text: str) -> str:
        size, hidden = _SHORTEST_CREDENTIAL, set[int]()
        for start in range(len(text) - size + 1):
            if any(text[start : start + size] in secret for secret in self._secrets):
                hidden.update(range(start, start + size))
        stretches = groupby(range(len(text)), hidden.__contains__)
        return "".join(HIDDEN if is_hidden else "".join(text[at] for at in places) for is_hidden, places in stretches)

    def within(self, document: Any) -> Any:
        """Mask the values only, so that the document stays well formed whatever the secret is."""
        return self._masked(document) if self.may_be_in(document) else document

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self(value)
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return HIDDEN if isinstance(value, int) and value in self._numbers else value

    def may_be_in(self, document: object) -> bool:
        """Searching the encoded document is much quicker than walking it."""
        if not self._secrets:
            return False
        try:
            data = msgspec.msgpack.encode(document)
        except (TypeError, OverflowError, UnicodeEncodeError):
            return True
        return self.is_in(data) or bool(_CUT_LINE_BYTES.search(data))

    def is_in(self, data: bytes) -> bool:
        return any(secret.encode(errors="replace") in data for secret in self._secrets) or any(
            msgspec.msgpack.encode(number) in data for number in self._numbers
        )

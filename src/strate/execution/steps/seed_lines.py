"""Passes over a seed's plain rows in bulk.

A row is plain if it would change no column's kind, give no warning, and mean the same to a warehouse's own CSV
reader. One pattern finds stretches of such rows. Any other row is read by `SeedFile`, so the rules are there alone,
and a pattern here may leave out whatever is rare.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import BinaryIO

DELIMITERS = ",;\t|"
_BLOCK_BYTES = 2**20
_BOM = b"\xef\xbb\xbf"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
# 29 February is left out.
_DAY = r"[12]\d\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"
_FIXED = {
    "date": _DAY,
    "datetime": f"{_DAY} {_CLOCK}",
    "iso_datetime": rf"{_DAY}T{_CLOCK}(?:\.\d{{1,6}})?(?:Z|\+00:00)?",
    "boolean": "true|false|True|False|TRUE|FALSE",
}
_NULL = "[nN][uU][lL][lL]"


class SeedLines:
    """The lines of a file, of which stretches can be taken as bytes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._block, self._at, self._is_sound = stream, b"", 0, True
        if stream.read(len(_BOM)) != _BOM:
            stream.seek(0)

    def __iter__(self) -> Iterator[str]:
        while self._at < len(self._block) or self._read_block():
            line = _LINE.match(self._block, self._at)
            assert line
            self._at = line.end()
            yield line[0].decode()

    def take_plain(self, rows: re.Pattern[bytes]) -> bytes:
        """The next rows that match, as far as the end of a block."""
        if (self._at == len(self._block) and not self._read_block()) or not self._is_sound:
            return b""
        found = rows.match(self._block, self._at)
        return self.take(found.end() - self._at if found else 0)

    def take(self, size: int) -> bytes:
        """What `take_plain` gave at this place in an earlier reading."""
        if self._at == len(self._block):
            self._read_block()
        self._at += size
        return self._block[self._at - size : self._at]

    def _read_block(self) -> bool:
        block = self._block = self._stream.read(_BLOCK_BYTES) + self._stream.readline()
        self._at, self._is_sound = 0, len(block) < 2 * _BLOCK_BYTES and b"\0" not in block
        try:
            block.isascii() or block.decode()
        except UnicodeDecodeError:
            self._is_sound = False  # reading it by lines finds the place
        return bool(block)


def plain_value(kind: str, doubts: Collection[str], delimiter: str) -> str:
    """A pattern for one value. `doubts` are those that the column has already raised."""
    ends = rf"{re.escape(delimiter)}\r\n"
    if kind == "text":
        # `without_null_words` must not find one inside quotes.
        inside = rf'(?:[^"{ends}]++|""|{re.escape(delimiter)}(?!{_NULL}[{ends}]))*+'
        return rf"""[^"'\\{ends}][^"{ends}]*+|"(?!'| +""|{_NULL}"){inside}"|"""
    if kind == "declared":
        word = rf'[^\x00-\x20"\\\x7f-\xff{ends}]++'
        return rf'{word}(?: {word})*+|"(?!{_NULL}"){word}(?: {word})*+"|""|'
    if kind == "undecided":
        return f'{_NULL}|""|'
    value = _FIXED.get(kind) or f"-?(?:{_number(kind, doubts)})"
    return f'{value}|"(?:{value})?"|{_NULL}|'


def _number(kind: str, doubts: Collection[str]) -> str:
    first = r"\d" if "zeros" in doubts else "[1-9]"
    if kind == "integer":
        return rf"{first}\d{{0,8}}+|0|1\d{{9}}|20\d{{8}}"
    more = 14 if "digits" not in doubts else 17 if kind == "bigint" else 36
    whole = rf"{first}\d{{0,{more}}}+|0" + (r"|[1-8]\d{18}" if "digits" in doubts else "")
    if kind != "number":
        return whole
    is_short = "" if "digits" in doubts else r"(?![\d.]{19})"
    return rf"(?:{is_short}(?:{whole})(?:\.\d++)?|0\.0*+\d{{1,17}})(?:[eE][+-]?\d\d?)?"


def plain_rows(values: Sequence[str], names: Sequence[str], delimiter: str) -> re.Pattern[bytes]:
    """A pattern for any number of rows that have these values, and are neither blank nor like the header."""
    mark = re.escape(delimiter)
    odd = rf'["{mark}]*+[\r\n]|"?{re.escape(names[0])}"?[{mark}\r\n]'
    if len(values) == 1:
        odd += '|"?[^!-~]'  # it may be white space, which makes a blank line
    return re.compile(rf"(?:(?!{odd}){mark.join(f'(?:{value})' for value in values)}\r?\n)*+".encode())


def without_null_words(rows: bytes, delimiter: str) -> bytes:
    """Plain rows as a warehouse takes them: each ends in a line feed, and NULL is an empty value."""
    rows, ends = rows.replace(b"\r", b""), rf"{re.escape(delimiter)}\n"
    if b"null" not in rows.lower():
        return rows
    return re.sub(rf"{_NULL}(?=[{ends}])(?<![^{ends}]....)".encode(), b'""', rows)

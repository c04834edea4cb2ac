"""Reads the header and the rows of a seed or a fixture, and refuses a layout that could be misread."""

import csv
import re
from collections.abc import Iterable, Iterator

from strate.errors import StrateError
from strate.messages import Code, Warn
from strate.project.files import MAX_TEXT_BYTES, not_utf8

csv.field_size_limit(MAX_TEXT_BYTES)
_DELIMITERS = ",;\t|"
_SPACED_QUOTE = re.compile(' +"')


def _way_out(delimiter: str) -> str:
    written = delimiter.encode("unicode_escape").decode()
    return f'If that separates the columns, set `delimiter: "{written}"` on a seed; a fixture needs commas.'


class CsvText:
    """Iterating gives each row once, with as many values as there are `names`."""

    def __init__(self, lines: Iterable[str], shown: str, warn: Warn, delimiter: str = ",") -> None:
        self._lines = iter(lines)
        self._shown = shown
        self._warn = warn
        self._delimiter = delimiter
        self._line = 0
        self._passed_over = 0
        self.names = self._header(next(self._records(padded=delimiter != " "), []))

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.names)
        short = empty = spaced = repeated = 0
        for number, record in enumerate(self._records(padded=False)):
            if not number:
                self._doubt_delimiter(record)
            if not spaced and ' "' in "".join(record) and any(map(_SPACED_QUOTE.match, record)):
                spaced = self._line
            if len(record) != width:
                if "".join(record[width:]).strip():
                    hint = "Put quotes around values that hold the delimiter, and remove any title above the header."
                    raise self._error(f"This row has {len(record)} values, and the header has {width}.", hint)
                short = short or (self._line if len(record) < width else 0)
                record = record[:width] + [""] * (width - len(record))
            if not (empty or any(record)) and width > 1:
                empty = self._line
            if record == self.names and width > 1:
                repeated = repeated or self._line
            yield record
        if repeated:
            self._warn(
                Code.SEED_LAYOUT,
                f"{self._shown}:{repeated}: This row repeats the header, and is loaded. Remove it if need be.",
            )
        if short:
            self._warn(
                Code.SEED_LAYOUT,
                f"{self._shown}:{short}: This row has fewer values than the header, so the rest are NULL.",
            )
        if empty:
            hint = "Remove it, or write null in it if it is meant."
            self._warn(
                Code.SEED_LAYOUT,
                f"{self._shown}:{empty}: This row has only delimiters, so it is a row of NULLs. {hint}",
            )
        if spaced:
            hint = "If they only enclose it, remove the space."
            self._warn(
                Code.SEED_LAYOUT,
                f"{self._shown}:{spaced}: Quotes that follow a space are kept as part of the value. {hint}",
            )

    def pass_over(self, lines: int) -> None:
        """The caller has taken these lines from between two rows."""
        self._passed_over += lines
        self._line += lines

    def _doubt_delimiter(self, first: list[str]) -> None:
        """Commas in the names and in the numbers can give a file with another delimiter rows of the right width."""
        for mark in _DELIMITERS.replace(self._delimiter, ""):
            if "".join(self.names).count(mark) == "".join(first).count(mark) > 0:
                self._warn(
                    Code.SEED_LAYOUT,
                    f"{self._shown}: The header and the first row both contain {mark!r}. {_way_out(mark)}",
                )

    def _records(self, *, padded: bool) -> Iterator[list[str]]:
        """Without the blank lines. A line that is just "" is a value."""
        reader = csv.reader(self._lines, delimiter=self._delimiter, strict=True, skipinitialspace=padded)
        before = self._line
        try:
            for record in reader:
                self._line = before + self._passed_over + reader.line_num
                if len(record) > 1 or (record and (record[0].strip() or not (record[0] or padded))):
                    yield record
        except UnicodeDecodeError as error:
            line = before + self._passed_over + reader.line_num + error.object.count(b"\n", 0, error.start) + 1
            raise not_utf8(self._shown, line) from None
        except csv.Error as error:
            self._line += 1
            hint = 'Close each quoted value, and write a quote inside one twice: "".'
            raise self._error(f"The CSV is not valid: {error}.", hint) from None

    def _header(self, record: list[str]) -> list[str]:
        names = [name.strip() for name in record]
        while names and not names[-1]:  # spreadsheets end lines with the delimiter
            names.pop()
        if "\0" in "".join(names):
            raise not_utf8(self._shown, self._line)
        if record and (not names or "" in names or len({name.lower() for name in names}) < len(names)):
            hint = "Give each column its own name, and remove any title above the header."
            raise self._error("The header has an empty or repeated name.", hint)
        if len(record) == 1 and (other := next((mark for mark in _DELIMITERS if mark in names[0]), None)):
            raise self._error(f"The header is one column that contains {other!r}.", _way_out(other))
        return names

    def _error(self, cause: str, hint: str) -> StrateError:
        return StrateError(cause, hint=hint, path=self._shown, line=self._line)

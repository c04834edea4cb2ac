"""Which columns of its inputs each column of a query comes from. What cannot be followed is said to be unknown."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec


class Input(NamedTuple):
    unique_id: str
    path: tuple[str, ...]
    """The parts of its name."""
    columns: Sequence[str]
    """Empty if they are not known."""


Origin = tuple[str, str]
"""An input's unique id and one of its columns. With an empty id, the second says why the trail ends."""


class ColumnLineage(msgspec.Struct, frozen=True):
    """Names of columns are in lower case."""

    columns: dict[str, list[Origin]] = {}
    filters: list[Origin] = []
    """The columns that decide which rows there are, and the reasons why some are not known."""
    others: str | None = None
    """Why the query's other columns, if it may have any, are not known."""

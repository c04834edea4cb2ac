"""A frozen reading of one table: all that a plan needs to know of the warehouse."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from strate.planning.history import Fingerprint, History
from strate.planning.windows import Window
from strate.project.settings import Margins
from strate.templating.column import Column
from strate.templating.relation import Relation


class ParentFacts(NamedTuple):
    """A microbatch model that the table reads."""

    history: History
    margins: Margins
    """How far beyond a batch it is read."""
    changing: tuple[Window, ...] = ()
    """What the parent's own plan will write, if that has not run."""


@dataclass(frozen=True)
class TableFacts:
    existing: Relation | None = None
    columns: tuple[Column, ...] = ()
    """Read only if the plan keeps the table."""

    history: History | None = None
    """None if there is no table, since a dropped table's rows in the ledger are void."""
    parents: tuple[ParentFacts, ...] = ()
    stamp: int = 0
    """The machine's clock at the reading, in microseconds."""
    predates_ledger: bool = False
    """The table has rows, and the ledger has never heard of it."""
    inputs: Mapping[str, Mapping[int, Fingerprint]] = field(default_factory=dict)
    """The fingerprints that were read of each filtered input, by batch."""
    scanned: Mapping[int, Fingerprint] | None = None
    """Those of the table's own rows, if it was scanned."""
    expired: frozenset[int] = frozenset()
    """Of the batches that were looked at, those whose rows an input can no longer give."""

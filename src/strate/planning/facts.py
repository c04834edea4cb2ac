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


class Traits(NamedTuple):
    """What a microbatch model's code and settings mean for a scan of its table."""

    version: str = ""
    code: int | None = None
    """A hash of the code of the views and ephemeral models that it reads."""
    keeps_inputs: bool = True
    keeps_checksums: bool = False
    summarises: bool = False
    """Its rows may be made of several input rows, so a change need not show in their number."""
    totals: frozenset[str] = frozenset()
    """The inputs of which that is true."""
    mixed: frozenset[str] = frozenset()
    """The inputs that are made of several sources."""
    reads_whole: bool = False
    """Some input has no filter."""
    has_post_hooks: bool = False


class Difference(NamedTuple):
    """Between a batch in the table and what its query gives now."""

    missing: int
    extra: int
    is_exact: bool
    """If not, only the numbers of rows were compared."""


class Assessment(NamedTuple):
    """What a scan concludes. The sets hold batches' numbers."""

    numbers: range = range(0)
    stale: frozenset[int] = frozenset()
    """They lack rows or values that the inputs have."""
    expired: frozenset[int] = frozenset()
    """An input has expired their rows, so the table is the only record of them."""
    held: frozenset[int] = frozenset()
    """An input has lost their rows, and it is not clear why. They are stale too."""
    forfeited: frozenset[int] = frozenset()
    """They were stale, and the input has expired what they lacked."""
    waiting: frozenset[int] = frozenset()
    """They are stale because an input had not reached their end when they were built."""
    settled: frozenset[int] = frozenset()
    """They need no building, and their fingerprints are new. The ledger takes those as their baseline."""
    unchecked: frozenset[int] = frozenset()
    """Those settled by their counts alone. They get no checksum, so the next repair still looks at their values."""
    uncompared: frozenset[int] = frozenset()
    """Those settled without even a count of their query's rows."""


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
    traits: Traits = Traits()  # noqa: RUF009
    taken_over_at: int | None = None
    """For a table with rows that the ledger has never heard of: when it was last built, judging by its newest row."""
    inputs: Mapping[str, Mapping[int, Fingerprint]] = field(default_factory=dict)
    """The fingerprints that were read of each filtered input, by batch."""
    whole: Fingerprint | None = None
    """That of all the other inputs together, if they were read."""
    scanned: Mapping[int, Fingerprint] = field(default_factory=dict)
    """The fingerprints that were read of the table's own rows."""
    differences: Mapping[int, Difference] = field(default_factory=dict)
    assessment: Assessment = Assessment()  # noqa: RUF009

    @property
    def expired(self) -> frozenset[int]:
        """The batches whose rows an input can no longer give, so that building them again would erase history."""
        return self.assessment.expired | self.assessment.held

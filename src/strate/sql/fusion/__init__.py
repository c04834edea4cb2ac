"""Whether consecutive batches can run as one statement with exactly the same rows. When unsure, it declines."""

from typing import Literal

import msgspec

BATCH_KEY = "strate_batch"


class Subject(msgspec.Struct, frozen=True):
    """All that the decision depends on."""

    sql: str
    """The rendered query, with a hole for each input's filter."""
    dialect: str
    event_time: str
    input_times: tuple[str, ...]
    """Each input's event time."""
    own_names: tuple[str, str]
    """The model's schema and table."""
    may_widen: bool
    """True if no input has a window of its own, and their event times are columns of one type."""


class Fusion(msgspec.Struct, frozen=True):
    kind: Literal["widened", "keyed", "none"]
    reason: str = ""
    """Why the batches are not fused, if they are not."""
    sql: str = ""
    """When keyed: the SQL with `strate_read_N_` for the Nth of `reads`. It also gives the column `BATCH_KEY`."""
    reads: tuple[tuple[int, str], ...] = ()
    """Each place where an input is read: its number, and its name as written."""


class DeclinedError(Exception):
    """Its text completes "not fused, because ..."."""

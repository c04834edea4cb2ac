"""Tells rows that an input has expired from rows that were moved or deleted, by the shape of the loss.

Expiry takes the oldest rows and may leave a few strays. So the expired batches are the first ones, as far as more of
their rows have gone than have stayed, and the next one if it has lost its first row. An input's oldest row plays no
part, since one stray row would move it.
"""

from collections.abc import Collection, Mapping
from itertools import accumulate, groupby, takewhile
from typing import NamedTuple

# So many neighbours that each lose half of their rows look like a failed load, not like a clean-up.
_SHORTEST_MASS_LOSS = 3
# Expiry leaves at most one stray for this many rows that it takes.
_LOST_FOR_A_STRAY = 3


class Loss(NamedTuple):
    """What became of the rows that one batch read from one input."""

    lost: int
    left: int
    gained: int = 0
    """Rows that arrived after the batch was final. They may have moved here from another batch."""
    has_lost_first: bool = False
    may_have_lost_first: bool = False
    """The batch has no baseline, and its first row is older than the input's. That is true of any total too."""
    has_new_code: bool = False
    """A view that it reads was edited, and may now leave rows out on purpose."""
    has_other_totals: bool = False
    """The input holds totals, and they have changed. What is left of a day gives a total too."""
    has_other_values: bool = False


class Expiry(NamedTuple):
    expired: set[int]
    unclear: set[int]
    """Rows that may have expired, or moved, or be on their way back."""


def find_expiry(
    losses: Mapping[int, Loss], known: Collection[int], stale: Collection[int], newest: int, *, is_mixed: bool
) -> Expiry:
    """`known` were found expired before. `newest` is the last batch for which the input has rows.

    A mixed input is made of several tables, of which one may expire while the others stay.
    """
    live = [number for number, loss in losses.items() if (loss.lost or loss.left) and number not in known]
    losses = {number: loss._replace(left=0) if loss.has_other_totals else loss for number, loss in losses.items()}
    balances = [0, *accumulate(losses[number].lost - losses[number].left for number in live)]
    count = balances.index(max(balances))
    oldest, rest = live[:count], live[count:]
    gained = sum(loss.gained for loss in losses.values())
    found = Expiry(set(), _mass_losses(losses, rest))
    if oldest:
        lost = sum(losses[number].lost for number in oldest)
        is_clear = _LOST_FOR_A_STRAY * sum(losses[number].left for number in oldest[:-1]) <= lost
        is_clear &= newest > oldest[-1] or oldest == [newest]
        is_clear &= bool(known) or (gained < lost and not losses[oldest[-1]].has_new_code)
        (found.expired if is_clear else found.unclear).update(
            n for n in oldest if losses[n].lost or losses[n].has_other_totals
        )
    earlier = [losses[number] for number in sorted(known) if number in losses]
    found.unclear.update(
        number
        for number in known
        if (loss := losses.get(number)) and loss.left and not loss.has_lost_first and 0 < loss.lost <= gained
    )
    thinned = list(takewhile(lambda number: losses[number].lost, rest))
    changed = list(takewhile(lambda number: losses[number].lost or losses[number].has_other_values, rest))
    is_moved = gained >= sum(losses[number].lost for number in thinned)
    if is_mixed and thinned and not is_moved and thinned[-1] < newest and not losses[rest[0]].has_new_code:
        found.expired.update(thinned)
    elif rest:
        found.unclear.update(thinned if len(thinned) >= _SHORTEST_MASS_LOSS and not is_moved else ())
        # Running totals change as their start expires, and joined columns as the joined table does.
        is_total = (
            bool(changed) and losses[changed[-1]].has_other_totals and bool(oldest or any(b.lost for b in earlier))
        )
        is_derived = is_mixed or losses[rest[0]].has_other_totals
        is_partial = is_derived and len(changed) < len(rest) - 1 and not losses[rest[0]].has_new_code
        found.unclear.update(changed if len(changed) >= _SHORTEST_MASS_LOSS and (is_total or is_partial) else ())
        number, loss, follows_expiry = rest[0], losses[rest[0]], bool(oldest or known)
        is_under_way = bool(found.expired) or any(before.lost for before in earlier)
        if loss.has_lost_first or (loss.may_have_lost_first and follows_expiry):
            has_other_cause = gained >= max(1, loss.lost) or (earlier[-1].left if earlier else loss.has_new_code)
            is_clear = number not in stale and (is_under_way or not (oldest or has_other_cause))
            (found.expired if is_clear else found.unclear).add(number)
        elif loss.has_other_totals and follows_expiry:
            (found.expired if is_under_way and number not in stale else found.unclear).add(number)
        elif loss.may_have_lost_first or (follows_expiry and loss.lost > gained):
            found.unclear.add(number)
    # An input that ends early is being loaded again.
    found.unclear.update(number for number in rest if number > newest and losses[number].lost)
    return Expiry(found.expired - found.unclear, found.unclear)


def _mass_losses(losses: Mapping[int, Loss], numbers: list[int]) -> set[int]:
    runs = [
        list(run) for is_large, run in groupby(numbers, lambda n: losses[n].lost >= max(1, losses[n].left)) if is_large
    ]
    return {number for run in runs if len(run) >= _SHORTEST_MASS_LOSS for number in run}

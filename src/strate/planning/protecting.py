"""Finds the scanned batches that must not be built again, because the inputs can no longer give their rows."""

from collections.abc import Collection, Mapping
from statistics import median

from strate.planning.expiry import Expiry, Loss, find_expiry
from strate.planning.facts import Difference, TableFacts
from strate.planning.history import BEGINNING
from strate.planning.scanned import ScannedBatch

Batches = Mapping[int, ScannedBatch]


def protected(
    batches: Batches,
    facts: TableFacts,
    differences: Mapping[int, Difference],
    *,
    known: set[int],
    stale: Collection[int],
    final: Collection[int],
) -> Expiry:
    """`known` and `stale` are what the ledger has. The `final` batches should gain no more rows."""
    traits, expired, unclear = facts.traits, known & batches.keys(), set[int]()
    is_quiet = not (differences or known) and not any(
        batch.has_lost or batch.has_changed_input or (batch.own.rows and not batch.is_counted)
        for batch in batches.values()
    )
    for name in () if is_quiet else facts.inputs:
        counts = {number: rows for number, batch in batches.items() if (rows := batch.inputs[name][0].rows)}
        usual = median(counts.values() or [0])
        losses = {
            number: _loss(batch, name, facts, number in final)
            if batch.inputs[name][1]
            else _loss_without_baseline(batch, name, facts, differences.get(number), usual)
            for number, batch in batches.items()
        }
        was_held = {number for number in stale if number in batches and batches[number].is_counted}
        found = find_expiry(losses, known, was_held, max(counts, default=BEGINNING), is_mixed=name in traits.mixed)
        expired |= found.expired
        unclear |= found.unclear
    had_whole = max((batch.details.whole_rows or 0 for batch in batches.values()), default=0)
    has_lost_whole = facts.whole is not None and facts.whole.rows < had_whole
    for number, difference in differences.items():
        is_whole = not difference.extra and (difference.is_exact or not traits.summarises)
        if is_whole or (number in known and not traits.summarises and _is_restored(batches[number], difference)):
            expired.discard(number)
            unclear.discard(number)
        elif number not in expired and (has_lost_whole or _is_unexplained(batches[number], facts, difference)):
            unclear.add(number)
    has_rows = {number for number in expired | unclear if batches[number].own.rows}
    return Expiry(expired & has_rows, (unclear & has_rows) - (expired - known))


def _is_restored(batch: ScannedBatch, difference: Difference) -> bool:
    """Whether an expired batch's rows are back in its inputs, a few of them corrected."""
    has_first = not any(now.has_lost_first_row_of(batch.own) for now, _ in batch.inputs.values())
    is_alike = difference.extra <= difference.missing and 2 * difference.extra < batch.own.rows
    return difference.is_exact and has_first and is_alike and not batch.has_lost


def _is_unexplained(batch: ScannedBatch, facts: TableFacts, difference: Difference) -> bool:
    """Whether the batch would lose rows that its filtered inputs have not: to a dimension, or to an edit."""
    lost = difference.extra - difference.missing
    if lost <= 0 or batch.has_lost or batch.has_changed_rows or (batch.is_current and not facts.traits.reads_whole):
        return False
    return 2 * lost > batch.own.rows or not batch.has_changed_input


def _loss(batch: ScannedBatch, name: str, facts: TableFacts, is_final: bool) -> Loss:
    now, was = batch.inputs[name]
    assert was
    has_lost_first = now.has_lost_first_row_of(was)
    lost = max(was.rows - now.rows, int(has_lost_first))
    has_other_values = not lost and now.rows == was.rows and now.differs(was)
    return Loss(
        lost,
        was.rows - lost,
        gained=max(0, now.rows - was.rows + lost) if is_final and not batch.is_open else 0,
        has_lost_first=has_lost_first,
        has_new_code=batch.has_new_code,
        has_other_totals=has_other_values and name in facts.traits.totals,
        has_other_values=has_other_values,
    )


def _loss_without_baseline(
    batch: ScannedBatch, name: str, facts: TableFacts, difference: Difference | None, usual: float
) -> Loss:
    """The table's own rows show what the input had. `usual` is the input's usual number of rows in a batch."""
    now, own = batch.inputs[name][0], batch.own
    lost = max(0, difference.extra - difference.missing) if difference else 0 if now.rows else own.rows
    is_older, is_total = now.has_lost_first_row_of(own), own.earliest == batch.start or facts.traits.summarises
    has_lost_first = is_older and (lost > 0 or not is_total)
    lost = max(lost, int(has_lost_first))
    # An open batch that begins the table is finished all the same, or a new model of totals would never get going.
    firsts = (found.earliest for found in facts.scanned.values() if found.earliest is not None)
    is_start = batch.is_open and own.earliest == min(firsts, default=None)
    return Loss(
        lost,
        own.rows - lost,
        has_lost_first=has_lost_first,
        may_have_lost_first=is_older and not is_start,
        # A total of a few stray rows is one row, as the whole batch's was.
        has_other_totals=is_total and not lost and 0 < 2 * now.rows <= usual,
    )

"""A command that exits 0 has lost no rows silently. STRATE_TEST_HISTORIES asks for more and longer histories."""

import os
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from strate.execution.microbatch import build, guard
from strate.planning import assessing, protecting
from strate.planning.expiry import Expiry
from strate.planning.history import Fingerprint
from strate.planning.schedule import Schedule
from strate.planning.segments import Doubt
from strate.planning.watch import Policy
from tests.conformance.promise.layouts import LAYOUTS, WATERMARKS
from tests.conformance.promise.machine import Promise
from tests.conformance.targets import Site

HISTORIES = int(os.environ.get("STRATE_TEST_HISTORIES", "0"))
KINDS = {"batches": [name for name in LAYOUTS if name not in WATERMARKS], "watermarks": list(WATERMARKS)}
UNDONE = {
    "watching a mark": [(Policy, "doubt", lambda *_, **__: Doubt.NONE)],
    "expiry": [(protecting, "find_expiry", lambda *_: Expiry(set(), set()))],
    "watching": [(Schedule, "is_watched", False)],
    "waiting for the loader": [(assessing.Assessor, "_waiting", lambda *_: set())],
    "large losses": [(module, "announce_loss", lambda *_, **__: None) for module in (build, guard)],
    "checksums": [(Fingerprint, "differs", lambda self, other: self.rows != other.rows)],
}


def run_histories(output, folder, histories, steps, layouts):
    folders = (folder / str(number) for number in count())
    chosen = settings(
        max_examples=histories,
        stateful_step_count=steps,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(int(os.environ.get("STRATE_TEST_SEED", "0")))(lambda: Promise(Site(output, next(folders)), layouts))
    run_state_machine_as_test(machine, settings=chosen)


@pytest.mark.warehouses("duckdb", "postgres")
@pytest.mark.parametrize("kind", KINDS)
def test_no_table_is_silently_wrong(output, tmp_path, kind):
    histories = HISTORIES or (8 if output.type == "duckdb" else 3)
    run_histories(output, tmp_path, histories, 12 if HISTORIES else 8, KINDS[kind])


def test_each_mend_that_the_long_trial_undoes_is_still_there():
    assert [name for patches in UNDONE.values() for owner, name, _ in patches if not hasattr(owner, name)] == []


if HISTORIES:

    @pytest.mark.warehouses("duckdb")
    @pytest.mark.parametrize("mend", UNDONE)
    def test_a_fault_is_found_again_when_its_mend_is_undone(output, tmp_path, monkeypatch, mend):
        for patch in UNDONE[mend]:
            monkeypatch.setattr(*patch)
        with pytest.raises(AssertionError):
            run_histories(output, tmp_path, HISTORIES, 12, KINDS["watermarks" if "mark" in mend else "batches"])

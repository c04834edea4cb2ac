"""A command that exits 0 has lost no rows silently. STRATE_TEST_HISTORIES asks for more and longer histories."""

import os
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.conformance.promise.machine import Promise
from tests.conformance.targets import Site

pytestmark = pytest.mark.warehouses("duckdb", "postgres")

HISTORIES = int(os.environ.get("STRATE_TEST_HISTORIES", "0"))


def test_no_table_is_silently_wrong(output, tmp_path):
    folders = (tmp_path / str(number) for number in count())
    chosen = settings(
        max_examples=HISTORIES or (8 if output.type == "duckdb" else 3),
        stateful_step_count=12 if HISTORIES else 8,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(int(os.environ.get("STRATE_TEST_SEED", "0")))(lambda: Promise(Site(output, next(folders))))
    run_state_machine_as_test(machine, settings=chosen)

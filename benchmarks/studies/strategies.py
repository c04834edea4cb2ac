"""Replacing one day of a large table with each Write, on DuckDB."""

import time
from collections.abc import Iterator

from benchmarks.measure import BenchmarkError
from benchmarks.studies.bench import Bench, heading, row
from strate.backends.dml import StagedRows
from strate.backends.duckdb import BACKEND
from strate.planning.writes import Partition, ReplaceKeys, ReplacePartitions, ReplaceWhere, Upsert
from strate.templating.relation import Relation
from tests.against_dbt.compare import connect

DAY = "date '2024-07-01'"
WRITES = {
    "merge on a unique id": Upsert(("id",)),
    "merge with a predicate on the day": Upsert(("id",), (f"DBT_INTERNAL_DEST.day = {DAY}",)),
    "delete+insert on a unique id": ReplaceKeys(("id",)),
    "delete+insert on the day": ReplaceKeys(("day",)),
    "partition overwrite": ReplacePartitions((Partition("day"),)),
    "microbatch": ReplaceWhere((f"day = {DAY}",)),
}


def study(bench: Bench) -> Iterator[str]:
    rows = round(50_000_000 * bench.scale)
    transfer = StagedRows(Relation(BACKEND.dialect, None, None, "facts"), "new_day", ["id", "day", "amount"])
    with connect(bench.root / "large.duckdb", read_only=False) as database:
        # Ids are scattered, as surrogate keys are, so they tell nothing of where a row lies.
        database.execute(f"""
            create table facts as
            select hash(i) as id, date '2024-01-01' + (i * 366 // {rows})::int as day, i % 1000 as amount
            from range({rows}) t(i);
            create table new_day as select id, day, -1 as amount from facts where day = {DAY}
        """)
        [wanted] = database.execute("select count(*) from new_day").fetchone()

        def write(statements: list[str]) -> float:
            start = time.perf_counter()
            database.execute(";".join(["begin", *statements]))
            seconds = time.perf_counter() - start
            if database.execute("select count(*), count_if(amount = -1) from facts").fetchone() != (rows, wanted):
                raise BenchmarkError(f"{statements} left other rows")
            database.execute("rollback")
            return seconds

        yield heading(f"Replacing {wanted:,} of {rows:,} rows", "The write's statements")
        for title, kind in WRITES.items():
            yield row(title, f"{bench.median(lambda: write(BACKEND.dml.write(kind, transfer))):.3f} s")  # noqa: B023

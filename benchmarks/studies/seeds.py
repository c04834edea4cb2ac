"""A large seed beside the engine's own CSV import, on DuckDB and on each Postgres target of STRATE_TEST_PROFILES."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.measure import BenchmarkError
from benchmarks.studies.bench import Bench, heading, row
from tests.conformance.targets import Site, outputs

ROWS = 2_750_000
ORDERS = """
select n as id, hash(n) % 100000 as customer, round(hash(n, 1) % 1000000 / 100, 2) as amount,
    date '2023-01-01' + (n % 700)::int as day, timestamp '2023-01-01' + to_seconds(n * 7) as placed_at,
    n % 3 = 0 as is_gift, ['open', 'paid', 'sent', null][n % 4 + 1] as status,
    left(md5(n::text), 20) || case when n % 10 = 0 then ', "urgent"' else ' as usual' end as note
from range({rows}) as numbers (n)
"""
COLUMNS = "id int, customer int, amount float8, day date, placed_at timestamp, is_gift bool, status text, note text"


def study(bench: Bench) -> Iterator[str]:
    rows, file = round(ROWS * bench.scale), bench.root / "orders.csv"
    duckdb.execute(f"copy ({ORDERS.format(rows=rows)}) to '{file}'")
    yield heading(f"{file.stat().st_size / 1e6:.0f} MB, {rows:,} rows", "`strate seed`", "Own import", "Ratio")
    for output in outputs():
        if not output.is_up or output.rehearsed or output.type not in ("duckdb", "postgres"):
            continue
        with closing(Site(output, bench.root / output.name)) as site:
            (site.project.root / "seeds").mkdir()
            (site.project.root / "seeds" / file.name).hardlink_to(file)
            ours = bench.median(partial(bench.time, site.project.root, "seed", "--full-refresh"))
            theirs = bench.median(partial(_own_import, site, file))
            seed, own = site.relation("orders"), site.relation("own")
            different = f"select count(*) from (select * from {own} except all select * from {seed}) as different"
            if site.query(different) != [(0,)] or site.rows("orders", "count(*)") != [(rows,)]:
                raise BenchmarkError(f"{output.name}: the seed and the import differ")
            yield row(output.name, ours, theirs, f"{ours / theirs:.1f}x")


def _own_import(site: Site, file: Path) -> float:
    table = site.relation("own")
    site.query(f"drop table if exists {table}")
    start = time.perf_counter()
    if site.type == "duckdb":
        site.query(f"create table {table} as from read_csv('{file}')")
    else:
        import psycopg

        from strate.backends.postgres.client import client_arguments

        with psycopg.connect(**client_arguments(site.target.settings)) as client, file.open("rb") as stream:
            client.execute(f"create table {table} ({COLUMNS})".encode())
            with client.cursor().copy(f"copy {table} from stdin (format csv, header)".encode()) as copy:
                for part in iter(partial(stream.read, 2**20), b""):
                    copy.write(part)
    return time.perf_counter() - start

"""Writes docs/strategies.md from the strategy table and the suite: python -m tests.conformance.strategy_table"""

from pathlib import Path

from strate.backends import backend_named, backend_names
from strate.backends.strategies import Strategy
from tests.conformance import test_microbatch
from tests.conformance.cases import CASES
from tests.conformance.targets import Output, limits, local_servers

PAGE = Path(__file__).parents[2] / "docs" / "strategies.md"
TITLES = {"duckdb": "DuckDB", "bigquery": "BigQuery"}
_STAND_INS = {"snowflake": "An emulator", "bigquery": "An emulator", "databricks": "A local Spark"}
_FIRST = ("duckdb", "postgres", "snowflake", "bigquery")
TABLE = {name: backend_named(name).strategies for name in (*_FIRST, *backend_names())}
START = """\
# Strategies by warehouse

Look up here what an `incremental_strategy` does on your warehouse. To pick one, read
[Choosing a strategy](choosing-a-strategy.md) first.

One strategy name can do different things on different warehouses. The last row says what the
[conformance suite](conformance.md) runs each on. No cloud warehouse has been used: an emulator shows that the
protocol and the resulting rows are right, and nothing about pruning, billing or limits.

"""
END = """
Keys that are NULL match each other. A merge fails, and shows the key, when several new rows match one row of the table.
[What a write checks](writes.md) has the rules for values, keys and large losses.
A key may be an expression over the columns, such as `site || '-' || item`.

`python -m tests.conformance.strategy_table` writes this page from each backend's `strategies.py` and the suite's cases.
"""


def is_tested(warehouse: str, strategy: str) -> bool:
    cases = test_microbatch.CASES if strategy == "microbatch" else [c for c in CASES if c.strategy == strategy]
    names = {case.name for case in cases if case.runs_on(warehouse)}
    servers = [Output("duckdb", {"type": "duckdb"}), *local_servers()]
    return any(server.type == warehouse and names - limits(server).keys() for server in servers)


def cell(warehouse: str, name: str) -> str:
    strategy = TABLE[warehouse].named[name]
    if not isinstance(strategy, Strategy):
        return f"Refused. Use {strategy.equivalent}."
    default = "**Default.** " if name == TABLE[warehouse].default else ""
    untested = "" if is_tested(warehouse, name) else " **Not tested.**"
    return f"{default}{strategy.effect[0].upper()}{strategy.effect[1:]}.{untested}"


def page() -> str:
    rows = [
        ["", *(f"[{TITLES.get(name, name.title())}](warehouses/{name}.md)" for name in TABLE)],
        ["---"] * (len(TABLE) + 1),
        *([f"`{name}`", *(cell(warehouse, name) for warehouse in TABLE)] for name in TABLE["duckdb"].named),
        ["a project's own macro", *("Called." if table.takes_custom else "Refused." for table in TABLE.values())],
        ["*Tested on*", *(f"*{_STAND_INS.get(warehouse, 'The real engine')}*" for warehouse in TABLE)],
    ]
    return START + "".join(f"| {' | '.join(row)} |\n" for row in rows) + END


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

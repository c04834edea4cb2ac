"""The warehouses that the suite runs on, and a project in a schema of its own on one of them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import yaml

from strate.backends import backend_named
from strate.backends.client import Connection
from strate.backends.rehearsal.client import RehearsalConnector
from strate.messages import SILENT
from strate.project.profile import Target, load_target
from strate.templating.relation import Relation, RelationFactory
from tests.harness import OUTPUT, Project

VARIABLE = "STRATE_TEST_PROFILES"
SERVERS = Path(__file__).parents[2] / ".ci" / "servers"
REHEARSED = {name: {"database": "wh"} for name in ("bigquery", "snowflake", "databricks")} | {"spark": {}}


class Output(NamedTuple):
    """One target of a profiles file."""

    name: str
    settings: dict[str, Any]
    is_up: bool = True
    rehearsed: bool = False

    @property
    def type(self) -> str:
        return self.settings["type"]


def local_servers() -> list[Output]:
    return [Output(*item, is_up=False) for file in sorted(SERVERS.glob("*.yml")) for item in _read(file).items()]


def outputs() -> list[Output]:
    """DuckDB, every target of the file that the variable names, and the local servers that were not started."""
    given = {}
    if file := os.environ.get(VARIABLE):
        for profile in yaml.safe_load(Path(file).read_text("utf-8")).values():
            given |= profile.get("outputs") or {}
    absent = [server for server in local_servers() if server.name not in given]
    rehearsals = [
        Output(f"{name}-rehearsal", {"type": name} | place, rehearsed=True) for name, place in REHEARSED.items()
    ]
    return [Output("duckdb", OUTPUT | {"threads": 2}), *rehearsals, *(Output(*item) for item in given.items()), *absent]


def limits(output: Output) -> dict[str, str]:
    """What a local server cannot do: the reason, by the name of the case or test."""
    file = Path(__file__).parent / "limits" / f"{output.name}.yml"
    return _read(file) if file.exists() else {}


def _read(file: Path) -> dict[str, Any]:
    return yaml.safe_load(file.read_text("utf-8")) or {}


def plain(value: Any) -> Any:
    """A value in the form that every client agrees on."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value


def in_order(rows: Sequence[Sequence[Any]]) -> list[tuple]:
    return sorted((tuple(map(plain, row)) for row in rows), key=lambda row: [(v is None, v) for v in row])


class Site:
    """A project whose tables are read through strate's own connector."""

    def __init__(self, output: Output, root: Path, quoted_suffix: str | None = None) -> None:
        """With a suffix for the schema, names are quoted."""
        self.type, self.backend = output.type, backend_named(output.type, rehearsed=output.rehearsed)
        self.local = str(root / "wh.duckdb") if output.rehearsed else None
        self.schema = f"strate_test_{uuid4().hex[:8]}{quoted_suffix or ''}"
        self.quoting = {} if quoted_suffix is None else {"schema": True, "identifier": True}
        self.project = Project(root)
        self.project.flags = ["--local", self.local] if self.local else []
        aliases = self.backend.dialect.profile_aliases
        self.settings = {aliases.get(key, key): value for key, value in output.settings.items()}
        self.settings["schema"] = self.schema
        if "path" in self.settings:
            self.settings["path"] = str(root / self.settings["path"])
        self.change_profile()

    def change_profile(self, **changes: Any) -> None:
        profile = {"target": "dev", "outputs": {"dev": self.settings | changes}}
        self.project.write({"profiles.yml": yaml.safe_dump({"shop": profile})})

    @property
    def target(self) -> Target:
        names = {"env_var": os.environ.get}
        return load_target([self.project.root], "shop", None, None, names, lambda _: self.backend.dialect, print)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        if self.local:
            connector = RehearsalConnector(self.backend, self.target.database, (), self.local, None, SILENT)
        else:
            connector = self.backend.client(self.target)
        with closing(connector), closing(connector.connect()) as connection:
            yield connection

    def relation(self, name: str | None = None) -> Relation:
        return RelationFactory(self.backend.dialect, self.quoting).create(self.target.database, self.schema, name)

    def query(self, sql: str) -> list[tuple]:
        with self.connection() as connection:
            return in_order(connection.execute(sql, fetch=True).rows)

    def rows(self, name: str, columns: str = "*") -> list[tuple]:
        return self.query(f"select {columns} from {self.relation(name)}")

    def listing(self) -> list[tuple]:
        """The name and kind of each relation in the schema."""
        rows = self.query(self.backend.catalog.list_relations(self.relation()))
        return [tuple(row[:2]) for row in self.backend.catalog.listed_relations(rows)]

    def attempt(self, command: str) -> dict[str, dict]:
        """Run a command in which some nodes may fail, and give each node's result by name."""
        self.project.write({"target/run_results.json": ""})
        with self.project.start(command) as process:
            output = "".join(process.communicate())
        assert process.returncode in (0, 1) and "Traceback (most recent call last)" not in output, output
        assert self.project.read("target/run_results.json"), output
        return {unique_id.split(".")[2]: entry for unique_id, entry in self.project.results().items()}

    def close(self) -> None:
        with self.connection() as connection:
            connection.execute(self.backend.ddl.drop_schema(self.relation()))

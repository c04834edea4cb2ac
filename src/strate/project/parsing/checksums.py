"""The checksums by which dbt's `state:modified` knows that a contract or a unit test is unchanged.

Each is a SHA-256 of the definition in a fixed notation. Both engines must spell it alike, to the last blank.
"""

import csv
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from strate.project.inventory import SourceFile
from strate.project.nodes import Node

_CONSTRAINT_KEYS = ("name", "expression", "warn_unenforced", "warn_unsupported", "to", "to_columns")
_FORMATS = {"dict": "Dict", "csv": "CSV", "sql": "SQL"}
_LAST_NAME = re.compile(r"""ref\(.*?([^'"]+)['"]\s*\)""")


def add_checksums(nodes: Iterable[Node], files: Iterable[SourceFile]) -> None:
    seeds = {(file.package.name, file.path.rpartition("/")[2]): file for file in files if file.kind == "seed"}
    for node in nodes:
        if node.resource_type == "unit_test":
            node.checksum = _hashed(_unit_test(node, seeds))
        elif node.resource_type == "model" and node.config["contract"]["enforced"] is True:
            node.details["contract"] = node.config["contract"] | {"checksum": _hashed(_contract(node))}


def _hashed(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def _record(kind: str, fields: Mapping[str, str]) -> str:
    return f"{kind}({', '.join(f'{key}={text}' for key, text in fields.items())})"


def _spelt(entry: Mapping[str, Any], *keys: str) -> dict[str, str]:
    return {key: repr(entry.get(key)) for key in keys}


def _contract(node: Node) -> str:
    def constraints(level: str, given: Iterable[Mapping[str, Any]], *more: str) -> str:
        records = (
            _record(
                f"{level}LevelConstraint",
                {"type": f"<ConstraintType.{one['type']}: '{one['type']}'>"} | _spelt(one, *_CONSTRAINT_KEYS, *more),
            )
            for one in given
        )
        return f"[{', '.join(records)}]"

    text = "".join(
        f"|{name}{column['data_type']}{constraints('Column', column['constraints'])}"
        for name, column in sorted(node.columns.items())
    )
    if node.materialized in ("table", "incremental"):
        text += node.materialized + constraints("Model", node.details.get("constraints", ()), "columns")
    return text


def _unit_test(node: Node, seeds: Mapping[tuple[str, str], SourceFile]) -> str:
    def rows(fixture: Mapping[str, Any]) -> Any:
        found = fixture["rows"]
        if found is None and (name := _LAST_NAME.search(str(fixture.get("input")))):
            seed = seeds.get((node.package_name, f"{name[1]}.csv"))
            found = _seed_rows(seed) if seed else None
        if isinstance(found, str) and fixture["fixture"]:
            return found.strip()
        if not isinstance(found, list) or not found:
            return found
        # The first row without a NULL changes places with the first of all.
        found, full = list(found), next((n for n, row in enumerate(found) if None not in row.values()), 0)
        found[0], found[full] = found[full], found[0]
        return found

    def record(kind: str, fixture: Mapping[str, Any], *first: str) -> str:
        form = f"<UnitTestFormat.{_FORMATS[fixture['format']]}: '{fixture['format']}'>"
        fields = _spelt(fixture, *first) | {"rows": repr(rows(fixture)), "format": form} | _spelt(fixture, "fixture")
        return _record(f"UnitTest{kind}Fixture", fields)

    test = node.details
    versions, overrides = test["versions"], test["overrides"]
    parts = [
        test["model"],
        None if versions is None else _record("UnitTestNodeVersions", _spelt(versions, "include", "exclude")),
        f"[{', '.join(record('Input', fixture, 'input') for fixture in test['given'])}]",
        record("Output", test["expect"]),
        _record("UnitTestOverrides", _spelt(overrides, "macros", "vars", "env_vars"))
        if any(overrides.values())
        else None,
        *(rows(fixture) for fixture in test["given"] if fixture["fixture"]),
    ]
    return "-".join(map(str, parts))


def _seed_rows(seed: SourceFile) -> list[dict[str, Any]] | None:
    """Read plainly and not as a seed is loaded, so that the checksum is dbt's. Loading reports a file's faults."""
    try:
        with (seed.package.root / seed.original_path).open(encoding="utf-8") as stream:
            return list(csv.DictReader(stream))
    except (OSError, UnicodeDecodeError, csv.Error):
        return None

"""How time and memory grow with ten times the work."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import projects, shop
from benchmarks.studies.bench import Bench, heading, row

# DuckDB caches what it reads for as long as there is room. Held to this, it leaves strate's share to be seen.
DUCKDB_MEMORY = "600MB"


def hourly(scale: float) -> projects.Project:
    """Few rows, so that the batches are what is measured."""
    days = max(5, round(36.6 * scale))
    project = projects.sessions(days / 3660, days=days)
    model = project.files["models/sessions.sql"].replace("batch_size='day'", "batch_size='hour'")
    return replace(project, size=f"{days * 24:,} hourly batches", files=project.files | {"models/sessions.sql": model})


def study(bench: Bench) -> Iterator[str]:
    yield heading("Ten times the work", "A tenth of it", "Time", "Growth", "Peak memory")
    kinds = [
        (projects.sessions, ("run",)),
        (partial(shop.shop, 1000), ("parse",)),
        (hourly, ("run",)),
        (hourly, ("run", "--no-fuse")),
    ]
    for make, command in kinds:
        times = []
        for scale in (bench.scale, 10 * bench.scale):
            template = bench.fresh(project := make(scale), "template")
            times.append(bench.median(lambda: bench.time(_copy(template), *command)))  # noqa: B023
        memory = _peak_megabytes(bench, _copy(template), command)
        yield row(f"`{' '.join(command)}`, {project.size}", *times, f"{times[1] / times[0]:.1f}x", f"{memory:,} MB")


def _copy(template: Path) -> Path:
    folder = template.with_name("copy")
    shutil.rmtree(folder, ignore_errors=True)
    return shutil.copytree(template, folder)


def _peak_megabytes(bench: Bench, folder: Path, command: tuple[str, ...]) -> int:
    profiles = json.loads((folder / "profiles.yml").read_text())
    profiles["bench"]["outputs"]["bench"]["settings"]["memory_limit"] = DUCKDB_MEMORY
    (folder / "profiles.yml").write_text(json.dumps(profiles))
    return bench.peak_megabytes(folder, *command)

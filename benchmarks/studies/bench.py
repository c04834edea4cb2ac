"""What the studies share."""

import shutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import lay_out, timed
from benchmarks.projects import Project

# A child's own figure in getrusage starts from its parent's, so the process reads its peak as it ends.
NOTING_PEAK = """
import os, pathlib, re
end = os._exit
def note(code):
    pathlib.Path("peak").write_text(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
    end(code)
os._exit = note
from strate.cli import main
main()
"""


@dataclass(frozen=True)
class Bench:
    root: Path
    strate: Path
    scale: float
    repeat: int

    def fresh(self, project: Project, name: str = "project") -> Path:
        shutil.rmtree(self.root / name, ignore_errors=True)
        lay_out(project, self.root / name)
        return self.root / name

    def time(self, folder: Path, *arguments: str) -> float:
        return timed([str(self.strate), *arguments], folder)

    def peak_megabytes(self, folder: Path, *arguments: str) -> int:
        timed([str(self.strate.with_name("python")), "-c", NOTING_PEAK, *arguments], folder)
        return int((folder / "peak").read_text()) // 1024

    def median(self, measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(self.repeat))


def heading(*titles: str) -> str:
    return f"\n{row(*titles)}\n|---|{'--:|' * (len(titles) - 1)}"


def row(*cells: object) -> str:
    return f"| {' | '.join(f'{cell:.2f} s' if isinstance(cell, float) else str(cell) for cell in cells)} |"

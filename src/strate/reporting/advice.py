"""The text of `check` and `port`."""

import os
from collections.abc import Mapping, Sequence
from difflib import unified_diff
from pathlib import Path
from typing import TYPE_CHECKING

from strate.checking.findings import Finding
from strate.messages import counted

if TYPE_CHECKING:
    from strate.checking.port.mapping import Ported


def described(findings: Sequence[Finding], model_count: int) -> str:
    errors = sum(finding.level == "error" for finding in findings)
    total = f"{counted(errors, 'error')} and {counted(len(findings) - errors, 'warning')}"
    lines = [f"{found.path}:{found.line}: {found.level} {found.rule}\n  {found.message}" for found in findings]
    return "\n".join([*lines, f"{total} in {counted(model_count, 'incremental model')}."])


def annotations(findings: Sequence[Finding], root: Path) -> str:
    """GitHub's workflow commands. Its paths start at the repository."""

    def escaped(text: str, marks: str = "") -> str:
        return "".join(f"%{ord(character):02X}" if character in "%\r\n" + marks else character for character in text)

    def path(finding: Finding) -> str:
        return escaped(os.path.relpath(root / finding.path, os.environ.get("GITHUB_WORKSPACE")), ":,")

    return "\n".join(f"::{f.level} file={path(f)},line={f.line},title={f.rule}::{escaped(f.message)}" for f in findings)


def ported(ports: "Sequence[Ported]", changes: Mapping[str, tuple[str, str]], *, written: bool) -> str:
    lines = []
    for port in ports:
        strategy = port.config.get("incremental_strategy") or port.config.get("materialized") or "the default strategy"
        lines += [f"{port.name}: {port.write.replace('_', ' ')} -> {strategy if port.equivalent else 'left as it is'}"]
        lines += [f"  {note}" for note in port.notes]
    for file, (before, after) in changes.items():
        lines += ["", *unified_diff(before.splitlines(), after.splitlines(), file, file, lineterm="")]
    files = counted(len(changes), "file")
    ending = f"Changed {files}." if written else f"--write would change {files}."
    return "\n".join([*lines, "", f"{ending} Only configs are ported; the SQL keeps its dialect."])

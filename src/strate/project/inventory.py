"""Which files make up a project, read once for both the parser and the cache key."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from strate.errors import StrateError
from strate.project.files import MAX_SEED_BYTES, files_under, is_utf8, read_text, size_of, unreadable
from strate.project.package import Package
from strate.project.workspace import Workspace

_CODE = {
    "model": (".sql", ".py"),
    "seed": (".csv",),
    "snapshot": (".sql",),
    "analysis": (".sql",),
    "macro": (".sql",),
    "test": (".sql",),
    "function": (".sql", ".py"),
}
_LARGEST_HASHED_SEED = 2**20


class SourceFile(NamedTuple):
    kind: str
    """A resource type, or properties, docs or fixture."""
    package: Package
    folder: str
    path: str
    text: str
    """For a seed, its checksum."""

    @property
    def place(self) -> tuple[str, str, str, str]:
        """Where the file is, as plain values for a cache key."""
        return self.package.name, self.package.prefix, self.folder, self.path

    @property
    def original_path(self) -> str:
        return self.path if self.folder == "." else f"{self.folder}/{self.path}"

    @property
    def shown(self) -> str:
        return self.package.prefix + self.original_path

    @property
    def stem(self) -> str:
        return self.path.rpartition("/")[2].rpartition(".")[0]

    def fqn(self, *names: str) -> list[str]:
        return [self.package.name, *self.path.split("/")[:-1], *names]


def checksum(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()


def project_files(workspace: Workspace) -> list[SourceFile]:
    return [file for package in workspace.packages.values() for file in _package_files(package)]


def _package_files(package: Package) -> Iterator[SourceFile]:
    seen = set()
    ignored = package.ignored()
    for owner in (*_CODE, "docs"):
        for folder, path in files_under(package.root, package.folders(owner), ignored):
            kind = _kind(owner, path)
            if kind and (kind, location := f"{folder}/{path}") not in seen:
                seen.add((kind, location))
                file, shown = package.root / location, package.prefix + location
                if not is_utf8(location):
                    raise StrateError("The file's name is not UTF-8 text.", hint="Rename it.", path=ascii(shown)[1:-1])
                text = _seed_checksum(file, shown) if kind == "seed" else read_text(file, shown)
                yield SourceFile(kind, package, folder, path, text)


def _kind(owner: str, path: str) -> str | None:
    name = path.lower().removesuffix(".j2").removesuffix(".jinja").removesuffix(".jinja2")
    if name.endswith(".md"):
        return "docs"
    if owner == "docs":
        return None
    if name.endswith((".yml", ".yaml")):
        return "properties"
    if owner == "test" and path.startswith("fixtures/"):
        return "fixture" if name.endswith((".csv", ".sql")) else None
    if not name.endswith(_CODE[owner]):
        return None
    return "macro" if owner == "test" and path.startswith("generic/") else owner


def _seed_checksum(file: Path, shown: str) -> str:
    """dbt's checksum for a small seed, so that either engine's state can be compared with the other's."""
    try:
        if (size := size_of(file, shown)) > MAX_SEED_BYTES:
            return f"{size} bytes"  # it is refused if it is ever loaded
        if size <= _LARGEST_HASHED_SEED:
            return hashlib.sha256(file.read_bytes().strip()).hexdigest()
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(error, shown) from None

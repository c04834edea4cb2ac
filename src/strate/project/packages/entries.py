"""The entries of packages.yml and package-lock.yml, checked."""

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from strate.errors import StrateError
from strate.project.files import read_text
from strate.project.packages.declared import ReadYaml, declared_entries, read_mapping
from strate.project.packages.versions import parse_bounds
from strate.project.yaml_text import parse_yaml

Text = Annotated[str, msgspec.Meta(min_length=1)]


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    """Fields, their names and their defaults all enter the lock file's hash, so they are dbt's."""


class Local(_Entry):
    local: Text
    name: str | None = None


class Tarball(_Entry):
    tarball: Text
    name: Text


class Git(_Entry):
    git: Text
    revision: str | int | float | None = None
    warn_unpinned: bool | None = msgspec.field(default=None, name="warn-unpinned")
    subdirectory: str | None = None
    name: str | None = None


class Hub(_Entry):
    package: Text
    version: str | float | list[str | float]
    install_prerelease: bool | None = False
    name: str | None = None

    @property
    def ranges(self) -> list[str]:
        return [str(bound) for bound in (self.version if isinstance(self.version, list) else [self.version])]


Entry = Local | Tarball | Git | Hub
_KINDS: dict[str, type[Entry]] = {"package": Hub, "git": Git, "local": Local, "tarball": Tarball}


class Request(NamedTuple):
    """An entry, the same before its Jinja was rendered, and the file or package that it came from."""

    entry: Entry
    written: dict[str, Any]
    origin: str


def declared_requests(folder: Path, read_yaml: ReadYaml, origin: str | None = None) -> list[Request]:
    path, entries = declared_entries(folder, read_yaml)
    return parse_requests(entries, declared_entries(folder, read_plain_yaml)[1], origin or str(path))


def parse_requests(entries: list[Any], written: list[Any], origin: str) -> list[Request]:
    try:
        return [Request(_parse_entry(entry), text, origin) for entry, text in zip(entries, written, strict=True)]
    except StrateError as error:
        raise error.at(origin) from None


def read_plain_yaml(path: Path) -> Any:
    """Load a file without rendering it."""
    return parse_yaml(read_text(path, str(path)), str(path))


def project_name(folder: Path, label: str) -> str:
    name = read_mapping(folder / "dbt_project.yml", read_plain_yaml).get("name")
    if not name:
        raise StrateError(
            f"{label} has no dbt_project.yml with a name.", hint="A package is a folder that holds a dbt project."
        )
    return str(name)


def _parse_entry(fields: Any) -> Entry:
    keys = fields if isinstance(fields, dict) else {}
    if "private" in keys:
        raise StrateError(
            f"'{keys['private']}' is a private package, which only dbt's hosted service can fetch.",
            hint="Give its URL as a `git:` package, with an SSH key or a token from a DBT_ENV_SECRET_ variable.",
        )
    kind = next((key for key in _KINDS if key in keys), None)
    if kind is None:
        raise StrateError(f"{fields!r} is not a package.", hint=f"An entry has one of: {', '.join(_KINDS)}.")
    try:
        entry: Entry = msgspec.convert(fields, _KINDS[kind])
    except msgspec.ValidationError as error:
        known = ", ".join(field.encode_name for field in msgspec.structs.fields(_KINDS[kind]))
        raise StrateError(f"In `{kind}: {keys[kind]}`: {error}.", hint=f"Such an entry takes: {known}.") from None
    if isinstance(entry, Hub):
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", entry.package, re.ASCII):
            raise StrateError(
                f"'{entry.package}' is not the name of a hub package.",
                hint="Write its owner too, as in dbt-labs/dbt_utils.",
            )
        parse_bounds(entry.ranges)
    return entry

"""Settles on one version of every package that a project needs, directly or through another."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import msgspec

from strate import DBT_VERSION
from strate.errors import StrateError
from strate.project.packages.archive import fetch_archive
from strate.project.packages.declared import ReadYaml
from strate.project.packages.entries import (
    Git,
    Hub,
    Local,
    Request,
    Tarball,
    declared_requests,
    parse_requests,
    project_name,
)
from strate.project.packages.git import fetch_revision
from strate.project.packages.hub import fetch_releases, usable_versions
from strate.project.packages.versions import parse_version


class Package(msgspec.Struct, frozen=True):
    """One exact package. Its files and its own needs are fetched only when asked for."""

    name: str
    label: str
    lock_entry: dict[str, str]
    folder: Callable[[], Path]
    needs: Callable[[], list[Request]]
    linked: bool = False


class Resolver:
    def __init__(self, root: Path, scratch: Path, read_yaml: ReadYaml, say: Callable[[str], None]) -> None:
        self._root = root
        self._read_yaml = read_yaml
        self._say = cache(say)  # A package is looked at again for each that needs it; one warning is enough.
        self._releases = cache(partial(fetch_releases, say=say))
        self._archive = cache(partial(fetch_archive, scratch=scratch))
        self._revision = cache(partial(fetch_revision, root=root, scratch=scratch))

    def resolve(self, requests: list[Request]) -> list[Package]:
        """Level by level, the newest version that meets every request so far. Like dbt, it never backtracks."""
        asked: dict[tuple[str, ...], list[Request]] = {}
        chosen: dict[tuple[str, ...], Package] = {}
        while requests:
            for request in requests:
                asked.setdefault(self._identity(request), []).append(request)
            level, requests = dict.fromkeys(map(self._identity, requests)), []
            for identity in level:
                package = self.pin(asked[identity])
                if identity not in chosen or chosen[identity].lock_entry != package.lock_entry:
                    chosen[identity] = package
                    requests += package.needs()
        return list(chosen.values())

    def pin(self, requests: list[Request]) -> Package:
        """The package that meets all the requests for it."""
        first = requests[0]
        try:
            match first.entry:
                case Local():
                    return self._pin_local(first.entry)
                case Tarball():
                    return self._pin_tarball(first.entry, first.written["tarball"])
                case Git():
                    return self._pin_git(first.entry, requests)
                case Hub():
                    return self._pin_hub(first.entry, requests)
        except StrateError as error:
            raise error.at(first.origin) from None

    def _identity(self, request: Request) -> tuple[str, ...]:
        match entry := request.entry:
            case Local():
                return "local", str(self._local_folder(entry))
            case Tarball():
                return "tarball", entry.tarball
            case Git():
                return "git", entry.git.removesuffix(".git"), entry.subdirectory or ""
            case Hub():
                return "hub", entry.package

    def _local_folder(self, entry: Local) -> Path:
        return Path(os.path.realpath(self._root / os.path.expanduser(entry.local)))  # noqa: PTH111 (never raises)

    def _pin_local(self, entry: Local) -> Package:
        folder = self._local_folder(entry)
        name = project_name(folder, f"The local package {entry.local}")

        def needs() -> list[Request]:
            return [self._beside(folder, request) for request in declared_requests(folder, self._read_yaml)]

        return Package(name, entry.local, {"local": entry.local}, lambda: folder, needs, linked=True)

    def _beside(self, folder: Path, request: Request) -> Request:
        """dbt reads every local path from the root project. Where that finds nothing, try the package that asks."""
        entry = request.entry
        if isinstance(entry, Local) and not self._local_folder(entry).exists() and (folder / entry.local).exists():
            return request._replace(entry=Local(os.path.relpath(folder / entry.local, self._root)))
        return request

    def _pin_tarball(self, entry: Tarball, written_url: str) -> Package:
        folder = self._archive(entry.tarball)
        needs = partial(declared_requests, folder, self._read_yaml, entry.tarball)
        return Package(entry.name, entry.tarball, {"tarball": written_url}, lambda: folder, needs)

    def _pin_git(self, entry: Git, requests: list[Request]) -> Package:
        asks = [(r.entry, r.origin) for r in requests if isinstance(r.entry, Git)]
        revisions = {str(ask.revision): origin for ask, origin in asks if ask.revision not in (None, "")}
        if len(revisions) > 1:
            listed = ", ".join(f"{revision} (from {origin})" for revision, origin in revisions.items())
            raise StrateError(f"{entry.git} is wanted at different revisions: {listed}.", hint="Make them agree.")
        revision = next(iter(revisions), "HEAD")
        folder, commit = self._revision(entry.git, revision, entry.subdirectory)
        if revision in ("HEAD", "main", "master") and all(ask.warn_unpinned is not False for ask, _ in asks):
            self._say(f"Warning: {entry.git} follows {revision}, which moves. Set `revision` to a tag or a commit.")
        lock_entry = {"git": requests[0].written["git"], "revision": commit}
        if entry.subdirectory:
            lock_entry["subdirectory"] = entry.subdirectory
        label = f"{entry.git} at {commit[:12]}"
        needs = partial(declared_requests, folder, self._read_yaml, entry.git)
        return Package(project_name(folder, label), label, lock_entry, lambda: folder, needs)

    def _pin_hub(self, entry: Hub, requests: list[Request]) -> Package:
        releases = self._releases(entry.package)
        asks = [(r.entry.ranges, r.origin) for r in requests if isinstance(r.entry, Hub)]
        prereleases = bool(entry.install_prerelease)
        fitting = usable_versions(releases, [bound for ranges, _ in asks for bound in ranges], prereleases=prereleases)
        usable = usable_versions(releases, [], prereleases=prereleases)
        if not fitting:
            wanted = " and ".join(f"{', '.join(ranges)} (from {origin})" for ranges, origin in asks)
            raise StrateError(
                f"No release of {entry.package} meets {wanted}.",
                hint=f"Change the range. Newest releases for dbt {DBT_VERSION}: {', '.join(usable[-8:]) or 'none'}.",
            )
        version = fitting[-1]
        release, label = releases[version], f"{entry.package} {version}"
        newer = f"; {usable[-1]} is available" if usable and parse_version(usable[-1]) > parse_version(version) else ""
        return Package(
            release.name,
            label + newer,
            {"package": entry.package, "version": version},
            partial(self._archive, release.downloads.tarball),
            partial(parse_requests, release.packages or [], release.packages or [], label),
        )

"""profiles.yml: which warehouse to build in, and how to reach it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from strate.errors import StrateError, nearest
from strate.messages import Warn
from strate.project.files import read_text
from strate.project.masking import without_credentials
from strate.project.shapes import SCALAR, check_shape, keys
from strate.project.values import map_text, mapping
from strate.project.yaml_text import parse_yaml
from strate.templating import sandbox
from strate.templating.dialect import Dialect

PROFILES_FILE = "profiles.yml"
MAX_THREADS = 1000


@dataclass(frozen=True)
class Target:
    name: str
    profile: str
    file: Path
    dialect: Dialect
    threads: int
    settings: dict[str, Any] = field(repr=False)

    @property
    def database(self) -> str | None:
        return str(self.settings["database"]) if self.dialect.has_databases else None

    @property
    def schema(self) -> str:
        return str(self.settings["schema"])

    def for_templates(self) -> dict[str, Any]:
        shown = {
            key: self.settings.get(key) for key in sorted(self.dialect.target_keys | {"type", "database", "schema"})
        }
        shown |= {key: without_credentials(text) for key, text in shown.items() if isinstance(text, str)}
        aliases = {alias: shown[key] for alias, key in self.dialect.profile_aliases.items() if key in shown}
        names = {"name": self.name, "target_name": self.name, "profile_name": self.profile, "threads": self.threads}
        return shown | aliases | names


def load_target(
    folders: list[Path],
    profile: str,
    target: str | None,
    threads: int | None,
    names: Mapping[str, Any],
    dialect_of: Callable[[str], Dialect],
    warn: Warn,
) -> Target:
    """Use the first of the folders whose profiles.yml has the profile."""
    file, entry = _find_profile(folders, profile, warn)

    def rendered(value: Any) -> Any:
        return map_text(value, lambda text: sandbox.render_value(text, names, str(file)))

    try:
        outputs = mapping(mapping(entry, f"The profile '{profile}'").get("outputs"), "'outputs'")
        name = str(target or rendered(entry.get("target", "default")))
        if not isinstance(outputs.get(name), dict):
            hint = f"{nearest(name, map(str, outputs))} Its targets: {', '.join(map(str, outputs)) or 'none'}.".strip()
            raise StrateError(f"The profile '{profile}' has no target '{name}'.", hint=hint)
        settings = rendered(outputs[name])
        dialect = dialect_of(str(settings.get("type")))
        settings = dialect.complete_profile({dialect.profile_aliases.get(k, k): v for k, v in settings.items()})
        check_shape(settings, keys("database schema", SCALAR), name)
        for key in ("database", "schema") if dialect.has_databases else ("schema",):
            if not settings.get(key):
                raise StrateError(f"The target '{name}' has no {key}.", hint=f"Add `{key}:` to it.")
        count = str(threads or settings.get("threads", 1))
        if not (count.isdecimal() and len(count) < 5 and 1 <= int(count) <= MAX_THREADS):
            raise StrateError(f"threads is '{count}'.", hint=f"Give a whole number from 1 to {MAX_THREADS}.")
    except StrateError as error:
        raise error.at(str(file)) from None
    return Target(name, profile, file, dialect, int(count), settings)


def _find_profile(folders: list[Path], profile: str, warn: Warn) -> tuple[Path, Any]:
    files = [folder / PROFILES_FILE for folder in folders if (folder / PROFILES_FILE).is_file()]
    if not files:
        places = " or ".join(dict.fromkeys(str(folder) for folder in folders))
        raise StrateError(
            f"There is no {PROFILES_FILE} in {places}.",
            hint="Write one as for dbt, or pass --profiles-dir. `strate init` makes an example.",
        )
    known: list[str] = []
    for file in files:
        profiles = parse_yaml(read_text(file, str(file)), str(file), warn)
        if profiles.get(profile):
            return file, profiles[profile]
        known += map(str, profiles)
    found = ", ".join(dict.fromkeys(known)) or "none"
    hint = nearest(profile, known) or f"Add it, or change `profile:` in dbt_project.yml. Found: {found}."
    raise StrateError(f"There is no profile named '{profile}'.", hint=hint, path=str(files[0]))

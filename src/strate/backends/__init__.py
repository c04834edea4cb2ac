"""The warehouses. The modules here hold the standard parts, and each folder says how one warehouse differs."""

from importlib import import_module
from pathlib import Path

from strate.backends.backend import Backend
from strate.errors import StrateError, nearest


def backend_names() -> list[str]:
    """A warehouse is a folder with a `dialect.py`, whose package exports `BACKEND`."""
    return sorted(file.parent.name for file in Path(__file__).parent.glob("*/dialect.py"))


def backend_named(name: str, *, rehearsed: bool = False) -> Backend:
    if name not in (names := backend_names()):
        hint = nearest(name, names) or f"Set `type:` to one of {', '.join(names)}."
        raise StrateError(f"strate does not run on '{name}'.", hint=hint)
    backend: Backend = import_module(f"{__name__}.{name}").BACKEND
    if rehearsed:
        from strate.backends.rehearsal.backend import rehearsal_of

        return rehearsal_of(backend)
    return backend

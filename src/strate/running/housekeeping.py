"""Commands that touch only files: clean and init."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from strate.errors import StrateError
from strate.project.package import DEFAULT_FOLDERS, PROJECT_FILE
from strate.project.values import listed
from strate.project.workspace import RootProject

_STARTER = {
    PROJECT_FILE: "name: {name}\nversion: '1.0'\nprofile: {name}\nclean-targets: [target, dbt_packages]\n",
    "profiles.yml": """\
{name}:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: warehouse.duckdb
      threads: 4
""",
    "models/first_model.sql": "select 1 as id\n",
    "models/schema.yml": """\
models:
  - name: first_model
    columns:
      - name: id
        data_tests: [unique, not_null]
""",
    ".gitignore": "target/\ndbt_packages/\n*.duckdb\n",
}


def clean(root_project: RootProject, say: Callable[[str], None]) -> None:
    """Every target is checked before the first is deleted."""
    root = root_project.root
    sources = [
        folder
        for kind, usual in DEFAULT_FOLDERS.items()
        for folder in listed(root_project.setting(f"{kind}-paths", usual))
    ]
    kept = {_real(root / str(folder)) for folder in (*sources, ".git")} - {root}
    targets = [
        root / str(folder) for folder in listed(root_project.setting("clean-targets", [str(root_project.target_path)]))
    ]
    for target in targets:
        real = _real(target)
        inside = root in real.parents and _real(target.parent).is_relative_to(root)
        if not inside or any(real.is_relative_to(folder) or folder.is_relative_to(real) for folder in kept):
            cause = f"{real} is outside the project or holds its sources, so nothing was deleted."
            raise StrateError(cause, hint="Remove it from clean-targets.", path=PROJECT_FILE)
    for target in filter(Path.is_dir, targets):
        if target.is_symlink():
            target.unlink()
        else:
            shutil.rmtree(_real(target))
        say(f"Deleted {os.path.relpath(target, root)}")


def _real(path: Path) -> Path:
    """Unlike `resolve`, this does not fail on a link that leads to itself."""
    return Path(os.path.realpath(path))


def init(parent: Path, name: str, say: Callable[[str], None]) -> None:
    if not (name.isidentifier() and name.isascii()):
        raise StrateError(
            f"'{name}' cannot name a project.", hint="Use letters, digits and _, not starting with a digit."
        )
    if (parent / name).exists():
        raise StrateError(f"{parent / name} exists already.", hint="Choose another name.")
    (parent / name / "models").mkdir(parents=True)
    for path, text in _STARTER.items():
        (parent / name / path).write_text(text.format(name=name), "utf-8")
    say(f"Made the project {name}. Next: cd {name} && strate build")

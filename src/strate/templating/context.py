"""The part of dbt's context that needs no project: helpers, modules, variables and exceptions."""

import datetime
import hashlib
import itertools
import json
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import yaml

from strate import DBT_VERSION
from strate.errors import StrateError, nearest
from strate.messages import Code, Log
from strate.templating import sandbox
from strate.templating.reads import Input, note
from strate.templating.time_limit import in_steps

SECRET_PREFIX = "DBT_ENV_SECRET"
_REQUIRED: Any = object()
_LONG_ITERATORS = ("count", "cycle", "repeat", "product", "permutations", "combinations")


class Environment:
    """`env_var`."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = variables

    def with_secrets(self, var: str, default: Any = _REQUIRED) -> Any:
        if var in self.variables:
            return self.variables[var]
        if default is _REQUIRED:
            hint = f"Set it, or give a default: env_var('{var}', 'value')."
            raise StrateError(f"The environment variable {var} is not set.", hint=hint)
        return default

    def without_secrets(self, var: str, default: Any = _REQUIRED) -> Any:
        if var.startswith(SECRET_PREFIX):
            raise StrateError(f"{var} is a secret, which only profiles.yml and packages.yml may read.")
        note(Input.ENV_VAR, str(var))
        return self.with_secrets(var, default)


class Variables:
    """`var`. A value that is text is itself a template."""

    def __init__(
        self,
        values: Mapping[str, Any],
        render: Callable[[str], Any],
        *,
        lenient: bool = False,
        package: str | None = None,
    ) -> None:
        """`package` is given while parsing: it names whose variables these are."""
        self._values = values
        self._render = render
        self._lenient = lenient
        self._package = package
        self._copies: dict[str, Any] = {}

    def has_var(self, var_name: str) -> bool:
        if self._package:
            note(Input.VAR, self._package, str(var_name))
        return var_name in self._values

    def __call__(self, var_name: str, default: Any = _REQUIRED) -> Any:
        if self.has_var(var_name):
            value = self._values[var_name]
            if self._package and isinstance(value, list | dict):
                # If one node could change a list for the next, the result would depend on which nodes are cached.
                if var_name not in self._copies:
                    self._copies[var_name] = deepcopy(value)
                return self._copies[var_name]
            return self._render(value) if isinstance(value, str) else value
        if default is not _REQUIRED:
            return default
        if self._lenient:
            return None
        way_out = f"Set it under `vars:` in dbt_project.yml, or pass --vars '{var_name}: value'."
        raise StrateError(f"The variable '{var_name}' is not set.", hint=nearest(var_name, self._values) or way_out)


class _Modules:
    def __init__(self) -> None:
        self.datetime = {name: getattr(datetime, name) for name in ("date", "datetime", "time", "timedelta", "tzinfo")}
        self.re = {name: getattr(re, name) for name in re.__all__}
        self.itertools = {name: value for name, value in vars(itertools).items() if not name.startswith("_")}
        self.itertools |= {name: in_steps(self.itertools[name]) for name in _LONG_ITERATORS}

    @property
    def pytz(self) -> dict[str, Any]:
        import pytz

        return {name: getattr(pytz, name) for name in pytz.__all__}


def _or_default(convert: Callable[..., Any], *errors: type[Exception]) -> Callable[..., Any]:
    def attempt(value: Any, default: Any = None, **options: Any) -> Any:
        try:
            return convert(value, **options)
        except errors:
            return default

    return attempt


def _zip(*iterables: Iterable[Any], default: Any = None) -> Any:
    try:
        return zip(*iterables, strict=False)
    except TypeError:
        return default


def _to_yaml(value: Any, sort_keys: bool = False) -> str:
    return yaml.safe_dump(value, sort_keys=sort_keys)


def _return(data: Any) -> NoReturn:
    raise sandbox.MacroReturn(data)


def _raise(msg: Any, *_: Any, **__: Any) -> NoReturn:
    raise StrateError(str(msg).strip())


def _raise_wrong_type(relation: Any, expected_type: str, model: Any = None) -> NoReturn:
    raise StrateError(f"{relation} is a {relation.type}, not a {expected_type}.", hint="Run with --full-refresh.")


def _try_or_compiler_error(message_if_exception: str, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return func(*args, **kwargs)
    except sandbox.TemplateSignal:
        raise
    except Exception:
        raise StrateError(message_if_exception) from None


def _diff_of_two_dicts(dict_a: Mapping[str, list[str]], dict_b: Mapping[str, list[str]]) -> dict[str, list[str]]:
    others = {key.casefold(): {value.casefold() for value in values} for key, values in dict_b.items()}
    left = {k: [v for v in values if v.casefold() not in others.get(k.casefold(), ())] for k, values in dict_a.items()}
    return {key: values for key, values in left.items() if values}


def _any_of(*allowed: Any) -> Callable[[Any], Any]:
    def check(value: Any) -> None:
        if not any(isinstance(value, kind) if isinstance(kind, type) else value == kind for kind in allowed):
            raise StrateError(f"'{value}' is not one of {', '.join(map(str, allowed))}.")

    return check


class _Validators:
    def __getitem__(self, allowed: Any) -> Callable[[Any], Any]:
        return _any_of(*(allowed if isinstance(allowed, tuple) else (allowed,)))


_RAISERS = (
    "raise_compiler_error",
    "raise_database_error",
    "raise_dependency_error",
    "raise_fail_fast_error",
    "raise_not_implemented",
    "raise_contract_error",
    "missing_config",
)


def base_members(environment: Environment, log: Log, load_yaml: Callable[[str], Any]) -> dict[str, Any]:
    def speaker(say: Callable[[str], None]) -> Callable[..., str]:
        def speak(msg: Any, *_: Any, **__: Any) -> str:
            say(str(msg))
            return ""

        return speak

    return {
        **sandbox.JINJA_GLOBALS,
        "dbt_version": DBT_VERSION,
        "env_var": environment.without_secrets,
        "return": _return,
        "log": lambda msg, info=False: speaker(log.info if info else log.debug)(msg),
        "print": speaker(log.print),
        "exceptions": SimpleNamespace(
            warn=speaker(partial(log.warn_or_stop, Code.TEMPLATE)),
            relation_wrong_type=_raise_wrong_type,
            **dict.fromkeys(_RAISERS, _raise),
        ),
        "try_or_compiler_error": _try_or_compiler_error,
        "validation": SimpleNamespace(any=_Validators()),
        "modules": _Modules(),
        "fromjson": _or_default(json.loads, ValueError),
        "tojson": _or_default(json.dumps, ValueError),
        "fromyaml": _or_default(load_yaml, AttributeError, ValueError, yaml.YAMLError),
        "toyaml": _or_default(_to_yaml, ValueError, yaml.YAMLError),
        "set": _or_default(set, TypeError),
        "set_strict": set,
        "zip": _zip,
        "zip_strict": zip,
        "local_md5": lambda value: hashlib.md5(value.encode(), usedforsecurity=False).hexdigest(),
        "diff_of_two_dicts": _diff_of_two_dicts,
        "thread_id": threading.current_thread().name,
    }

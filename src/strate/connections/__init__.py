"""One module for each vendor's client: connect, execute, cancel, and sort its errors."""

from importlib import import_module

from strate.connections.base import Connector
from strate.errors import StrateError
from strate.project.profile import Target


def connector_for(target: Target) -> Connector:
    name = target.dialect.name
    try:
        module = import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        hint = f"Install it from strate's source folder: pip install '.[{name}]'"
        raise StrateError(f"The {name} client is not installed (no module {error.name}).", hint=hint) from None
    connector: Connector = module.connector(target)
    return connector

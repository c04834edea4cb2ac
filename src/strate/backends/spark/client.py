"""Spark. Each `method` of a profile has its own client, imported only when it is used."""

from dataclasses import replace

from strate.backends import backend_named
from strate.backends.client import Connector, ignored_key_warnings
from strate.backends.expressions import setting_text
from strate.errors import StrateError
from strate.project.profile import Target
from strate.project.values import mapping

METHODS = ("session", "connect", "thrift", "http", "odbc")
_IGNORED_KEYS = ("connect_retries", "connect_timeout", "retry_all", "query_timeout", "query_retries", "poll_interval")


def connector(target: Target) -> Connector:
    method = target.settings.get("method")
    if method not in METHODS:
        raise StrateError(f"The profile's method is '{method}'.", hint=f"Use one of {', '.join(METHODS)}.")
    if method != "session" and not (
        target.settings.get("host") or (method == "connect" and target.settings.get("url"))
    ):
        raise StrateError(f"The method {method} needs a host.", hint="Add `host:` to the profile.")
    try:
        chosen = _connector(str(method), target)
    except ImportError as error:
        hint = "Install it from strate's source folder: pip install '.[spark]'"
        raise StrateError(f"The client for the method {method} is not installed ({error}).", hint=hint) from None
    chosen.warnings = ignored_key_warnings(target.settings, (*_IGNORED_KEYS, "driver", "connection_string_suffix"))
    return chosen


def _connector(method: str, target: Target) -> Connector:
    settings = target.settings
    given = mapping(settings.get("server_side_parameters"), "server_side_parameters")
    parameters = {key: setting_text(value) for key, value in given.items()}
    if method == "thrift":
        from strate.backends.spark.thrift import ThriftConnector

        return ThriftConnector(settings, parameters)
    if method in ("session", "connect"):
        from strate.backends.spark.session import SessionConnector

        return SessionConnector(settings, parameters)
    # The other two lead to Databricks, whose own client needs no ODBC driver.
    if settings.get("endpoint"):
        path = f"/sql/1.0/endpoints/{settings['endpoint']}"
    elif settings.get("cluster"):
        path = f"/sql/protocolv1/o/{settings.get('organization') or 0}/{settings['cluster']}"
    else:
        raise StrateError(f"The method {method} needs a cluster or an endpoint.", hint="For other servers use thrift.")
    kept = {key: settings.get(key) for key in ("host", "port", "token", "timezone")}
    databricks = backend_named("databricks")
    kept |= {"http_path": path, "session_properties": parameters}
    return databricks.client(replace(target, dialect=databricks.dialect, settings=kept))

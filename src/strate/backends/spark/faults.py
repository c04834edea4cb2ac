"""Classifies the errors of Spark and Databricks, whose messages carry an error class and a SQLSTATE."""

import re

from strate.backends.client import Fault, WarehouseError

# What follows the message: a stack, or the plan of the query.
_STACK = re.compile(r"\n\s*(JVM stacktrace:|at [\w$.]+\().*|;\n'?[A-Z]\w+[^\n]*\n[:+]- .*", re.DOTALL)
_WRAPPERS = re.compile(r"^(?:(?:\[[\w.]+\] )?(?:[a-z]\w*\.)+\w+(?:Exception|Error): |Error running query: )+")
_STATE = re.compile(r"SQLSTATE: (\w{5})")
# Tried before SQLSTATE, which Delta and older servers leave out. They match only at the start of a message, since
# the rest may quote the query.
_BY_CLASS = {
    Fault.MISSING: r"(TABLE_OR_VIEW|SCHEMA|CATALOG|DELTA_TABLE)_NOT_FOUND|NO_SUCH_CATALOG|Table or view not found",
    # A Delta commit that lost to another, and a file of strate's own that another run replaced during the read.
    Fault.TRANSIENT: r"DELTA_CONCURRENT_|DELTA_(METADATA|PROTOCOL)_CHANGED"
    r"|FAILED_READ_FILE\b.*/_strate_(ledger|locks|dry_runs)/",
    Fault.LOST: r"INVALID_HANDLE\.|Invalid (Session|Operation)Handle|RETRIES_EXCEEDED|NO_ACTIVE_SESSION",
    Fault.DENIED: r"INSUFFICIENT_PERMISSIONS|PERMISSION_DENIED|UNAUTHORIZED_ACCESS|Permission denied",
    Fault.DATA: r"USER_RAISED_EXCEPTION|DELTA_(VIOLATE_|NOT_NULL_|REPLACE_WHERE_MISMATCH|MULTIPLE_SOURCE_ROW)",
}
_BY_STATE = {
    **dict.fromkeys(("42501", "28"), Fault.DENIED),
    "42P01": Fault.MISSING,
    "2D521": Fault.TRANSIENT,
    "08": Fault.LOST,
    **dict.fromkeys(("42", "0A"), Fault.INVALID),
    **dict.fromkeys(("21", "22", "23", "44"), Fault.DATA),
}


def classified_error(message: str, otherwise: Fault = Fault.OTHER) -> WarehouseError:
    cause = _WRAPPERS.sub("", _STACK.sub("", message).strip())
    for fault, pattern in _BY_CLASS.items():
        if re.match(rf"\[?(?:{pattern})", cause):
            return WarehouseError(cause, fault)
    state = found[1] if (found := _STATE.search(cause)) else ""
    return WarehouseError(cause, _BY_STATE.get(state) or _BY_STATE.get(state[:2], otherwise))

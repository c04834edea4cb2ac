"""Corrections that make DuckDB give the values of Spark and Databricks in ANSI mode."""

import re
from functools import partial
from math import inf

from sqlglot import exp
from sqlglot.errors import UnsupportedError

from strate.backends.rehearsal import corrections
from strate.backends.rehearsal.corrections import Correction, filled

_UNITS = {"MM": "MONTH", "MON": "MONTH", "YY": "YEAR", "YYYY": "YEAR"}
_whole_number = partial(corrections.whole_number, rounding="trunc", reads_times=True)


def _as_date(call: exp.Func) -> exp.Expr:
    return filled("cast($call as date)", call=call)


def _truncate_date(call: exp.DateTrunc) -> exp.Expr:
    unit = call.text("unit").upper()
    call.set("unit", exp.Literal.string(_UNITS.get(unit, unit)))
    return _as_date(call)


def _keep_date(moved: exp.Add | exp.Sub) -> exp.Expr | None:
    interval = moved.expression
    if isinstance(interval, exp.Interval) and interval.text("unit").upper().rstrip("S") in (
        "DAY",
        "WEEK",
        "MONTH",
        "YEAR",
    ):
        return (
            None if isinstance(moved.this, exp.Literal) else filled("cast_to_type($to, $at)", to=moved, at=moved.this)
        )
    return None


def _whole_units(call: exp.DateDiff) -> exp.Expr | None:
    """Given a unit, DATEDIFF counts whole units, not boundaries. Only the arguments' order shows that it has one."""
    end, start = (min(node.meta.get("start", inf) for node in side.walk()) for side in (call.this, call.expression))
    if call.text("unit").upper() == "DAY" and end < start:
        return None
    times = {name: exp.cast(call.args[name], "timestamp") for name in ("this", "expression")}
    return exp.TimestampDiff(unit=call.args["unit"].copy(), **times) if call.args.get("unit") else None


def _weekday(call: exp.Anonymous) -> exp.Expr | None:
    name = call.name.lower()
    return filled("(isodow($day) - 1)", day=call.expressions[0]) if name == "weekday" and call.expressions else None


def _seconds_since_1970(call: exp.StrToUnix) -> exp.Expr:
    """The format is for text only."""
    as_text = call.copy()
    as_text.set("this", exp.cast(call.this, "text"))
    template = "case when typeof($time) = 'VARCHAR' then $parsed else floor(epoch(cast($time as timestamptz))) end"
    return filled(f"cast({template} as bigint)", time=call.this, parsed=as_text)


def _from_utc(call: exp.AtTimeZone) -> exp.Expr:
    local = "timezone($zone, timezone('UTC', cast($time as timestamp)))"
    return filled(f"cast({local} as timestamptz)", time=call.this, zone=call.args["zone"])


def _path_as_text(path: exp.JSONExtract) -> exp.Expr | None:
    if not path.args.get("variant_extract"):
        return None
    return exp.JSONExtractScalar(this=path.this.copy(), expression=path.expression.copy())


def _number_groups(call: exp.RegexpReplace) -> None:
    """Java writes `$1` for what DuckDB writes `\\1`."""
    replacement = call.args.get("replacement")
    if replacement and replacement.is_string:
        marks = re.compile(r"\\(.)|\$(\d)")
        text = marks.sub(lambda mark: f"\\{mark[2]}" if mark[2] else mark[1].replace("\\", "\\\\"), replacement.name)
        replacement.replace(exp.Literal.string(text))


def _name_after_column(cast: exp.Cast) -> exp.Expr | None:
    """A column that is cast keeps its name."""
    is_projection = isinstance(cast.parent, exp.Select) and cast.arg_key == "expressions"
    if not (is_projection and isinstance(cast.this, exp.Column)):
        return None
    return exp.Alias(this=_whole_number(cast) or cast.copy(), alias=cast.this.this.copy())


def _refuse_schema(call: exp.Func) -> None:
    if (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower() == "from_json":
        raise UnsupportedError("FROM_JSON with a schema")


CORRECTIONS: tuple[Correction, ...] = (
    (exp.DataType, corrections.sized_decimal(10, 0)),
    (exp.Cast, _name_after_column),
    (exp.Cast, _whole_number),
    (exp.Div, corrections.fail_on_zero),
    (exp.Anonymous, corrections.refuse_hash),
    (exp.Func, _refuse_schema),
    (exp.Anonymous, _weekday),
    (exp.DateDiff, _whole_units),
    ((exp.TsOrDsAdd, exp.AddMonths), _as_date),
    (exp.DateTrunc, _truncate_date),
    ((exp.Add, exp.Sub), _keep_date),
    (exp.StrToUnix, _seconds_since_1970),
    (exp.AtTimeZone, _from_utc),
    (exp.FromTimeZone, lambda call: filled("cast($time as timestamptz)", time=call)),
    ((exp.Like, exp.ILike), corrections.escape_with_backslash),
    (exp.RegexpReplace, _number_groups),
    (exp.JSONExtract, _path_as_text),
    (exp.Update, corrections.unqualify_assignments),
    (exp.Bracket, corrections.count_from_zero),
)

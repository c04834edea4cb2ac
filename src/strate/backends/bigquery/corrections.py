"""Corrections that make DuckDB give BigQuery's values."""

from functools import partial, reduce

from sqlglot import exp
from sqlglot.errors import UnsupportedError

from strate.backends.rehearsal import corrections
from strate.backends.rehearsal.corrections import Correction, filled

_PARTS = {
    "DATE": "cast($time as date)",
    "TIME": "cast(cast($time as timestamp) as time)",
    "DATETIME": "cast($time as timestamp)",
    "WEEK": "cast(strftime($time, '%U') as bigint)",
    "WEEK(SUNDAY)": "cast(strftime($time, '%U') as bigint)",
    "WEEK(MONDAY)": "cast(strftime($time, '%W') as bigint)",
    "MILLISECOND": "(extract(millisecond from $time) % 1000)",
    "MICROSECOND": "(extract(microsecond from $time) % 1000000)",
}
_LOCAL_TIME = "timezone($zone, cast($time as timestamptz))"


def _refuse_bignumeric(kind: exp.DataType) -> None:
    if kind.is_type("bigdecimal") and not kind.expressions:
        raise UnsupportedError("BIGNUMERIC, which has more digits than DuckDB holds")


def _refuse_fingerprint(_: exp.FarmFingerprint) -> None:
    raise UnsupportedError("FARM_FINGERPRINT, whose values are the warehouse's own")


def _spread_struct(unnest: exp.Unnest) -> exp.Expr | None:
    """The fields of an unnested struct are columns, if the element has no name."""
    join = unnest.parent
    if not isinstance(join, exp.From | exp.Join) or any(map(unnest.args.get, ("alias", "offset"))):
        return None
    if isinstance(join, exp.Join) and join.side and not join.args.get("on"):
        join.set("on", exp.true())
    return filled("(select unnest($given, max_depth := 2))", given=unnest.expressions[0])


def _extract(call: exp.Extract) -> exp.Expr | None:
    part = call.this.sql("bigquery").upper()
    if part.startswith("WEEK(") and part not in _PARTS:
        raise UnsupportedError(f"EXTRACT of {part}")
    return filled(_PARTS[part], time=call.expression) if part in _PARTS else None


def _allow_malformed_json(call: exp.Func) -> None:
    """BigQuery gives NULL for text that is not JSON."""
    call.set("this", filled("try_cast($given as json)", given=call.this))


def _as_instant(call: exp.AtTimeZone | exp.TimestampTrunc) -> None:
    """Only a TIMESTAMP takes a zone. One that came from a file has none, and DuckDB would shift it the other way."""
    if call.args.get("zone"):
        call.set("this", filled("cast($time as timestamptz)", time=call.this))


def _local_datetime(call: exp.Datetime) -> exp.Expr | None:
    """The second argument is a zone, or a time of day."""
    if call.expression is None:
        return None
    of_day = "cast($time as date) + try_cast(cast($zone as text) as time)"
    in_zone = _LOCAL_TIME.replace("$zone", "cast($zone as text)")
    template = f"case when typeof($zone) = 'TIME' then {of_day} else {in_zone} end"
    return filled(template, time=call.this, zone=call.expression)


def _format_in_zone(call: exp.TimeToStr) -> None:
    if zone := call.args.get("zone"):
        if any(code in call.text("format") for code in ("%z", "%Z", "%Ez")):
            raise UnsupportedError("FORMAT_TIMESTAMP that prints a time zone")
        call.set("this", filled(_LOCAL_TIME, time=call.this, zone=zone))
        call.set("zone", None)


def _fail_outside_array(subscript: exp.Bracket) -> exp.Expr | None:
    first = subscript.args.get("offset")
    if first is None:
        return None
    outside = "0" if subscript.args.get("safe") else corrections.failure("array index out of bounds")
    is_outside = f"($index) - {first} not between 0 and len($array) - 1"
    template = f"case when (case when {is_outside} then {outside} else 1 end) = 1 then $element end"
    return filled(template, array=subscript.this, index=subscript.expressions[0], element=subscript)


def _spread_fields(dot: exp.Dot) -> exp.Expr | None:
    """DuckDB takes a star only after a name."""
    is_plain_star = isinstance(dot.expression, exp.Star) and not any(dot.expression.args.values())
    return exp.Anonymous(this="unnest", expressions=[dot.this.copy()]) if is_plain_star else None


def _read_date(call: exp.Func) -> None:
    """A string that is given where a date is expected is read as a date."""
    if call.this.is_string:
        call.set("this", exp.cast(call.this, "date"))


def _first_elements(call: exp.ArrayAgg | exp.IgnoreNulls) -> exp.Expr | None:
    """DuckDB's aggregates take no LIMIT."""
    aggregate = call.this if isinstance(call, exp.IgnoreNulls) else call
    limit = aggregate.this if isinstance(aggregate, exp.ArrayAgg) else None
    if not isinstance(limit, exp.Limit) or isinstance(call.parent, exp.IgnoreNulls):
        return None
    aggregate.set("this", limit.this)
    elements = filled("list_filter($all, lambda e: e is not null)", all=aggregate) if aggregate is not call else call
    return filled("list_slice($elements, 1, $count)", elements=elements, count=limit.expression)


def _concatenate(call: exp.ArrayConcat) -> exp.Expr:
    """Use DuckDB's operator, which gives NULL if either array is NULL. Its function does not."""
    arrays: list[exp.Expr] = [call.this, *call.expressions]
    return reduce(lambda left, right: filled("($left || $right)", left=left, right=right), arrays)


def _start_at_one(call: exp.Substring) -> None:
    """Position 0 is the first character."""
    start = call.args.get("start")
    if start and not (start.is_int and start.to_py()):
        call.set("start", filled("case when ($start) = 0 then 1 else $start end", start=start))


CORRECTIONS: tuple[Correction, ...] = (
    (exp.DataType, _refuse_bignumeric),
    (exp.DataType, corrections.sized_decimal(38, 9)),
    (exp.Cast, partial(corrections.whole_number, rounding="round")),
    (exp.Div, corrections.fail_on_zero),
    (exp.Mul, corrections.widen_factor),
    (exp.SafeFunc, lambda call: filled("try($call)", call=call.this)),
    (exp.FarmFingerprint, _refuse_fingerprint),
    ((exp.AtTimeZone, exp.TimestampTrunc), _as_instant),
    ((exp.DateAdd, exp.DateSub, exp.DateTrunc), _read_date),
    ((exp.DateAdd, exp.DateSub, exp.DateTrunc, exp.TimestampTrunc), corrections.keep_date),
    (exp.Datetime, _local_datetime),
    (exp.UnixToTime, lambda call: filled("cast($time as timestamptz)", time=call)),
    (exp.TimeToStr, _format_in_zone),
    (exp.Extract, _extract),
    (exp.Like, corrections.escape_with_backslash),
    (exp.Substring, _start_at_one),
    (exp.ByteLength, lambda call: filled("strlen(cast($text as text))", text=call.this)),
    ((exp.JSONExtract, exp.JSONExtractScalar), _allow_malformed_json),
    (exp.Unnest, _spread_struct),
    (exp.Bracket, _fail_outside_array),
    (exp.Bracket, corrections.count_from_zero),
    (exp.Dot, _spread_fields),
    (exp.Update, corrections.unqualify_assignments),
    (exp.ArrayConcat, _concatenate),
    ((exp.ArrayAgg, exp.IgnoreNulls), _first_elements),
)

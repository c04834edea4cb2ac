"""Corrections that make DuckDB give Snowflake's values. Semi-structured values become DuckDB's JSON."""

import re
from functools import partial

from sqlglot import Dialect, exp
from sqlglot.errors import UnsupportedError

from strate.backends.rehearsal import corrections
from strate.backends.rehearsal.corrections import Correction, filled

_FLATTENED = """(
    select case when json_type($given) = 'OBJECT' then item.key end as key, substr(item.fullkey, 2) as path,
        case when json_type($given) = 'ARRAY' then cast(item.key as bigint) end as "index", item.value, $given as this
    from json_each($given) as item where json_type($given) in ('OBJECT', 'ARRAY')
)"""
# A variant that holds text is cast to that text, and compared as that text, not as its JSON.
_TEXT = "json_extract_string(to_json($given), '$')"
_EITHER = "case when typeof($given) = 'JSON' then $variant else $plain end"
_MAYBE_VARIANT = (exp.Column, exp.Bracket, exp.JSONExtract, exp.GetExtract, exp.ParseJSON, exp.Subquery)
# These give one of the values that they are given.
_CHOOSERS = (
    *(exp.Paren, exp.Coalesce, exp.Nullif, exp.If, exp.Case, exp.DecodeCase, exp.Window, exp.IgnoreNulls),
    *(exp.Min, exp.Max, exp.AnyValue, exp.ArgMin, exp.ArgMax, exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead),
)
# An object leaves out the keys whose value is NULL.
_OBJECT = "to_json(map_from_entries(list_filter($pairs, pair -> pair.v is not null)))"
_SIZE = "case when json_type(to_json($given)) = 'ARRAY' then cast(json_array_length(to_json($given)) as bigint) end"
# A number counts seconds. In text, its size tells seconds from their thousandths and millionths.
_TIMESTAMP = """
    case when typeof($given) not in ('VARCHAR', 'JSON') and try_cast($text as double) is not null
            then make_timestamp(cast(cast($text as decimal(38, 6)) * 1000000 as bigint))
        when try_cast($text as bigint) is null then cast($text as timestamp)
        when cast($text as bigint) < 31536000000 then make_timestamp(cast($text as bigint) * 1000000)
        when cast($text as bigint) < 31536000000000 then make_timestamp(cast($text as bigint) * 1000)
        when cast($text as bigint) < 31536000000000000 then make_timestamp(cast($text as bigint))
        else make_timestamp(cast($text as bigint) // 1000)
    end
"""
_TAKE_TEXT = (
    *(exp.DPipe, exp.Concat, exp.Upper, exp.Lower, exp.Trim, exp.Length, exp.MD5, exp.Replace, exp.SplitPart),
    *(exp.Left, exp.Right, exp.Substring, exp.Split, exp.StartsWith, exp.EndsWith, exp.Initcap, exp.Pad),
    *(exp.RegexpLike, exp.RegexpFullMatch, exp.RegexpExtract, exp.RegexpReplace),
)
_COUNTING = (exp.Left, exp.Right, exp.Pad)
"""The second argument of these functions is a number."""
_TIME_FORMAT = re.compile("YY|MM|MON|DD|HH", re.IGNORECASE)


def _widen_integer(kind: exp.DataType) -> exp.Expr | None:
    """Snowflake has one integer type. An addend stays 32 bits wide, since DuckDB adds nothing wider to a date."""
    cast = kind.parent
    is_added = cast is not None and isinstance(cast.parent, exp.Add | exp.Sub) and cast.arg_key == "expression"
    return exp.DataType.build("bigint") if kind.is_type("int", "smallint", "tinyint") and not is_added else None


def _may_be_variant(value: exp.Expr) -> bool:
    if not isinstance(value, _CHOOSERS):
        return isinstance(value, _MAYBE_VARIANT) or (isinstance(value, exp.Cast) and value.to.is_type("variant"))
    tests = ("this",) if isinstance(value, exp.If | exp.Case | exp.DecodeCase) else ("partition_by",)
    return any(_may_be_variant(part) for part in value.iter_expressions() if part.arg_key not in tests)


def _as_text(value: exp.Expr) -> exp.Expr:
    def either(given: exp.Expr) -> exp.Expr:
        return filled(_EITHER, given=given, variant=filled(_TEXT, given=given), plain=exp.cast(given, "text"))

    return corrections.repeating(value, either)


def _cast_to_text(cast: exp.Cast) -> exp.Expr | None:
    return _as_text(cast.this) if cast.to.is_type(*exp.DataType.TEXT_TYPES) and _may_be_variant(cast.this) else None


def _take_text(call: exp.Expr) -> None:
    places = ("this",) if isinstance(call, _COUNTING) else ("this", "expression", "expressions")
    for given in list(call.iter_expressions()):
        if given.arg_key in places and _may_be_variant(given):
            given.replace(_as_text(given))


def _compare_as_text(test: exp.Expr) -> exp.Expr | None:
    others = test.expressions if isinstance(test, exp.In) else [test.expression]
    # Under these, the same nodes assign a value or are part of a longer construct.
    if isinstance(test.parent, exp.Update | exp.Pivot | exp.Escape | exp.Property):
        return None
    if not (isinstance(test.this, _MAYBE_VARIANT) and others and all(other.is_string for other in others)):
        return None
    on_text = test.copy()
    on_text.set("this", filled(_TEXT, given=test.this))
    return filled(_EITHER, given=test.this, variant=on_text, plain=test)


def _null_if_text(call: exp.Nullif) -> exp.Expr | None:
    given, text = call.this, call.expression
    if not (isinstance(given, _MAYBE_VARIANT) and text.is_string):
        return None
    variant = filled(f"case when {_TEXT} = $text then null else $given end", given=given, text=text)
    return filled(_EITHER, given=given, variant=variant, plain=call)


def _as_object(struct: exp.Struct) -> exp.Expr | None:
    if not (struct.expressions and all(isinstance(pair, exp.PropertyEQ) for pair in struct.expressions)):
        return None
    pairs = [
        filled(
            "{'k': $key, 'v': to_json($value)}",
            key=exp.Literal.string(pair.name) if isinstance(pair.this, exp.Identifier) else pair.this,
            value=pair.expression,
        )
        for pair in struct.expressions
    ]
    return filled(_OBJECT, pairs=exp.Array(expressions=pairs))


def _format_time(call: exp.ToChar) -> exp.Expr | None:
    form = call.args.get("format")
    if form and form.is_string and _TIME_FORMAT.search(form.name):
        return exp.TimeToStr(this=call.this.copy(), format=Dialect["snowflake"].format_time(form))
    return _as_text(call.this) if not form and _may_be_variant(call.this) else None


def _to_timestamp(call: exp.Anonymous) -> exp.Expr | None:
    """sqlglot leaves the call alone when it cannot tell a number from text."""
    if call.name.lower() not in ("to_timestamp", "to_timestamp_ntz") or len(call.expressions) != 1:
        return None
    return filled(_TIMESTAMP, given=call.expressions[0], text=filled(_TEXT, given=call.expressions[0]))


def _empty_list_as_text(call: exp.GroupConcat) -> exp.Expr | None:
    """LISTAGG of no rows is empty, not NULL."""
    if isinstance(call.parent, exp.Window | exp.WithinGroup | exp.Filter):
        return None
    return filled("coalesce($list, '')", list=call)


def _share_of_total(window: exp.Window) -> exp.Expr | None:
    call = window.this
    if not (isinstance(call, exp.Anonymous) and call.name.lower() == "ratio_to_report" and call.expressions):
        return None
    total = window.copy()
    total.set("this", exp.Sum(this=call.expressions[0].copy()))
    total.set("order", None)
    share = filled("(($part) / $total)", part=call.expressions[0], total=total)
    corrections.fail_on_zero(share.this)
    return share


def _name_columns(values: exp.Values) -> None:
    """The columns of VALUES are called column1, column2 and so on, unless the query names them."""
    if isinstance(values.parent, exp.From | exp.Join) and not values.alias_column_names:
        names = [exp.to_identifier(f"column{n + 1}") for n in range(len(values.expressions[0].expressions))]
        alias = values.args["alias"].this if values.alias else exp.to_identifier("strate_values")
        values.set("alias", exp.TableAlias(this=alias, columns=names))


def _flatten(source: exp.Lateral | exp.TableFromRows) -> None:
    flatten = source.this
    if not isinstance(flatten, exp.Explode):
        return
    arguments = {
        part.this.name.lower() if isinstance(part, exp.Kwarg) else "input": part.expression
        if isinstance(part, exp.Kwarg)
        else part
        for part in flatten.iter_expressions()
    }
    if others := arguments.keys() - {"input", "outer"}:
        raise UnsupportedError(f"FLATTEN with {', '.join(sorted(others)).upper()}")
    rows = filled(_FLATTENED, given=exp.Anonymous(this="to_json", expressions=[arguments["input"]]))
    alias = source.args["alias"].this if source.alias else None
    lateral = exp.Lateral(this=rows, alias=exp.TableAlias(this=alias or exp.to_identifier("flattened")))
    join = source.parent
    source.replace(lateral if isinstance(join, exp.Join) else exp.Subquery(this=rows.this, alias=lateral.args["alias"]))
    if isinstance(join, exp.Join) and not join.args.get("on"):
        is_outer = arguments.get("outer") == exp.true()
        join.replace(exp.Join(this=lateral, side="LEFT" if is_outer else None, on=exp.true()))


CORRECTIONS: tuple[Correction, ...] = (
    (exp.DataType, _widen_integer),
    (exp.Cast, partial(corrections.whole_number, rounding="round", reads_fractions=True)),
    (exp.Cast, _cast_to_text),
    (exp.Div, corrections.fail_on_zero),
    (exp.Mul, corrections.widen_factor),
    (exp.Anonymous, corrections.refuse_hash),
    ((exp.DateAdd, exp.DateSub, exp.DateTrunc, exp.TimestampTrunc), corrections.keep_date),
    (exp.Anonymous, _to_timestamp),
    (exp.ToChar, _format_time),
    (exp.GroupConcat, _empty_list_as_text),
    (_TAKE_TEXT, _take_text),
    ((exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike), _compare_as_text),
    (exp.Nullif, _null_if_text),
    (exp.Struct, _as_object),
    (exp.ArraySize, lambda size: filled(_SIZE, given=size.this)),
    (exp.Bracket, corrections.count_from_zero),
    (exp.Window, _share_of_total),
    (exp.Values, _name_columns),
    (exp.Update, corrections.unqualify_assignments),
    ((exp.Lateral, exp.TableFromRows), _flatten),
)

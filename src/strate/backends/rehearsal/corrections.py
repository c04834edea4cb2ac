"""Mends the places where sqlglot's translation would run on DuckDB with another value or type than the warehouse gives.

A column's type is unknown here, so where it matters the SQL asks DuckDB with `typeof`.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import UnsupportedError

Correction = tuple[type[exp.Expr] | tuple[type[exp.Expr], ...], Callable[[Any], exp.Expr | None]]
"""A kind of node, and a function that changes one in place or gives what replaces it."""
FAILURE = re.compile("Could not convert string 'rehearsed: (.*?)'")
"""How DuckDB reports a `failure`."""
_WHOLE_DAYS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR", "ISOWEEK", "ISOYEAR")
_LARGE_FACTOR = 1000
_IS_FRACTION_IN_TEXT = "typeof($given) = 'VARCHAR' and regexp_matches(cast($given as text), '^[-+\\s\\d]*[.eE]')"


def correct(tree: exp.Expr, corrections: Sequence[Correction]) -> None:
    """Correct the innermost nodes first, so that what a correction adds is never corrected again.

    A node gets its corrections in their order, until one replaces it.
    """
    for node in reversed(list(tree.walk())):
        for kinds, correction in corrections:
            if isinstance(node, kinds) and (replacement := correction(node)) is not None:
                node.replace(replacement)
                break


@cache
def _parsed(template: str) -> exp.Expr:
    return sqlglot.parse_one(template, "duckdb")


def filled(template: str, **parts: exp.Expr) -> exp.Expr:
    """DuckDB's SQL, with a part for each `$name`."""
    return _parsed(template).transform(lambda n: parts[n.name].copy() if isinstance(n, exp.Placeholder) else n)


def repeating(given: exp.Expr, build: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    """For SQL that uses a value many times. Copies within copies would multiply, so such a value gets a name."""
    if not given.find(exp.Typeof):
        return build(given)
    named = exp.to_identifier(f"strate_value_{len(list(given.find_all(exp.Lambda)))}")
    function = exp.Lambda(this=build(exp.column(named)), expressions=[named], colon=True)
    return filled("list_extract(list_transform([$given], $function), 1)", given=given, function=function)


def failure(message: str) -> str:
    """A number that fails when computed. DuckDB refuses `error()` in a window's order and in a reused alias."""
    return f"cast('rehearsed: {message}' as tinyint)"


def is_constant(node: exp.Expr) -> bool:
    return isinstance(node, exp.Null) or node.is_int


def refuse_hash(call: exp.Anonymous) -> None:
    if call.name.lower() in ("hash", "xxhash64"):
        raise UnsupportedError(f"{call.name.upper()}, whose values are the warehouse's own")


def keep_date(call: exp.Func) -> exp.Expr | None:
    """DuckDB makes a timestamp of a date that is moved or truncated."""
    is_whole = call.text("unit").upper() in _WHOLE_DAYS or isinstance(call.args.get("unit"), exp.WeekStart)
    if is_whole and not isinstance(call.this, exp.Literal | exp.Null) and not call.args.get("zone"):
        return filled("cast_to_type($moved, $given)", moved=call, given=call.this)
    return None


def fail_on_zero(division: exp.Div) -> None:
    """Fail on division by zero, where DuckDB would give infinity."""
    divisor = division.expression
    if not (divisor.is_number and divisor.to_py()):
        divisor.replace(filled(f"case when ($by) = 0 then {failure('division by zero')} else $by end", by=divisor))


def sized_decimal(precision: int, scale: int) -> Callable[[exp.DataType], exp.Expr | None]:
    """A bare DECIMAL has three places in DuckDB."""
    sized = f"decimal({precision}, {scale})"
    return lambda kind: exp.DataType.build(sized) if kind.is_type("decimal") and not kind.expressions else None


def widen_factor(product: exp.Mul) -> None:
    """DuckDB gives a small whole number 32 bits, which a conversion to milliseconds would overflow."""
    for factor in (product.this, product.expression):
        if isinstance(factor, exp.Literal) and factor.is_int and int(factor.name) >= _LARGE_FACTOR:
            factor.replace(exp.cast(factor, "bigint"))


def whole_number(
    cast: exp.Cast, rounding: str, *, reads_fractions: bool = False, reads_times: bool = False
) -> exp.Expr | None:
    """DuckDB rounds a float to the even number, and rounds text such as '1.5' too."""
    if not cast.to.is_type(*exp.DataType.INTEGER_TYPES) or is_constant(cast.this):
        return None
    refusal = "null" if isinstance(cast, exp.TryCast) else failure("not a whole number")
    fraction = "" if reads_fractions else f"when {_IS_FRACTION_IN_TEXT} then {refusal}"
    time = "when typeof($given) like 'TIMESTAMP%' then $seconds" if reads_times else ""
    template = f"""
        case {fraction} {time}
            when typeof($given) in ('DOUBLE', 'FLOAT') then $float
            when typeof($given) like 'DECIMAL%' then $decimal
            else $plain
        end
    """

    def converted(given: exp.Expr) -> exp.Expr:
        values = {
            "float": f"{rounding}(cast($given as double))",
            "decimal": f"{rounding}(cast($given as decimal(38, 18)))",
            "seconds": "floor(epoch(cast($given as timestamptz)))",
            "plain": "$given",
        }
        casts = {name: type(cast)(this=filled(sql, given=given), to=cast.to.copy()) for name, sql in values.items()}
        return filled(template, given=given, **casts)

    return repeating(cast.this, converted)


def count_from_zero(subscript: exp.Bracket) -> None:
    """A list counts from one in DuckDB. JSON counts from zero, and a map has keys."""
    index = subscript.expressions[0]
    is_plain = all(subscript.args.get(name) is None for name in ("offset", "source_offset"))
    if is_plain and not index.is_string:
        if index.is_int:
            template = "case when typeof($given) like '%]' then $index + 1 else $index end"
        else:
            after = "cast_to_type(try_cast($index as bigint) + 1, $index)"
            template = f"case when typeof($given) like '%]' then {after} else $index end"
        subscript.set("expressions", [filled(template, given=subscript.this, index=index)])
        subscript.set("offset", 1)  # or sqlglot would add one where it knows the type


def unqualify_assignments(update: exp.Update) -> None:
    """DuckDB takes no table before the column that is set. Any other qualifier is a struct."""
    target = (update.find_ancestor(exp.Merge) or update).this
    for assignment in update.expressions:
        column = assignment.this
        if isinstance(column, exp.Column) and column.table.lower() == target.alias_or_name.lower():
            column.set("table", None)


def escape_with_backslash(like: exp.Like | exp.ILike) -> exp.Expr | None:
    """DuckDB's LIKE has no escape character unless it is told one."""
    pattern = like.expression
    may_escape = "\\" in pattern.name if pattern.is_string else not isinstance(pattern, exp.Any | exp.All)
    if may_escape and not isinstance(like.parent, exp.Escape):
        return exp.Escape(this=like.copy(), expression=exp.Literal.string("\\"))
    return None

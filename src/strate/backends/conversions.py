"""Values on their way into another type: which of them would lose a part, and how they are converted."""

from collections.abc import Sequence

from strate.backends.expressions import Expressions
from strate.planning.data_types import (
    Boolean,
    Collection,
    DataType,
    Document,
    Exact,
    Float,
    Moment,
    Risk,
    Struct,
    Text,
    risk,
    type_of,
)
from strate.templating.column import Column


def loses(sql: Expressions, value: str, given: DataType, stored: DataType, least: Risk) -> str | None:
    """A condition that the value does not survive as `stored`. None if the types show less than the `least` risk."""
    if risk(given, stored) < least:
        return None
    text, double, converted = sql.types["text"], sql.types["number"], sql.cast(value, stored.sql)
    changed = f"{sql.cast(converted, given.sql)} <> {value}"
    match given, stored:
        case _, Text():
            return f"length({sql.cast(value, text)}) > {stored.size}"
        case Exact() | Float(), Exact():
            if isinstance(given, Float):
                # The last digits of a float are noise.
                noise = f"1e-{given.digits - 2} * abs({value})"
                changed = f"abs({sql.cast(converted, given.sql)} - {value}) > {noise}"
            elif stored.scale is not None and risk(given, stored) is Risk.CUT:
                changed = f"round({value}, {stored.scale}) <> {value}"
            else:
                changed = "false"
            if not stored.bounds or (isinstance(given, Exact) and stored.has_room_for(given)):
                return changed
            beyond = stored.bounds[0] - 1, stored.bounds[1] + 1
            low, high = (f"{bound}" if abs(bound) < 2**63 else f"{bound:.17e}" for bound in beyond)
            return f"case when {value} <= {low} or {value} >= {high} then true else {changed} end"
        case Exact(scale=0), Float():
            return f"abs({sql.cast(value, double)}) >= {2**53 if stored.digits > 6 else 2**24}"
        case Exact() | Float(), Float():
            # A float cannot hold 0.1 exactly, but it prints it so.
            return f"{changed} and {sql.cast(sql.cast(converted, text), given.sql)} <> {value}"
        case Exact() | Float(), Boolean():
            return f"{value} not in (0, 1)"
        case Moment(), Moment():
            return changed if stored.has_date or not given.has_date else f"{value} is not null"
        case Text(), Exact() | Float() | Moment() | Boolean():
            return _text_loses(sql, value, stored)
        case Document(), Exact():
            return _text_loses(sql, f"nullif({sql.cast(value, text)}, 'null')", stored)
        case Struct(), Struct():
            tests = (
                loses(sql, field, kind, own, least) if (own := stored.field(name)) else f"{field} is not null"
                for name, kind in given.fields.items()
                for field in [f"{value}.{sql.quote(name)}"]
            )
            return " or ".join(f"({test})" for test in tests if test)
    # No SQL looks inside an array or a map on every warehouse, so any value counts.
    return f"{value} is not null"


def _text_loses(sql: Expressions, value: str, stored: Exact | Float | Moment | Boolean) -> str:
    converted = sql.try_cast(value, stored.sql)
    tests = [f"{value} is not null and {converted} is null"]
    if isinstance(stored, Moment):
        finest = sql.types["datetime"]
        if stored.has_date and stored.second_digits < 6:
            tests.append(f"{sql.cast(converted, finest)} <> {sql.try_cast(value, finest)}")
    elif not isinstance(stored, Boolean):
        double = sql.types["number"]
        tests.append(f"{value} like '0_%' and {value} not like '0.%'")
        if isinstance(stored, Exact):
            exact = sql.try_cast(value, double)
            tests.append(f"abs({sql.cast(converted, double)} - {exact}) > 1e-13 * abs({exact})")
    return " or ".join(f"({test})" for test in tests)


def converted(sql: Expressions, value: str, given: DataType, stored: DataType, depth: int = 0) -> str:
    """The value as `stored`. A struct's fields are matched by name, which not every warehouse's cast does."""
    if given.sql.lower() == stored.sql.lower():
        return value
    if isinstance(given, Struct) and isinstance(stored, Struct):
        fields = {
            name: converted(sql, f"{value}.{sql.quote(name)}", own, kind, depth)
            if (own := given.field(name))
            else sql.cast("null", kind.sql)
            for name, kind in stored.fields.items()
        }
        if built := sql.struct(fields):
            return f"case when {value} is not null then {built} end"
    if isinstance(given, Collection) and isinstance(stored, Collection) and len(given.members) == 1:
        member = f"strate_member_{depth}"
        each = converted(sql, member, given.members[0], stored.members[0], depth + 1)
        if built := sql.for_each(value, member, each):
            return built
    return sql.cast(value, stored.sql)


def as_columns(sql: Expressions, given: Sequence[Column], wanted: Sequence[Column]) -> str:
    """A select list that gives the `wanted` columns in their types. One that is not `given` is NULL."""
    known = {column.name.lower(): column for column in given}

    def value(column: Column) -> str:
        if not (was := known.get(column.name.lower())):
            return sql.cast("null", column.exact_type)
        name = sql.quote(was.name)
        return name if was.exact_type == column.exact_type else converted(sql, name, type_of(was), type_of(column))

    return ", ".join(f"{value(column)} as {sql.quote(column.name)}" for column in wanted)

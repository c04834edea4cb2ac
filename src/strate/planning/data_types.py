"""What a column's type can hold, read from the name that the warehouse gives it."""

import re
from collections.abc import Iterator
from enum import IntEnum

import msgspec

from strate.sql.names import unquoted
from strate.templating.column import Column

_INTEGER_BITS = {"tiny": 8, "small": 16, "": 32, "big": 64, "huge": 128}
_INTEGER = re.compile(r"(u?)(tiny|small|big|huge|)int(?:eger|(64))?")
_SECOND_DIGITS = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9, "time_ns": 9}
_NESTED = re.compile(r"(struct|object|array|map)\s*[<(](.*)[>)]", re.IGNORECASE | re.DOTALL)
_LIST = re.compile(r"(.*)\[\d*\]", re.DOTALL)
_QUOTED = r'"(?:[^"]|"")*"|`(?:[^`]|``)*`' + r"|'(?:[^']|'')*'"
_FIELD = re.compile(rf"({_QUOTED}|[^\s:]+)[\s:]+(.*)", re.DOTALL)
_MOST_DIGITS = 38


class DataType(msgspec.Struct, frozen=True):
    """Of this class itself are the types that strate knows nothing about."""

    sql: str

    @property
    def field_count(self) -> int:
        """How many fields of structs it has, at any depth."""
        return 0


class Boolean(DataType, frozen=True):
    pass


class Document(DataType, frozen=True):
    """JSON, or a variant."""


class Text(DataType, frozen=True):
    size: int | None


class Exact(DataType, frozen=True):
    """A whole number or a decimal. Postgres's plain `numeric` has neither bounds nor a scale."""

    bounds: tuple[int, int] | None
    """Of the part before the point."""
    scale: int | None

    @property
    def whole_digits(self) -> int:
        return len(str(self.bounds[1]).lstrip("0")) if self.bounds else _MOST_DIGITS

    def has_room_for(self, other: "Exact") -> bool:
        room, needed = self.bounds, other.bounds
        return not room or bool(needed and room[0] <= needed[0] and needed[1] <= room[1])


class Float(DataType, frozen=True):
    digits: int
    """How many decimal digits it is sure to keep."""


class Moment(DataType, frozen=True):
    """A date, a time of day, or both."""

    has_date: bool
    second_digits: int
    """After the point. It is -1 for a date."""


class Struct(DataType, frozen=True):
    fields: dict[str, DataType]

    @property
    def field_count(self) -> int:
        return sum(1 + kind.field_count for kind in self.fields.values())

    def field(self, name: str) -> DataType | None:
        return next((kind for own, kind in self.fields.items() if own.lower() == name.lower()), None)


class Collection(DataType, frozen=True):
    """An array has one member type. A map has two."""

    members: tuple[DataType, ...]

    @property
    def field_count(self) -> int:
        return sum(kind.field_count for kind in self.members)


class Risk(IntEnum):
    NONE = 0
    OVERFLOW = 1
    """A value may be too large or too long. An insert then fails, but a cast may not."""
    CUT = 2
    """A value may be stored without a part of it, and no error."""


def type_of(column: Column) -> DataType:
    name, sql, dialect = column.dtype.lower(), column.exact_type, type(column)

    def inner(text: str) -> DataType:
        return type_of(dialect.from_description("", text.strip()))

    if listed := _LIST.fullmatch(sql):
        return Collection(sql, (inner(listed[1]),))
    if nested := _NESTED.fullmatch(sql):
        parts = list(_split(nested[2]))
        if nested[1].lower() in ("array", "map"):
            return Collection(sql, tuple(map(inner, parts)))
        fields = [found for part in parts if (found := _FIELD.fullmatch(part))]
        is_named = len(fields) == len(parts)
        return Struct(sql, {unquoted(field[1]): inner(field[2]) for field in fields}) if is_named else DataType(sql)
    if whole := _INTEGER.fullmatch(name):
        size = 2 ** int(whole[3] or _INTEGER_BITS[whole[2]])
        return Exact(sql, (0, size - 1) if whole[1] else (-size // 2, size // 2 - 1), 0)
    if column.is_numeric():
        precision = column.numeric_precision or column.char_size
        digits = (precision, column.numeric_scale or 0) if precision else column.PLAIN_DECIMALS.get(name)
        return _decimal(sql, *digits) if digits else Exact(sql, None, None)
    if column.is_float():
        return Float(sql, 6 if name in column.SINGLE_FLOATS else 15)
    if column.is_string():
        return Text(sql, column.char_size)
    if name.startswith(("date", "time")) and "range" not in name:
        given = re.search(r"\((\d)\)", sql)
        second_digits = -1 if name == "date" else int(given[1]) if given else _SECOND_DIGITS.get(name, 6)
        return Moment(sql, name.startswith(("date", "timestamp")), second_digits)
    if name in ("json", "jsonb", "variant"):
        return Document(sql)
    return Boolean(sql) if name in ("bool", "boolean") else DataType(sql)


def risk(given: DataType, stored: DataType) -> Risk:
    """What can happen to a value of one type in a column of another."""
    if given == stored:
        return Risk.NONE
    match given, stored:
        case _, Text(size=size):
            fits = size is None or (isinstance(given, Text) and given.size is not None and given.size <= size)
            return Risk.NONE if fits else Risk.OVERFLOW
        case Exact(), Exact():
            if stored.scale is not None and (given.scale is None or given.scale > stored.scale):
                return Risk.CUT
            return Risk.NONE if stored.has_room_for(given) else Risk.OVERFLOW
        case Exact(), Float():
            is_cut = given.whole_digits + (given.scale or 0) > stored.digits
        case Float(), Float():
            is_cut = given.digits > stored.digits
        case Float(), Exact():
            is_cut = stored.scale is not None
        case Moment(), Moment():
            is_cut = given.second_digits > stored.second_digits or given.has_date > stored.has_date
        case (Text(), Exact() | Float() | Moment()) | (Text() | Exact() | Float(), Boolean()) | (Document(), Exact()):
            is_cut = True
        case Struct(), Struct():
            kept = ((kind, stored.field(name)) for name, kind in given.fields.items())
            return max((risk(kind, own) if own else Risk.CUT for kind, own in kept), default=Risk.NONE)
        case Collection(), Collection():
            return max(map(risk, given.members, stored.members), default=Risk.NONE)
        case _:
            is_cut = False
    return Risk.CUT if is_cut else Risk.NONE


def wider(old: DataType, new: DataType, double: str) -> DataType | None:
    """The type that comes nearest to holding both, if they are of one kind. `double` names the widest float."""
    match old, new:
        case Struct(), Struct():
            shared = {name: wider(kind, new.field(name) or kind, double) for name, kind in old.fields.items()}
            fields = {name: kind for name, kind in shared.items() if kind}
            added = {name: kind for name, kind in new.fields.items() if not old.field(name)}
            return _struct(old, fields | added) if len(fields) == len(shared) else None
        case Collection(), Collection() if len(old.members) == len(new.members):
            members = [kind for pair in zip(old.members, new.members, strict=True) if (kind := wider(*pair, double))]
            return _collection(old, tuple(members)) if len(members) == len(old.members) else None
        case (Exact(), Float()) | (Float(), Exact()):
            return old if isinstance(old, Float) and not risk(new, old) else Float(double, 15)
    if type(old) is not type(new) or (type(old) in (DataType, Document) and old != new):
        return None
    if not risk(new, old):
        return old
    if not risk(old, new):
        return new
    if isinstance(old, Exact) and isinstance(new, Exact):
        scale = max(old.scale or 0, new.scale or 0)
        precision = min(_MOST_DIGITS, max(old.whole_digits, new.whole_digits) + scale)
        return _decimal(f"decimal({precision},{scale})", precision, scale)
    return None


def _decimal(sql: str, precision: int, scale: int) -> Exact:
    largest = 10 ** max(0, precision - scale) - 1
    return Exact(sql, (-largest, largest), scale)


def _struct(like: Struct, fields: dict[str, DataType]) -> Struct:
    if fields == like.fields:
        return like
    mark = "`" if like.sql.endswith(">") else '"'
    listed = ", ".join(f"{mark}{name.replace(mark, mark * 2)}{mark} {kind.sql}" for name, kind in fields.items())
    return Struct(_respelt(like, listed), fields)


def _collection(like: Collection, members: tuple[DataType, ...]) -> Collection:
    if members == like.members:
        return like
    return Collection(_respelt(like, ", ".join(member.sql for member in members)), members)


def _respelt(like: DataType, inside: str) -> str:
    nested = _NESTED.fullmatch(like.sql)
    return like.sql[: nested.start(2)] + inside + like.sql[-1] if nested else f"{inside}[]"


def _split(text: str) -> Iterator[str]:
    """At the commas that are outside brackets and quotes."""
    start = depth = 0
    for mark in re.finditer(rf"{_QUOTED}|[<>(),]", text):
        depth += (mark[0] in "<(") - (mark[0] in ">)")
        if mark[0] == "," and not depth:
            yield text[start : mark.start()].strip()
            start = mark.end()
    yield text[start:].strip()

"""How each SQL grammar differs from the standard one, for the code that reads SQL without a parser."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class UnitArgument(NamedTuple):
    """Where a function takes a unit of time as a bare word, such as `day`."""

    position: int
    least_arguments: int = 1


@dataclass(frozen=True)
class Grammar:
    line_comments: tuple[str, ...] = ("--",)
    nests_comments: bool = False
    string_quotes: tuple[str, ...] = ("'",)
    """Longer marks come first."""
    string_prefix: str = ""
    """A pattern for letters that may precede a string without changing where it ends."""
    backslash_in_strings: bool = False
    escape_strings: bool = False
    """Whether a backslash escapes in E'...'."""
    raw_strings: bool = False
    """Whether a backslash escapes nothing in r'...', not even the closing quote."""
    dollar_strings: bool = False
    dollar_tags: bool = False
    name_quotes: tuple[str, ...] = ('"',)
    backslash_in_names: bool = False
    bare_urls: bool = False
    """Whether a URL may be written without quotes, so that its slashes start no comment."""
    scripting: bool = False
    """Whether BEGIN, IF and loops open blocks of statements."""
    declares_before_block: bool = False
    """Whether a DECLARE section belongs to the block that follows it."""
    unit_arguments: Mapping[str, UnitArgument] = field(default_factory=dict)
    star_exclusion: str = ""
    """The keyword that leaves a column out of a star, if there is one."""
    excludes_duplicates: bool = False
    """Whether that keyword is known to work on a name that several sources have."""


STANDARD = "standard"
_POSTGRES = Grammar(nests_comments=True, escape_strings=True, dollar_strings=True, dollar_tags=True)
_MOVES_OR_SUBTRACTS = ("dateadd", "datediff", "timeadd", "timediff", "timestampadd", "timestampdiff")
_SPARK = Grammar(
    nests_comments=True,
    string_quotes=("'", '"'),
    backslash_in_strings=True,
    raw_strings=True,
    dollar_strings=True,
    dollar_tags=True,
    name_quotes=("`",),
    scripting=True,
    star_exclusion="except",
    unit_arguments=dict.fromkeys((*_MOVES_OR_SUBTRACTS, "date_add", "date_diff"), UnitArgument(0, least_arguments=3)),
)
_GRAMMARS = {
    STANDARD: Grammar(name_quotes=('"', "`")),
    "postgres": _POSTGRES,
    "duckdb": replace(_POSTGRES, star_exclusion="exclude", excludes_duplicates=True),
    "spark": _SPARK,
    "databricks": _SPARK,
    "snowflake": Grammar(
        line_comments=("--", "//"),
        backslash_in_strings=True,
        dollar_strings=True,
        bare_urls=True,
        scripting=True,
        declares_before_block=True,
        star_exclusion="exclude",
        unit_arguments=dict.fromkeys((*_MOVES_OR_SUBTRACTS, "date_trunc", "date_part"), UnitArgument(0))
        | {"last_day": UnitArgument(1)},
    ),
    "bigquery": Grammar(
        line_comments=("--", "#"),
        string_quotes=("'''", '"""', "'", '"'),
        string_prefix="[rRbB]{0,2}",
        backslash_in_strings=True,
        name_quotes=("`",),
        backslash_in_names=True,
        star_exclusion="except",
        excludes_duplicates=True,
        scripting=True,
        unit_arguments={
            f"{kind}_{action}": UnitArgument(position)
            for kind in ("date", "datetime", "time", "timestamp")
            for action, position in (("trunc", 1), ("diff", 2))
        }
        | {"last_day": UnitArgument(1)},
    ),
}


def grammar_named(name: str) -> Grammar:
    """`name` is sqlglot's. A grammar that is not listed is read as standard SQL."""
    return _GRAMMARS.get(name) or _GRAMMARS[STANDARD]

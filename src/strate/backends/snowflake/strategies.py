"""What each strategy does on Snowflake."""

from strate.backends.strategies import (
    APPEND,
    BY_WINDOW,
    DELETE_INSERT,
    MERGE,
    MICROBATCH,
    Config,
    Strategies,
    Strategy,
    texts,
)
from strate.planning.writes import ReplaceAll, Write


def _whole_table(config: Config) -> Write:
    return ReplaceAll(texts(config, "overwrite_columns"))


STRATEGIES = Strategies(
    warehouse="snowflake",
    default="merge",
    named={
        "append": APPEND,
        "merge": MERGE,
        "delete+insert": DELETE_INSERT,
        "insert_overwrite": Strategy(_whole_table, "replaces **the whole table**"),
        "replace_where": BY_WINDOW,
        "microbatch": MICROBATCH,
    },
)

"""What each strategy does on Postgres."""

from strate.backends.strategies import (
    APPEND,
    BY_KEY,
    BY_WINDOW,
    DELETE_INSERT,
    MERGE,
    Config,
    Strategies,
    Strategy,
    merge,
    replace_window,
)
from strate.planning.writes import Write


def _microbatch(config: Config) -> Write:
    return merge(config) if config.get("unique_key") else replace_window(config)


STRATEGIES = Strategies(
    warehouse="postgres",
    default="delete+insert",
    named={
        "append": APPEND,
        "merge": MERGE,
        "delete+insert": DELETE_INSERT,
        "insert_overwrite": BY_KEY,
        "replace_where": BY_WINDOW,
        "microbatch": Strategy(_microbatch, "replaces each batch's window; with a `unique_key`, merges"),
    },
)

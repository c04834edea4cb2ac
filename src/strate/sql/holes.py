"""What stands in a rendered query for an input's filter, until the window is known."""

import re

HOLE = re.compile(r"strate_window_(\d+)_", re.IGNORECASE)
"""Its group is the input's number."""


def hole(input_number: int) -> str:
    """It reads as a column's name, so the query can still be parsed."""
    return f"strate_window_{input_number}_"

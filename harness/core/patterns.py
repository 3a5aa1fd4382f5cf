"""Searching with users' regular expressions, which may backtrack without end."""

from functools import lru_cache

import regex

from harness.core.errors import SetupError
from harness.core.text import shortened

# For a megabyte, which an ordinary pattern searches in milliseconds. Ctrl-C waits for this long.
SECONDS = 3


def spans(pattern: str, text: str, start: int = 0, most: int = 1) -> list[tuple[int, int]]:
    """Where the first matches are. Python's own `re` has no time limit."""
    found = []
    try:
        for match in _compiled(pattern).finditer(text, start, timeout=SECONDS, concurrent=True):
            found.append(match.span())
            if len(found) == most:
                break
    except (TimeoutError, MemoryError):
        remedy = "It backtracks: take out a nested or leading repeat, such as (a+)+ or .*"
        raise SetupError(
            f"the search for {shortened(pattern, 80)!r} took more than {SECONDS} s. {remedy}"
        ) from None
    return found


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.MULTILINE | regex.VERSION0)

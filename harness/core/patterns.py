"""Searching with users' regular expressions, which may backtrack without end."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice

import regex

from harness.core.errors import SetupError
from harness.core.text import shortened

# The time limit for each megabyte, which an ordinary pattern searches in milliseconds.
# Ctrl-C waits for this long.
SECONDS = 3
# So much of a line has to fit a pattern that goes on in the next.
MIN_PARTIAL_MATCH_LENGTH = 30


def match_spans(pattern: str, text: str, start: int = 0, most: int = 1) -> list[tuple[int, int]]:
    """Return the start and the end of the first `most` matches.

    This uses `regex`, since Python's own `re` has no time limit.
    """
    seconds = SECONDS * max(1, len(text) // 2**20)
    with _timeout_as_setup_error(pattern, seconds):
        matches = _compiled(pattern).finditer(text, start, timeout=seconds, concurrent=True)
        return [match.span() for match in islice(matches, most)]


def match_begins_in(pattern: str, line: str) -> bool:
    """Return whether the pattern matches in the line, or would with more lines after it."""
    with _timeout_as_setup_error(pattern, SECONDS):
        match = _compiled(pattern).search(f"{line}\n", partial=True, timeout=SECONDS)
    if match is None:
        return False
    return not match.partial or len(match[0]) > MIN_PARTIAL_MATCH_LENGTH


@contextmanager
def _timeout_as_setup_error(pattern: str, seconds: float) -> Iterator[None]:
    try:
        yield
    except (TimeoutError, MemoryError):
        remedy = "It backtracks: take out a nested or leading repeat, such as (a+)+ or .*"
        raise SetupError(
            f"the search for {shortened(pattern, 80)!r} took more than {seconds} s. {remedy}"
        ) from None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.MULTILINE | regex.VERSION0)

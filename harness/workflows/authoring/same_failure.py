"""Whether a case fails for the same reason as the script that it was made from."""

import re
from collections.abc import Callable, Sequence

from harness.core.text import printable, shortened
from harness.workflows.authoring.signature import without_what_varies
from harness.workflows.authoring.tracebacks import exceptions_in

# Errors without a traceback: one that was caught and printed, and Python's own, as for `python -m absent`.
_PRINTED_ERROR = re.compile(r"(?:[\w.]+\.)?([A-Z]\w*(?:Error|Exception): .*)|\S*python[\d.]*: (.*)")


def differences(
    original: Sequence[str], on_its_pins: Sequence[str], again: Callable[[], Sequence[str]]
) -> list[str]:
    """Return, in words, each error that only one of these two outputs shows.

    `again` gives the output of a second run in the original environment. What differs between the two runs
    there, such as a message with a random name, says nothing about the pins.
    """
    first, found = _errors_in(original), _errors_in(on_its_pins)
    if first.keys() == found.keys():
        return []
    second = _errors_in(again())
    unsteady = {_kind(error) for error in first.keys() ^ second.keys()}
    added = [words for error, words in found.items() if error not in first and _kind(error) not in unsteady]
    lost = [words for error, words in first.items() if error in second and error not in found]
    return [
        *(f"only there: {shortened(words)}" for words in added),
        *(f"not there: {shortened(words)}" for words in lost),
    ]


def _errors_in(output: Sequence[str]) -> dict[str, str]:
    """Return the words of every error, each under a form that is the same in every environment."""
    lines = [printable(part) for line in output for part in line.splitlines()]
    errors = [raised.words for raised in exceptions_in(lines)]
    for line in lines:
        if printed := _PRINTED_ERROR.fullmatch(line.rstrip()):
            errors.append(printed[1] or printed[2])
    return {without_what_varies(words): words for words in errors}


def _kind(error: str) -> str:
    return error.partition(":")[0]

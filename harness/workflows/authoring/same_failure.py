"""Checks that a case fails for the same reason as the script that it was made from."""

import re
from collections.abc import Callable, Sequence

from harness.core.text import printable, shortened
from harness.workflows.authoring.signature import without_what_varies
from harness.workflows.authoring.tracebacks import exceptions_in

# Errors without a traceback: one that was caught and printed, and Python's own, as for `python -m absent`.
_PRINTED_ERROR = re.compile(r"(?:[\w.]+\.)?([A-Z]\w*(?:Error|Exception): .*)|\S*python[\d.]*: (.*)")


def differing_errors(
    original: Sequence[str], on_its_pins: Sequence[str], rerun_original: Callable[[], Sequence[str]]
) -> list[str]:
    """Return, in words, each error that only one of these two outputs shows.

    `rerun_original` gives the output of a second run in the original environment. What differs between the
    two runs there, such as a message with a random name, says nothing about the pins.
    """
    first_errors = _errors_in(original)
    pinned_errors = _errors_in(on_its_pins)
    if first_errors.keys() == pinned_errors.keys():
        return []
    second_errors = _errors_in(rerun_original())
    unsteady_names = {_exception_name(key) for key in first_errors.keys() ^ second_errors.keys()}

    differences = []
    for key, error in pinned_errors.items():
        if key not in first_errors and _exception_name(key) not in unsteady_names:
            differences.append(f"only there: {shortened(error)}")
    for key, error in first_errors.items():
        if key in second_errors and key not in pinned_errors:
            differences.append(f"not there: {shortened(error)}")
    return differences


def _errors_in(output: Sequence[str]) -> dict[str, str]:
    """Return every error in the output, each under a key that is the same in every environment."""
    lines = [printable(part) for line in output for part in line.splitlines()]
    errors = [exception.error for exception in exceptions_in(lines)]
    for line in lines:
        if printed := _PRINTED_ERROR.fullmatch(line.rstrip()):
            errors.append(printed[1] or printed[2])
    return {without_what_varies(error): error for error in errors}


def _exception_name(error: str) -> str:
    return error.partition(":")[0]

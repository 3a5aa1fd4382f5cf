"""Finds the cases that a log shows, and those that it may show."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from harness.core.errors import SetupError
from harness.core.model import Case
from harness.core.patterns import match_begins_in, match_spans
from harness.system.output import first_matches
from harness.workflows.diagnose.failures import FailureCollector
from harness.workflows.diagnose.logs import printed_in

# A signature up to its gap, which is the stretch of any lines between a frame and the error.
_UP_TO_THE_GAP = re.compile(r".*(?:\[\\s\\S\]|\[\\S\\s\]|\(\?s:\.\))(?:[*+]|\{\d*,\d*\})\??", re.DOTALL)
_EXCEPTION_NAME = re.compile(r"^\w*(?:Error|Exception|Warning): (?=.)")


@dataclass(frozen=True)
class Lookup:
    """The result of searching one log for the cases' signatures."""

    # By a case's name, the line that shows its signature.
    matches: dict[str, str] = field(default_factory=dict)
    # By a case's name, the line that has its error without the frames that would prove it.
    possible: dict[str, str] = field(default_factory=dict)
    # By a case's name, why its signature could not be searched for.
    not_searched: dict[str, str] = field(default_factory=dict)
    failures: FailureCollector = field(default_factory=FailureCollector)


def look_up(log: BinaryIO, cases: Sequence[Case]) -> Lookup:
    """Search the log for the signatures of all these cases, in one pass."""
    lookup = Lookup()
    all_patterns = [pattern for case in cases for pattern in case.signature.patterns]
    matching_lines, too_slow = first_matches(lookup.failures.watch(printed_in(log)), all_patterns)
    for case in cases:
        patterns = case.signature.patterns
        if line := _first_text(map(matching_lines.get, patterns)):
            lookup.matches[case.name] = line
        elif reason := _first_text(map(too_slow.get, patterns)):
            lookup.not_searched[case.name] = reason
        else:
            _add_if_possible(lookup, case)
    # An error that one case is known by is no hint of another.
    for name, line in list(lookup.possible.items()):
        if line in lookup.matches.values():
            del lookup.possible[name]
    return lookup


def _add_if_possible(lookup: Lookup, case: Case) -> None:
    patterns = case.signature.patterns
    try:
        line = _first_text(_error_without_frames(pattern, lookup.failures) for pattern in patterns)
    except SetupError as failure:
        lookup.not_searched[case.name] = str(failure)
        return
    if line:
        lookup.possible[case.name] = line


def _error_without_frames(pattern: str, failures: FailureCollector) -> str | None:
    """Return the line that has the signature's error, unless the log has other frames or words for it."""
    error_pattern = _UP_TO_THE_GAP.sub("", pattern, count=1)
    try:
        if re.match(error_pattern, ""):
            return None
    except re.error:
        # The gap lies within a group.
        return None

    similar = [failure for failure in failures.errors if match_begins_in(error_pattern, failure.error)]
    if not similar:
        # People also paste a message without the name of its exception.
        message_pattern = f"^(?:{_EXCEPTION_NAME.sub('', error_pattern)})"
        return _first_text(line for line in failures.first_lines if match_begins_in(message_pattern, line))

    line = similar[-1].error
    # If the signature goes on in further lines and the log has some, they have told against it.
    is_all_there_is = match_spans(error_pattern, line) or line == failures.last_line
    if is_all_there_is and not any(failure.frames for failure in similar):
        return line
    return None


def _first_text(texts: Iterable[str | None]) -> str | None:
    return next(filter(None, texts), None)

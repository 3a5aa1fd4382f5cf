"""The cases that a log shows, and those that it may show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from harness.core.errors import SetupError
from harness.core.model import Case
from harness.core.patterns import begins_in, spans
from harness.system.output import first_matches
from harness.workflows.diagnose.failures import Failures
from harness.workflows.diagnose.logs import printed_in

# A signature's stretch of any lines, between a frame and the error.
_UP_TO_THE_GAP = re.compile(r".*(?:\[\\s\\S\]|\[\\S\\s\]|\(\?s:\.\))(?:[*+]|\{\d*,\d*\})\??", re.DOTALL)
_KIND = re.compile(r"^\w*(?:Error|Exception|Warning): (?=.)")


@dataclass(frozen=True)
class Lookup:
    """Cases' names, each to the line that shows it, or to why it was `not_searched`."""

    matches: dict[str, str]
    possible: dict[str, str]
    not_searched: dict[str, str]
    failures: Failures


def look_up(log: BinaryIO, cases: Sequence[Case]) -> Lookup:
    failures = Failures()
    patterns = [pattern for case in cases for pattern in case.signature.patterns]
    found, too_slow = first_matches(failures.watch(printed_in(log)), patterns)
    lookup = Lookup({}, {}, {}, failures)
    for case in cases:
        own = case.signature.patterns
        if line := next(filter(None, map(found.get, own)), None):
            lookup.matches[case.name] = line
        elif reason := next(filter(None, map(too_slow.get, own)), None):
            lookup.not_searched[case.name] = reason
        else:
            try:
                if line := next(filter(None, (_without_frames(one, failures) for one in own)), None):
                    lookup.possible[case.name] = line
            except SetupError as failure:
                lookup.not_searched[case.name] = str(failure)
    # An error that one case is known by is no hint of another.
    for name in [name for name, line in lookup.possible.items() if line in lookup.matches.values()]:
        del lookup.possible[name]
    return lookup


def _without_frames(pattern: str, failures: Failures) -> str | None:
    """The line that has the signature's error, unless the log has frames for it, which were then others."""
    error = _UP_TO_THE_GAP.sub("", pattern, count=1)
    try:
        if re.match(error, ""):
            return None
    except re.error:
        # The gap lies within a group.
        return None
    alike = [one for one in failures.errors if begins_in(error, one.error)]
    if alike:
        # Where the lines that follow the error are there, they have told against it.
        is_cut_off = spans(error, alike[-1].error) or alike[-1].error == failures.last_line
        return alike[-1].error if is_cut_off and not any(one.frames for one in alike) else None
    message = f"^(?:{_KIND.sub('', error)})"
    return next((line for line in failures.first_lines if begins_in(message, line)), None)

"""Proposes a signature for the output of a failure."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.workflows.authoring.tracebacks import (
    DIRECT_CAUSE,
    ERROR_LINE,
    PrintedException,
    exceptions_in,
    failure_before,
    hides_its_error,
    up_to_the_failure,
)

# A longer message is cut before it becomes a pattern.
LONGEST_MESSAGE = 110
_ANY_LINES = r"[\s\S]*?"
_KILLED = re.compile(r"CalledProcessError: .* (died with <Signals\.\w+)")
# These say the same of many different failures. The line after them tells those apart.
_PREAMBLE = re.compile(r"^$|^Exception encountered when calling|^(in user code|Graph execution error):$")
# What differs between two runs or two versions, or must not be committed, each to what stands in for it.
_STAND_INS = {
    r"(?<=://)[^/\s]+@": r"\S+@",  # a login
    r"0x[0-9a-f]+": r"0x[0-9a-f]+",  # an address in memory
    r"(?<![\w.:/])(?:/[^\s/'\"]+){2,}": r"\S+",  # a path
    r"(?<![A-Za-z_\d])[0-9]+(?:\.[0-9]+)*": r"[\d.]+",  # a number or a version
    "\N{REPLACEMENT CHARACTER}+": ".+",
    r"\s+": r"\s+",
}
_VARYING = re.compile("|".join(f"({pattern})" for pattern in _STAND_INS))


class ProposedSignature(NamedTuple):
    """An error in words, and a pattern that matches it."""

    title: str
    pattern: str


def propose_signature(lines: Sequence[str]) -> ProposedSignature | None:
    """Return a signature for the output, or None if it says nothing that tells this failure from others."""
    if hides_its_error(lines):
        return None
    output = [line.rstrip() for line in up_to_the_failure(lines) if line.strip()]
    if not output:
        return None
    exceptions = exceptions_in(output)
    if not exceptions:
        last_line = output[-1].strip()
        return ProposedSignature(last_line, _pattern_for(last_line))

    last = _signature_of(exceptions[-1].cause, output)
    workers_error = failure_before(exceptions[-1], output)
    earlier = _signature_of(workers_error.cause, output) if workers_error else None
    if not earlier or not last or earlier.pattern == last.pattern:
        return last or earlier
    # The last may say no more than that a worker failed, or be the bug itself. So both have to show.
    return ProposedSignature(earlier.title, earlier.pattern + _ANY_LINES + last.pattern)


def without_what_varies(message: str) -> str:
    """Return the message of an error without the numbers, addresses and paths in it."""
    return _VARYING.sub(" ", message)


def _signature_of(exception: PrintedException, output: Sequence[str]) -> ProposedSignature | None:
    """Return the signature of one exception, or None if it has no message."""
    error = exception.error
    if killed := _KILLED.match(error):
        # The command may be so long that the signal would be cut off.
        return ProposedSignature(error, f"CalledProcessError: .* {_escaped(killed[1])}")
    parts = ERROR_LINE.fullmatch(error)
    assert parts
    if _PREAMBLE.search(parts["message"] or ""):
        next_line = exception.end + 1
        if next_line == len(output) or output[next_line].startswith(DIRECT_CAUSE) or ":" not in error:
            return None
        error += "\n" + output[next_line].strip()
    return ProposedSignature(" ".join(error.split()), _pattern_for(error))


def _pattern_for(message: str) -> str:
    if len(message) > LONGEST_MESSAGE:
        message = message[:LONGEST_MESSAGE].rsplit(None, 1)[0]
        # It must not end within a URL, whose password would no longer be known for one.
        message = re.sub(r"(?<=://)\S*$", "", message)
    pattern = ""
    position = 0
    for varying in _VARYING.finditer(message):
        pattern += _escaped(message[position : varying.start()]) + _stand_in_for(varying)
        position = varying.end()
    return pattern + _escaped(message[position:])


def _stand_in_for(varying: re.Match[str]) -> str:
    if varying[0] == " ":
        return " "
    # `_VARYING` has one group for each stand-in.
    assert varying.lastindex
    return list(_STAND_INS.values())[varying.lastindex - 1]


def _escaped(text: str) -> str:
    """Escape only what has to be. re.escape also escapes hyphens and more, and people read these patterns."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)

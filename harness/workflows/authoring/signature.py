"""From the output of a failure to a signature for it. Pure."""

import re
from collections.abc import Sequence

from harness.workflows.authoring.tracebacks import (
    CAUSED,
    RAISED,
    PrintedException,
    exceptions_in,
    failure_before,
    hides_its_error,
    up_to_the_failure,
)

LONGEST = 110
_ANY_LINES = r"[\s\S]*?"
_KILLED = re.compile(r"CalledProcessError: .* (died with <Signals\.\w+)")
# These say the same of many different failures. The line after them tells those apart.
_PREAMBLE = re.compile(r"^$|^Exception encountered when calling|^(in user code|Graph execution error):$")
# What differs between two runs or two versions, or must not be committed, each to what stands in for it.
_STAND_INS = {
    r"(?<=://)[^/\s]+@": r"\S+@",
    r"0x[0-9a-f]+": r"0x[0-9a-f]+",
    r"(?<![\w.:/])(?:/[^\s/'\"]+){2,}": r"\S+",
    r"(?<![A-Za-z_\d])[0-9]+(?:\.[0-9]+)*": r"[\d.]+",
    "\N{REPLACEMENT CHARACTER}+": ".+",
    r"\s+": r"\s+",
}
_VARYING = re.compile("|".join(f"({one})" for one in _STAND_INS))


def proposal(lines: Sequence[str]) -> tuple[str, str] | None:
    """The error in words, and its pattern. None where the output says nothing that tells it from others."""
    if hides_its_error(lines):
        return None
    said = [line.rstrip() for line in up_to_the_failure(lines) if line.strip()]
    exceptions = exceptions_in(said)
    if not exceptions:
        return (said[-1].strip(), _pattern(said[-1].strip())) if said else None
    last = _described(exceptions[-1].cause, said)
    before = failure_before(exceptions[-1], said)
    earlier = _described(before.cause, said) if before else None
    if not earlier or not last or earlier[1] == last[1]:
        return last or earlier
    # The last may say no more than that a worker failed, or be the bug itself. So both have to show.
    return earlier[0], earlier[1] + _ANY_LINES + last[1]


def without_what_varies(words: str) -> str:
    """Return the words of an error without the numbers, addresses and paths in them."""
    return _VARYING.sub(" ", words)


def _described(exception: PrintedException, said: Sequence[str]) -> tuple[str, str] | None:
    """Return the exception in words and as a pattern, unless it has no message."""
    words = exception.words
    if killed := _KILLED.match(words):
        # The command may be so long that the signal would be cut off.
        return words, f"CalledProcessError: .* {_literal(killed[1])}"
    raised = RAISED.fullmatch(words)
    assert raised
    if _PREAMBLE.search(raised[3] or ""):
        following = exception.end + 1
        if following == len(said) or said[following].startswith(CAUSED) or ":" not in words:
            return None
        words += "\n" + said[following].strip()
    return " ".join(words.split()), _pattern(words)


def _pattern(words: str) -> str:
    if len(words) > LONGEST:
        # Not within a URL, whose password would no longer be known for one.
        words = re.sub(r"(?<=://)\S*$", "", words[:LONGEST].rsplit(None, 1)[0])
    parts, end = [], 0
    for varying in _VARYING.finditer(words):
        stand_in = " " if varying[0] == " " else list(_STAND_INS.values())[(varying.lastindex or 1) - 1]
        parts += [_literal(words[end : varying.start()]), stand_in]
        end = varying.end()
    return "".join([*parts, _literal(words[end:])])


def _literal(text: str) -> str:
    """re.escape would also put a backslash before hyphens and more, which people have to read."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)

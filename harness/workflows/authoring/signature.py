"""From the output of a failure to a signature for it. Pure."""

import re
from collections.abc import Sequence

LONGEST = 110
_RAISED = re.compile(r"(?:[A-Za-z_][\w.<>]*\.)?([A-Z]\w*)(\(\w+\))?(?::(?: (.*))?)?")
_CAUSED = "The above exception was the direct cause"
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
    said = [line.rstrip() for line in lines if line.strip()]
    index = _root_failure(said)
    if index is None:
        return (said[-1].strip(), _pattern(said[-1].strip())) if said else None
    raised = _RAISED.fullmatch(said[index])
    assert raised
    words = said[index][raised.start(1) :]
    if _PREAMBLE.search(raised[3] or ""):
        if index + 1 == len(said) or said[index + 1].startswith(_CAUSED) or ":" not in words:
            return None
        words += "\n" + said[index + 1].strip()
    return " ".join(words.split()), _pattern(words)


def _root_failure(said: Sequence[str]) -> int | None:
    """The line of the last exception, or of the one that it only wraps."""
    found, wrapped, in_traceback = None, False, False
    for index, line in enumerate(said):
        if line.startswith(_CAUSED):
            wrapped = found is not None
        elif line.lstrip().startswith('File "'):
            in_traceback = True
        elif in_traceback and _RAISED.fullmatch(line):
            found, wrapped, in_traceback = found if wrapped else index, False, False
    return found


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

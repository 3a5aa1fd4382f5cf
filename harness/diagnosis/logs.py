"""A log as CI servers, test runners and chat programs hand it over, back to what the script printed."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from harness.model import Case
from harness.output import WINDOW, first_matches, without_source, without_writers

_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_MARGINS = (
    # `gh run view --log` puts the job and the step before GitHub's time. GitLab adds a stream.
    rf"(?:[^\t\n]*\t[^\t\n]*\t\ufeff?)?{_TIME}(?: \d\d[OE]\+?| std(?:out|err) [FP])?",
    rf"\[{_TIME}\]",
    r"#\d+ \d+\.\d+",  # docker build
    r"[\w.-]+[-_]\d+ +\|",  # docker compose
    r"\[pod/[^\]\s]+\]",  # kubectl logs --prefix
    ">",  # a quotation
    r"E(?:  |$)",  # pytest
)
_MARGIN = re.compile(rf"\ufeff?(?:(?:{'|'.join(_MARGINS)})(?: |$))*(?:##\[\w+\])?")
# Pasting loses the escape character, or spells it out.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|\\(?:x1[bB]|033|u001[bB]|e)|#x1B|[\u241b\ufffd\u2190])?\[[\d;]+m|\x1b\[[\d;]*[A-Za-z]"
)


def signatures_in(log: BinaryIO, cases: Sequence[Case]) -> dict[str, str]:
    """Each case that the log shows, to the line that does."""
    patterns = [pattern for case in cases for pattern in case.signature.patterns]
    found = first_matches(without_writers(without_source(_lines(log), b"")), patterns)
    return {
        case.name: lines[0]
        for case in cases
        if (lines := [found[pattern] for pattern in case.signature.patterns if pattern in found])
    }


def _lines(log: BinaryIO) -> Iterator[str]:
    buffered = io.BufferedReader(log)  # type: ignore[type-var]
    # PowerShell redirects into UTF-16.
    utf16 = buffered.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = io.TextIOWrapper(buffered, "utf-16" if utf16 else "utf-8-sig", "replace")
    while line := text.readline(WINDOW):
        plain = (_COLOUR.sub("", line) if "[" in line else line).replace("\N{NO-BREAK SPACE}", " ")
        margin = _MARGIN.match(plain)
        yield plain[margin.end() :] if margin else plain

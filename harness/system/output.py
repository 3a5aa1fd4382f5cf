"""Reading a script's output for its signature, in bounded memory."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Reversible, Sequence
from typing import IO

from harness.core.errors import SetupError
from harness.core.evidence import FULL_DISK, Evidence
from harness.core.patterns import spans
from harness.core.text import printable, shortened, uncoloured
from harness.system.threads import check_interrupted

WINDOW, OVERLAP = 2**20, 2**16

_FRAME = re.compile(r'File "[^"\n]*", line \d+')
_WARNING = re.compile(r"\S+:\d+: \w*Warning: ")
# What Ray, an exception group or a launcher puts before each line.
_PREFIX = re.compile(
    r"(?:\([^()\n]{0,200}pid=\d+[^()\n]{0,80}\) |\[[^\[\]\n]{0,40}\](?:<std\w+>:|: )| *\|(?= ))*"
)
_RICH_SOURCE = re.compile(r"│ [❱ ] *\d+ ")
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(?:Error|Exception|Exit|Interrupt)\b(?:\(\w+\))?(?::|$)")


def examine(output: IO[bytes], patterns: Sequence[str], script: bytes = b"") -> Evidence:
    """Reads from the current position to the end. A match may span lines, up to OVERLAP characters."""
    match = full_disk = None
    ending = _Ending()
    for window, last in _windows(ending.watch(without_source(_lines(output), script))):
        check_interrupted()
        for pattern in patterns:
            match = match or _matched_line(pattern, window, last)
        full_disk = full_disk or _matched_line(FULL_DISK.pattern, window, last)
    lines = tuple(printable(match).splitlines()) if match else ()
    return Evidence(match and shortened(match), ending.best(), full_disk and shortened(full_disk), lines)


def first_matches(lines: Iterable[str], patterns: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each pattern that is found, to its first line; and each that is too slow, to why."""
    found, too_slow = dict[str, str](), dict[str, str]()
    for window, last in _windows(lines):
        for pattern in set(patterns) - found.keys() - too_slow.keys():
            try:
                if (line := _matched_line(pattern, window, last)) is not None:
                    found[pattern] = line
            except SetupError as failure:
                too_slow[pattern] = str(failure)
    return found, too_slow


def printed_lines(output: IO[bytes], script: bytes) -> Iterator[str]:
    return without_writers(without_source(_lines(output), script))


def without_writers(lines: Iterable[str]) -> Iterator[str]:
    return (_PREFIX.sub("", line, count=1) for line in lines)


def last_error(output: Reversible[str]) -> str | None:
    """The last line that names an exception, or else the last of all."""
    lines = [text for text in map(_unprefixed, reversed(output)) if text]
    line = next(filter(_EXCEPTION.match, lines), lines[0] if lines else None)
    return line and shortened(line)


def without_source(lines: Iterable[str], script: bytes) -> Iterator[str]:
    """Drops the source lines that tracebacks and warnings quote."""
    own_source = {line.strip() for line in script.decode(errors="replace").splitlines()}
    # For each writer in mid-frame, the indentation that its quoted lines go beyond.
    quoting: dict[str, int] = {}
    for line in lines:
        prefix = _PREFIX.match(line)
        writer = prefix[0] if prefix else ""
        rest = line[len(writer) :]
        text = rest.lstrip()
        indentation = len(rest) - len(text)
        if not text:
            yield line
            continue
        if indentation > quoting.get(writer, WINDOW) and not _FRAME.match(text):
            continue
        quoting.pop(writer, None)
        if _FRAME.match(text):
            quoting[writer] = indentation
        elif "Warning: " in text and _WARNING.match(text):
            quoting[writer] = 1
        # Another process can write between a frame and its source.
        elif (indentation >= 2 and text.rstrip() in own_source) or _RICH_SOURCE.match(text):
            continue
        yield line


def _lines(output: IO[bytes]) -> Iterator[str]:
    while line := output.readline(WINDOW):
        text = line.decode(errors="replace").replace("\r\n", "\n")
        yield uncoloured(text) if "\x1b" in text else text


def _windows(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Overlapping stretches of the text, and whether each is the last."""
    parts, size = ["\n"], 0
    for line in lines:
        parts.append(line)
        size += len(line)
        if size >= WINDOW:
            window = "".join(parts)
            yield window, False
            parts, size = [window[-OVERLAP:]], 0
    yield "".join(parts), True


def _matched_line(pattern: str, window: str, last: bool) -> str | None:
    # A window's cut ends are not the ends of lines, so ^ and $ must not match there.
    found = spans(pattern, window, start=1)
    if not found:
        return None
    first, after = found[0]
    if not last and after == len(window) and first > len(window) - OVERLAP:
        return None
    start = max(window.rfind("\n", 0, first) + 1, first - 100)
    end = window.find("\n", max(first, after - 1))
    # A signature may name the frames that lead to its error, and it is the error that people look for.
    line = window.rfind("\n", 0, first) + 1
    if _FRAME.match(_unprefixed(window[line : line + 1000])):
        start = max(start, window.rfind("\n", 0, after - 1) + 1)
    return _unprefixed(window[start : end if end >= 0 else None][:1000])


def _unprefixed(line: str) -> str:
    return _PREFIX.sub("", line, count=1).strip()


class _Ending:
    """Keeps the last lines, to name the failure of a script that did not show its signature."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=2000)

    def watch(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._lines.append(line[:1000])
            yield line

    def best(self) -> str | None:
        return last_error(self._lines)

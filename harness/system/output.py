"""Reading a script's output for its signature, in bounded memory."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Reversible, Sequence
from typing import IO

from harness.core.errors import SetupError
from harness.core.evidence import FULL_DISK, Evidence
from harness.core.patterns import match_spans
from harness.core.text import printable, shortened, uncoloured
from harness.system.threads import check_interrupted

# The output is searched in windows of this many characters, each of which repeats the end of the one before.
WINDOW = 2**20
OVERLAP = 2**16

_FRAME = re.compile(r'File "[^"\n]*", line \d+')
_WARNING = re.compile(r"\S+:\d+: \w*Warning: ")
# What Ray, an exception group or a launcher puts before each line.
_WRITER_PREFIX = re.compile(
    r"(?:\([^()\n]{0,200}pid=\d+[^()\n]{0,80}\) |\[[^\[\]\n]{0,40}\](?:<std\w+>:|: )| *\|(?= ))*"
)
# A line of source in one of Rich's tracebacks.
_RICH_SOURCE = re.compile(r"│ [❱ ] *\d+ ")
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(?:Error|Exception|Exit|Interrupt)\b(?:\(\w+\))?(?::|$)")


def examine_output(output: IO[bytes], patterns: Sequence[str], script: bytes = b"") -> Evidence:
    """Search the output for a signature, a full disk and its last error.

    It is read from its current position to its end. A match may span lines, up to OVERLAP characters.
    """
    match = None
    full_disk = None
    tail = _OutputTail()
    lines = tail.watch(without_source(_decoded_lines(output), script))
    for window, is_last in _windows(lines):
        check_interrupted()
        for pattern in patterns:
            if not match:
                match = _matched_line(pattern, window, is_last=is_last)
        if not full_disk:
            full_disk = _matched_line(FULL_DISK.pattern, window, is_last=is_last)
    matched_lines: tuple[str, ...] = ()
    if match:
        matched_lines = tuple(printable(match).splitlines())
        match = shortened(match)
    if full_disk:
        full_disk = shortened(full_disk)
    return Evidence(match, last_error(tail.lines), full_disk, matched_lines)


def first_matches(lines: Iterable[str], patterns: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the first line that each pattern matches, and the error of each pattern that is too slow."""
    first_lines: dict[str, str] = {}
    too_slow: dict[str, str] = {}
    for window, is_last in _windows(lines):
        for pattern in set(patterns) - first_lines.keys() - too_slow.keys():
            try:
                line = _matched_line(pattern, window, is_last=is_last)
            except SetupError as failure:
                too_slow[pattern] = str(failure)
                continue
            if line is not None:
                first_lines[pattern] = line
    return first_lines, too_slow


def printed_lines(output: IO[bytes], script: bytes) -> Iterator[str]:
    """Return the lines that a script printed, without quoted source and without writers' prefixes."""
    return without_worker_prefixes(without_source(_decoded_lines(output), script))


def without_worker_prefixes(lines: Iterable[str]) -> Iterator[str]:
    """Return the lines without the prefixes that say which worker wrote them."""
    return (_WRITER_PREFIX.sub("", line, count=1) for line in lines)


def last_error(output: Reversible[str]) -> str | None:
    """Return the last line that names an exception, or else the last line that is not blank."""
    latest_first = [line for line in map(_unprefixed, reversed(output)) if line]
    if not latest_first:
        return None
    for line in latest_first:
        if _EXCEPTION.match(line):
            return shortened(line)
    return shortened(latest_first[0])


def without_source(lines: Iterable[str], script: bytes) -> Iterator[str]:
    """Yield the lines other than the source that tracebacks and warnings quote."""
    own_source = {line.strip() for line in script.decode(errors="replace").splitlines()}
    # For each writer in mid-frame, the indentation that its quoted lines go beyond.
    frame_indentations: dict[str, int] = {}
    for line in lines:
        prefix = _WRITER_PREFIX.match(line)
        writer = prefix[0] if prefix else ""
        rest = line[len(writer) :]
        text = rest.lstrip()
        indentation = len(rest) - len(text)
        if not text:
            yield line
            continue
        if indentation > frame_indentations.get(writer, WINDOW) and not _FRAME.match(text):
            continue
        frame_indentations.pop(writer, None)
        if _FRAME.match(text):
            frame_indentations[writer] = indentation
        elif "Warning: " in text and _WARNING.match(text):
            frame_indentations[writer] = 1
        # Another process can write between a frame and its source.
        elif (indentation >= 2 and text.rstrip() in own_source) or _RICH_SOURCE.match(text):
            continue
        yield line


def _decoded_lines(output: IO[bytes]) -> Iterator[str]:
    if isinstance(output, io.RawIOBase):
        # Without a buffer, reading a line takes a system call for each byte.
        with open(output.fileno(), "rb", closefd=False) as buffered:
            yield from _decoded_lines(buffered)
        return
    while line := output.readline(WINDOW):
        text = line.decode(errors="replace").replace("\r\n", "\n")
        if "\x1b" in text:
            text = uncoloured(text)
        yield text


def _windows(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield overlapping stretches of the text, each with whether it is the last."""
    parts = ["\n"]
    size = 0
    for line in lines:
        parts.append(line)
        size += len(line)
        if size >= WINDOW:
            window = "".join(parts)
            yield window, False
            parts = [window[-OVERLAP:]]
            size = 0
    yield "".join(parts), True


def _matched_line(pattern: str, window: str, *, is_last: bool) -> str | None:
    """Return the text around the pattern's first match in a window, or None if there is no match."""
    # A window's cut ends are not the ends of lines, so ^ and $ must not match there.
    matches = match_spans(pattern, window, start=1)
    if not matches:
        return None
    match_start, match_end = matches[0]
    if not is_last and match_end == len(window) and match_start > len(window) - OVERLAP:
        return None
    line_start = window.rfind("\n", 0, match_start) + 1
    start = max(line_start, match_start - 100)
    end = window.find("\n", max(match_start, match_end - 1))
    if end < 0:
        end = len(window)
    # A signature may name the frames that lead to its error, and it is the error that people look for.
    if _FRAME.match(_unprefixed(window[line_start : line_start + 1000])):
        last_line_start = window.rfind("\n", 0, match_end - 1) + 1
        start = max(start, last_line_start)
    return _unprefixed(window[start:end][:1000])


def _unprefixed(line: str) -> str:
    return _WRITER_PREFIX.sub("", line, count=1).strip()


class _OutputTail:
    """The last lines of an output, which name the failure of a script that did not show its signature."""

    def __init__(self) -> None:
        self.lines: deque[str] = deque(maxlen=2000)

    def watch(self, lines: Iterable[str]) -> Iterator[str]:
        """Pass the lines on, and remember the latest."""
        for line in lines:
            self.lines.append(line[:1000])
            yield line

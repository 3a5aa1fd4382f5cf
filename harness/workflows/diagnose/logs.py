"""Turns a log, as CI servers, test runners and chat programs hand it over, back into what was printed."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, BinaryIO

from harness.system.files import encoding_of
from harness.system.output import WINDOW, without_source, without_worker_prefixes

_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# What tools put before each line.
_MARGINS = (
    # `gh run view --log` puts the job and the step before GitHub's time. GitLab adds a stream.
    rf"(?:[^\t\n]*\t[^\t\n]*\t\ufeff?)?{_TIME}(?: \d\d[OE]\+?| std(?:out|err) [FP])?",
    rf"\[{_TIME}\]",
    r"#\d+ \d+\.\d+",  # docker build
    r"[\w.-]+[-_]\d+ +\|",  # docker compose
    r"\[pod/[^\]\s]+\]",  # kubectl logs --prefix
    ">",  # a quotation
)
_MARGIN = re.compile(rf"\ufeff?(?:(?:{'|'.join(_MARGINS)})(?: |$))*(?:##\[\w+\])?")
_PYTEST_FAILURE_HEADING = re.compile(r"_{3,} .+ _{3,}$")
_PYTEST_OTHER_HEADING = re.compile(r"(-{3,}|={3,}) ")
_PYTEST_FRAME = re.compile(r"(\S+\.py):(\d+): (in \S+)?$")
_PYTEST_ERROR_MARK = re.compile(r"E(?:   |  $| *$)")
# Pasting loses the escape character, or spells it out.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|\\(?:x1[bB]|033|u001[bB]|e)|#x1B|[\u241b\ufffd\u2190])?\[[\d;]+m|\x1b\[[\d;]*[A-Za-z]"
)
# By a pattern for a file's first bytes, the function that unpacks it.
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_ZIP_START = b"PK\x03\x04"
# The first bytes of zstd, lz4, 7z and RAR.
_UNSUPPORTED_STARTS = (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!\x1a")
# What reading a damaged archive raises, besides OSError.
UNPACKING_ERRORS = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError)


def printed_in(log: BinaryIO) -> Iterator[str]:
    """Yield the log's lines as Python printed them, without the source lines that tracebacks quote."""
    lines = (line for file in _unpacked_files(log) for line in _plain_lines(file))
    return without_worker_prefixes(without_source(_without_pytests_layout(lines), b""))


def _without_pytests_layout(lines: Iterable[str]) -> Iterator[str]:
    """Undo pytest's layout: it spells frames in its own way, quotes functions, and marks errors with an E."""
    in_failure = False
    for line in lines:
        if _PYTEST_FAILURE_HEADING.match(line):
            in_failure = True
        elif in_failure and _PYTEST_OTHER_HEADING.match(line):
            in_failure = False

        if mark := _PYTEST_ERROR_MARK.match(line):
            error = line[mark.end() :]
            # It is indented like the source line, and so would read as more source.
            yield error.lstrip(" ") if in_failure else error
        elif frame := _PYTEST_FRAME.match(line):
            yield f'  File "{frame[1]}", line {frame[2]}, {frame[3]}\n'
        elif not (in_failure and _is_quoted_source(line)):
            yield line


def _is_quoted_source(line: str) -> bool:
    return line.startswith("  ") and not line.startswith('  File "')


def _unpacked_files(log: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the log itself, or the files that are compressed in it. GitHub gives a run's logs as a zip."""
    buffered = io.BufferedReader(log)  # type: ignore[type-var]
    start = buffered.peek(10)
    if start.startswith(_ZIP_START):
        with zipfile.ZipFile(io.BytesIO(buffered.read())) as archive:
            for name in archive.namelist():
                yield from _unpacked_files(archive.open(name))
        return
    if start.startswith(_UNSUPPORTED_STARTS):
        raise OSError(0, "it is compressed with neither gzip, bzip2, xz nor zip. Unpack it first")
    for pattern, open_compressed in _OPENERS.items():
        if re.match(pattern, start):
            yield open_compressed(buffered)
            return
    yield buffered


def _plain_lines(file: IO[bytes]) -> Iterator[str]:
    """Yield the decoded lines, without colours and margins."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    text = io.TextIOWrapper(buffered, encoding_of(buffered.peek(4)), "replace")
    while line := text.readline(WINDOW):
        if "[" in line:
            line = _COLOUR.sub("", line)
        line = line.replace("\N{NO-BREAK SPACE}", " ")
        margin = _MARGIN.match(line)
        yield line[margin.end() :] if margin else line

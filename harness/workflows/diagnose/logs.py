"""A log as CI servers, test runners and chat programs hand it over, back to what the script printed."""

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
from harness.system.output import WINDOW, without_source, without_writers

_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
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
_PYTEST_FAILURE, _PYTEST_OTHER = re.compile(r"_{3,} .+ _{3,}$"), re.compile(r"(-{3,}|={3,}) ")
_PYTEST_FRAME = re.compile(r"(\S+\.py):(\d+): (in \S+)?$")
_PYTEST_ERROR = re.compile(r"E(?:   |  $| *$)")
# Pasting loses the escape character, or spells it out.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|\\(?:x1[bB]|033|u001[bB]|e)|#x1B|[\u241b\ufffd\u2190])?\[[\d;]+m|\x1b\[[\d;]*[A-Za-z]"
)
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# zstd, lz4, 7z and RAR.
_OTHER_COMPRESSIONS = (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!\x1a")
DAMAGED = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError)


def printed_in(log: BinaryIO) -> Iterator[str]:
    lines = (line for part in _unpacked(log) for line in _lines(part))
    return without_writers(without_source(_as_python_prints(lines), b""))


def _as_python_prints(lines: Iterable[str]) -> Iterator[str]:
    """pytest spells frames in its own way, quotes whole functions, and marks the error with an E."""
    in_failure = False
    for line in lines:
        in_failure = bool(_PYTEST_FAILURE.match(line)) or (in_failure and not _PYTEST_OTHER.match(line))
        if error := _PYTEST_ERROR.match(line):
            # Its depth is that of the source line, which would read as more source.
            yield line[error.end() :].lstrip(" ") if in_failure else line[error.end() :]
        elif frame := _PYTEST_FRAME.match(line):
            yield f'  File "{frame[1]}", line {frame[2]}, {frame[3]}\n'
        elif not (in_failure and line.startswith("  ") and not line.startswith('  File "')):
            yield line


def _unpacked(log: IO[bytes]) -> Iterator[IO[bytes]]:
    """The log itself, or the files that are compressed in it. GitHub hands a run's logs over as a zip."""
    buffered: IO[bytes] = (peeking := io.BufferedReader(log))  # type: ignore[type-var]
    start = peeking.peek(10)
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(buffered.read())) as archive:
            for name in archive.namelist():
                yield from _unpacked(archive.open(name))
    elif opener := next((one for magic, one in _OPENERS.items() if re.match(magic, start)), None):
        yield opener(buffered)
    elif start.startswith(_OTHER_COMPRESSIONS):
        raise OSError(0, "it is compressed with neither gzip, bzip2, xz nor zip. Unpack it first")
    else:
        yield buffered


def _lines(log: IO[bytes]) -> Iterator[str]:
    buffered = io.BufferedReader(log)  # type: ignore[type-var]
    text = io.TextIOWrapper(buffered, encoding_of(buffered.peek(4)), "replace")
    while line := text.readline(WINDOW):
        plain = (_COLOUR.sub("", line) if "[" in line else line).replace("\N{NO-BREAK SPACE}", " ")
        margin = _MARGIN.match(plain)
        yield plain[margin.end() :] if margin else plain

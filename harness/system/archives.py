"""Looking into zip, tar, gzip, bzip2 and xz files, which are told by their first bytes."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

# Archives inside archives are followed this far.
MOST_ARCHIVES = 3
DAMAGED = (
    *(OSError, ValueError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error),
)
_ZIP, _TAR, _POSITION_OF_TAR = b"PK\x03\x04", b"ustar", 257
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


def members_of(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and content of each file in an archive, and nothing for any other file.

    The one content of a compressed file has no name. It raises one of `DAMAGED`.
    """
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(_ZIP):
        with zipfile.ZipFile(path) as zipped:
            for name in zipped.namelist():
                if not name.endswith("/"):
                    with zipped.open(name) as content:
                        yield name, content
    elif start.startswith(_TAR, _POSITION_OF_TAR):
        with tarfile.open(path, "r:") as archive:
            for member in archive:
                if member.isfile() and (extracted := archive.extractfile(member)):
                    yield member.name, extracted
    for mark, opener in _COMPRESSED.items():
        if start.startswith(mark):
            with opener(path) as content:
                yield "", content

"""Reads zip, tar, gzip, bzip2 and xz files, which are recognised by their first bytes."""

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
MAX_ARCHIVE_DEPTH = 3
# What reading a damaged archive can raise.
ARCHIVE_ERRORS = (
    OSError,
    ValueError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
)
_ZIP_MAGIC = b"PK\x03\x04"
_TAR_MAGIC = b"ustar"
_TAR_MAGIC_OFFSET = 257
_OPENERS_BY_MAGIC: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


def members_of(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and content of each file in an archive, and nothing for any other file.

    The content of a compressed file has an empty name. A damaged archive raises one of `DAMAGED`.
    """
    with path.open("rb") as file:
        header = file.read(512)
    if header.startswith(_ZIP_MAGIC):
        yield from _zip_members(path)
    elif header.startswith(_TAR_MAGIC, _TAR_MAGIC_OFFSET):
        yield from _tar_members(path)
    for magic, open_compressed in _OPENERS_BY_MAGIC.items():
        if header.startswith(magic):
            with open_compressed(path) as content:
                yield "", content


def _zip_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if not name.endswith("/"):
                with archive.open(name) as content:
                    yield name, content


def _tar_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(path, "r:") as archive:
        for member in archive:
            if not member.isfile():
                continue
            content = archive.extractfile(member)
            if content:
                yield member.name, content

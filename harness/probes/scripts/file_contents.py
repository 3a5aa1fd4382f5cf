"""Reading a file that a program wrote. It goes by the file's first bytes, and never runs any of it."""

import bz2
import contextlib
import functools
import gzip
import hashlib
import json
import lzma
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from harness.guest.watch.blocks import Blocks
from harness.guest.watch.events import FORM, LAYOUT, Leaves
from harness.guest.watch.summaries import Summariser
from harness.guest.watch.texts import Masks
from harness.probes.scripts.leaves import BYTES, LINES
from harness.probes.scripts.lines import Lines

LARGEST_JSON = 2**26
MOST_ARCHIVES = 3
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_DAMAGED = (OSError, ValueError, EOFError, RuntimeError, sqlite3.Error, zipfile.BadZipFile, lzma.LZMAError)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


@functools.lru_cache(maxsize=256)
def leaves_of(path: Path, rtol: float, atol: float, archives: int = 0) -> Leaves:
    """Return the parts of a file that is named after its digest. It may write more files beside it."""
    with path.open("rb") as file:
        start = file.read(8192)
    with contextlib.suppress(*_DAMAGED):
        if start.startswith(b"\x93NUMPY"):
            return _of_an_array(path, rtol, atol)
        if start.startswith(b"SQLite format 3\0"):
            next(_rows_of_a_database(path), None)
            return {"": [LINES, Lines(path.name, lambda: _rows_of_a_database(path))]}
        if start.startswith(b"PK\x03\x04") and archives < MOST_ARCHIVES:
            return _of_an_archive(path, rtol, atol, archives)
        for mark, opener in _COMPRESSED.items():
            if start.startswith(mark) and archives < MOST_ARCHIVES:
                with opener(path) as content:
                    return leaves_of(_unpacked(content, path.parent), rtol, atol, archives + 1)
        if b"\0" not in start:
            return _of_a_text(path, start)
    return {"": [BYTES, path.name]}


def _of_an_array(path: Path, rtol: float, atol: float) -> Leaves:
    import numpy

    summariser = Summariser(Masks({}), Blocks(rtol, atol, path.parent))
    return summariser.summary(numpy.load(path, mmap_mode="r", allow_pickle=False))


def _of_an_archive(path: Path, rtol: float, atol: float, archives: int) -> Leaves:
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if not name.endswith("/"))
        leaves: Leaves = {"": [LAYOUT, f"the members {names}"]}
        for name in names:
            with archive.open(name) as content:
                inner = leaves_of(_unpacked(content, path.parent), rtol, atol, archives + 1)
            leaves |= {f"[{name!r}]{part}": leaf for part, leaf in inner.items()}
    return leaves


def _unpacked(content: IO[bytes], folder: Path) -> Path:
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        shutil.copyfileobj(content, copy)
    return Path(copy.name).replace(folder / digest_of(Path(copy.name)))


def _of_a_text(path: Path, start: bytes) -> Leaves:
    def read() -> Iterator[str]:
        with path.open(encoding="utf-8-sig", errors="backslashreplace") as lines:
            yield from (line.removesuffix("\n") for line in lines)

    if start.lstrip().startswith((b"{", b"[")) and path.stat().st_size <= LARGEST_JSON:
        with contextlib.suppress(ValueError, RecursionError):
            data = json.loads(path.read_bytes())
            if isinstance(data, dict) and data.keys() >= {"class_name", "config"}:
                return {"": [FORM, "a Keras configuration"]}
            return {"'s values": [LINES, Lines(path.name, lambda: _values_in(json.loads(path.read_bytes())))]}
    return {"": [LINES, Lines(path.name, read)]}


def _values_in(data: object) -> Iterator[str]:
    """Yield a line for each value of a JSON file, at any depth. The order of its keys does not count."""
    waiting = [("", data)]
    while waiting:
        path, value = waiting.pop()
        if value and isinstance(value, dict):
            waiting += [(f"{path}[{key!r}]", value[key]) for key in sorted(value, reverse=True)]
        elif value and isinstance(value, list):
            waiting += reversed([(f"{path}[{at}]", item) for at, item in enumerate(value)])
        else:
            yield f"{path} = {value!r}"


def _rows_of_a_database(path: Path) -> Iterator[str]:
    """Yield a line for the columns of each table, and one for each of its rows."""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = lambda content: content.decode(errors="backslashreplace")
        # A virtual table has no pages, and keeps its content in others.
        tables = database.execute(
            "select name from sqlite_master where type = 'table' and rootpage order by 1"
        )
        for (table,) in tables.fetchall():
            quoted = table.replace('"', '""')
            rows = database.execute(f'select * from "{quoted}"')
            yield f"{table} has the columns {[column[0] for column in rows.description]}"
            yield from (f"{table}: {row}" for row in rows)

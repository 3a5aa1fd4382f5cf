"""Reading a file that a program wrote. It goes by the file's first bytes, and never runs any of it."""

import contextlib
import functools
import hashlib
import json
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.guest.watch.blocks import BlockSummariser
from harness.guest.watch.events import FORM, LAYOUT, Leaves
from harness.guest.watch.summaries import Summariser
from harness.guest.watch.texts import Masks
from harness.probes.scripts.leaves import BYTES, LINES
from harness.probes.scripts.lines import Lines
from harness.system.archives import ARCHIVE_ERRORS, MAX_ARCHIVE_DEPTH, members_of

LARGEST_JSON = 2**26
_CONTROL_CODE = re.compile(rb"[\0-\x06\x0e-\x19]")


@dataclass(frozen=True)
class Reading:
    """`compared` has the digests of the files that a library made from values which were compared."""

    rtol: float
    atol: float
    compared: frozenset[str]


def is_text(start: bytes) -> bool:
    return not _CONTROL_CODE.search(start)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


@functools.lru_cache(maxsize=256)
def leaves_of(path: Path, reading: Reading, archives: int = 0) -> Leaves:
    """Return the parts of a file that is named after its digest. It may write more files beside it."""
    if path.name in reading.compared:
        return {"": [FORM, "a copy of a library's file"]}
    with path.open("rb") as file:
        start = file.read(8192)
    with contextlib.suppress(*ARCHIVE_ERRORS, sqlite3.Error):
        if start.startswith(b"\x93NUMPY"):
            return _of_an_array(path, reading)
        if start.startswith(b"SQLite format 3\0"):
            next(_rows_of_a_database(path), None)
            return {"": [LINES, Lines(path.name, lambda: _rows_of_a_database(path))]}
        if archives < MAX_ARCHIVE_DEPTH and (leaves := _of_an_archive(path, reading, archives + 1)):
            return leaves
        if is_text(start):
            return _of_a_text(path, start)
    return {"": [BYTES, path.name]}


def _of_an_array(path: Path, reading: Reading) -> Leaves:
    import numpy

    summariser = Summariser(Masks({}), BlockSummariser(reading.rtol, reading.atol, path.parent))
    return summariser.summarise(numpy.load(path, mmap_mode="r", allow_pickle=False))


def _of_an_archive(path: Path, reading: Reading, archives: int) -> Leaves:
    """Return the parts of all that is packed into the file, or none if it is no archive."""
    members = {
        name: leaves_of(_unpacked(content, path.parent), reading, archives)
        for name, content in members_of(path)
    }
    if not members or "" in members:
        return members.get("", {})
    leaves: Leaves = {"": [LAYOUT, f"the members {sorted(members)}"]}
    for name in sorted(members):
        leaves |= {f"[{name!r}]{part}": leaf for part, leaf in members[name].items()}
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
            if _is_keras_own(data):
                return {"": [FORM, "a Keras configuration"]}
            return {"'s values": [LINES, Lines(path.name, lambda: _values_in(json.loads(path.read_bytes())))]}
    return {"": [LINES, Lines(path.name, read, is_a_file=True)]}


def _is_keras_own(data: object) -> bool:
    """Return whether Keras has signed this as its description of a model, whose form each release changes."""
    if not isinstance(data, dict) or not data.keys() >= {"class_name", "config"}:
        return False
    return "keras_version" in data or "registered_name" in data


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

"""Reads a file that a program wrote into leaves. It goes by the first bytes, and never runs any of it."""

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
from itertools import chain
from pathlib import Path
from typing import IO

from harness.comparison.values.leaves import BYTES, LINES
from harness.comparison.values.lines import Lines
from harness.guest.watch.blocks import BlockSummariser
from harness.guest.watch.events import FORM, LAYOUT, Leaves
from harness.guest.watch.summaries import Summariser
from harness.guest.watch.texts import Masks
from harness.system.archives import ARCHIVE_ERRORS, MAX_ARCHIVE_DEPTH, members_of

# A larger file of JSON is compared as plain text.
LARGEST_JSON = 2**26
_BLOCK_SIZE = 2**16
_CONTROL_CODE = re.compile(rb"[\0-\x06\x0e-\x19]")


@dataclass(frozen=True)
class FileReadingRules:
    """The settings that decide which leaves a file has."""

    rtol: float
    atol: float
    # The digests of the files that a library made from values which were compared.
    library_file_digests: frozenset[str]


def first_bytes_of(path: Path) -> bytes:
    """Return enough of a file's start to tell its format."""
    with path.open("rb") as file:
        return file.read(8192)


def is_text(first_bytes: bytes) -> bool:
    return not _CONTROL_CODE.search(first_bytes)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def unread_leaves(path: Path) -> Leaves:
    """Return the one leaf of a file that is compared only by its digest, which is its name."""
    return {"": [BYTES, path.name]}


@functools.lru_cache(maxsize=256)
def read_leaves(path: Path, rules: FileReadingRules, archive_depth: int = 0) -> Leaves:
    """Return the parts of a file that is named after its digest. This may write more files beside it."""
    if path.name in rules.library_file_digests:
        return {"": [FORM, "a copy of a library's file"]}
    first_bytes = first_bytes_of(path)
    with contextlib.suppress(*ARCHIVE_ERRORS, sqlite3.Error):
        if first_bytes.startswith(b"\x93NUMPY"):
            return _read_array(path, rules)
        if first_bytes.startswith(b"SQLite format 3\0"):
            return _read_database(path)
        if archive_depth < MAX_ARCHIVE_DEPTH:
            leaves = _read_archive(path, rules, archive_depth + 1)
            if leaves:
                return leaves
        if is_text(first_bytes):
            return _read_text(path, first_bytes)
    return unread_leaves(path)


def _read_array(path: Path, rules: FileReadingRules) -> Leaves:
    import numpy

    summariser = Summariser(Masks({}), BlockSummariser(rules.rtol, rules.atol, path.parent))
    return summariser.summarise(numpy.load(path, mmap_mode="r", allow_pickle=False))


def _read_database(path: Path) -> Leaves:
    # A damaged database has to raise here, and not when its lines are compared.
    next(_lines_of_database(path), None)
    return {"": [LINES, Lines(path.name, lambda: _lines_of_database(path))]}


def _read_archive(path: Path, rules: FileReadingRules, archive_depth: int) -> Leaves:
    """Return the parts of all that is packed into the file, or none if it is no archive."""
    members = {}
    for name, content in members_of(path):
        members[name] = read_leaves(_store_member(content, path.parent), rules, archive_depth)
    if not members:
        return {}
    if "" in members:
        # It is a single file that was only compressed.
        return members[""]

    leaves: Leaves = {"": [LAYOUT, f"the members {sorted(members)}"]}
    for name in sorted(members):
        for path_in_member, leaf in members[name].items():
            leaves[f"[{name!r}]{path_in_member}"] = leaf
    return leaves


def _store_member(content: IO[bytes], folder: Path) -> Path:
    """Write an archive's member into the folder, named after its digest, and return its path."""
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        shutil.copyfileobj(content, copy)
    path = Path(copy.name)
    return path.replace(folder / digest_of(path))


def _read_text(path: Path, first_bytes: bytes) -> Leaves:
    if first_bytes.lstrip().startswith((b"{", b"[")) and path.stat().st_size <= LARGEST_JSON:
        with contextlib.suppress(ValueError, RecursionError):
            return _read_json(path)
    return {"": [LINES, Lines(path.name, lambda: _lines_of_text(path), is_a_file=True)]}


def _read_json(path: Path) -> Leaves:
    if _is_a_keras_configuration(json.loads(path.read_bytes())):
        return {"": [FORM, "a Keras configuration"]}
    # In a message, the leaf's path follows the file's name.
    return {"'s values": [LINES, Lines(path.name, lambda: _lines_of_json(path))]}


def _is_a_keras_configuration(data: object) -> bool:
    """Return whether Keras has signed this as its description of a model, whose form each release changes."""
    if not isinstance(data, dict) or "class_name" not in data or "config" not in data:
        return False
    return "keras_version" in data or "registered_name" in data


def _lines_of_text(path: Path) -> Iterator[str]:
    return chain.from_iterable(_blocks_of_lines(path))


def _blocks_of_lines(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
        while block := file.read(_BLOCK_SIZE) + file.readline():
            yield block.removesuffix("\n").split("\n")


def _lines_of_json(path: Path) -> Iterator[str]:
    """Yield a line for each value of a JSON file, at any depth. The order of its keys does not count."""
    stack = [("", json.loads(path.read_bytes()))]
    while stack:
        label, value = stack.pop()
        if value and isinstance(value, dict):
            children = [(f"{label}[{key!r}]", value[key]) for key in sorted(value)]
            stack.extend(reversed(children))
        elif value and isinstance(value, list):
            children = [(f"{label}[{index}]", element) for index, element in enumerate(value)]
            stack.extend(reversed(children))
        else:
            yield f"{label} = {value!r}"


def _lines_of_database(path: Path) -> Iterator[str]:
    """Yield a line for the columns of each table, and one for each of its rows."""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = lambda content: content.decode(errors="backslashreplace")
        # A virtual table has no pages, and keeps its content in others.
        tables = database.execute(
            "select name from sqlite_master where type = 'table' and rootpage order by 1"
        )
        for (table,) in tables.fetchall():
            escaped_name = table.replace('"', '""')
            rows = database.execute(f'select * from "{escaped_name}"')
            column_names = [name for name, *_ in rows.description]
            yield f"{table} has the columns {column_names}"
            for row in rows:
                yield f"{table}: {row}"

"""The content of each file of an environment, and whether the files still have it.

Reading all of TensorFlow takes seconds. So a file is read again only when its stamp has changed.
"""

import contextlib
import hashlib
import json
import marshal
import os
import threading
from collections.abc import Mapping
from pathlib import Path

from harness.system.digests import LARGE, file_digest
from harness.system.files import write_atomically

# This file's first line is a summary, which mostly shows that nothing changed. Its second lists the files.
INVENTORY = "repro-inventory"
BYTECODE = "__pycache__"
# C headers are four in five of TensorFlow's files, and only a compiler reads them.
HEADERS = "include"
# A file that is added here can change what is imported or loaded.
_SEARCHED_FOLDERS = ("lib/", "cuda/", "libraries/")
# At the top of an environment: the harness's own files, their drafts, and uv's lock.
_NOTE_PREFIXES = ("repro-", ".")
_NO_FILE = "not a file"
# Two threads that each make many short system calls spend most of their time on the interpreter's lock.
_reading_lock = threading.Lock()

# A file's inode, size, modification time, and the time of the last change to its inode. It is a plain
# tuple because it is marshalled, and because there are tens of thousands.
Stamp = tuple[int, int, int, int]
# Digests by a file's inode, size and modification time. The inode's own time changes with each new link.
KnownDigests = dict[tuple[int, int, int], str]


class Inventory:
    """Holds the stamp and the digest of each file and folder, under its path in the environment.

    Inventories that are given the same `already_read` read a file that they all link to only once.
    """

    def __init__(self, folder: Path, already_read: KnownDigests | None = None) -> None:
        self.folder = folder
        self._already_read = already_read
        self.stamps: dict[str, Stamp] = {}
        self.digests: dict[str, str] = {}

    def update(self, stamps: dict[str, Stamp] | None = None) -> None:
        """Read the files that are new or have another stamp. `stamps` are those of a survey just made."""
        if stamps is None:
            stamps = survey(self.folder)
        digests = {}
        with _reading_lock:
            for name, stamp in stamps.items():
                if self.stamps.get(name) == stamp:
                    digests[name] = self.digests[name]
                elif self._already_read and stamp[:3] in self._already_read:
                    digests[name] = self._already_read[stamp[:3]]
                    # Without the inode's time, the next thorough check reads it.
                    stamps[name] = (*stamp[:3], 0)
                else:
                    digests[name] = _digest(f"{self.folder}/{name}", stamp)
                    if self._already_read is not None:
                        self._already_read[stamp[:3]] = digests[name]
        self.stamps = stamps
        self.digests = digests

    def add_new_files(self) -> None:
        """Read the files that it does not list yet. An edit to any other one will still count as a change."""
        self.update(survey(self.folder) | self.stamps)

    def save(self, build: str) -> None:
        """Store it in the environment. `build` tells this build of the environment from any other."""
        summary = {
            "build": build,
            "thorough": _summary(self.stamps),
            "quick": _summary(_as_if_quick(self.stamps)),
        }
        files = {name: (self.digests[name], *stamp) for name, stamp in self.stamps.items()}
        write_atomically(self.folder / INVENTORY, f"{json.dumps(summary)}\n{json.dumps(files)}\n")


def is_unchanged(folder: Path, build: str, *, thorough: bool) -> bool:
    """Return whether the environment's files have the content that this build gave them.

    Only a `thorough` check notices an edit that keeps a file's size and time, or one to a C header.
    """
    try:
        with (folder / INVENTORY).open("rb") as stored:
            summary = json.loads(stored.readline())
            if summary["build"] != build:
                return False
            stamps = survey(folder, thorough=thorough)
            if _summary(stamps) == summary["thorough" if thorough else "quick"]:
                return True
            inventory = _parse_inventory(folder, stored.readline())
        built_digests = inventory.digests
        if not thorough:
            stamps = survey(folder)
        inventory.update(stamps)
    except (OSError, ValueError):
        return False
    if not _has_same_content(built_digests, inventory.digests):
        return False
    # Only stamps have changed. With the new ones stored, the next check reads no file.
    with contextlib.suppress(OSError):
        inventory.save(build)
    return True


def _parse_inventory(folder: Path, line: bytes) -> Inventory:
    inventory = Inventory(folder)
    for name, (digest, *stamp) in json.loads(line).items():
        inventory.digests[name] = digest
        inventory.stamps[name] = tuple(stamp)
    return inventory


def _has_same_content(built_digests: Mapping[str, str], digests: Mapping[str, str]) -> bool:
    """Return whether no file was changed or removed, and none was added where it can be loaded."""
    if any(digests.get(name) != digest for name, digest in built_digests.items()):
        return False
    added = digests.keys() - built_digests.keys()
    return not any(name.startswith(_SEARCHED_FOLDERS) for name in added)


def survey(folder: Path, *, thorough: bool = True) -> dict[str, Stamp]:
    """Return the stamp of everything in the environment but bytecode and the notes at its top.

    A survey that is not `thorough` leaves out the headers, and the times of the inodes. So it stays the same
    while other environments are built.
    """
    left_out = {BYTECODE} if thorough else {BYTECODE, HEADERS}
    stamps: dict[str, Stamp] = {}

    def add_folder(name: str, parent: int | None, prefix: str, *, with_inode_times: bool) -> None:
        # A descriptor spares the kernel a walk down the whole path for each of 26,000 files.
        handle = os.open(name, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)
        try:
            for entry in list(os.scandir(handle)):
                if entry.name in left_out or (not prefix and entry.name.startswith(_NOTE_PREFIXES)):
                    continue
                path = prefix + entry.name
                stamps[path] = _stamp(entry, with_inode_time=with_inode_times)
                if entry.is_dir(follow_symlinks=False):
                    times_below = with_inode_times and entry.name != HEADERS
                    add_folder(entry.name, handle, f"{path}/", with_inode_times=times_below)
        finally:
            os.close(handle)

    with _reading_lock:
        add_folder(str(folder), None, "", with_inode_times=thorough)
    return stamps


def _stamp(entry: os.DirEntry[str], *, with_inode_time: bool) -> Stamp:
    """Return the stamp of a file, or of the file that a link leads to. A folder's is all zeros."""
    if not entry.is_file():
        return (0, 0, 0, 0)
    status = entry.stat()
    # The inode's time gives away an edit that keeps the size and the modification time. But it also changes
    # whenever another environment links the file. For that, large files and headers are not read again.
    changed = status.st_ctime_ns if with_inode_time and status.st_size < LARGE else 0
    return (status.st_ino, status.st_size, status.st_mtime_ns, changed)


def _digest(path: str, stamp: Stamp) -> str:
    return file_digest(path, stamp) if any(stamp) else _NO_FILE


def _as_if_quick(stamps: Mapping[str, Stamp]) -> dict[str, Stamp]:
    """Return what a survey that is not thorough would have found in place of this one."""
    return {
        name: (inode, size, modified, 0)
        for name, (inode, size, modified, _) in stamps.items()
        if f"/{HEADERS}/" not in f"/{name}/"
    }


def _summary(stamps: dict[str, Stamp]) -> str:
    # This is quicker than JSON. Versions after 2 also note which objects are shared, which would vary.
    return hashlib.sha256(marshal.dumps(stamps, 2)).hexdigest()

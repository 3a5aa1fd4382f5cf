"""A copy of some files that can be put back, and of which nothing is left when the process ends."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_CHUNK_SIZE = 2**20


@dataclass(frozen=True)
class _SavedFile:
    """A saved file or link. Its content, or the link's target, is at these `offsets` of the storage."""

    status: os.stat_result
    offsets: range


class Backup:
    """The files, links and folders at some paths. A folder's content is saved only if it is among them."""

    def __init__(self, paths: Iterable[Path], storage: IO[bytes]) -> None:
        self._storage = storage
        self._folders: set[Path] = set()
        self._files: dict[Path, _SavedFile] = {}
        for path in paths:
            if path.is_dir():
                self._folders.add(path)
            else:
                self._files[path] = self._save(path)
        storage.flush()

    def restore(self, present: Iterable[Path]) -> None:
        """Put back what was changed or removed, and remove those of the `present` paths that are new."""
        new_paths = set(present) - self._folders - self._files.keys()
        # In this order a folder comes after all that is in it.
        for path in sorted(new_paths, reverse=True):
            if path.is_dir():
                with contextlib.suppress(OSError):
                    path.rmdir()
            else:
                path.unlink()
        for folder in self._folders:
            folder.mkdir(parents=True, exist_ok=True)
        for path, saved in self._files.items():
            if not _is_unchanged(path, saved.status):
                self._put_back(path, saved)

    def _save(self, path: Path) -> _SavedFile:
        status = path.lstat()
        start = self._storage.tell()
        if stat.S_ISLNK(status.st_mode):
            self._storage.write(os.readlink(bytes(path)))
        elif stat.S_ISREG(status.st_mode):
            with path.open("rb") as file:
                shutil.copyfileobj(file, self._storage)
        return _SavedFile(status, range(start, self._storage.tell()))

    def _put_back(self, path: Path, saved: _SavedFile) -> None:
        status = saved.status
        offsets = saved.offsets
        path.unlink(missing_ok=True)
        self._storage.seek(offsets.start)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self._storage.read(len(offsets)), path)
            return
        with path.open("wb") as file:
            for offset in offsets[::_CHUNK_SIZE]:
                file.write(self._storage.read(min(_CHUNK_SIZE, offsets.stop - offset)))
        with contextlib.suppress(OSError):
            os.chown(path, status.st_uid, status.st_gid)
        path.chmod(stat.S_IMODE(status.st_mode))
        # CI tells an earlier report from a new one by its time.
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_unchanged(path: Path, before: os.stat_result) -> bool:
    try:
        now = path.lstat()
    except FileNotFoundError:
        return False
    return (now.st_ino, now.st_size, now.st_mtime_ns) == (before.st_ino, before.st_size, before.st_mtime_ns)

"""What a team's files hold, in a form that is the same for every checkout of them."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from harness.system.git import git, is_in_a_repository

# Of the files that git cannot vouch for, this much is read, which takes a few seconds.
MOST_BYTES_READ = 2 * 2**30
_PLAIN_FILE_MODES = (b"100644", b"100755")
_SUBMODULE_MODE = b"160000"
# The letter that `git ls-files -v` gives a file, unless git was told not to look at it.
_WATCHED = b"H"


def fingerprints(root: Path, paths: Iterable[Path]) -> dict[str, str]:
    """Return a text for each of these files below `root`, which changes whenever its content does.

    A tracked file that is unchanged is not read, since git knows its hash. The others are read, the smallest
    first. What is then left, such as a data set, goes by the time of its inode, which no program can set
    back. So a new copy of that counts as changed.
    """
    statuses = {}
    for path in paths:
        with contextlib.suppress(OSError):
            statuses[path] = path.stat()
    git_hashes = _hashes_known_to_git(root)
    bytes_left = MOST_BYTES_READ
    fingerprints_by_name = {}
    for path in sorted(statuses, key=lambda path: statuses[path].st_size):
        status = statuses[path]
        content = git_hashes.get(path)
        if content is None and status.st_size <= bytes_left:
            bytes_left -= status.st_size
            content = _hash_as_git_would(path, status.st_size)
        if content is None:
            content = f"changed at {status.st_ctime_ns}"
        # The size tells a pointer of Git LFS from the file that it stands for.
        is_executable = bool(status.st_mode & stat.S_IXUSR)
        fingerprints_by_name[str(path.relative_to(root))] = f"{status.st_size} {is_executable} {content}"
    return fingerprints_by_name


def _hashes_known_to_git(root: Path) -> dict[Path, str]:
    """Return the hashes of the tracked files that are as git last recorded them."""
    if not is_in_a_repository(root):
        return {}
    modified = set(git(root, "-c", "core.trustctime=true", "ls-files", "-z", "--modified").split(b"\0"))
    hashes: dict[Path, str] = {}
    for entry in filter(None, git(root, "ls-files", "-z", "-v", "--stage").split(b"\0")):
        details, _, name = entry.partition(b"\t")
        state, mode, object_id, _ = details.split()
        path = root / os.fsdecode(name)
        if mode == _SUBMODULE_MODE and os.path.exists(path / ".git"):
            hashes |= _hashes_known_to_git(path)
        elif mode in _PLAIN_FILE_MODES and state == _WATCHED and name not in modified:
            hashes[path] = object_id.decode()
    return hashes


def _hash_as_git_would(path: Path, size: int) -> str | None:
    """Return the hash that git would give the file, so that committing it changes nothing."""
    header = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: header).hexdigest()
    except OSError:
        return None

"""The SHA-256 of a file's content. That of a large file is computed once, and kept in the cache."""

import contextlib
import hashlib
import os
from pathlib import Path

from harness.core.text import digest
from harness.system.cache import cache_folder
from harness.system.files import write_atomically

# Above any library's source files. TensorFlow's 24 larger files hold 70% of its bytes.
LARGE = 4 * 2**20


def file_digest(path: str | Path, stamp: object = None) -> str:
    """Return the file's SHA-256, in hexadecimal.

    `stamp` is a value that changes whenever the content does. By default, that is the time of the last
    change to the inode, which no program can set back.
    """
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if status.st_size < LARGE:
            return hashlib.sha256(file.read()).hexdigest()
        key = digest(status.st_dev, status.st_ino, status.st_size, stamp or status.st_ctime_ns)
        cache_file = cache_folder("results") / f"{key}.sha256"
        with contextlib.suppress(OSError):
            return cache_file.read_text("utf-8")
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(OSError):
        write_atomically(cache_file, sha256)
    return sha256

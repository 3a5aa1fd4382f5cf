"""Gives the running environment its bytecode, compiling each source once for all environments.

Cells cannot write to their environment, and without bytecode TensorFlow takes three times as long to import.
The store is keyed by content, since size and time stamp alone do not tell two releases of a module apart.

bytecode.py STORE WORKERS link|copy
"""

from __future__ import annotations

import binascii
import contextlib
import fcntl
import functools
import gc
import hashlib
import importlib.util
import marshal
import os
import re
import struct
import sys
import sysconfig
import warnings
from collections.abc import Iterator

# These folders and files hold much source that hardly a script imports. Python compiles what one does.
SELDOM_IMPORTED = {
    *("tests", "test", "kernel_tests", "test_ops.py"),
    *("include", "distutils", "f2py", "wheel", "_validate_pyproject", "inflect", "clang", "pasta"),
    *("lexers", "werkzeug", "markdown", "html5lib", "bleach", "uts46data.py"),
    "__pycache__",
}
# A library's folder of such a name is its support for that framework, which may not be installed.
FRAMEWORKS = {"tensorflow", "jax", "torch", "openvino", "mxnet"}
# The flags in the header of a .pyc file, and that header's size (PEP 552).
CHECK_BY_TIME = 0
CHECK_BY_HASH = 3
HEADER_SIZE = 16
RECORDED_DIGEST = re.compile(r"\.py,sha256=([\w-]{43}),", re.ASCII)
FROM_URL_SAFE = str.maketrans("-_", "+/")
LEAST_FILES_PER_WORKER = 32


class SourceFile:
    """A module of the environment, with what identifies its bytecode in the store."""

    def __init__(self, folder: str, file: os.DirEntry[str], recorded_digest: str | None) -> None:
        self.path = file.path
        self.status = file.stat()
        self.compiled_path = f"{folder}/__pycache__/{file.name[:-3]}.{sys.implementation.cache_tag}.pyc"
        self.digest = recorded_digest or hashlib.sha256(read(self.path)).hexdigest()
        # A time stamp is quicker for Python to check than a hash, but only a linked file has the same one in
        # every environment.
        self.is_linked = self.status.st_nlink > 1

    def path_in_store(self, store_folder: str) -> str:
        """Return where the store keeps this file's bytecode.

        A RECORD's wrong digest finds no wrong code: the name is of this very file, or Python checks.
        """
        path = f"{store_folder}/{self.digest[:2]}/{self.digest}"
        if self.is_linked:
            return f"{path}.{self.status.st_ino:x}.{self.status.st_mtime_ns:x}"
        return path

    def header(self, text: bytes) -> bytes:
        """Return the start of the .pyc file, by which Python checks that it fits the source."""
        if self.is_linked:
            check = struct.pack("<3I", CHECK_BY_TIME, int(self.status.st_mtime) % 2**32, self.status.st_size)
        else:
            check = struct.pack("<I", CHECK_BY_HASH) + importlib.util.source_hash(text)
        return importlib.util.MAGIC_NUMBER + check


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def create(path: str, content: bytes) -> None:
    """Write a new file. Never write into one that is there, which may be a link into uv's cache."""
    with open(path, "xb") as file:
        file.write(content)


def recorded_digests(root: str) -> dict[str, str]:
    """Return the SHA-256 of each module by its path, as the packages' RECORD files have it."""
    digests = {}
    for name in os.listdir(root):
        if not name.endswith(".dist-info") or not os.path.isfile(f"{root}/{name}/RECORD"):
            continue
        record = read(f"{root}/{name}/RECORD").decode(errors="replace")
        for match in RECORDED_DIGEST.finditer(record):
            line_start = record.rfind("\n", 0, match.start()) + 1
            module = record[line_start : match.start()]
            digest = binascii.a2b_base64(match[1].translate(FROM_URL_SAFE) + "=")
            digests[f"{root}/{module}.py"] = digest.hex()
    return digests


def find_sources(folder: str, digests: dict[str, str], left_out: set[str]) -> Iterator[SourceFile]:
    """Yield the modules below a folder, and give each folder that has any its __pycache__."""
    entries = [entry for entry in os.scandir(folder) if entry.name not in left_out]
    files = [
        entry
        for entry in entries
        if entry.name.endswith(".py") and not entry.name.endswith("_test.py") and entry.is_file()
    ]
    if files:
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{folder}/__pycache__")
    for file in files:
        yield SourceFile(folder, file, digests.get(file.path))
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from find_sources(entry.path, digests, left_out)


class BytecodeStore:
    """The bytecode of all environments, in a bucket for each first two digits of a digest."""

    def __init__(self, folder: str, *, makes_links: bool) -> None:
        self.folder = folder
        self._makes_links = makes_links
        self._names_in_bucket = functools.lru_cache(None)(self._list_bucket)

    def hand_out(self, source: SourceFile) -> bool:
        """Give the source its stored bytecode, and return whether the store had any."""
        try:
            self._link_or_copy(source.path_in_store(self.folder), source.compiled_path)
        except FileNotFoundError:
            return False
        except FileExistsError:
            # The package came with its own.
            pass
        return True

    def provide(self, source: SourceFile) -> None:
        """Give the source its bytecode, which is compiled and stored if need be."""
        if self.hand_out(source):
            return
        text = read(source.path)
        source.digest = hashlib.sha256(text).hexdigest()
        try:
            code = self._code_of_equal_source(source.digest)
            if not code:
                code = marshal.dumps(compile(text, source.path, "exec", dont_inherit=True))
        except (SyntaxError, ValueError, RecursionError):
            # Packages ship templates and modules for other Pythons.
            return
        # The store may have it by now, or be tidied by another run.
        with contextlib.suppress(FileExistsError, FileNotFoundError):
            create(source.compiled_path, source.header(text) + code)
            self._link_or_copy(source.compiled_path, source.path_in_store(self.folder))

    def _link_or_copy(self, original: str, destination: str) -> None:
        if self._makes_links:
            try:
                os.link(original, destination)
                return
            except (FileExistsError, FileNotFoundError):
                raise
            except OSError:
                # There are too many links to one file, or the file system has no links.
                pass
        draft = f"{destination}.{os.urandom(4).hex()}.draft"
        create(draft, read(original))
        os.replace(draft, destination)

    def _code_of_equal_source(self, digest: str) -> bytes | None:
        """Return the stored code of another file with this digest.

        Most modules are the same in the next release of their package.
        """
        bucket = digest[:2]
        name = self._names_in_bucket(bucket).get(digest)
        if not name:
            return None
        try:
            return read(f"{self.folder}/{bucket}/{name}")[HEADER_SIZE:]
        except FileNotFoundError:
            return None

    def _list_bucket(self, bucket: str) -> dict[str, str]:
        """Return the names of a bucket's files by their digests."""
        os.makedirs(f"{self.folder}/{bucket}", exist_ok=True)
        return {name[:64]: name for name in os.listdir(f"{self.folder}/{bucket}") if "draft" not in name}


def fork_workers(worker_count: int) -> int:
    """Fork until there are this many processes, and return each one's own number. The parent's is 0."""
    for number in range(1, worker_count):
        if os.fork() == 0:
            return number
    return 0


def provide_in_parallel(store: BytecodeStore, missing: list[SourceFile], most_workers: int) -> None:
    # Sorted by size, each worker's share takes about as long.
    missing = sorted(missing, key=lambda source: source.status.st_size)
    worker_count = max(1, min(most_workers, len(missing) // LEAST_FILES_PER_WORKER))
    worker_number = fork_workers(worker_count)
    for source in missing[worker_number::worker_count]:
        store.provide(source)
    if worker_number != 0:
        os._exit(0)
    exit_statuses = [os.wait()[1] for _ in range(1, worker_count)]
    if any(exit_statuses):
        sys.exit(1)


def main(store_root: str, most_workers: str, sharing: str) -> None:
    warnings.simplefilter("ignore")
    gc.disable()
    store = BytecodeStore(f"{store_root}/{importlib.util.MAGIC_NUMBER.hex()}", makes_links=sharing == "link")
    root = sysconfig.get_paths()["purelib"]
    left_out = SELDOM_IMPORTED | FRAMEWORKS.difference(os.listdir(root))
    sources = find_sources(root, recorded_digests(root), left_out)
    missing = [source for source in sources if not store.hand_out(source)]
    if missing:
        # One environment at a time, so that the next finds what they have in common.
        os.makedirs(store.folder, exist_ok=True)
        lock = os.open(f"{store.folder}.lock", os.O_WRONLY | os.O_CREAT, 0o666)
        fcntl.flock(lock, fcntl.LOCK_EX)
        provide_in_parallel(store, missing, int(most_workers))


if __name__ == "__main__":
    main(*sys.argv[1:4])

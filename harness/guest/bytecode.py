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

# What holds much source that hardly a script imports. Python compiles what one does.
SELDOM_IMPORTED = {
    *("tests", "test", "kernel_tests", "test_ops.py"),
    *("include", "distutils", "f2py", "wheel", "_validate_pyproject", "inflect", "clang", "pasta"),
    *("lexers", "werkzeug", "markdown", "html5lib", "bleach", "uts46data.py"),
    "__pycache__",
}
# A library's folder of such a name is its support for that framework, which may not be installed.
FRAMEWORKS = {"tensorflow", "jax", "torch", "openvino", "mxnet"}
# PEP 552.
BY_TIME, BY_CHECKED_HASH, HEADER_SIZE = 0, 3, 16
RECORDED = re.compile(r"\.py,sha256=([\w-]{43}),", re.ASCII)
FROM_URL_SAFE = str.maketrans("-_", "+/")
WORTH_A_WORKER = 32


class SourceFile:
    def __init__(self, folder: str, file: os.DirEntry[str], recorded: str | None) -> None:
        self.path, self.status = file.path, file.stat()
        self.compiled = f"{folder}/__pycache__/{file.name[:-3]}.{sys.implementation.cache_tag}.pyc"
        self.digest = recorded or hashlib.sha256(read(self.path)).hexdigest()
        # A time stamp is quicker for Python to check than a hash, but only a linked file has the same one in
        # every environment.
        self.is_linked = self.status.st_nlink > 1

    def entry(self, store: str) -> str:
        """A RECORD's wrong digest finds no wrong code: the name is of this very file, or Python checks."""
        identity = f".{self.status.st_ino:x}.{self.status.st_mtime_ns:x}" if self.is_linked else ""
        return f"{store}/{self.digest[:2]}/{self.digest}{identity}"

    def header(self, text: bytes) -> bytes:
        if self.is_linked:
            check = struct.pack("<3I", BY_TIME, int(self.status.st_mtime) % 2**32, self.status.st_size)
        else:
            check = struct.pack("<I", BY_CHECKED_HASH) + importlib.util.source_hash(text)
        return importlib.util.MAGIC_NUMBER + check


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def create(path: str, content: bytes) -> None:
    """Never into a file that is there, which may be a link into uv's cache."""
    with open(path, "xb") as file:
        file.write(content)


def recorded_digests(root: str) -> dict[str, str]:
    digests = {}
    for name in os.listdir(root):
        if name.endswith(".dist-info") and os.path.isfile(f"{root}/{name}/RECORD"):
            record = read(f"{root}/{name}/RECORD").decode(errors="replace")
            for found in RECORDED.finditer(record):
                module = record[record.rfind("\n", 0, found.start()) + 1 : found.start()]
                digests[f"{root}/{module}.py"] = binascii.a2b_base64(
                    found[1].translate(FROM_URL_SAFE) + "="
                ).hex()
    return digests


def sources(folder: str, recorded: dict[str, str], left_out: set[str]) -> Iterator[SourceFile]:
    """Each folder that has any gets its __pycache__."""
    entries = [one for one in os.scandir(folder) if one.name not in left_out]
    files = [
        one
        for one in entries
        if one.name.endswith(".py") and not one.name.endswith("_test.py") and one.is_file()
    ]
    if files:
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{folder}/__pycache__")
    for file in files:
        yield SourceFile(folder, file, recorded.get(file.path))
    for one in entries:
        if one.is_dir(follow_symlinks=False):
            yield from sources(one.path, recorded, left_out)


class Store:
    def __init__(self, folder: str, links: bool) -> None:
        self.folder, self.links = folder, links
        self.bucket = functools.lru_cache(None)(self.list_bucket)

    def hand_out(self, source: SourceFile) -> bool:
        """False where the store has nothing for it."""
        try:
            self.share(source.entry(self.folder), source.compiled)
        except FileNotFoundError:
            return False
        except FileExistsError:
            # The package came with its own.
            pass
        return True

    def share(self, whole: str, name: str) -> None:
        if self.links:
            try:
                os.link(whole, name)
                return
            except (FileExistsError, FileNotFoundError):
                raise
            except OSError:
                # Too many links to one file, or a file system without links.
                pass
        draft = f"{name}.{os.urandom(4).hex()}.draft"
        create(draft, read(whole))
        os.replace(draft, name)

    def provide(self, source: SourceFile) -> None:
        if self.hand_out(source):
            return
        text = read(source.path)
        source.digest = hashlib.sha256(text).hexdigest()
        try:
            code = self.earlier_code(source.digest) or marshal.dumps(
                compile(text, source.path, "exec", dont_inherit=True)
            )
        except (SyntaxError, ValueError, RecursionError):
            # Packages ship templates and modules for other Pythons.
            return
        # The store may have it by now, or be tidied by another run.
        with contextlib.suppress(FileExistsError, FileNotFoundError):
            create(source.compiled, source.header(text) + code)
            self.share(source.compiled, source.entry(self.folder))

    def earlier_code(self, digest: str) -> bytes | None:
        """Most modules are the same in the next release of their package."""
        name = self.bucket(digest[:2]).get(digest)
        try:
            return read(f"{self.folder}/{digest[:2]}/{name}")[HEADER_SIZE:] if name else None
        except FileNotFoundError:
            return None

    def list_bucket(self, bucket: str) -> dict[str, str]:
        os.makedirs(f"{self.folder}/{bucket}", exist_ok=True)
        return {name[:64]: name for name in os.listdir(f"{self.folder}/{bucket}") if "draft" not in name}


def provide_in_parallel(store: Store, missing: list[SourceFile], most_workers: int) -> None:
    missing = sorted(missing, key=lambda source: source.status.st_size)
    count = max(1, min(most_workers, len(missing) // WORTH_A_WORKER))
    number = next((number for number in range(1, count) if os.fork() == 0), 0)
    for source in missing[number::count]:
        store.provide(source)
    if number:
        os._exit(0)
    failures = [os.wait()[1] for _ in range(1, count)]
    if any(failures):
        sys.exit(1)


def main(store: Store, most_workers: int) -> None:
    warnings.simplefilter("ignore")
    gc.disable()
    root = sysconfig.get_paths()["purelib"]
    found = sources(root, recorded_digests(root), SELDOM_IMPORTED | FRAMEWORKS.difference(os.listdir(root)))
    missing = [source for source in found if not store.hand_out(source)]
    if missing:
        # One environment at a time, so that the next finds what they have in common.
        os.makedirs(store.folder, exist_ok=True)
        fcntl.flock(os.open(f"{store.folder}.lock", os.O_WRONLY | os.O_CREAT, 0o666), fcntl.LOCK_EX)
        provide_in_parallel(store, missing, most_workers)


if __name__ == "__main__":
    main(Store(f"{sys.argv[1]}/{importlib.util.MAGIC_NUMBER.hex()}", sys.argv[3] == "link"), int(sys.argv[2]))

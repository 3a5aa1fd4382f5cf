"""Gives the running environment its bytecode, compiling each source once for all environments.

Cells cannot write to their environment, and without bytecode TensorFlow takes three times as long to import.
The files are hash-based and checked: size and time stamp alone do not tell two releases of a module apart.

bytecode.py STORE WORKERS link|copy
"""

from __future__ import annotations

import base64
import contextlib
import fcntl
import gc
import glob
import hashlib
import importlib.util
import marshal
import os
import re
import shutil
import sys
import sysconfig
import warnings
from collections.abc import Iterator

# Folders that hold much source and that hardly a script imports from. Python compiles what one does.
SELDOM_IMPORTED = {
    "tests",
    "include",
    "lexers",
    "distutils",
    "f2py",
    "werkzeug",
    "markdown",
    "__pycache__",
}
CHECKED_HASH = (3).to_bytes(4, "little")
RECORDED = re.compile(r"^(.*\.py),sha256=([\w-]{43}),", re.MULTILINE)


def sources() -> Iterator[tuple[str, str]]:
    """Each with its digest. A wrong one in a RECORD does no harm, since Python checks the hash itself."""
    root, recorded = sysconfig.get_paths()["purelib"], {}
    for record in glob.glob(f"{glob.escape(root)}/*.dist-info/RECORD"):
        with open(record, encoding="utf-8", errors="replace") as lines:
            recorded.update({f"{root}/{name}": digest for name, digest in RECORDED.findall(lines.read())})
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in SELDOM_IMPORTED]
        for path in (
            f"{folder}/{name}" for name in files if name.endswith(".py") and not name.endswith("_test.py")
        ):
            if path in recorded:
                yield path, base64.urlsafe_b64decode(recorded[path] + "=").hex()
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    yield path, hashlib.sha256(file.read()).hexdigest()


def compile_into(shared: str, source: str) -> None:
    with open(source, "rb", buffering=0) as file:
        text = file.read()
    try:
        code = marshal.dumps(compile(text, source, "exec", dont_inherit=True))
    except (SyntaxError, ValueError, RecursionError):
        # Packages ship templates and modules for other Pythons.
        return
    with open(shared + ".draft", "wb") as draft:
        draft.write(importlib.util.MAGIC_NUMBER + CHECKED_HASH + importlib.util.source_hash(text) + code)
    os.replace(draft.name, shared)


def compile_missing(buckets: dict[str, list[tuple[str, str]]]) -> None:
    """Each worker, of this environment or another, takes the buckets that no other is busy with."""
    for patience in (fcntl.LOCK_NB, 0):
        for bucket, files in list(buckets.items()):
            handle = os.open(bucket, os.O_RDONLY)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | patience)
                for source, shared in files:
                    if not os.path.exists(shared):
                        compile_into(shared, source)
                del buckets[bucket]
            except BlockingIOError:
                pass
            finally:
                os.close(handle)


def hand_out(source: str, shared: str, link: bool) -> None:
    folder, name = os.path.split(source)
    own = f"{folder}/__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc"
    try:
        (os.link if link else shutil.copyfile)(shared, own)
    except (FileExistsError, FileNotFoundError):
        pass
    except OSError:
        # Too many links to one file, or a file system without links.
        shutil.copyfile(shared, own)


def main(store: str, workers: int, link: bool) -> None:
    warnings.simplefilter("ignore")
    gc.disable()
    files = [(source, f"{store}/{digest[:2]}/{digest}") for source, digest in sources()]
    buckets: dict[str, list[tuple[str, str]]] = {}
    for source, shared in files:
        if not os.path.exists(shared):
            buckets.setdefault(os.path.dirname(shared), []).append((source, shared))
    for bucket in buckets:
        os.makedirs(bucket, exist_ok=True)
    for _ in range(workers - 1 if len(buckets) > 64 else 0):
        if os.fork() == 0:
            try:
                compile_missing(buckets)
            finally:
                os._exit(0)
    compile_missing(buckets)
    for folder in {os.path.dirname(source) for source, _ in files}:
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{folder}/__pycache__")
    for source, shared in files:
        hand_out(source, shared, link)


if __name__ == "__main__":
    main(f"{sys.argv[1]}/{importlib.util.MAGIC_NUMBER.hex()}", int(sys.argv[2]), sys.argv[3] == "link")

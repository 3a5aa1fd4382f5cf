"""Gives the running environment its bytecode, compiling each source once for all environments.

Cells cannot write to their environment, and without bytecode TensorFlow takes three times as long to import.
The files are hash-based and checked: size and time stamp alone do not tell two releases of a module apart.

bytecode.py STORE
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import py_compile
import shutil
import sys
import sysconfig
import warnings
from pathlib import Path


def share(source: str, store: Path) -> None:
    digest = hashlib.sha256(Path(source).read_bytes()).hexdigest()
    shared = store / digest[:2] / digest
    if not shared.exists():
        mode = py_compile.PycInvalidationMode.CHECKED_HASH
        py_compile.compile(source, str(shared), doraise=True, invalidation_mode=mode)
    own = importlib.util.cache_from_source(source)
    os.makedirs(os.path.dirname(own), exist_ok=True)
    try:
        os.link(shared, own)
    except FileExistsError:
        pass
    except OSError:
        # Too many links to one file, or a file system without links.
        shutil.copyfile(shared, own)


def main(store: Path) -> None:
    warnings.simplefilter("ignore")
    for folder, subfolders, files in os.walk(sysconfig.get_paths()["purelib"]):
        subfolders[:] = [name for name in subfolders if name not in ("tests", "include", "__pycache__")]
        for name in files:
            if name.endswith(".py"):
                # Packages ship templates and modules for other Pythons.
                with contextlib.suppress(py_compile.PyCompileError, FileExistsError, FileNotFoundError):
                    share(os.path.join(folder, name), store / importlib.util.MAGIC_NUMBER.hex())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

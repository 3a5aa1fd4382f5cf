"""Compiles the packages of guest/ once for each Python, since every job gets a new copy of them."""

import contextlib
import io
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from harness import guest
from harness.core.errors import SetupError
from harness.core.text import digest
from harness.system.archives import ARCHIVE_ERRORS
from harness.system.cache import cache_folder
from harness.system.files import write_atomically
from harness.system.threads import Once
from harness.system.tools import run_tool

# Python checks such bytecode against its source, and so never runs that of another.
_COMPILE = ["-I", "-S", "-B", "-m", "compileall", "-q", "--invalidation-mode=checked-hash", "."]
_WITHOUT_BYTECODE = shutil.ignore_patterns("__pycache__")
# The compiled files of a package, by their paths in it.
_Bytecode = dict[str, bytes]
_known: Once[_Bytecode] = Once()


def copy_folder(source: Path, copy: Path, python: Path) -> None:
    """Copy a folder among a job's inputs. One of guest/ gets its bytecode for the job's Python."""
    if not source.is_relative_to(guest.PACKAGE):
        shutil.copytree(source, copy)
        return
    shutil.copytree(source, copy, ignore=_WITHOUT_BYTECODE)
    interpreter = os.path.realpath(python)
    bytecode = _known.get((source, interpreter), lambda: _bytecode_of(source, Path(interpreter)))
    for name, content in bytecode.items():
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_bytes(content)


def _bytecode_of(package: Path, python: Path) -> _Bytecode:
    """Return the package's bytecode from the cache, or compile it. Without any, a job is only slower."""
    try:
        sources = [(str(path), path.read_text("utf-8")) for path in sorted(package.rglob("*.py"))]
        key = digest(sources, str(python), python.stat().st_mtime_ns)
        # At this depth it goes with the other bytecode that no environment links to.
        stored = cache_folder("bytecode") / "guest" / package.name / f"{key}.zip"
        # An archive has a checksum for each file.
        with contextlib.suppress(OSError, *ARCHIVE_ERRORS), zipfile.ZipFile(stored) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
        bytecode = _compiled(package, python)
        write_atomically(stored, _zipped(bytecode))
    except (OSError, SetupError):
        return {}
    return bytecode


def _compiled(package: Path, python: Path) -> _Bytecode:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(package, Path(scratch, package.name), ignore=_WITHOUT_BYTECODE))
        run_tool("compile bytecode", [python, *_COMPILE], copy, {})
        return {str(path.relative_to(copy)): path.read_bytes() for path in copy.rglob("*.pyc")}


def _zipped(bytecode: _Bytecode) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, code in bytecode.items():
            archive.writestr(name, code)
    return content.getvalue()

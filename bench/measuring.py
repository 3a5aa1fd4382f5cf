"""Timing a command, and weighing it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.resolve.settings import read_settings
from harness.system.cache import cache_root

ROOT = Path(__file__).resolve().parent.parent
REPRO, TOX = (str(Path(sys.executable).with_name(name)) for name in ("repro", "tox"))
# A child starts with its parent's peak memory, so the command gets a parent that is small.
WEIGHER = """\
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured:
    """`megabytes` is the peak of the largest process."""

    seconds: float
    megabytes: float
    output: str


def measure(
    *command: str | Path, folder: Path, variables: Mapping[str, str] = {}, exits: tuple[int, ...] = (0,)
) -> Measured:
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    # Or what the last step wrote or deleted would go to disk in this one's time.
    os.sync()
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", WEIGHER, *command],
        cwd=folder,
        env={**inherited, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    seconds = time.monotonic() - started
    if done.returncode not in exits:
        raise SystemExit(f"{done.stdout}\n{' '.join(map(str, command))} exited {done.returncode}")
    output, _, kilobytes = done.stdout.rpartition("\n")
    return Measured(seconds, int(kilobytes) / 1024, output)


def set_aside(scratch: Path, *folders: Path) -> None:
    """Deleting 70,000 files would slow the file system for whichever tool is timed next."""
    for folder in filter(Path.exists, folders):
        folder.rename(tempfile.mkdtemp(prefix="used-", dir=scratch))


def disk_use(*folders: Path) -> int:
    """A file that is linked from several places counts once."""
    files = (path.lstat() for folder in folders for path in folder.rglob("*"))
    return sum({one.st_ino: one.st_blocks * 512 for one in files}.values())


def index_for_tox() -> dict[str, str]:
    """The harness follows pip's index where uv names none, and tox-uv has to be told."""
    default = read_settings(ROOT).default
    return {"UV_DEFAULT_INDEX": default} if default else {}


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Beside the cache, so that environments link to uv's files as they do there."""
    cache_root().parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="bench-", dir=cache_root().parent)

"""Measures a command's time and memory, and looks after the benchmarks' folders."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.resolve.settings import read_settings
from harness.system.cache import cache_root

ROOT = Path(__file__).resolve().parent.parent
REPRO = str(Path(sys.executable).with_name("repro"))
TOX = str(Path(sys.executable).with_name("tox"))
UV = str(Path(sys.executable).with_name("uv"))
# A child starts with its parent's peak memory, so the command gets a parent that is small.
PRINT_PEAK_MEMORY = """\
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    # The peak of the largest process.
    megabytes: float
    output: str
    # When each line of the output came, in seconds from the start.
    line_seconds: Sequence[float]

    def seconds_until(self, start: str) -> float:
        """Return when the first line that begins with these words was printed."""
        lines = zip(self.output.split("\n"), self.line_seconds, strict=False)
        return next(seconds for line, seconds in lines if line.startswith(start))


def measure(
    *command: str | Path,
    folder: Path,
    variables: Mapping[str, str] = {},
    exits: tuple[int, ...] = (0,),
    interrupt_at: str | None = None,
) -> Measurement:
    """Run a command, and return its time, memory and output. Stop on an exit code that is not in `exits`.

    The command gets a Ctrl-C when it prints a line that starts with `interrupt_at`.
    """
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    # Or what the last step wrote or deleted would go to disk in this one's time.
    os.sync()
    started = time.monotonic()
    lines = []
    line_seconds = []
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", PRINT_PEAK_MEMORY, *command],
        cwd=folder,
        env={**inherited, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            line_seconds.append(time.monotonic() - started)
            if interrupt_at and line.startswith(interrupt_at):
                for child in psutil.Process(process.pid).children():
                    child.send_signal(signal.SIGINT)
    seconds = time.monotonic() - started
    printed = "".join(lines)
    if process.returncode not in exits:
        raise SystemExit(f"{printed}\n{' '.join(map(str, command))} exited {process.returncode}")
    output, _, kilobytes = printed.rpartition("\n")
    return Measurement(seconds, int(kilobytes) / 1024, output, line_seconds)


def medians(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the median of each figure over the rounds."""
    return {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}


def print_rows(rows: Mapping[str, str]) -> None:
    for name, figure in rows.items():
        print(f"{name:40}{figure}")


def set_aside(scratch: Path, *folders: Path) -> None:
    """Move folders out of the way.

    Deleting 70,000 files would slow the file system for whichever tool is timed next.
    """
    for folder in filter(Path.exists, folders):
        folder.rename(tempfile.mkdtemp(prefix="used-", dir=scratch))


def disk_use(*folders: Path) -> int:
    """Return the bytes that the folders take. A file that is linked from several places counts once."""
    bytes_by_inode = {}
    for folder in folders:
        for path in folder.rglob("*"):
            status = path.lstat()
            bytes_by_inode[status.st_ino] = status.st_blocks * 512
    return sum(bytes_by_inode.values())


def index_for_tox() -> dict[str, str]:
    """Return the variables that give tox-uv the harness's index, which is pip's where uv names none."""
    default = read_settings(ROOT, ROOT).default
    return {"UV_DEFAULT_INDEX": default} if default else {}


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Return a temporary folder beside the cache, where environments can link to uv's files as usual."""
    cache_root().parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="bench-", dir=cache_root().parent)

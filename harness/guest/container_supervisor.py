"""The parent of a script in a container: tells a signal from an exit code, and a kill for memory from both.

container_supervisor.py REPORT TIMEOUT COMMAND...

It stops when standard input closes, which the engine does when the harness goes away.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

# The archive of what the script changed in its view, if it has one.
CHANGES_ARCHIVE = "changes.tar"
POLL_SECONDS = 0.2


def cgroup_number(pattern: str, *names: str) -> int:
    """Read a number from the first of these files that there is: cgroups v2 and v1 name them differently."""
    for name in names:
        with contextlib.suppress(OSError):
            match = re.search(pattern, Path("/sys/fs/cgroup", name).read_text("utf-8"), re.MULTILINE)
            return int(match.group(1)) if match else 0
    return 0


def stop_with_harness() -> None:
    """Wait until standard input closes, and then end the process."""
    os.read(0, 1)
    os._exit(1)


def stamps_in(view: Path) -> dict[str, object]:
    """Return a value for each path in the view, which differs once the path has changed."""
    stamps: dict[str, object] = {}
    for parent, folders, files in os.walk(view):
        for name in folders + files:
            path = Path(parent, name)
            relative_path = str(path.relative_to(view))
            with contextlib.suppress(OSError):
                status = path.lstat()
                if not path.is_symlink() and path.is_dir():
                    stamps[relative_path] = "folder"
                elif path.is_symlink() or path.is_file():
                    stamps[relative_path] = (status.st_size, status.st_mtime_ns, status.st_mode)
    return stamps


def pack_changes(view: Path, before: dict[str, object], archive_path: Path) -> None:
    """Archive the new and changed paths. A header lists the old ones that are changed or gone."""
    import tarfile

    after = stamps_in(view)
    headers = {"outdated": json.dumps([name for name in before if after.get(name) != before[name]])}
    with tarfile.open(archive_path, "w", format=tarfile.PAX_FORMAT, pax_headers=headers) as archive:
        for name in after:
            if after[name] != before.get(name):
                with contextlib.suppress(OSError):
                    archive.add(view / name, name, recursive=False)
        # An archive with nothing but headers cannot be read.
        archive.add(view / "home", "home", recursive=False)


def supervise(command: list[str], timeout: float) -> dict[str, object]:
    """Run the command until it ends or passes a limit, and return how it ended."""
    start_time = time.monotonic()
    peak_memory = 0
    limit = None
    script = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, start_new_session=True
    )
    while script.returncode is None and limit is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            script.wait(POLL_SECONDS)
        memory = cgroup_number(r"^(\d+)", "memory.current", "memory/memory.usage_in_bytes")
        peak_memory = max(peak_memory, memory)
        # The engine's own flag misses a kill of any process but the first.
        if cgroup_number(r"^oom_kill (\d+)", "memory.events", "memory/memory.oom_control"):
            limit = "memory"
        elif script.returncode is None and time.monotonic() - start_time > timeout:
            limit = "time"
    # A script that still runs is killed with the container.
    code = -9 if script.returncode is None else script.returncode
    return {
        "code": code,
        "limit": limit,
        "seconds": time.monotonic() - start_time,
        "peak_memory": peak_memory,
    }


def main(report: Path, timeout: float, command: list[str]) -> None:
    threading.Thread(target=stop_with_harness, daemon=True).start()
    view = report.with_name("view")
    before = stamps_in(view)
    ending = supervise(command, timeout)
    if view.exists():
        pack_changes(view, before, report.with_name(CHANGES_ARCHIVE))
    report.write_text(json.dumps(ending), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])

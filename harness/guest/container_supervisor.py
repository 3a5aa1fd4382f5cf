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

# What the script changed in its view, if it has one.
CHANGES = "changes.tar"


def cgroup_number(pattern: str, *names: str) -> int:
    """From the first of these files that there is: cgroups v2 and v1 name them differently."""
    for name in names:
        with contextlib.suppress(OSError):
            found = re.search(pattern, Path("/sys/fs/cgroup", name).read_text("utf-8"), re.MULTILINE)
            return int(found.group(1)) if found else 0
    return 0


def stop_with_harness() -> None:
    os.read(0, 1)
    os._exit(1)


def stamps(view: Path) -> dict[str, object]:
    found: dict[str, object] = {}
    for parent, folders, files in os.walk(view):
        for path in (Path(parent, name) for name in folders + files):
            with contextlib.suppress(OSError):
                status = path.lstat()
                if not path.is_symlink() and path.is_dir():
                    found[str(path.relative_to(view))] = "folder"
                elif path.is_symlink() or path.is_file():
                    found[str(path.relative_to(view))] = status.st_size, status.st_mtime_ns, status.st_mode
    return found


def pack_changes(view: Path, before: dict[str, object], archive: Path) -> None:
    import tarfile

    after = stamps(view)
    outdated = {"outdated": json.dumps([name for name in before if after.get(name) != before[name]])}
    with tarfile.open(archive, "w", format=tarfile.PAX_FORMAT, pax_headers=outdated) as changes:
        for name in after:
            if after[name] != before.get(name):
                with contextlib.suppress(OSError):
                    changes.add(view / name, name, recursive=False)
        # An archive with nothing but headers cannot be read.
        changes.add(view / "home", "home", recursive=False)


def main(report: Path, timeout: float, command: list[str]) -> None:
    threading.Thread(target=stop_with_harness, daemon=True).start()
    view = report.with_name("view")
    before = stamps(view)
    started, peak, limit = time.monotonic(), 0, None
    script = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, start_new_session=True
    )
    while script.returncode is None and limit is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            script.wait(0.2)
        peak = max(peak, cgroup_number(r"^(\d+)", "memory.current", "memory/memory.usage_in_bytes"))
        # The engine's own flag misses a kill of any process but the first.
        if cgroup_number(r"^oom_kill (\d+)", "memory.events", "memory/memory.oom_control"):
            limit = "memory"
        elif script.returncode is None and time.monotonic() - started > timeout:
            limit = "time"
    code = -9 if script.returncode is None else script.returncode
    ending = {"code": code, "limit": limit, "seconds": time.monotonic() - started, "peak_memory": peak}
    if view.exists():
        pack_changes(view, before, report.with_name(CHANGES))
    report.write_text(json.dumps(ending), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])

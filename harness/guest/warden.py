"""The parent of a script in a container: tells a signal from an exit code, and a kill for memory from both.

warden.py REPORT TIMEOUT COMMAND...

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


def cgroup_number(pattern: str, *names: str) -> int:
    """From the first of these files that there is: cgroups v2 and v1 name them differently."""
    for name in names:
        with contextlib.suppress(OSError):
            found = re.search(pattern, Path("/sys/fs/cgroup", name).read_text(), re.MULTILINE)
            return int(found.group(1)) if found else 0
    return 0


def stop_with_harness() -> None:
    os.read(0, 1)
    os._exit(1)


def main(report: Path, timeout: float, command: list[str]) -> None:
    threading.Thread(target=stop_with_harness, daemon=True).start()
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
    report.write_text(json.dumps(ending))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])

"""A process and its descendants, seen from outside."""

import contextlib
import re
import time
from pathlib import Path

import psutil

POLLS_PER_SEARCH = 5


class ProcessTree:
    """The processes below one root, whose memory is measured together.

    In a tree that `is_forked`, the root and its child only supervise. They hold the very pages that the
    script started with, so they are not measured.
    """

    def __init__(self, root: int, *, is_forked: bool = False) -> None:
        self._is_forked = is_forked
        self._root = psutil.Process(root)
        self._processes = {self._root}
        self._polls = 0
        self._cpu_seconds = 0.0
        self._last_work = time.monotonic()
        self.peak_memory = 0

    def exceeds(self, memory_limit: float) -> bool:
        """Measure the processes' memory, note its peak, and return whether it is over the limit."""
        # Finding new processes reads all of the machine's, so it is done less often than weighing them.
        if self._polls % POLLS_PER_SEARCH == 0:
            with contextlib.suppress(psutil.Error):
                self._processes.update(self._root.children(recursive=True))
            self._processes = {process for process in self._processes if process.is_running()}
        self._polls += 1
        # Resident sizes are cheap but count shared pages once a process, so they only rule a breach out.
        used = self._memory_used(exact=False)
        if used > memory_limit:
            used = self._memory_used(exact=True)
        self.peak_memory = max(self.peak_memory, used)
        return used > memory_limit

    def idle_seconds(self) -> float:
        """Return for how long the calls of this have found that the known processes used no CPU."""
        cpu_seconds = 0.0
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                cpu_seconds += times.user + times.system + times.children_user + times.children_system
        if cpu_seconds != self._cpu_seconds:
            self._cpu_seconds = cpu_seconds
            self._last_work = time.monotonic()
        return time.monotonic() - self._last_work

    def kill(self) -> None:
        """Kill the known processes, in case the supervisor died or, outside Linux, cannot adopt orphans."""
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _memory_used(self, *, exact: bool) -> int:
        total = 0
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                if self._is_forked and self._root.pid in (process.pid, process.ppid()):
                    continue
                size = process.memory_info().rss
                if exact:
                    with contextlib.suppress(psutil.AccessDenied):
                        size = getattr(process.memory_full_info(), "pss", size)
                total += size
        return total


def kernel_memory_kills() -> int:
    """Return how many processes the kernel has killed for memory since boot."""
    try:
        match = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text("utf-8"), re.MULTILINE)
    except OSError:
        return 0
    return int(match[1]) if match else 0

"""A process and its descendants, seen from outside."""

import contextlib
import re
from pathlib import Path

import psutil

POLLS_PER_SEARCH = 5


class ProcessTree:
    """The processes below one root, whose memory is measured together."""

    def __init__(self, root: int) -> None:
        self._root = psutil.Process(root)
        self._processes = {self._root}
        self._polls = 0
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

    def kill(self) -> None:
        """Kill the known processes, in case the supervisor died or, outside Linux, cannot adopt orphans."""
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _memory_used(self, *, exact: bool) -> int:
        total = 0
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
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

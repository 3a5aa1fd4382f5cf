"""A process and its descendants, seen from outside."""

import contextlib
import re
from pathlib import Path

import psutil

POLLS_A_SEARCH = 5


class ProcessTree:
    def __init__(self, root: int) -> None:
        self._root = psutil.Process(root)
        self._seen = {self._root}
        self.peak_memory = self._polls = 0

    def exceeds(self, memory_limit: float) -> bool:
        # Finding new processes reads all of the machine's, so it is done less often than weighing them.
        if self._polls % POLLS_A_SEARCH == 0:
            with contextlib.suppress(psutil.Error):
                self._seen.update(self._root.children(recursive=True))
            self._seen = {process for process in self._seen if process.is_running()}
        self._polls += 1
        # Resident sizes are cheap but count shared pages once a process, so they only rule a breach out.
        used = self._sum(exact=False)
        if used > memory_limit:
            used = self._sum(exact=True)
        self.peak_memory = max(self.peak_memory, used)
        return used > memory_limit

    def kill(self) -> None:
        """The backstop for a supervisor that died or, outside Linux, cannot adopt orphans."""
        for process in self._seen:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _sum(self, exact: bool) -> int:
        total = 0
        for process in self._seen:
            with contextlib.suppress(psutil.Error):
                size = process.memory_info().rss
                with contextlib.suppress(psutil.AccessDenied):
                    size = getattr(process.memory_full_info(), "pss", size) if exact else size
                total += size
        return total


def kernel_memory_kills() -> int:
    """How many processes the kernel has killed for memory since boot."""
    try:
        count = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text("utf-8"), re.MULTILINE)
    except OSError:
        return 0
    return int(count[1]) if count else 0

"""Sharing the machine's CPUs, memory and GPUs between cells and builds, first come first served."""

import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness.system.gpus import Gpu
from harness.system.threads import check_interrupted


@dataclass(eq=False)
class Claim:
    """It gets `gpus` of the devices `among`. With no CPUs, it waits only for one that runs `alone`."""

    cpus: float = 0
    memory: int = 0
    gpus: int = 0
    among: Sequence[Gpu] = ()
    alone: bool = False
    devices: tuple[Gpu, ...] = ()
    had_company: bool = False


class Capacity:
    def __init__(self, cpus: float, memory: int, jobs: int | None = None) -> None:
        """`jobs` caps how many run at once. Above the number of CPUs, it is taken as a wish to overcommit."""
        self.cpus, self.memory = max(cpus, jobs or 0), memory
        self.jobs = jobs or math.ceil(cpus)
        self._changed = threading.Condition()
        self._waiting: deque[Claim] = deque()
        self._active: list[Claim] = []

    @contextmanager
    def hold(self, claim: Claim) -> Iterator[Claim]:
        """Never wait for a lock or another claim while holding one."""
        try:
            with self._changed:
                self._waiting.append(claim)
                try:
                    while not self._may_start(claim):
                        check_interrupted()
                        self._changed.wait(0.2)
                finally:
                    self._waiting.remove(claim)
                claim.devices = tuple(self._free_gpus(claim)[: claim.gpus])
                self._active.append(claim)
                if len(self._active) > 1:
                    for active in self._active:
                        active.had_company = True
                self._changed.notify_all()
            yield claim
        finally:
            with self._changed:
                self._active = [active for active in self._active if active is not claim]
                self._changed.notify_all()

    def _may_start(self, claim: Claim) -> bool:
        ahead = list(self._waiting)[: self._waiting.index(claim)]
        if any(other.alone for other in (*self._active, *ahead)):
            return False
        if claim.alone:
            return not self._active and not ahead
        if not claim.cpus:
            return True
        if any(other.cpus for other in ahead):
            return False
        together = [*(other for other in self._active if other.cpus), claim]
        # One that is larger than the machine still runs, with nothing beside it.
        return len(together) == 1 or (
            len(together) <= self.jobs
            and sum(one.cpus for one in together) <= self.cpus
            and sum(one.memory for one in together) <= self.memory
            and claim.gpus <= len(self._free_gpus(claim))
        )

    def _free_gpus(self, claim: Claim) -> list[Gpu]:
        return [gpu for gpu in claim.among if not any(gpu in active.devices for active in self._active)]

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
    """A request for a share of the machine. One without CPUs waits only for a claim that runs `alone`."""

    cpus: float = 0
    memory: int = 0
    # It gets this many of the devices in `among`.
    gpus: int = 0
    among: Sequence[Gpu] = ()
    alone: bool = False
    # `Capacity.hold` fills these in: the GPUs that it got, and whether another claim ever ran beside it.
    devices: tuple[Gpu, ...] = ()
    had_company: bool = False


class Capacity:
    """The machine's CPUs and memory, which claims take turns to hold.

    `jobs` caps how many run at once. Above the number of CPUs, it is taken as a wish to overcommit.
    """

    def __init__(self, cpus: float, memory: int, jobs: int | None = None) -> None:
        self.cpus = max(cpus, jobs or 0)
        self.memory = memory
        self.jobs = jobs or math.ceil(cpus)
        self._changed = threading.Condition()
        self._waiting: deque[Claim] = deque()
        self._active: list[Claim] = []
        self._set_aside = 0

    @contextmanager
    def hold(self, claim: Claim) -> Iterator[Claim]:
        """Wait until the claim fits, and hold it. Never wait for a lock or another claim meanwhile."""
        try:
            with self._changed:
                self._wait_for_turn(claim)
                self._activate(claim)
                self._changed.notify_all()
            yield claim
        finally:
            with self._changed:
                self._active = [active for active in self._active if active is not claim]
                self._changed.notify_all()

    @contextmanager
    def setting_aside(self, memory: int) -> Iterator[None]:
        """Leave room for a process that only waits, and so holds no claim."""
        with self._changed:
            self._set_aside += memory
        try:
            yield
        finally:
            with self._changed:
                self._set_aside -= memory
                self._changed.notify_all()

    def _wait_for_turn(self, claim: Claim) -> None:
        self._waiting.append(claim)
        try:
            while not self._may_start(claim):
                check_interrupted()
                self._changed.wait(0.2)
        finally:
            self._waiting.remove(claim)

    def _activate(self, claim: Claim) -> None:
        claim.devices = tuple(self._free_gpus(claim)[: claim.gpus])
        self._active.append(claim)
        if len(self._active) > 1:
            for active in self._active:
                active.had_company = True

    def _may_start(self, claim: Claim) -> bool:
        ahead = list(self._waiting)[: self._waiting.index(claim)]
        if any(earlier.alone for earlier in (*self._active, *ahead)):
            return False
        if claim.alone:
            return not self._active and not ahead
        if not claim.cpus:
            return True
        if any(earlier.cpus for earlier in ahead):
            return False
        return self._fits(claim)

    def _fits(self, claim: Claim) -> bool:
        running = [active for active in self._active if active.cpus]
        if not running:
            # A claim that is larger than the machine still runs, with nothing beside it.
            return True
        together = [*running, claim]
        return (
            len(together) <= self.jobs
            and sum(share.cpus for share in together) <= self.cpus
            and sum(share.memory for share in together) <= self.memory - self._set_aside
            and claim.gpus <= len(self._free_gpus(claim))
        )

    def _free_gpus(self, claim: Claim) -> list[Gpu]:
        taken = [gpu for active in self._active for gpu in active.devices]
        return [gpu for gpu in claim.among if gpu not in taken]

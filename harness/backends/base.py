"""What every backend offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from harness.machine import Gpu
from harness.model import Cell
from harness.process.launch import Ending, Sink
from harness.resolve.resolver import Skip


@dataclass(frozen=True)
class Job:
    """A Python script and its limits. It gets no network and no variables beyond the allow-list."""

    name: str
    script: bytes
    timeout: float
    memory_limit: float
    args: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    gpus: tuple[Gpu, ...] = ()


@dataclass(frozen=True)
class Installed:
    """What an environment really holds, with packages under the names of their families."""

    python: str
    packages: Mapping[str, str]


class Environment(Protocol):
    def identity(self) -> str:
        """Equal for environments that behave alike. Does not build anything."""

    def prepare(self) -> Installed:
        """Builds it if need be, once, or raises SetupError."""

    def execute(self, job: Job, sink: Sink) -> Ending:
        """Only after `prepare`."""


class Backend(Protocol):
    name: str

    def environment(self, cell: Cell) -> Environment | Skip:
        """Resolves the cell, or raises SetupError."""

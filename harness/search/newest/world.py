"""All that the search for the newest set sees of the world."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from packaging.version import Version

from harness.formats.gate import GateReport
from harness.formats.upgrade import Fault

Versions = Mapping[str, str]
# For some packages, the releases that each may take.
Choices = Mapping[str, Sequence[str]]


@dataclass
class NoAnswer(Exception):
    """No set can be allowed, for a reason that is not the upgrade's. `report` is the gate that showed it."""

    reason: str
    report: GateReport | None = None


class World(Protocol):
    """The `asked` packages are to move. Those that are `staying` move only when they are forced to.

    `old_works` unless the new side differs in more than its packages, as it does on another Python.
    """

    @property
    def old(self) -> Versions: ...

    @property
    def asked(self) -> Sequence[str]: ...

    @property
    def staying(self) -> Versions: ...

    @property
    def old_works(self) -> bool: ...

    def releases(self, name: str) -> Mapping[str, float]:
        """Those that the team allows, from its old one up, each with a number for when it came out."""

    def resolve(self, choices: Choices, prefer: Versions) -> Versions | None:
        """Packages keep what they `prefer` where they can, and otherwise take the newest that fits."""

    def judge(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        """By a whole gate, or by the findings of `only` these faults. Nothing is judged twice."""

    @property
    def at_once(self) -> int:
        """How many sets it can judge at once."""

    def look_ahead(
        self, sets: Sequence[Callable[[], Versions | None]], only: Sequence[Fault]
    ) -> list[Versions | None]:
        """Makes these sets and judges them, all at once, so that `judge` then knows them."""

    def expects(self, versions: Versions, fault: Fault) -> bool:
        """Whether the fault is a known bug that the catalog says these versions have."""


def release(version: str) -> Version:
    """Without the label of a local build."""
    return Version(Version(version).public)

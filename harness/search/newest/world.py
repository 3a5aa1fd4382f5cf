"""The interface through which the search for the newest set resolves and judges sets of versions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from packaging.version import Version

from harness.formats.gate import GateReport
from harness.formats.upgrade import Fault, SpotCheck

Versions = Mapping[str, str]
# For some packages, the releases that each may take.
Choices = Mapping[str, Sequence[str]]


@dataclass
class NoAnswer(Exception):
    """Raised when no set can be allowed, for a reason that is not the upgrade's."""

    reason: str
    # The gate that showed it.
    report: GateReport | None = None


class World(Protocol):
    """A team's packages and their releases, with a resolver and a gate for sets of them."""

    @property
    def old(self) -> Versions:
        """The versions before the upgrade."""

    @property
    def asked(self) -> Sequence[str]:
        """The packages that the user asked to move."""

    @property
    def staying(self) -> Versions:
        """The packages that move only when they are forced to."""

    @property
    def old_works(self) -> bool:
        """Whether the old versions are known to work. They are not on a new side with another Python."""

    @property
    def at_once(self) -> int:
        """How many sets can be judged at once."""

    def releases(self, name: str) -> Mapping[str, float]:
        """Return the releases that the team allows, from its old one up, each with a number for its date."""

    def resolve(self, choices: Choices, prefer: Versions) -> Versions | None:
        """Return a set that fits the choices, or None.

        A package keeps its version in `prefer` where it can, and otherwise takes the newest that fits.
        """

    def judge(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        """Return the set's faults, by a whole gate or by the findings of `only` these faults.

        Nothing is judged twice.
        """

    def look_ahead(
        self, sets: Sequence[Callable[[], Versions | None]], only: Sequence[Fault]
    ) -> list[Versions | None]:
        """Make these sets and judge them, all at once, so that `judge` then knows them."""

    def spot_check(
        self, name: str, releases: Sequence[str], beside: Versions, faults: Sequence[Fault]
    ) -> Mapping[str, SpotCheck]:
        """Run only what failed in these faults on each of the releases. `beside` is a set that has them.

        That is far cheaper than judging a set. A release on which it cannot be done is left out.
        """

    def expects(self, versions: Versions, fault: Fault) -> bool:
        """Return whether the fault is a known bug that the catalog says these versions have."""


def public_version(version: str) -> Version:
    """Return the version without the label of a local build, such as `+cpu`."""
    return Version(Version(version).public)

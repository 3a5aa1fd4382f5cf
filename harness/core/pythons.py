"""From a specifier to the one minor version of Python that stands for it."""

import datetime

from packaging.specifiers import SpecifierSet

from harness.core.conditions import precision, python_fits
from harness.core.model import Python

OLDEST_MINOR, USUAL_MINOR = 7, 11
MINORS = tuple(f"3.{minor}" for minor in range(OLDEST_MINOR, 30))
_MINORS = sorted(range(OLDEST_MINOR, 30), key=lambda minor: abs(minor - USUAL_MINOR))
# What follows a minor version in the name of its free-threaded build, as in 3.13t.
FREE_THREADED = "t"
ONLY_USUAL_BUILDS = "environments are built on the usual build alone"


def choose_python(specifier: str) -> Python:
    """The same on every machine, so that locks hold: 3.11 where that fits, else the nearest that does."""
    for minor in _MINORS:
        if any(python_fits(f"3.{minor}.{patch}", specifier) for patch in range(40)):
            bounds = sorted(str(bound) for bound in SpecifierSet(specifier) if precision(bound.version) > 2)
            return Python(f"3.{minor}", ",".join(bounds))
    raise ValueError(f"no Python from 3.{OLDEST_MINOR} on is {specifier}. Scripts can run on those alone.")


def minors_within(specifier: str) -> list[str]:
    return [
        minor for minor in MINORS if any(python_fits(f"{minor}.{patch}", specifier) for patch in range(40))
    ]


def minors_released(moment: str | None = None) -> list[str]:
    """Oldest first. A minor version has come out each October since 3.8 in 2019."""
    day = datetime.datetime.fromisoformat(moment) if moment else datetime.datetime.now(datetime.UTC)
    newest = day.year - 2011 - (day.month < 11)
    return list(MINORS[: max(newest - OLDEST_MINOR, 0) + 1])

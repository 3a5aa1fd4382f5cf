"""The minor versions of Python, and the one that stands for a specifier."""

import datetime
from functools import lru_cache

from packaging.specifiers import SpecifierSet

from harness.core.conditions import precision, python_fits
from harness.core.model import Python

OLDEST_MINOR = 7
USUAL_MINOR = 11
MINORS = tuple(f"3.{minor}" for minor in range(OLDEST_MINOR, 30))
_MINORS_BY_PREFERENCE = sorted(range(OLDEST_MINOR, 30), key=lambda minor: abs(minor - USUAL_MINOR))
# What follows a minor version in the name of its free-threaded build, as in 3.13t.
FREE_THREADED = "t"
ONLY_USUAL_BUILDS = "environments are built on the usual build alone"


def choose_python(specifier: str) -> Python:
    """Return Python 3.11 if that fits the specifier, or else the nearest minor version that does.

    The choice is the same on every machine, so that locks hold.
    """
    for number in _MINORS_BY_PREFERENCE:
        minor = f"3.{number}"
        if _has_patch_within(minor, specifier):
            patch_bounds = [str(bound) for bound in SpecifierSet(specifier) if precision(bound.version) > 2]
            return Python(minor, ",".join(sorted(patch_bounds)))
    raise ValueError(f"no Python from 3.{OLDEST_MINOR} on is {specifier}. Scripts can run on those alone.")


def minors_within(specifier: str) -> list[str]:
    """Return the minor versions of which some patch fits the specifier, oldest first."""
    return [minor for minor in MINORS if _has_patch_within(minor, specifier)]


@lru_cache(maxsize=1024)
def _has_patch_within(minor: str, specifier: str) -> bool:
    return any(python_fits(f"{minor}.{patch}", specifier) for patch in range(40))


def minors_released(moment: str | None = None) -> list[str]:
    """Return the minor versions that were out at a moment, by default now, oldest first."""
    day = datetime.datetime.fromisoformat(moment) if moment else datetime.datetime.now(datetime.UTC)
    # A minor version has come out each October since 3.8 in 2019.
    newest = 8 + (day.year - 2019)
    if day.month <= 10:
        newest -= 1
    return list(MINORS[: max(newest - OLDEST_MINOR, 0) + 1])

"""Conditions on versions and runners, as `applies`, `affected`, `when` and `exclude` state them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

PYTHON = "python"
RUNNER = "runner"
BUT_THE_STACK_HAS = ", and the stack has "

# What an environment has: the version of each package and of `python`, and the name of its `runner`.
Present = Mapping[str, str]


@dataclass(frozen=True)
class Clause:
    """A demand on one package, on Python or on the runner.

    `wanted` is a PEP 440 specifier, which is empty for any version, or a runner's name.
    """

    name: str
    wanted: str

    def holds(self, present: Present) -> bool:
        actual = present.get(self.name)
        if actual is None:
            return False
        if self.name == RUNNER:
            return actual == self.wanted
        if self.name == PYTHON:
            return python_fits(actual, self.wanted)
        return release_fits(actual, self.wanted)

    def __str__(self) -> str:
        if self.name == RUNNER:
            return f"runner {self.wanted}"
        return self.name + self.wanted


Condition = tuple[Clause, ...]


def all_hold(condition: Condition, present: Present) -> bool:
    return all(clause.holds(present) for clause in condition)


def any_holds(conditions: Iterable[Condition], present: Present) -> bool:
    return any(all_hold(condition, present) for condition in conditions)


def first_unmet_clause_text(condition: Iterable[Clause], present: Present) -> str | None:
    """Describe the first clause that does not hold, or return None if all of them do."""
    for clause in condition:
        if clause.holds(present):
            continue
        if actual := present.get(clause.name):
            return f"needs {clause}{BUT_THE_STACK_HAS}{clause.name} {actual}"
        return f"needs {clause}{BUT_THE_STACK_HAS}no {clause.name}"
    return None


@lru_cache(maxsize=4096)
def release_fits(version: str, specifier: str) -> bool:
    """Return whether a package's version is within the specifier. A pre-release counts as its release."""
    try:
        parsed = Version(version)
    except InvalidVersion:
        return not specifier
    if parsed.is_prerelease:
        parsed = Version(parsed.base_version)
    return SpecifierSet(specifier).contains(parsed)


@lru_cache(maxsize=256)
def python_fits(version: str, specifier: str) -> bool:
    """Return whether a version of Python is within the specifier.

    Each bound sees as many digits as it has itself, so 3.12.1 is both `==3.12` and `<=3.12`.
    """
    digits = Version(version).release
    for bound in SpecifierSet(specifier):
        leading_digits = digits[: precision(bound.version)]
        if not bound.contains(".".join(map(str, leading_digits))):
            return False
    return True


def precision(version: str) -> int:
    """Return how many numbers a version has: 2 for `3.12` and `3.12.*`, and 3 for `3.12.1`."""
    return len(Version(version.removesuffix(".*")).release)


def asks_for_python_patch(specifier: str) -> bool:
    return any(precision(bound.version) > 2 for bound in SpecifierSet(specifier))

"""What `applies`, `affected`, `when` and `exclude` mean."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

PYTHON, RUNNER = "python", "runner"
BUT_FOUND = ", and the stack has "

# Package names, `python` and `runner`, each to what is there.
Present = Mapping[str, str]


@dataclass(frozen=True)
class Clause:
    """`wanted` is a PEP 440 specifier, empty for any version, or a runner's name."""

    name: str
    wanted: str

    def holds(self, present: Present) -> bool:
        found = present.get(self.name)
        if found is None or self.name == RUNNER:
            return found == self.wanted
        return python_fits(found, self.wanted) if self.name == PYTHON else release_fits(found, self.wanted)

    def __str__(self) -> str:
        return f"runner {self.wanted}" if self.name == RUNNER else self.name + self.wanted


Condition = tuple[Clause, ...]


def all_hold(condition: Condition, present: Present) -> bool:
    return all(clause.holds(present) for clause in condition)


def any_holds(conditions: Iterable[Condition], present: Present) -> bool:
    return any(all_hold(condition, present) for condition in conditions)


def why_not(condition: Iterable[Clause], present: Present) -> str | None:
    for clause in condition:
        if not clause.holds(present):
            found = present.get(clause.name)
            there = f"{clause.name} {found}" if found else f"no {clause.name}"
            return f"needs {clause}{BUT_FOUND}{there}"
    return None


@lru_cache(maxsize=4096)
def release_fits(version: str, specifier: str) -> bool:
    """A pre-release counts as its release."""
    try:
        parsed = Version(version)
    except InvalidVersion:
        return not specifier
    return SpecifierSet(specifier).contains(parsed.base_version if parsed.is_prerelease else parsed)


@lru_cache(maxsize=256)
def python_fits(version: str, specifier: str) -> bool:
    """Each bound sees as many digits as it has itself, so 3.12.1 is both `==3.12` and `<=3.12`."""
    digits = Version(version).release
    return all(
        bound.contains(".".join(map(str, digits[: precision(bound.version)])))
        for bound in SpecifierSet(specifier)
    )


def precision(version: str) -> int:
    return len(Version(version.removesuffix(".*")).release)


def asks_for_python_patch(specifier: str) -> bool:
    return any(precision(bound.version) > 2 for bound in SpecifierSet(specifier))

"""Decides whether a dependency file's versions are among a case's `affected`, without resolving them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.utils import canonicalize_name

from harness.core.conditions import PYTHON, RUNNER, Clause, Condition
from harness.core.facts import Facts
from harness.core.model import Case
from harness.core.pythons import minors_released, minors_within
from harness.depfiles.listing import Entry, Listing

Exposure = Literal["affected", "not affected", "unknown"]


@dataclass(frozen=True)
class DeclaredVersions:
    """The versions that a dependency file gives its packages and Python."""

    # A lock for several Pythons has several versions of some packages. One that is left open has none.
    candidates: Mapping[str, frozenset[str]]
    # Whether the file lists all that gets installed, so that any other package is absent.
    complete: bool

    def meets(self, clause: Clause) -> bool | None:
        """Return whether the clause holds, or None if the file leaves that open."""
        if clause.name not in self.candidates:
            is_absent = self.complete and clause.name != RUNNER
            return False if is_absent else None
        answers = {clause.holds({clause.name: version}) for version in self.candidates[clause.name]}
        return answers.pop() if len(answers) == 1 else None

    def meets_all(self, condition: Condition) -> bool | None:
        """Return whether every clause holds, or None if the file leaves that open."""
        answers = {self.meets(clause) for clause in condition}
        if False in answers:
            return False
        if None in answers:
            return None
        return True

    def describe(self, clauses: Iterable[Clause]) -> str:
        """Return the versions that decide these clauses, such as "jinja2 2.11.3, no markupsafe"."""
        names = dict.fromkeys(clause.name for clause in clauses if self.meets(clause) is not None)
        return ", ".join(map(self._describe_package, names))

    def _describe_package(self, name: str) -> str:
        if name not in self.candidates:
            return f"no {name}"
        return f"{name} {' or '.join(sorted(self.candidates[name]))}"


def declared_versions(
    listing: Listing, text: str, python: str | None, facts: Facts, *, complete: bool
) -> DeclaredVersions:
    """Return the versions in a dependency file. `text` is the file's own."""
    pythons = _possible_pythons(listing, python)
    candidates: dict[str, frozenset[str]] = {}
    if complete:
        # A package that the file has only in an extra or a group is open, not absent.
        for word in set(re.findall(r"[\w.-]+", text)):
            candidates[facts.family(canonicalize_name(word)).name] = frozenset()

    entries_by_family: dict[str, list[Entry]] = {}
    for entry in listing.entries:
        if entry.pythons & pythons and (entry.role != "constraint" or entry.specifier):
            entries_by_family.setdefault(facts.family(entry.name).name, []).append(entry)
    for name, entries in entries_by_family.items():
        candidates[name] = _pinned_versions(entries, pythons)
    candidates[PYTHON] = pythons
    return DeclaredVersions(candidates, complete)


def _possible_pythons(listing: Listing, chosen: str | None) -> frozenset[str]:
    if chosen:
        return frozenset([chosen])
    allowed = frozenset(minors_within(listing.python))
    return allowed.intersection(minors_released()) or allowed


def _pinned_versions(entries: Sequence[Entry], pythons: frozenset[str]) -> frozenset[str]:
    """Return the pins in one package's entries, or none if it has no pin on one of these Pythons."""
    pythons_with_a_pin = {minor for entry in entries if entry.pin for minor in entry.pythons}
    pythons_without_a_pin = pythons - pythons_with_a_pin
    if any(entry.pythons & pythons_without_a_pin for entry in entries):
        return frozenset()
    return frozenset(entry.pin for entry in entries if entry.pin)


def exposure_to(case: Case, versions: DeclaredVersions) -> tuple[Exposure, str]:
    """Return whether these versions have the case's bug, with the versions that decide it, or what would."""
    case = case.for_packages(dict.fromkeys(versions.candidates, ""))
    possible = [condition for condition in case.affected if versions.meets_all(condition) is not False]
    if not possible:
        unmet = [clause for clause in _clauses_of(case.affected) if versions.meets(clause) is False]
        return "not affected", versions.describe(unmet)

    # `affected` speaks only of the stacks on which the case was tested.
    untested = [clause for clause in case.applies if versions.meets(clause) is False]
    if untested:
        return "unknown", f"the case is not tested with {versions.describe(untested)}"

    for condition in possible:
        if versions.meets_all(condition):
            return "affected", versions.describe(condition)
    return "unknown", _what_is_left_open(possible, versions)


def _what_is_left_open(conditions: Sequence[Condition], versions: DeclaredVersions) -> str:
    names = dict.fromkeys(clause.name for clause in _clauses_of(conditions) if versions.meets(clause) is None)
    reason = f"it depends on {' and '.join(names)}, which the file leaves open."
    if PYTHON in names:
        return f"{reason} --python names the Python."
    if versions.complete:
        return f"{reason} Try --extra or --group."
    return reason


def _clauses_of(conditions: Iterable[Condition]) -> list[Clause]:
    return [clause for condition in conditions for clause in condition]

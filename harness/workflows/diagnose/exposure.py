"""Whether a dependency file's versions are among a case's `affected`, without resolving them. Pure."""

import re
from collections.abc import Iterable, Mapping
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
class Versions:
    """What each package, and Python, may be. A lock for several Pythons has several of some."""

    candidates: Mapping[str, frozenset[str]]
    complete: bool

    def meets(self, clause: Clause) -> bool | None:
        if clause.name not in self.candidates:
            return False if self.complete and clause.name != RUNNER else None
        answers = {clause.holds({clause.name: version}) for version in self.candidates[clause.name]}
        return answers.pop() if len(answers) == 1 else None

    def meets_all(self, condition: Condition) -> bool | None:
        answers = set(map(self.meets, condition))
        return False if False in answers else None if None in answers else True

    def words(self, clauses: Iterable[Clause]) -> str:
        names = dict.fromkeys(clause.name for clause in clauses if self.meets(clause) is not None)
        return ", ".join(
            f"{name} {' or '.join(sorted(self.candidates[name]))}"
            if name in self.candidates
            else f"no {name}"
            for name in names
        )


def versions_of(listing: Listing, complete: bool, text: str, python: str | None, facts: Facts) -> Versions:
    """`text` is the file's. A package that only an extra or a group has in it is open, not absent."""
    allowed = minors_within(listing.python)
    pythons = frozenset([python] if python else set(allowed) & set(minors_released()) or allowed)
    words = set(re.findall(r"[\w.-]+", text)) if complete else set()
    candidates = {facts.family(canonicalize_name(word)).name: frozenset[str]() for word in words}
    families: dict[str, list[Entry]] = {}
    for entry in listing.entries:
        if entry.pythons & pythons and (entry.role != "constraint" or entry.specifier):
            families.setdefault(facts.family(entry.name).name, []).append(entry)
    for name, entries in families.items():
        pinned = {minor for entry in entries if entry.pin for minor in entry.pythons}
        is_open = any(entry.pythons & pythons - pinned for entry in entries)
        candidates[name] = frozenset(entry.pin for entry in entries if entry.pin and not is_open)
    return Versions(candidates | {PYTHON: pythons}, complete)


def exposure(case: Case, versions: Versions) -> tuple[Exposure, str]:
    """With the versions that decide it, or what would."""
    case = case.beside(dict.fromkeys(versions.candidates, ""))
    answers = [versions.meets_all(condition) for condition in case.affected]
    if not any(answer is not False for answer in answers):
        against = [clause for one in case.affected for clause in one if versions.meets(clause) is False]
        return "not affected", versions.words(against)
    # `affected` speaks only of the stacks on which the case was tested.
    if outside := [clause for clause in case.applies if versions.meets(clause) is False]:
        return "unknown", f"the case is not tested with {versions.words(outside)}"
    if True in answers:
        return "affected", versions.words(case.affected[answers.index(True)])
    undecided = [one for one, answer in zip(case.affected, answers, strict=True) if answer is None]
    names = dict.fromkeys(
        clause.name for one in undecided for clause in one if versions.meets(clause) is None
    )
    hint = (
        " --python names the Python." if PYTHON in names else " Try --extra or --group." * versions.complete
    )
    return "unknown", f"it depends on {' and '.join(names)}, which the file leaves open.{hint}"

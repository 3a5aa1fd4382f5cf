"""Which Python a side runs on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.core.errors import UsageError
from harness.core.model import Python
from harness.core.pythons import FREE_THREADED, MINORS, ONLY_USUAL_BUILDS, minors_released, minors_within
from harness.depfiles.reading import DeclaredSide
from harness.sides.releases import DatedEntries, Releases


class NamedPython(NamedTuple):
    """A minor version that a team's repository names, and the place that names it."""

    minor: str
    where: str


@dataclass(frozen=True)
class UnresolvedSide:
    """A side before it has a Python. `resolves` says whether it does on a minor version, at its `date`."""

    declared: DeclaredSide
    date: str | None
    releases: Releases
    resolves: Callable[[str], bool]

    @property
    def dated(self) -> DatedEntries:
        return DatedEntries(self.declared.listing.entries, self.date)

    @property
    def allowed(self) -> list[str]:
        """The minor versions that the side's file allows, oldest first."""
        return minors_within(self.declared.listing.python)

    def named(self) -> NamedPython | None:
        """Return the Python that the side's repository names, if it names one that the side can run on."""
        declared = self.declared
        allowed = self.allowed
        if declared.listing.free_threaded:
            raise _free_threaded_error(declared.typed, allowed[0] if len(allowed) == 1 else "V")
        self._refuse_free_threaded(".python-version", [declared.local_python or ""])
        if len(allowed) == 1:
            return NamedPython(allowed[0], "the side itself")
        if declared.local_python and declared.local_python in allowed:
            return NamedPython(declared.local_python, ".python-version")
        if hinted := self._hinted():
            return hinted
        if not declared.local_python and self._hints_only_at_free_threaded():
            for where, minors in declared.hinted_pythons:
                self._refuse_free_threaded(where, minors)
        return None

    def _hinted(self) -> NamedPython | None:
        """Return the first hinted Python that the pins have wheels for.

        The wheels matter since a hint may come from a workflow's job that installs none of the pins.
        """
        for where, minors in self.declared.hinted_pythons:
            if fitting := [minor for minor in self.allowed if minor in minors]:
                minor = self.releases.best_python([self.dated], fitting)
                if self.has_wheels(minor, self.newest()):
                    return NamedPython(minor, where)
        return None

    def _hints_only_at_free_threaded(self) -> bool:
        """Return whether the team has no other Python. Beside another, a free-threaded one is an extra."""
        hinted = [minor for _, minors in self.declared.hinted_pythons for minor in minors]
        return all(minor.endswith(FREE_THREADED) for minor in hinted)

    def _refuse_free_threaded(self, where: str, named: Sequence[str]) -> None:
        """Raise UsageError if the side would run on a free-threaded build that is named there."""
        for minor in self.allowed:
            if minor + FREE_THREADED in named:
                raise _free_threaded_error(where, minor)

    def released(self) -> list[str]:
        """Return the allowed minor versions that are out, or else the first that is allowed."""
        if released := [minor for minor in self.allowed if minor in minors_released()]:
            return released
        return self.allowed[:1]

    def has_wheels(self, minor: str, best: str) -> bool:
        """Return whether the side's pins have as many wheels for `minor` as for its `best` Python."""
        return self.releases.has_wheels(self.dated, minor, best)

    def newest(self) -> str:
        """Return the newest of the minor versions that most of the side's entries have wheels for."""
        return self.releases.best_python([self.dated], self.released())


def _free_threaded_error(where: str, minor: str) -> UsageError:
    return UsageError(
        f"{where} asks for a free-threaded Python, and {ONLY_USUAL_BUILDS}. "
        f"To test your packages on that, give --python {minor}."
    )


def choose_side_python(side: UnresolvedSide, other: UnresolvedSide | None, notes: list[str]) -> Python:
    """Choose a side's Python, and add a note that says why.

    Where the side leaves it open, the choice also suits the `other` side.
    """
    if unsupported := _unsupported_python(side):
        notes.append(f"Python {MINORS[0]} stands in for {unsupported}, on which the harness runs nothing.")
        return Python(MINORS[0])
    if named := side.named():
        notes.append(f"Python {named.minor} is taken from {named.where}.")
        return Python(named.minor)

    minor = _newest_for_both(side, other)
    reason = "the pins have wheels for"
    if side.date and not side.resolves(minor) and (resolving := _newest_that_resolves(side, minor)):
        minor = resolving
        reason = "it resolves on at its date"
    notes.append(f"Python {minor} is assumed, as the newest that {reason}. --python names another.")
    return Python(minor)


def _unsupported_python(side: UnresolvedSide) -> str | None:
    """Return the version or the specifier that the side asks for, if no supported Python fits it."""
    if not side.allowed:
        return side.declared.listing.python
    local = (side.declared.local_python or "").removesuffix(FREE_THREADED)
    if local and local not in MINORS and len(side.allowed) > 1:
        return local
    return None


def _newest_for_both(side: UnresolvedSide, other: UnresolvedSide | None) -> str:
    """Return the side's newest Python, or one that suits the other side too if no pin loses its wheel."""
    newest = side.newest()
    if other is None or other.named():
        return newest
    common = [minor for minor in side.released() if minor in other.allowed]
    if not common:
        return newest
    best_for_both = other.releases.best_python([side.dated, other.dated], common)
    if side.has_wheels(best_for_both, newest):
        return best_for_both
    return newest


def _newest_that_resolves(side: UnresolvedSide, failed_minor: str) -> str | None:
    """Return the newest other Python of the side's date on which it resolves, with as many wheels."""
    released_by_then = minors_released(side.date)
    for minor in reversed(side.released()):
        if minor == failed_minor or minor not in released_by_then:
            continue
        if side.has_wheels(minor, failed_minor) and side.resolves(minor):
            return minor
    return None


def choose_new_python(
    old: UnresolvedSide, new: UnresolvedSide, old_python: Python, notes: list[str]
) -> Python:
    """Choose the new side's Python. It is the old side's, unless the new one names or needs another."""
    may_stay = old_python.minor in new.allowed and not _names_its_own_python(new, old)
    if may_stay and (old.named() or new.has_wheels(old_python.minor, new.newest())):
        return old_python
    return choose_side_python(new, None, notes)


def _names_its_own_python(new: UnresolvedSide, old: UnresolvedSide) -> bool:
    """Return whether the new side names a Python, other than by a hint that the old side has too."""
    named = new.named()
    if named is None:
        return False
    hints = new.declared.hinted_pythons
    is_a_shared_hint = hints == old.declared.hinted_pythons and named.where in dict(hints)
    return not is_a_shared_hint

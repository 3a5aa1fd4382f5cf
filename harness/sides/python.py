"""Which Python a side runs on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.core.model import Python
from harness.core.pythons import FREE_THREADED, MINORS, ONLY_USUAL_BUILDS, minors_released, minors_within
from harness.depfiles.reading import Declared
from harness.sides.releases import Dated, Releases


@dataclass(frozen=True)
class UnresolvedSide:
    """A side before it has a Python. `resolves` says whether it does on a minor version, at its `date`."""

    declared: Declared
    date: str | None
    releases: Releases
    resolves: Callable[[str], bool]

    @property
    def dated(self) -> Dated:
        return self.declared.listing.entries, self.date

    @property
    def allowed(self) -> list[str]:
        return minors_within(self.declared.listing.python)

    def named(self) -> tuple[str, str] | None:
        """The Python that its repository names, and where. A workflow's job may install no pin."""
        side = self.declared
        if side.listing.free_threaded:
            raise _free_threaded(side.typed, self.allowed[0] if len(self.allowed) == 1 else "V")
        self._refuse_free_threaded(".python-version", [side.local_python or ""])
        if len(self.allowed) == 1:
            return self.allowed[0], "the side itself"
        if side.local_python in self.allowed:
            return side.local_python or "", ".python-version"
        for where, minors in side.hinted_pythons:
            if fitting := [minor for minor in self.allowed if minor in minors]:
                minor = self.releases.best_python([self.dated], fitting)
                if self.releases.has_wheels(self.dated, minor, self.newest()):
                    return minor, where
        if not side.local_python and self._hints_only_at_free_threaded():
            for where, minors in side.hinted_pythons:
                self._refuse_free_threaded(where, minors)
        return None

    def _hints_only_at_free_threaded(self) -> bool:
        """Return whether the team has no other Python. Beside another, a free-threaded one is an extra."""
        hinted = [minor for _, minors in self.declared.hinted_pythons for minor in minors]
        return all(minor.endswith(FREE_THREADED) for minor in hinted)

    def _refuse_free_threaded(self, where: str, named: Sequence[str]) -> None:
        """Raise UsageError if the side would run on a free-threaded build that is named there."""
        for minor in self.allowed:
            if minor + FREE_THREADED in named:
                raise _free_threaded(where, minor)

    def released(self) -> list[str]:
        return [minor for minor in self.allowed if minor in minors_released()] or self.allowed[:1]

    def newest(self) -> str:
        return self.releases.best_python([self.dated], self.released())


def _free_threaded(where: str, minor: str) -> UsageError:
    return UsageError(
        f"{where} asks for a free-threaded Python, and {ONLY_USUAL_BUILDS}. "
        f"To test your packages on that, give --python {minor}."
    )


def python_of(side: UnresolvedSide, other: UnresolvedSide | None, notes: list[str]) -> Python:
    """Where it is left open, one that also suits the `other` side."""
    local = (side.declared.local_python or "").removesuffix(FREE_THREADED)
    if not side.allowed or (local and local not in MINORS and len(side.allowed) > 1):
        asked = local if side.allowed else side.declared.listing.python
        notes.append(f"Python {MINORS[0]} stands in for {asked}, on which the harness runs nothing.")
        return Python(MINORS[0])
    if named := side.named():
        notes.append(f"Python {named[0]} is taken from {named[1]}.")
        return Python(named[0])
    minor = side.newest()
    if other and not other.named() and (common := [one for one in side.released() if one in other.allowed]):
        together = other.releases.best_python([side.dated, other.dated], common)
        # Not at the price of a pin of the old side.
        minor = together if side.releases.has_wheels(side.dated, together, minor) else minor
    why = "the pins have wheels for"
    if side.date and not side.resolves(minor):
        others = [
            one for one in reversed(side.released()) if one != minor and one in minors_released(side.date)
        ]
        fitting = (
            one for one in others if side.releases.has_wheels(side.dated, one, minor) and side.resolves(one)
        )
        minor, why = next(((one, "it resolves on at its date") for one in fitting), (minor, why))
    notes.append(f"Python {minor} is assumed, as the newest that {why}. --python names another.")
    return Python(minor)


def new_python(sides: Sequence[UnresolvedSide], old: Python, notes: list[str]) -> Python:
    """The old side's, unless the new one says or needs otherwise."""
    before, new = sides
    if old.minor in new.allowed:
        same_hints = before.declared.hinted_pythons == new.declared.hinted_pythons
        named = new.named()
        if named and same_hints and named[1] in dict(new.declared.hinted_pythons):
            named = None
        if not named and (before.named() or new.releases.has_wheels(new.dated, old.minor, new.newest())):
            return old
    return python_of(new, None, notes)

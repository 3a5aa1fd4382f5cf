"""What a gate adds to each side so that the team's code can run: --with, setuptools and pytest."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.core.errors import SetupError
from harness.core.model import Need
from harness.resolve.pinning import cause_of
from harness.resolve.resolution import Resolution
from harness.sides.additions import with_pytest, with_setuptools
from harness.sides.pair import Pair
from harness.sides.side import Side, with_added
from harness.system.threads import Once


class NoPytest(SetupError):
    """Raised when pytest cannot be added to a side. The probes that do not need it still run."""


@dataclass(frozen=True)
class Completed:
    """A side's packages with the additions, and a note for each purpose that something was added for."""

    resolution: Resolution
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Additions:
    """Adds packages to sides. An addition takes the version that the other side has, where it can.

    For the old side of `pair` the other one is its new side, and for every other side it is the old one.
    """

    pair: Pair
    # The packages of --with.
    extra: Sequence[Need]
    # Whether any probe runs pytest, with which its plugins are then added.
    runs_pytest: bool = False
    _completed: Once[Completed] = field(default_factory=Once, init=False)

    def for_any_job(self, side: Side) -> Completed:
        """Return the side with the packages of --with. It has no pytest, since an import would find that."""
        extended = self._with_extra(side)
        return Completed(with_setuptools(self.pair, extended.resolution), extended.notes)

    def for_tests(self, side: Side, pytest: Need) -> Completed:
        """Return the side with pytest and its plugins too. Raises NoPytest."""
        return self._completed.get((side.key, "pytest"), lambda: self._with_pytest(side, pytest))

    def _with_extra(self, side: Side) -> Completed:
        def resolve() -> Completed:
            if side is self.pair.old:
                like = self.pair.new.versions
            else:
                like = self._with_extra(self.pair.old).resolution.versions
            needs = [need for need in self.extra if not (self.runs_pytest and _is_for_pytest(need))]
            resolution = with_added(self.pair.pinner, side.resolution, needs, like)
            return Completed(resolution, _notes_on_added("--with", side.resolution, resolution))

        return self._completed.get(side.key, resolve)

    def _with_pytest(self, side: Side, pytest: Need) -> Completed:
        plain = self.for_any_job(side)
        if side is self.pair.old:
            other = self.for_any_job(self.pair.new)
        else:
            other = self.for_tests(self.pair.old, pytest)
        needs = [pytest, *filter(_is_for_pytest, self.extra)]
        try:
            resolution = with_pytest(
                self.pair.pinner, plain.resolution, needs, side.required.pins, other.resolution.versions
            )
        except SetupError as failure:
            problem = f"Your tests need {pytest}, which cannot be added to {side.words}"
            raise NoPytest(f"{problem}. {cause_of(failure)}") from None
        return Completed(
            resolution, [*plain.notes, *_notes_on_added("your tests", plain.resolution, resolution)]
        )


def _is_for_pytest(need: Need) -> bool:
    return need.name.startswith("pytest")


def _notes_on_added(purpose: str, base: Resolution, extended: Resolution) -> list[str]:
    before = base.versions
    added = [
        f"{name} {version}" for name, version in extended.versions.items() if before.get(name) != version
    ]
    return [f"Added for {purpose}: {', '.join(added)}"] if added else []

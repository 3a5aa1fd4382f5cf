"""The environments in which cases run on a team's sides: each side, with what the case needs on top."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.backends.base import Environment, Installer
from harness.core.conditions import PYTHON, RUNNER, first_unmet_clause_text
from harness.core.errors import SetupError
from harness.core.markers import needs_in_force
from harness.core.model import Case, Cell, Need, Skip
from harness.core.verdict import Expected, expectation, why_not_applicable
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair
from harness.sides.side import Side, with_added
from harness.sides.upgrading import with_workaround
from harness.system.gpus import Gpu
from harness.system.threads import Once


class SidesAsStacks:
    """A backend whose stacks are the team's sides. `sides` has each of them under its name."""

    def __init__(self, pair: Pair, backend: Installer) -> None:
        self.name = backend.name
        self.capacity = backend.capacity
        self.sides = {pair.old.name: pair.old}
        self._pair = pair
        self._backend = backend
        self._resolutions: Once[Resolution | Skip] = Once()
        self._with_own_additions: dict[tuple[str, str], Resolution] = {}

    def gpus(self) -> Sequence[Gpu]:
        return self._backend.gpus()

    def environment(self, cell: Cell) -> Environment | Skip:
        """Return the environment in which a cell runs, or why it is skipped."""
        side = self.sides[cell.stack.name]
        resolution = self._resolution_for(cell.case, side)
        if isinstance(resolution, Skip):
            return resolution
        if cell.is_workaround:
            if reason := first_unmet_clause_text(cell.variant.applies, self._present(resolution)):
                return Skip(reason)
            date = side.resolution.request.as_of
            resolution = with_workaround(self._pair.pinner, resolution, cell.variant.dependencies, date)
        named = [need.name for need in (*cell.case.reported.packages, *cell.variant.dependencies)]
        return self._backend.environment_for(replace(resolution, named=named), side.resolution.pins)

    def expected(self, cell: Cell) -> Expected | None:
        """Return what the case's header expects of a cell, or None where the case does not apply."""
        present = {**self._present(self.sides[cell.stack.name].resolution), RUNNER: cell.runner.name}
        if first_unmet_clause_text(cell.case.applies, present):
            return None
        return expectation(cell, present)

    def add_afresh(self, case: Case, new: Side) -> bool:
        """Give a new side additions of its own date, and return whether they differ from those it had."""
        shared = self._resolution_for(case, new)
        with contextlib.suppress(SetupError):
            own = with_added(
                self._pair.pinner,
                new.resolution.with_sources_of(case),
                _needs(case, new),
                {},
                case.constraints,
            )
            if not isinstance(shared, Skip) and own.pins != shared.pins:
                self._with_own_additions[case.name, new.name] = own
        return (case.name, new.name) in self._with_own_additions

    def _resolution_for(self, case: Case, side: Side) -> Resolution | Skip:
        """Return the side's packages with those that the case adds, or why the case does not apply."""
        key = (case.name, side.name)
        if key in self._with_own_additions:
            return self._with_own_additions[key]
        return self._resolutions.get(key, lambda: self._with_additions(case, side))

    def _with_additions(self, case: Case, side: Side) -> Resolution | Skip:
        pinner = self._pair.pinner
        needs = _needs(case, side)
        present = self._present(side.resolution)
        extras = [need for need in needs if need.name in present]
        reason = why_not_applicable(
            case, present, lambda: with_added(pinner, side.resolution, extras).versions
        )
        if reason:
            return Skip(reason)
        like = self._versions_of_the_other_side(case, side)
        return with_added(pinner, side.resolution.with_sources_of(case), needs, like, case.constraints)

    def _versions_of_the_other_side(self, case: Case, side: Side) -> Mapping[str, str]:
        """Return the versions that a side's additions prefer, so that only the upgrade differs."""
        if side is self._pair.old:
            return self._pair.new.versions
        with contextlib.suppress(SetupError):
            old = self._resolution_for(case, self._pair.old)
            if not isinstance(old, Skip):
                return old.versions
        return self._pair.old.versions

    def _present(self, resolution: Resolution) -> dict[str, str]:
        python = self._pair.resolver.interpreters.provide(resolution.request.python).version
        return {**resolution.condition_values, PYTHON: python}


def _needs(case: Case, side: Side) -> list[Need]:
    return [
        Need(need.name, "", need.extras)
        for need in needs_in_force(case.for_packages(side.versions).reported.packages, side.python)
    ]

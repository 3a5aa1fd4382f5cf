"""The environments in which cases run on a team's sides: each side, with what the case needs on top."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from harness.backends.base import Environment, Installer
from harness.core.conditions import PYTHON, RUNNER, why_not
from harness.core.errors import SetupError
from harness.core.markers import in_force
from harness.core.model import Case, Cell, Need, Skip
from harness.core.verdict import Expected, expectation, why_not_applicable
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair
from harness.sides.side import Side, with_added
from harness.sides.upgrading import with_workaround
from harness.system.gpus import Gpu
from harness.system.threads import Once


class SidesAsStacks:
    """The backend, with the team's sides for its stacks."""

    def __init__(self, pair: Pair, backend: Installer) -> None:
        self.name, self.capacity = backend.name, backend.capacity
        self._pair, self._backend = pair, backend
        self.named = {pair.old.name: pair.old}
        self._resolutions: Once[Resolution | Skip] = Once()
        self._afresh: dict[tuple[str, str], Resolution] = {}

    def gpus(self) -> Sequence[Gpu]:
        return self._backend.gpus()

    def environment(self, cell: Cell) -> Environment | Skip:
        pair, side = self._pair, self.named[cell.stack.name]
        resolution = self._for_the_bug(cell.case, side)
        if isinstance(resolution, Skip):
            return resolution
        if cell.is_workaround:
            if reason := why_not(cell.variant.applies, self._present(resolution)):
                return Skip(reason)
            resolution = with_workaround(
                pair.pinner, resolution, cell.variant.dependencies, side.resolution.request.as_of
            )
        named = [need.name for need in (*cell.case.reported.packages, *cell.variant.dependencies)]
        return self._backend.holding(replace(resolution, named=named), side.resolution.pins)

    def expected(self, cell: Cell) -> Expected | None:
        """By its header alone. None where it does not apply."""
        present = {**self._present(self.named[cell.stack.name].resolution), RUNNER: cell.runner.name}
        return None if why_not(cell.case.applies, present) else expectation(cell, present)

    def add_afresh(self, case: Case, new: Side) -> bool:
        """Gives the new side additions of its own date, and says whether they are other ones."""
        shared = self._for_the_bug(case, new)
        with contextlib.suppress(SetupError):
            own = with_added(
                self._pair.pinner, new.resolution.ready_for(case), _needs(case, new), {}, case.constraints
            )
            if not isinstance(shared, Skip) and own.pins != shared.pins:
                self._afresh[case.name, new.name] = own
        return (case.name, new.name) in self._afresh

    def _for_the_bug(self, case: Case, side: Side) -> Resolution | Skip:
        key = (case.name, side.name)
        return self._afresh.get(key) or self._resolutions.get(key, lambda: self._add_for(case, side))

    def _add_for(self, case: Case, side: Side) -> Resolution | Skip:
        pair, needs = self._pair, _needs(case, side)
        present = self._present(side.resolution)
        extras = [need for need in needs if need.name in present]
        if reason := why_not_applicable(
            case, present, lambda: with_added(pair.pinner, side.resolution, extras).versions
        ):
            return Skip(reason)
        like = pair.new.versions
        if side is not pair.old:
            like = pair.old.versions
            with contextlib.suppress(SetupError):
                other = self._for_the_bug(case, pair.old)
                like = like if isinstance(other, Skip) else other.versions
        return with_added(pair.pinner, side.resolution.ready_for(case), needs, like, case.constraints)

    def _present(self, resolution: Resolution) -> dict[str, str]:
        python = self._pair.resolver.interpreters.provide(resolution.request.python).version
        return {**resolution.present, PYTHON: python}


def _needs(case: Case, side: Side) -> list[Need]:
    return [
        Need(need.name, "", need.extras)
        for need in in_force(case.beside(side.versions).reported.packages, side.python)
    ]

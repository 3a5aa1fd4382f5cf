"""Cells and pins from a plan, so that a release during the night cannot split a run."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.facts import PLATFORM
from harness.core.model import REPORTED, Case, Cell, Skip
from harness.core.selection import Selection
from harness.formats.plan import read_plan
from harness.formats.results import case_summaries
from harness.project.cells import cells_of, unknown_stacks
from harness.project.loading import Project
from harness.resolve.pins import Pins
from harness.resolve.request import cell_request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver


class PlannedResolver(Resolver):
    """A resolver that takes cells and pins from a plan's file, and asks no index."""

    def __init__(self, project: Project, activity: Activity, path: Path) -> None:
        super().__init__(project, activity, locked_only=True)
        self.plan = read_plan(path)
        self._project = project
        self._path = path
        self._planned_cells = {cell.key: cell for cell in self.plan.cells}
        if self.plan.facts != project.facts.own_digest:
            raise self._outdated("packages.toml has changed")

    def cells(self, selection: Selection, shard: tuple[int, int] | None) -> list[Cell]:
        """Return the plan's selected cells, or only those of a `shard`, which is its number and the total."""
        if shard:
            self._check_shard_count(shard[1])
        cases = self._planned_cases()
        stacks = [stack.to_stack(name) for name, stack in self.plan.stacks.items()]
        for pattern in unknown_stacks(selection.stacks, stacks):
            names = [REPORTED, *self.plan.stacks]
            raise UsageError(f"has no stack {pattern!r}. {suggestion(pattern, names)}", self._path)
        runners = [replace(runner, planned=True) for runner in self.plan.runners]
        cells = cells_of(cases, stacks, runners, selection)
        for name, summary in case_summaries(cells).items():
            if summary.script != self.plan.cases[name].script:
                raise self._outdated(f"the case {name} has changed")
        cells = [cell for cell in cells if cell.key in self._planned_cells]
        if shard:
            shard_number, _ = shard
            cells = [cell for cell in cells if self._planned_cells[cell.key].shard == shard_number]
        self._check_platform(cells)
        return [self._with_build_memory(cell) for cell in cells]

    def resolve(self, cell: Cell) -> Resolution | Skip:
        planned = self._planned_cells[cell.key]
        if planned.error is not None:
            raise SetupError(planned.error)
        if planned.skip is not None:
            return Skip(planned.skip)
        resolution = Resolution.of_a_cell(cell_request(cell, self.facts, self.here), planned.pins)
        return replace(resolution, urls=planned.urls)

    def shared_pins(self, cell: Cell) -> Pins:
        """Return the stack's pins from a lock, or else the bug's own. They only decide an image's layers."""
        if cell.stack.as_of:
            with contextlib.suppress(SetupError):
                return super().shared_pins(cell)
        return self._planned_cells[cell.bug.key].pins

    def _check_shard_count(self, typed_count: int) -> None:
        count = self.plan.shard_count
        if typed_count not in (count, len(self.plan.shards)):
            raise UsageError(f"has {count} shards, not {typed_count}. Give --shard I/{count}.", self._path)

    def _planned_cases(self) -> list[Case]:
        cases = {case.name: case for case in self._project.cases if case.name in self.plan.cases}
        for name in self.plan.cases:
            if name not in cases:
                raise self._outdated(f"the case {name} is gone")
        return list(cases.values())

    def _with_build_memory(self, cell: Cell) -> Cell:
        resolved = Resolution.of_a_cell(
            cell_request(cell, self.facts, self.here), self._planned_cells[cell.key].pins
        )
        return replace(cell, build_memory=resolved.build_memory)

    def _check_platform(self, cells: Sequence[Cell]) -> None:
        for runner in dict.fromkeys(cell.runner.name for cell in cells):
            platform = self.plan.platform_of(runner)
            if platform != PLATFORM:
                raise UsageError(
                    f"has pins for {platform} in the cells of runner {runner}, and this is {PLATFORM}. "
                    f"Run them on {platform}, or plan them here: `repro plan --runner {runner} --here`.",
                    self._path,
                )

    def _outdated(self, cause: str) -> UsageError:
        remedy = "Check out the commit that it was made from, or run `repro plan` again."
        return UsageError(f"is not for this project as it is: {cause}. {remedy}", self._path)

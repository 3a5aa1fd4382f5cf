"""Groups the skipped cells, with their reasons. Each is counted once, so the counts add up. Pure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.core.conditions import BUT_THE_STACK_HAS
from harness.core.text import counted
from harness.formats.results import CellResult, Results
from harness.reporters.wording import stack_name


@dataclass(frozen=True)
class SkipGroup:
    """A group of skipped cells, such as all those of one runner."""

    subject: str
    cells: Sequence[CellResult]
    # Whether the subject is a runner, stack, case or workaround that ran nowhere.
    throughout: bool = True

    @property
    def title(self) -> str:
        return f"{self.subject} ({counted(len(self.cells), 'cell')})"

    def reasons(self, limit: int) -> list[str]:
        """Return the commonest reasons, each with its count unless it is the only one."""
        return list(self.cases_by_reason(limit))

    def cases_by_reason(self, limit: int) -> dict[str, list[str]]:
        """Return the commonest reasons as `reasons` words them, each with the cases that it holds for."""
        if len({cell.reason for cell in self.cells}) == 1:
            return {self.cells[0].reason: _cases_of(self.cells)}
        cells_by_need: dict[str, list[CellResult]] = {}
        for cell in self.cells:
            # What each stack has instead would make a reason of every stack.
            cells_by_need.setdefault(cell.reason.partition(BUT_THE_STACK_HAS)[0], []).append(cell)
        needs = sorted(cells_by_need.items(), key=lambda need: -len(need[1]))
        if others := needs[limit:]:
            other_cells = [cell for _, cells in others for cell in cells]
            needs[limit:] = [(counted(len(others), "other reason"), other_cells)]
        return {f"{need} ({counted(len(cells), 'cell')})": _cases_of(cells) for need, cells in needs}


def _cases_of(cells: Sequence[CellResult]) -> list[str]:
    return list(dict.fromkeys(cell.case for cell in cells))


@dataclass(frozen=True)
class _Dimension:
    """One way to divide the cells, such as by runner."""

    noun: str
    key_of: Callable[[CellResult], object]
    name_of: Callable[[CellResult], str]


_BY_RUNNER = _Dimension("runner", lambda cell: cell.runner, lambda cell: cell.runner)
_BY_STACK = _Dimension("stack", lambda cell: cell.stack, stack_name)
_BY_CASE = _Dimension("case", lambda cell: cell.case, lambda cell: cell.case)
_BY_WORKAROUND = _Dimension(
    "workaround", lambda cell: (cell.case, cell.variant), lambda cell: f"{cell.variant} of {cell.case}"
)


def group_skips(results: Results) -> list[SkipGroup]:
    """Return the skipped cells in groups. What ran nowhere comes first, as a grid makes it easy to miss."""
    if all(cell.status != "skip" for cell in results.cells):
        return []
    dimensions = [_BY_RUNNER]
    # What one shard skips of a stack or a case, another may run.
    if not results.shard:
        dimensions += [_BY_STACK, _BY_CASE, _BY_WORKAROUND]
    groups = []
    remaining = results.cells
    for dimension in dimensions:
        active_keys = {dimension.key_of(cell) for cell in remaining if cell.status != "skip"}
        idle_cells: dict[object, list[CellResult]] = {}
        for cell in remaining:
            key = dimension.key_of(cell)
            if key not in active_keys:
                idle_cells.setdefault(key, []).append(cell)
        for cells in idle_cells.values():
            verb = "Skipped" if cells[0].requested else "Left out"
            groups.append(SkipGroup(f"{verb} {dimension.noun} {dimension.name_of(cells[0])}", cells))
        remaining = [cell for cell in remaining if dimension.key_of(cell) in active_keys]
    scattered = [cell for cell in remaining if cell.status == "skip"]
    if scattered:
        subject = "Skipped elsewhere" if groups else "Skipped"
        groups.append(SkipGroup(subject, scattered, throughout=False))
    return groups


def limit_skips(groups: Sequence[SkipGroup], limit: int) -> list[SkipGroup]:
    """Merge the groups beyond the limit into one, so that their cells still count."""
    ran_nowhere = [group for group in groups if group.throughout]
    scattered = [group for group in groups if not group.throughout]
    if len(ran_nowhere) <= limit + 1:
        return list(groups)
    surplus = ran_nowhere[limit:]
    subject = f"Skipped {len(surplus):,} more stacks, cases or workarounds"
    merged = SkipGroup(subject, [cell for group in surplus for cell in group.cells])
    return [*ran_nowhere[:limit], merged, *scattered]

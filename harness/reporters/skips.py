"""Why cells were skipped. Each skipped cell is counted once, so the counts add up to the total. Pure."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.core.conditions import BUT_FOUND
from harness.core.text import counted
from harness.formats.results import CellResult, Results
from harness.reporters.wording import stack_name


@dataclass(frozen=True)
class Skips:
    """`throughout` is for a runner, stack, case or workaround that ran nowhere."""

    subject: str
    cells: Sequence[CellResult]
    throughout: bool = True

    @property
    def title(self) -> str:
        return f"{self.subject} ({counted(len(self.cells), 'cell')})"

    def reasons(self, limit: int) -> list[str]:
        """The commonest, each with its count unless it is the only one."""
        if len({cell.reason for cell in self.cells}) == 1:
            return [self.cells[0].reason]
        # What each stack has instead would make a reason of every stack.
        needs = Counter(cell.reason.partition(BUT_FOUND)[0] for cell in self.cells).most_common()
        lines = [f"{reason} ({counted(count, 'cell')})" for reason, count in needs[:limit]]
        if others := [count for _, count in needs[limit:]]:
            lines.append(f"{counted(len(others), 'other reason')} ({counted(sum(others), 'cell')})")
        return lines


def skips(results: Results) -> list[Skips]:
    """What ran nowhere comes first, as it is easy to overlook in a grid."""
    namings: dict[str, tuple[Callable[[CellResult], object], Callable[[CellResult], str]]] = {
        "runner": (lambda cell: cell.runner, lambda cell: cell.runner),
        "stack": (lambda cell: cell.stack, stack_name),
        "case": (lambda cell: cell.case, lambda cell: cell.case),
        "workaround": (lambda cell: cell.key[:2], lambda cell: f"{cell.variant} of {cell.case}"),
    }
    found, cells = [], results.cells
    # What one shard skips of a stack or a case, another may run.
    for kind, (key_of, name_of) in list(namings.items())[: 1 if results.shard else None]:
        active = {key_of(cell) for cell in cells if cell.status != "skip"}
        idle: dict[object, list[CellResult]] = {}
        for cell in cells:
            if key_of(cell) not in active:
                idle.setdefault(key_of(cell), []).append(cell)
        for own in idle.values():
            found.append(
                Skips(f"{'Skipped' if own[0].requested else 'Left out'} {kind} {name_of(own[0])}", own)
            )
        cells = [cell for cell in cells if key_of(cell) in active]
    if others := [cell for cell in cells if cell.status == "skip"]:
        found.append(Skips("Skipped elsewhere" if found else "Skipped", others, throughout=False))
    return found


def at_most(every: Sequence[Skips], limit: int) -> list[Skips]:
    """With those beyond the limit as one, so that their cells still count."""
    whole = [one for one in every if one.throughout]
    if len(whole) <= limit + 1:
        return list(every)
    subject = f"Skipped {len(whole) - limit:,} more stacks, cases or workarounds"
    rest = Skips(subject, [cell for one in whole[limit:] for cell in one.cells])
    return [*whole[:limit], rest, *every[len(whole) :]]

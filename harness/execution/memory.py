"""How much memory a planned cell needs, and how much of a machine's it may have.

A CI server's machine that runs out of memory is lost with all its cells. So the scripts of a plan are kept
within the machine, and a cell that cannot be is not run. A run without a plan tries every cell.
"""

from harness.core.model import Cell
from harness.core.text import format_size
from harness.core.verdict import MEMORY_HEADROOM

# For the harness, for the installs that go on beside the scripts, and for what a script gains between polls.
KEPT_BACK = 512 * 2**20


def memory_for_scripts(free_memory: int) -> int:
    """Return how much of a machine's free memory its scripts and builds may use together."""
    return max(free_memory - KEPT_BACK, 0)


def why_too_large(cell: Cell, room: int) -> str | None:
    """Return why the cell is not run where there is this much room, or None if it fits."""
    needed = cell.memory
    if cell.case.signature.out_of_memory:
        # The bug shows only when the script gets as far as its limit.
        needed *= MEMORY_HEADROOM
    if needed > room:
        need = f"its script needs {format_size(needed)} of memory"
    elif cell.build_memory > room:
        need = f"compiling its packages needs {format_size(cell.build_memory)} of memory"
    else:
        return None
    return f"not run: {need}, and runner {cell.runner.name} has room for {format_size(room)}"


def why_stopped_early(cell: Cell, room: float) -> str:
    """Return the reason of a script that was killed within its own limit, to save the machine."""
    return (
        f"not run to its end: its script outgrew the {format_size(room)} of memory "
        f"that runner {cell.runner.name} has room for"
    )

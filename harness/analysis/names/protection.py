"""What guards a line of the team's code, and how well that protects it from a failure."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from harness.analysis.guards import CATCH_ALL, TryBlock
from harness.analysis.names.conditions import ALWAYS, Branches, Condition, all_of

# A failure is `swallowed` by a handler for every exception, which may hide it or may deal with it.
Protection = Literal["none", "swallowed", "guarded"]
_WEAKEST_FIRST: tuple[Protection, ...] = ("none", "swallowed", "guarded")


@dataclass(frozen=True, slots=True)
class Guard:
    """The condition under which a line runs, and the blocks whose handlers are around it."""

    condition: Condition = ALWAYS
    # The innermost comes first.
    inside: tuple[TryBlock, ...] = ()

    def only_if(self, condition: Condition) -> "Guard":
        """Return the guard of code that also needs this condition."""
        if condition is ALWAYS:
            return self
        return Guard(all_of(self.condition, condition), self.inside)

    def within(self, block: TryBlock) -> "Guard":
        """Return the guard of code that is also inside this block."""
        return Guard(self.condition, (block, *self.inside))

    def against(self, kinds: Collection[str], branches: Branches, *, in_a_callee: bool = False) -> Protection:
        """Return how well the line is protected from a failure of these kinds.

        A failure `in_a_callee` happens in a function that the line calls. An `except Exception` around one
        call is not aimed at any one line of that function.
        """
        if not branches.surely(self.condition):
            return "guarded"
        protection: Protection = "none"
        for block in self.inside:
            names = block.catching(kinds)
            if not names:
                continue
            if not names <= CATCH_ALL or (block.is_targeted and not in_a_callee):
                return "guarded"
            protection = "swallowed"
        return protection


def stronger(first: Protection, second: Protection) -> Protection:
    return max(first, second, key=_WEAKEST_FIRST.index)


def weaker(first: Protection, second: Protection) -> Protection:
    return min(first, second, key=_WEAKEST_FIRST.index)

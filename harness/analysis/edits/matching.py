"""Pairs the items of two lists, the most alike first."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def likeliest_pairs(
    old: Sequence[Item],
    new: Sequence[Item],
    old_trait: Callable[[Item], Hashable],
    new_trait: Callable[[Item], Hashable],
    score: Callable[[Item, Item], float],
    least: float,
) -> dict[Item, Item]:
    """Return pairs that have one trait and at least this score. Those with equal scores pair in order."""
    new_by_trait: dict[Hashable, list[int]] = defaultdict(list)
    for index, item in enumerate(new):
        new_by_trait[new_trait(item)].append(index)
    candidates = []
    for old_index, before in enumerate(old):
        for new_index in new_by_trait[old_trait(before)]:
            points = score(before, new[new_index])
            if points >= least:
                candidates.append((-points, old_index, new_index))

    pairs: dict[Item, Item] = {}
    taken = set()
    for _, old_index, new_index in sorted(candidates):
        if old[old_index] not in pairs and new_index not in taken:
            pairs[old[old_index]] = new[new_index]
            taken.add(new_index)
    return pairs

"""Pairs the items of two lists, the most alike first."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

# Among more items than this, one is compared only with those that share its rarest words.
MOST_COMPARED = 100
Item = TypeVar("Item")


def likeliest_pairs(
    old: Sequence[Item],
    new: Sequence[Item],
    trait: Callable[[Item], Hashable],
    words: Callable[[Item], Collection[str]],
    score: Callable[[Item, Item], float],
    least: float,
) -> dict[Item, Item]:
    """Return pairs that have one trait and at least this score. Those with equal scores pair in order."""
    if not old or not new:
        return {}
    index = _ItemIndex(new, trait, words)
    candidates = []
    for old_position, before in enumerate(old):
        for new_position in index.positions_like(before):
            points = score(before, new[new_position])
            if points >= least:
                candidates.append((-points, old_position, new_position))

    pairs: dict[Item, Item] = {}
    taken = set()
    for _, old_position, new_position in sorted(candidates):
        if old[old_position] not in pairs and new_position not in taken:
            pairs[old[old_position]] = new[new_position]
            taken.add(new_position)
    return pairs


class _ItemIndex(Generic[Item]):
    """The positions of a list's items by their traits, and for a common trait by their words too."""

    def __init__(
        self,
        items: Sequence[Item],
        trait: Callable[[Item], Hashable],
        words: Callable[[Item], Collection[str]],
    ) -> None:
        self._trait = trait
        self._words = words
        self._by_trait: dict[Hashable, list[int]] = defaultdict(list)
        self._by_word: dict[tuple[Hashable, str], list[int]] = defaultdict(list)
        for position, item in enumerate(items):
            self._by_trait[trait(item)].append(position)
        for shared_trait, positions in self._by_trait.items():
            for position in positions if len(positions) > MOST_COMPARED else ():
                for word in words(items[position]):
                    self._by_word[shared_trait, word].append(position)

    def positions_like(self, item: Item) -> Iterator[int]:
        trait = self._trait(item)
        if len(self._by_trait[trait]) <= MOST_COMPARED:
            return iter(self._by_trait[trait])
        found: set[int] = set()
        for positions in sorted((self._by_word[trait, word] for word in sorted(self._words(item))), key=len):
            if found and len(found) + len(positions) > MOST_COMPARED:
                break
            found.update(positions)
        return iter(found)

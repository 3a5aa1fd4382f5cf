"""Merges the orders in which many programs import their packages into a few."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, pairwise

# Packages in the order of their first imports.
Order = Sequence[str]
# The first package has to come before the second.
_Pair = tuple[str, str]


def always_before(orders: Iterable[Order]) -> dict[str, set[str]]:
    """Return, for each package, those that come before it in every order that has it."""
    before: dict[str, set[str]] = {}
    for order in orders:
        for position, package in enumerate(order):
            before.setdefault(package, set(order)).intersection_update(order[:position])
    return before


def covering_whole_orders(orders: Sequence[Order], early: Collection[str]) -> list[Order]:
    """Return some orders, such that one of them has all the packages of any given order in that order.

    The `early` packages come as early as they can.
    """
    return _merged((list(pairwise(order)) for order in orders), early)


def covering_pairs(
    orders: Sequence[Order], early: Collection[str], required: Mapping[str, Collection[str]]
) -> list[Order]:
    """Return some orders, such that one of them has any two packages in the order of any given one.

    `required` has the packages that each one may load by itself. They go before it, since otherwise a
    package would be loaded earlier than the order says.
    """
    loaded = [_with_what_they_load(order, required) for order in orders]
    before = always_before(loaded)
    pairs = dict.fromkeys(pair for order in loaded for pair in combinations(order, 2))
    fixed = [(earlier, later) for later in before for earlier in before[later]]
    # With these first, the first order imports an early package at once, and shares that with other runs.
    in_turn = sorted(pairs, key=lambda pair: pair[0] not in early)
    return _merged(([pair] for pair in in_turn), early, fixed)


def _with_what_they_load(order: Order, required: Mapping[str, Collection[str]]) -> Order:
    packages: list[str] = []
    for package in order:
        # What has fewer requirements may be one of the other's.
        packages += sorted(required.get(package, ()), key=lambda name: (len(required.get(name, ())), name))
        packages.append(package)
    return list(dict.fromkeys(packages))


class _PartialOrder:
    """What is settled so far of one order."""

    def __init__(self) -> None:
        # For each package, all that must come before it, directly or not.
        self.before: dict[str, frozenset[str]] = {}
        # The packages that it has to have, beside those that come before them.
        self.wanted: set[str] = set()

    def try_to_add(self, pairs: Sequence[_Pair]) -> bool:
        """Add the pairs and return True, unless they contradict the order."""
        before = self.before
        for earlier, later in pairs:
            if later in before.get(earlier, ()):
                return False
            if earlier in before.get(later, ()):
                continue
            before = {earlier: frozenset(), later: frozenset(), **before}
            added = before[earlier] | {earlier}
            for package, its_earlier_ones in before.items():
                if package == later or later in its_earlier_ones:
                    before[package] = its_earlier_ones | added
        self.before = before
        return True

    def settled(self, early: Collection[str]) -> Order:
        """Return its packages in an order that keeps to all pairs."""
        packages = self.wanted.union(*(self.before[package] for package in self.wanted))
        first = packages.intersection(early)
        first = first.union(*(self.before[package] for package in first))
        # A package has more before it than any of those has.
        return sorted(packages, key=lambda name: (name not in first, len(self.before[name]), name))


def _merged(
    demands: Iterable[Sequence[_Pair]], early: Collection[str], fixed: Sequence[_Pair] = ()
) -> list[Order]:
    """Put each demand's pairs into the first order that can have them all. Every order keeps to `fixed`."""
    orders: list[_PartialOrder] = []
    for pairs in filter(None, demands):
        order = next((order for order in orders if order.try_to_add(pairs)), None)
        if order is None:
            order = _PartialOrder()
            order.try_to_add([*fixed, *pairs])
            orders.append(order)
        order.wanted.update(*pairs)
    return [order.settled(early) for order in orders]

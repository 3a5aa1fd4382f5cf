"""Compares prints that an edit has rewritten past pairing their values, by the numbers in their texts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from harness.comparison.values.recording import Execution, Recording
from harness.guest.watch.events import NUMBER, Leaves

# Each old number is looked for among all new ones, so only this many count where their positions do not pair.
MOST_NUMBERS_SEARCHED = 1000
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,30}(?:\.\d*)?(?:[eE][-+]?\d{1,3})?(?!\.?\d)")


@dataclass(frozen=True)
class PrintedNumbers:
    """The numbers that some sites of each side printed, in each of their runs."""

    old: Sequence[Sequence[Decimal]]
    new: Sequence[Sequence[Decimal]]

    @property
    def pair_by_position(self) -> bool:
        return len(self.old[0]) == len(self.new[0])

    def as_executions(self) -> list[Execution]:
        """Return for each run, those of the old side first, one execution whose value has the numbers."""
        first = self.old[0]
        if self.pair_by_position:
            runs = [*self.old, *self.new]
        else:
            first = first[:MOST_NUMBERS_SEARCHED]
            runs = [*self.old, *(_nearest_to_each(first, numbers) for numbers in self.new)]
        # The edit may print more or fewer decimals, and only those of both sides can be compared.
        steps = [
            max(_step_of(was), _step_of(now)) for was, now in zip(first, runs[len(self.old)], strict=False)
        ]
        return [Execution({"0": _leaves_of(numbers, first, steps)}) for numbers in runs]


def printed_numbers(run: Recording, keys: Sequence[str]) -> list[Decimal]:
    """Return the numbers in what these sites printed in a run."""
    texts = []
    for key in keys:
        texts += [execution.text or "" for execution in run.executions.get(key, [])]
        if key in run.texts:
            texts += run.texts[key].read()
    return [Decimal(number) for text in texts for number in _NUMBER.findall(text)]


def _nearest_to_each(wanted: Sequence[Decimal], numbers: Sequence[Decimal]) -> list[Decimal]:
    candidates = set(numbers[: 10 * MOST_NUMBERS_SEARCHED])
    if not candidates:
        return []
    return [
        number if number in candidates else min(candidates, key=lambda other: abs(other - number))
        for number in wanted
    ]


def _step_of(number: Decimal) -> Decimal:
    """Return the value of a number's last digit, or 0 for a whole number, which may be exact."""
    exponent = int(number.as_tuple().exponent)
    return Decimal(10) ** exponent if exponent else Decimal(0)


def _leaves_of(numbers: Sequence[Decimal], first: Sequence[Decimal], steps: Sequence[Decimal]) -> Leaves:
    leaves: Leaves = {}
    for position, (number, reference, step) in enumerate(zip(numbers, first, steps, strict=False), 1):
        is_only_rounded = abs(number - reference) <= step / 2
        leaves[f", number {position},"] = [NUMBER, float(reference if is_only_rounded else number)]
    return leaves

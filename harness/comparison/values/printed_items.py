"""Reads printed text as values under labels: `loss 0.25` has the value 0.25 under the label `loss`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from harness.guest.watch.events import NUMBER, TEXT
from harness.guest.watch.texts import without_numpy_types

_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])-?\d{1,30}(?:\.\d+)?(?:[eE][-+]?\d{1,3})?(?!\.?\d))(?P<percent>%)?|(?P<word>\w[\w.]*\w|\w)"
)
_ALWAYS_VALUES = {"nan", "inf", "true", "false", "none"}
_PLACEHOLDER = re.compile(r"%[-+ #\d.]*[a-z]|\{[^{}]*\}")


class PrintedItem(NamedTuple):
    """A number, or a word that the code does not spell out, such as `True` or a name from the data."""

    value: Decimal | str
    is_a_percentage: bool = False

    def is_shown_as(self, other: "PrintedItem") -> bool:
        """Return whether the other item is this one, perhaps with other decimals or as a percentage."""
        if isinstance(self.value, str) or isinstance(other.value, str):
            return self.value == other.value
        readings = [(self.value, other.value)]
        if self.is_a_percentage != other.is_a_percentage:
            shift = 2 if other.is_a_percentage else -2
            readings.append((self.value.scaleb(shift), other.value))
        return any(
            abs(first - second) <= max(_step_of(first), _step_of(second)) / 2 for first, second in readings
        )

    def unrounded(self, numbers: Collection[float]) -> "PrintedItem":
        """Return the one of these numbers that this item shows with fewer decimals, or else the item."""
        if isinstance(self.value, str) or self.is_a_percentage or _step_of(self.value) >= 1:
            return self
        half_a_step = _step_of(self.value) / 2
        exact = [Decimal(repr(number)) for number in numbers if math.isfinite(number)]
        shown = [number for number in exact if abs(number - self.value) <= half_a_step]
        if len(shown) == 1 and _step_of(shown[0]) < _step_of(self.value):
            return PrintedItem(shown[0])
        return self

    def as_leaf(self) -> list[object]:
        if isinstance(self.value, str):
            return [TEXT, self.value]
        return [NUMBER, float(self.value)]


@dataclass
class PrintedOutput:
    """What some prints have printed in one run."""

    # The items after each label, in their order. Those at the start of a line have the label "".
    items: dict[str, list[PrintedItem]] = field(default_factory=lambda: defaultdict(list))
    # How often each of the code's own words was printed.
    words: Counter[str] = field(default_factory=Counter)

    def items_under(self, labels: Collection[str]) -> list[PrintedItem]:
        return [item for label, items in self.items.items() if label in labels for item in items]


class OutputReader:
    """Reads printed texts. The words of the code's string `literals` are labels, and others are values."""

    def __init__(self, literals: Iterable[str]) -> None:
        pieces = {piece for literal in literals for piece in _PLACEHOLDER.split(literal)}
        self._words = {word for piece in pieces for word in words_in(piece)} - _ALWAYS_VALUES
        # The 3 of "Keras 3" is no result.
        self._with_digits = sorted(piece for piece in pieces if words_in(piece) and re.search(r"\b\d", piece))

    def read(self, texts: Sequence[str], numbers: Mapping[str, Collection[float]]) -> PrintedOutput:
        """Return the items of these texts. `numbers` are those that went into a text, if they are known."""
        output = PrintedOutput()
        for text in texts:
            plain = without_numpy_types(text)
            for piece in self._with_digits:
                if piece in plain:
                    plain = plain.replace(piece, " ".join(words_in(piece)) + " ")
            self._read_text(plain, numbers.get(text, ()), output)
        return output

    def _read_text(self, text: str, numbers: Collection[float], output: PrintedOutput) -> None:
        label = ""
        for token in _TOKEN.finditer(text):
            if token["number"]:
                item = PrintedItem(Decimal(token["number"]), bool(token["percent"]))
                output.items[label].append(item.unrounded(numbers))
            elif token["word"].lower() in self._words:
                label = token["word"].lower()
                output.words[label] += 1
            else:
                output.items[label].append(PrintedItem(token["word"]))


def words_in(text: str) -> list[str]:
    return [token["word"].lower() for token in _TOKEN.finditer(text) if token["word"]]


def _step_of(number: Decimal) -> Decimal:
    """Return the value of a number's last digit."""
    return Decimal(10) ** int(number.as_tuple().exponent)

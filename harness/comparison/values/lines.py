"""A text that is read line by line, since it may be too large to hold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, islice, tee
from typing import NamedTuple


class NumberedLine(NamedTuple):
    """A line of a text, with its number from 1."""

    number: int
    text: str


@dataclass(frozen=True)
class Lines:
    """A text that can be read any number of times."""

    # Two texts with the same key are equal. It is the text itself, or the digest of its file.
    key: str
    # Each call starts at the first line again.
    read: Callable[[], Iterable[str]] = field(compare=False)
    # Whether threads or processes decide the order of its lines.
    is_unordered: bool = False
    # In a file, indentation may carry meaning, as it does in YAML.
    is_a_file: bool = False

    @classmethod
    def from_text(cls, text: str, *, is_unordered: bool = False) -> "Lines":
        return cls(text, lambda: text.split("\n"), is_unordered=is_unordered)

    @cached_property
    def length(self) -> int:
        """The number of its lines that are not blank."""
        return sum(1 for _ in self.filled())

    def filled(self) -> Iterator[str]:
        """Return the lines that are not blank. This takes a fraction of the time of `numbered`."""
        return filter(str.strip, self.read())

    def numbered(self) -> Iterator[NumberedLine]:
        """Yield the lines that are not blank, with their numbers."""
        for number, line in enumerate(self.read(), 1):
            if line.strip():
                yield NumberedLine(number, line)

    def at(self, positions: Iterable[int]) -> Iterator[NumberedLine]:
        """Yield the lines at these rising positions among those that are not blank, from 0."""
        for_their_text, lines = tee(self.read())
        filled = compress(enumerate(lines, 1), map(str.strip, for_their_text))
        next_position = 0
        for position in positions:
            line = next(islice(filled, position - next_position, None), None)
            if line is None:
                return
            yield NumberedLine(*line)
            next_position = position + 1

"""A text that is read line by line, since it may be too large to hold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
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

    def numbered(self) -> Iterator[NumberedLine]:
        """Yield the lines that are not blank."""
        for number, line in enumerate(self.read(), 1):
            if line.strip():
                yield NumberedLine(number, line)

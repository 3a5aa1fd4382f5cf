"""The oracle, which is all that a search sees of the world."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from harness.formats.bisect import Answer

Candidate = TypeVar("Candidate", bound=Hashable)


class Oracle(Generic[Candidate]):
    """A judge of whether a candidate is good, bad or untestable, which remembers its answers.

    `judge` gets a candidate and the number of questions that may follow, to show progress with.
    """

    def __init__(self, judge: Callable[[Candidate, int], Answer]) -> None:
        self._judge = judge
        self.answers: dict[Candidate, Answer] = {}

    def ask(self, candidate: Candidate, remaining: int = 0) -> Answer:
        """Return the answer for the candidate, and judge it only if it is new."""
        if candidate not in self.answers:
            self.answers[candidate] = self._judge(candidate, remaining)
        return self.answers[candidate]

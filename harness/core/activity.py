"""How slow steps say what they are doing, without knowing who listens."""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal

Verb = Literal["resolving", "fetching", "installing", "building", "running"]


class Activity:
    """A listener for progress that ignores all of it. The terminal's progress display overrides it."""

    def step(self, description: str, *, always: bool = False) -> AbstractContextManager[None]:
        """Return a context for a step that a user would know. A log gets its line, and none for its details.

        With `always`, the line is printed on a live terminal too.
        """
        return nullcontext()

    def tell(self, line: str) -> None:
        """Tell the user a result as soon as it is known."""

    def doing(self, verb: Verb, subject: str) -> AbstractContextManager[None]:
        """Return a context that shows a task as running for as long as it is entered."""
        return nullcontext()

    def notice(self, message: str) -> None:
        """Tell the user something, once."""

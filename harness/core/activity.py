"""How slow steps say what they are doing, without knowing who listens."""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal

Verb = Literal["resolving", "fetching", "installing", "building", "running"]


class Activity:
    """A listener for progress that ignores all of it. The terminal's progress display overrides it."""

    def doing(self, verb: Verb, subject: str) -> AbstractContextManager[None]:
        """Return a context that shows a step as running for as long as it is entered."""
        return nullcontext()

    def notice(self, message: str) -> None:
        """Tell the user something, once."""

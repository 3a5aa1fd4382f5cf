"""How slow steps say what they are doing, without knowing who listens."""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal

Verb = Literal["resolving", "fetching", "installing", "building", "running"]


class Activity:
    """Listens to nothing. The terminal's progress display overrides it."""

    def doing(self, verb: Verb, subject: str) -> AbstractContextManager[None]:
        return nullcontext()

    def notice(self, message: str) -> None:
        """Something that the user should know, said once."""

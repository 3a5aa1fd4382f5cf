"""The one protocol for reruns: a new failure counts only if it comes again, and the old side still passes."""

from collections.abc import Callable
from enum import StrEnum


class Flaky(StrEnum):
    """The side whose rerun gave another result, as the words that say so."""

    ON_THE_NEW_SIDE = "flaky: it failed on the new side, and passed its rerun"
    ON_THE_OLD_SIDE = "flaky: on the old side it passed, and on its rerun it did not"


def flakiness(
    new_fails_again: Callable[[int], bool], old_passes_again: Callable[[int], bool], reruns: int = 1
) -> Flaky | None:
    """Rerun a new failure on both sides, and return how it is flaky, or None if it stands.

    Each function makes the rerun with the number that it is given, from 1.
    """
    for rerun in range(1, reruns + 1):
        if not new_fails_again(rerun):
            return Flaky.ON_THE_NEW_SIDE
        if not old_passes_again(rerun):
            return Flaky.ON_THE_OLD_SIDE
    return None

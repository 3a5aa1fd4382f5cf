"""Compares the numbers that an edited call hands to a library, where its arguments do not pair one to one."""

from collections.abc import Collection, Sequence

from harness.comparison.values.recording import Execution, Recording
from harness.guest.watch.events import NUMBER

NUMBERS_LABEL = "the numbers that it passes on"


def numbers_handed_over(run: Recording, key: str, without: Collection[str]) -> list[float]:
    """Return in ascending order the numbers of all of a call's executions, but for the arguments named."""
    numbers = []
    for execution in run.executions.get(key, []):
        for label, leaves in execution.values.items():
            if label not in without:
                numbers += [
                    content for kind, content in leaves.values() if kind == NUMBER and content is not None
                ]
    return sorted(numbers)


def as_execution(numbers: Sequence[float]) -> Execution:
    return Execution(
        {NUMBERS_LABEL: {f"[{index}]": [NUMBER, number] for index, number in enumerate(numbers)}}
    )

"""Takes a step from a value that may be one of several things."""

from __future__ import annotations

from typing import Callable

from .objects import LiveInstance, LiveMethod, LiveObject, Referent, Referents, StepResult, unknown


def step_from_any(referents: Referents, step: Callable[[Referent], StepResult]) -> StepResult:
    """Take a step from each referent, and fail only if it fails for all.

    The code works on the old side, so its real value is one for which the step passes.
    """
    results = [step(referent) if referent else unknown() for referent in referents]
    if not results:
        return unknown()
    possible = [result for result in results if result.state != "failed"]
    if not possible:
        possible = results
    passing = [result.answer for result in possible if result.state == "passed"]
    if passing:
        answer = dict(passing[0])
        answer["owners"] = [owner for passing_answer in passing for owner in passing_answer.get("owners", ())]
        if not all(passing_answer.get("warned") for passing_answer in passing):
            answer["warned"] = ""
        if any(result.answer.get("positions") != answer.get("positions") for result in possible):
            answer["positions"] = []
        # A class that could have the name only through its `__getattr__` is not the one that the code means.
        unlikely = [
            result for result, referent in zip(results, referents) if _only_has_a_hook(referent, result)
        ]
        possible = [result for result in possible if all(result is not other for other in unlikely)]
    else:
        answer = dict(possible[0].answer)
    answer["is_inferred"] = any(map(is_inferred, referents))
    return StepResult(answer, lambda: [referent for result in possible for referent in result.referents()])


def _only_has_a_hook(referent: Referent | None, result: StepResult) -> bool:
    is_an_instance_with_a_hook = isinstance(referent, LiveInstance) and hasattr(referent.cls, "__getattr__")
    return is_an_instance_with_a_hook and result.state == "unknown"


def is_inferred(referent: Referent | None) -> bool:
    """Return whether this is an instance whose class is only inferred, or a method of one."""
    if isinstance(referent, LiveMethod):
        return referent.receiver.is_inferred
    return isinstance(referent, LiveInstance) and referent.is_inferred


def identity(referent: Referent | None) -> object:
    """Return a key that is equal for referents from which every step ends alike."""
    if isinstance(referent, LiveInstance):
        return referent.cls, referent.is_exact, id(referent.items), id(referent.parts)
    if isinstance(referent, LiveObject):
        return id(referent.value)
    if isinstance(referent, LiveMethod):
        return id(referent.function), referent.receiver.cls
    return None

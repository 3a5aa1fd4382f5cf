"""Goes through the questions in their order, and writes a line of JSON for each.

A question is a step from the things that earlier questions found, which it names by their positions.
"""

from __future__ import annotations

import importlib
import json
import os
import traceback
from pathlib import Path
from typing import Any, Callable

from .attributes import attribute_of
from .calls import Calls, WrittenArguments
from .checks import outcome_of
from .objects import (
    Answer,
    ApiTable,
    LiveInstance,
    Object,
    StepResult,
    Thing,
    Things,
    attempt,
    failed,
    instance_of,
    loaded,
    passed,
    unknown,
)

QUESTIONS, ANSWERS = "questions.json", "answers.jsonl"


class Inquiry:
    def __init__(self, facts: ApiTable) -> None:
        self._facts, self._calls = facts, Calls(facts)
        self._outcomes: list[StepResult] = []
        self._things: dict[int, Things] = {}

    def answer(self, question: list[Any], before: Answer) -> Answer:
        """A library's odd object may fail this very code, and then that question has no answer."""
        try:
            outcome = getattr(self, f"_ask_{question[0]}")(before, *question[1:])
        except Exception:
            traceback.print_exc()
            outcome = unknown()
        self._outcomes.append(outcome)
        return {key: value for key, value in outcome.answer.items() if value}

    def _found(self, position: int) -> Things:
        if position not in self._things:
            self._things[position] = [None]
            distinct = {_identity(one): one for one in self._outcomes[position].things()}
            self._things[position] = list(distinct.values())
        return self._things[position]

    def _ask_nothing(self, before: Answer) -> StepResult:
        return unknown()

    def _ask_check(self, before: Answer, expression: str) -> StepResult:
        holds = outcome_of(expression)
        if holds is None:
            return unknown()
        return StepResult({"state": "passed" if holds else "failed"})

    def _ask_import(self, before: Answer, module: str, name: str) -> StepResult:
        """A failure is for the import probe to tell, and one in a `try` leaves the name to its fallback."""
        value, failure, _ = attempt(lambda: importlib.import_module(module))
        outcome = passed(module, lambda: [Object(value, module)])
        if name and not failure:
            outcome = attribute_of(Object(value, module), name, {}, self._facts)
        return StepResult({"state": "unknown"}, list) if failure or outcome.state == "failed" else outcome

    def _ask_starred(self, before: Answer, positions: list[int], name: str) -> StepResult:
        modules = [(self._found(one) or [None])[0] for one in reversed(positions)]
        for module in modules:
            if not isinstance(module, Object):
                return unknown()
            if name in getattr(module.value, "__all__", vars(module.value)):
                return attribute_of(module, name, {}, self._facts)
        hint = ""
        for module in (one for one in modules if isinstance(one, Object)):
            said = str(attempt(lambda: getattr(module.value, name))[1])  # noqa: B023
            hint = said if "instead" in said else hint
        return failed(name, NameError(f"name {name!r} is not defined"), hint=hint)

    def _ask_attribute(self, before: Answer, base: int, name: str) -> StepResult:
        things = self._found(base)
        if not any(things):
            # A line before this one is broken, so the class is taken from the old side.
            classes = [
                (loaded(f"{module}.{kind}"), label) for module, kind, label in before.get("owners", ())
            ]
            things = [
                LiveInstance(kind, label) if isinstance(kind, type) else None for kind, label in classes
            ]
        return _for_any(things, lambda thing: attribute_of(thing, name, before, self._facts))

    def _ask_call(
        self, before: Answer, base: int, positional: list[Any], keywords: list[Any], more: bool
    ) -> StepResult:
        arguments = WrittenArguments(positional, dict(keywords), more)
        outcome = _for_any(self._found(base), lambda thing: self._calls.outcome(thing, arguments))
        if self._outcomes[base].answer.get("warned") and not outcome.answer.get("warned"):
            return StepResult(
                {**outcome.answer, "warned": self._outcomes[base].answer["warned"]}, outcome.things
            )
        return outcome

    def _ask_instance(self, before: Answer, base: int) -> StepResult:
        def of(thing: Thing | None) -> LiveInstance | None:
            value = thing.value if isinstance(thing, Object) else None
            found = instance_of(getattr(value, "__origin__", value))
            return LiveInstance(found.kind, thing.label) if thing and found and found.kind is value else found

        things: Things = [of(one) for one in self._found(base)]
        return StepResult({"state": "unknown"}, lambda: things)

    def _ask_item(self, before: Answer, base: int) -> StepResult:
        def of(thing: Thing) -> StepResult:
            if not isinstance(thing, LiveInstance):
                return unknown()
            getter = attribute_of(thing, "__getitem__", {}, self._facts).things()[0]
            return self._calls.outcome(getter, WrittenArguments([None], {}, False)) if getter else unknown()

        things = [one for thing in self._found(base) for one in (of(thing).things() if thing else [None])]
        return StepResult({"state": "unknown"}, lambda: things)

    def _ask_either(self, before: Answer, members: list[int]) -> StepResult:
        """What the code may have changed since is no longer as it was made."""
        found = [thing for one in members for thing in self._found(one)]
        things: Things = [
            LiveInstance(one.kind, one.label, one.exact) if isinstance(one, LiveInstance) else one
            for one in found
        ]
        return StepResult({"state": "unknown"}, lambda: things)


def _for_any(things: Things, step: Callable[[Thing], StepResult]) -> StepResult:
    """The code works on the old side, so its value is one for which the step passes. It fails for none."""
    outcomes = [step(one) if one else unknown() for one in things] or [unknown()]
    possible = [one for one in outcomes if one.state != "failed"]
    passing = [one.answer for one in possible if one.state == "passed"]
    answer = dict((passing or [one.answer for one in possible or outcomes])[0])
    if passing:
        answer["owners"] = [owner for one in passing for owner in one.get("owners", ())]
        answer["warned"] = all(one.get("warned") for one in passing) and answer["warned"]
    return StepResult(answer, lambda: [thing for one in possible or outcomes for thing in one.things()])


def _identity(thing: Thing | None) -> object:
    if isinstance(thing, LiveInstance):
        return thing.kind, thing.exact
    return (
        id(thing.value) if isinstance(thing, Object) else thing and (id(thing.function), thing.receiver.kind)
    )


def main(root: Path) -> None:
    order = json.loads((root / "in" / QUESTIONS).read_text("utf-8"))
    os.environ.update(order["variables"])
    inquiry = Inquiry(ApiTable(**order["facts"]))
    with open(root / "out" / ANSWERS, "w", buffering=1, encoding="utf-8") as answers:
        for question, before in zip(order["questions"], order["before"]):
            answers.write(json.dumps(inquiry.answer(question, before)) + "\n")
    # A module may have left a thread running.
    os._exit(0)

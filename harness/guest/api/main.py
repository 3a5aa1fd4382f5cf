"""Goes through the questions in their order, and writes a line of JSON for each.

A question is a step from the referents that earlier questions found, which it names by their positions.
"""

from __future__ import annotations

import importlib
import json
import os
import traceback
from pathlib import Path
from typing import Any, Callable

from .attributes import attribute_of
from .calls import CallChecker, WrittenArguments
from .checks import outcome_of
from .objects import (
    Answer,
    ApiTable,
    LiveInstance,
    LiveMethod,
    LiveObject,
    Referent,
    Referents,
    StepResult,
    attempt,
    failed,
    find_loaded,
    instance_of,
    passed,
    unknown,
)

# The job's input and its output.
QUESTIONS_FILE = "questions.json"
ANSWERS_FILE = "answers.jsonl"


class QuestionAnswerer:
    """Answers one side's questions.

    A question is a list of its kind and its operands, and the method `_answer_KIND` answers it. Each such
    method first takes what the old side answered, which is empty on the old side itself.
    """

    def __init__(self, facts: ApiTable) -> None:
        self._facts = facts
        self._calls = CallChecker(facts)
        self._results: list[StepResult] = []
        self._referents: dict[int, Referents] = {}

    def answer(self, question: list[Any], old_answer: Answer) -> Answer:
        """Answer the next question."""
        kind, *operands = question
        try:
            result = getattr(self, f"_answer_{kind}")(old_answer, *operands)
        except Exception:
            # A library's odd object may fail this very code, and then that question has no answer.
            traceback.print_exc()
            result = unknown()
        self._results.append(result)
        return {key: value for key, value in result.answer.items() if value}

    def _referents_at(self, position: int) -> Referents:
        """Return the distinct referents that an earlier question found."""
        if position not in self._referents:
            # This stays if finding them fails.
            self._referents[position] = [None]
            distinct = {_identity(referent): referent for referent in self._results[position].referents()}
            self._referents[position] = list(distinct.values())
        return self._referents[position]

    def _answer_nothing(self, old_answer: Answer) -> StepResult:
        return unknown()

    def _answer_check(self, old_answer: Answer, expression: str) -> StepResult:
        holds = outcome_of(expression)
        if holds is None:
            return unknown()
        return StepResult({"state": "passed" if holds else "failed"})

    def _answer_import(self, old_answer: Answer, module_name: str, name: str) -> StepResult:
        """Import a module, or a name from it.

        A failure is for the import probe to report. It has no referents, so that an import in a `try` leaves
        the name to its fallback.
        """
        outcome = attempt(importlib.import_module, module_name)
        if outcome.failure:
            return unknown(list)
        module = LiveObject(outcome.value, module_name)
        if not name:
            return passed(module_name, lambda: [module])
        result = attribute_of(module, name, {}, self._facts)
        if result.state == "failed":
            return unknown(list)
        return result

    def _answer_starred(self, old_answer: Answer, positions: list[int], name: str) -> StepResult:
        """Look a name up in the modules that the code imports with `*`, the last one first."""
        modules = []
        for position in reversed(positions):
            module = next(iter(self._referents_at(position)), None)
            if not isinstance(module, LiveObject):
                return unknown()
            if name in getattr(module.value, "__all__", vars(module.value)):
                return attribute_of(module, name, {}, self._facts)
            modules.append(module.value)
        hint = ""
        for searched in modules:
            message = str(attempt(getattr, searched, name).failure)
            if "instead" in message:
                hint = message
        return failed(name, NameError(f"name {name!r} is not defined"), hint=hint)

    def _answer_attribute(self, old_answer: Answer, base: int, name: str) -> StepResult:
        owners = self._referents_at(base)
        if not any(owners):
            # A line before this one is broken, so the class is taken from the old side.
            owners = [_instance_by_name(*owner) for owner in old_answer.get("owners", ())]
        return _step_from_any(owners, lambda owner: attribute_of(owner, name, old_answer, self._facts))

    def _answer_call(self, old_answer: Answer, base: int, *call: Any) -> StepResult:
        positional, keywords, has_more = call
        arguments = WrittenArguments(positional, dict(keywords), has_more)
        result = _step_from_any(self._referents_at(base), lambda callee: self._calls.check(callee, arguments))
        callees_warning = self._results[base].answer.get("warned")
        if callees_warning and not result.answer.get("warned"):
            return StepResult({**result.answer, "warned": callees_warning}, result.referents)
        return result

    def _answer_instance(self, old_answer: Answer, base: int) -> StepResult:
        """Step from a class, such as one in an annotation, to an instance of it."""
        instances: Referents = [_instance_of_class(referent) for referent in self._referents_at(base)]
        return unknown(lambda: instances)

    def _answer_item(self, old_answer: Answer, base: int) -> StepResult:
        """Step from a container to what a subscript gives."""
        items: Referents = []
        for container in self._referents_at(base):
            items += self._items_of(container)
        return unknown(lambda: items)

    def _items_of(self, container: Referent | None) -> Referents:
        if not isinstance(container, LiveInstance):
            return [None]
        getter = attribute_of(container, "__getitem__", {}, self._facts).referents()[0]
        if not getter:
            return [None]
        return self._calls.check(getter, WrittenArguments([None], {})).referents()

    def _answer_either(self, old_answer: Answer, positions: list[int]) -> StepResult:
        """Join the referents of several questions."""
        referents: Referents = []
        for position in positions:
            referents += map(_without_sample, self._referents_at(position))
        return unknown(lambda: referents)


def _instance_by_name(module: str, class_name: str, label: str) -> Referent | None:
    cls = find_loaded(f"{module}.{class_name}")
    if isinstance(cls, type):
        return LiveInstance(cls, label)
    return None


def _instance_of_class(referent: Referent | None) -> LiveInstance | None:
    if not isinstance(referent, LiveObject):
        return None
    instance = instance_of(getattr(referent.value, "__origin__", referent.value))
    if instance and instance.cls is referent.value:
        return LiveInstance(instance.cls, referent.label)
    return instance


def _without_sample(referent: Referent | None) -> Referent | None:
    """Forget how an instance was made, since the code may have changed it since."""
    if isinstance(referent, LiveInstance):
        return LiveInstance(referent.cls, referent.label, referent.is_exact)
    return referent


def _step_from_any(referents: Referents, step: Callable[[Referent], StepResult]) -> StepResult:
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
    else:
        answer = dict(possible[0].answer)
    return StepResult(answer, lambda: [referent for result in possible for referent in result.referents()])


def _identity(referent: Referent | None) -> object:
    if isinstance(referent, LiveInstance):
        return referent.cls, referent.is_exact
    if isinstance(referent, LiveObject):
        return id(referent.value)
    if isinstance(referent, LiveMethod):
        return id(referent.function), referent.receiver.cls
    return None


def main(job_folder: Path) -> None:
    """Answer the job's questions, and end the process."""
    order = json.loads((job_folder / "in" / QUESTIONS_FILE).read_text("utf-8"))
    os.environ.update(order["variables"])
    answerer = QuestionAnswerer(ApiTable(**order["facts"]))
    with open(job_folder / "out" / ANSWERS_FILE, "w", buffering=1, encoding="utf-8") as answers:
        for question, old_answer in zip(order["questions"], order["before"]):
            answers.write(json.dumps(answerer.answer(question, old_answer)) + "\n")
    # A module may have left a thread running.
    os._exit(0)

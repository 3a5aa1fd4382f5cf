"""Goes through the questions in their order, and writes a line of JSON for each.

A question is a step from the referents that earlier questions found, which it names by their positions.
"""

from __future__ import annotations

import importlib
import json
import os
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable

from .alternatives import identity, is_inferred, step_from_any
from .attributes import attribute_of, classes_defining, has_lost_member
from .calls import CallChecker, WrittenArguments
from .checks import outcome_of
from .fields import made_without
from .objects import (
    MISSING,
    Answer,
    ApiTable,
    LiveInstance,
    LiveObject,
    Referent,
    Referents,
    StepResult,
    as_inferred,
    attempt,
    failed,
    find_loaded,
    instance_of,
    passed,
    unknown,
)
from .protocols import Protocols
from .trials import TrialOrder, TrialRunner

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
        self._protocols = Protocols(facts, self._calls)
        self._trials = TrialRunner()
        self._results: list[StepResult] = []
        # For each question, the package from which its steps set out.
        self._packages: list[str] = []
        self._referents: dict[int, Referents] = {}

    def answer(self, question: list[Any], old_answer: Answer) -> Answer:
        """Answer the next question."""
        kind, *operands = question
        self._packages.append(self._package_of(kind, operands))
        try:
            result = getattr(self, f"_answer_{kind}")(old_answer, *operands)
        except Exception:
            # A library's odd object may fail this very code, and then that question has no answer.
            traceback.print_exc()
            result = unknown()
        self._results.append(result)
        return {key: value for key, value in result.answer.items() if value}

    def last_package(self) -> str:
        """Return the package from which the last question's steps set out."""
        return self._packages[-1]

    def _package_of(self, kind: str, operands: list[Any]) -> str:
        if kind == "import":
            return str(operands[0]).partition(".")[0]
        base = operands[0] if operands else None
        if kind in ("either", "starred") and base:
            base = base[0]
        return self._packages[base] if isinstance(base, int) else ""

    def _referents_at(self, position: int) -> Referents:
        """Return the distinct referents that an earlier question found."""
        if position not in self._referents:
            # This stays if finding them fails.
            self._referents[position] = [None]
            distinct = {identity(referent): referent for referent in self._results[position].referents()}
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
        result = self._step_from_owners(
            base, old_answer, lambda owner: attribute_of(owner, name, old_answer, self._facts)
        )
        has_one_sure_class = len(self._referents_at(base)) == 1 and not result.answer.get("is_inferred")
        if has_one_sure_class and result.state != "unknown":
            return result
        # Only a real object can tell, which is worth making if a class of the package has lost this name.
        package = self._packages[-1]
        result.answer["holders"] = classes_defining(package, name)
        result.answer["is_lost_somewhere"] = has_lost_member(package, old_answer.get("holders", []), name)
        return result

    def _step_from_owners(
        self, base: int, old_answer: Answer, step: Callable[[Referent], StepResult]
    ) -> StepResult:
        """Take a step from a value. Unless both sides are sure of its class, the old side's counts too."""
        owners = self._referents_at(base)
        known = [owner for owner in owners if owner]
        is_sure = bool(known) and not all(map(is_inferred, known))
        if old_answer.get("owners") and (old_answer.get("is_inferred") or not is_sure):
            own_candidates = owners if is_sure else known
            owners = [
                *own_candidates,
                *filter(None, (_instance_by_name(*owner) for owner in old_answer["owners"])),
            ]
        # The first one's answer is shown, so that should be of the class that the old side had.
        old_classes = [class_name for _, class_name, _ in old_answer.get("owners", ())]
        owners = sorted(owners, key=lambda owner: _class_name_of(owner) not in old_classes)
        result = step_from_any(owners, step)
        if not is_sure and None in owners:
            # The value may be of another class altogether.
            result.answer["owners"] = []
        return result

    def _answer_call(self, old_answer: Answer, base: int, *call: Any) -> StepResult:
        positional, keywords, has_more = call
        arguments = WrittenArguments(positional, dict(keywords), has_more)
        result = step_from_any(self._referents_at(base), lambda callee: self._calls.check(callee, arguments))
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
        return self._contents_at(base, self._protocols.subscripted)

    def _answer_element(self, old_answer: Answer, base: int) -> StepResult:
        """Step from a container to what a loop over it gives."""
        return self._contents_at(base, self._protocols.iterated)

    def _answer_part(self, old_answer: Answer, base: int, index: int) -> StepResult:
        """Step from a sequence to what it has at this index."""
        return self._contents_at(base, lambda sequence: self._protocols.part_of(sequence, index))

    def _contents_at(self, base: int, contents_of: Callable[[LiveInstance], Referents]) -> StepResult:
        def referents() -> Referents:
            contents: Referents = []
            for container in self._referents_at(base):
                if not isinstance(container, LiveInstance):
                    contents.append(None)
                elif container.is_inferred:
                    contents += as_inferred(contents_of(container))
                else:
                    contents += contents_of(container)
            return contents or [None]

        return unknown(referents)

    def _answer_entered(self, old_answer: Answer, base: int, method: str) -> StepResult:
        """Step from a context manager to what its `method` gives, which is `__enter__` or `__aenter__`."""
        return self._step_from_owners(base, old_answer, lambda owner: self._protocols.entered(owner, method))

    def _answer_fields(self, old_answer: Answer, base: int, fields: list[list[Any]]) -> StepResult:
        """Make a model of the team's without giving it these fields."""
        return step_from_any(self._referents_at(base), lambda cls: made_without(cls, fields))

    def _answer_trial(self, old_answer: Answer, *trial: Any) -> StepResult:
        """Really make a call, or read an attribute."""
        return StepResult(self._trials.run(TrialOrder(*trial)))

    def _answer_either(self, old_answer: Answer, positions: list[int]) -> StepResult:
        """Join the referents of several questions."""
        referents: Referents = []
        for position in positions:
            referents += map(_without_sample, self._referents_at(position))
        return unknown(lambda: referents)


def _class_name_of(referent: Referent | None) -> str:
    return referent.cls.__name__ if isinstance(referent, LiveInstance) else ""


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
        return replace(referent, sample=MISSING, literal_names=())
    return referent


def main(job_folder: Path) -> None:
    """Answer the job's questions, and end the process."""
    order = json.loads((job_folder / "in" / QUESTIONS_FILE).read_text("utf-8"))
    os.environ.update(order["variables"])
    answerer = QuestionAnswerer(ApiTable(**order["facts"]))
    with open(job_folder / "out" / ANSWERS_FILE, "w", buffering=1, encoding="utf-8") as answers:
        switches = order["switches"]
        for question, old_answer in zip(order["questions"], order["before"]):
            answer = answerer.answer(question, old_answer)
            if any(os.environ.get(name) != value for name, value in switches.items()):
                answer["switched_by"] = answerer.last_package()
                switches = {name: os.environ.get(name) for name in switches}
            answers.write(json.dumps(answer) + "\n")
    # A module may have left a thread running.
    os._exit(0)

"""Answers whether a call goes through: its arguments bind, and a harmless constructor takes them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from operator import methodcaller
from typing import Any

from .assignments import subclasses_with
from .binding import ArgumentBinding, CallShape, bind, bind_constructor
from .constructing import Construction, ConstructorTrial, likeness_key
from .keywords import keyword_details, retired_among
from .notices import keyword_documentation, keyword_notice, refusal_of, warning_of
from .objects import (
    MISSING,
    Answer,
    ApiTable,
    LiveInstance,
    LiveMethod,
    LiveObject,
    Referent,
    Referents,
    StepResult,
    as_inferred,
    attempt,
    class_member,
    failed,
    passed,
    unknown,
)
from .raising import refusal_to_construct, sure_failure_of
from .returns import member_labels, returned_by, returned_by_the_facts


@dataclass
class WrittenArguments:
    """A call's arguments. Each is the text of a literal, or None."""

    positional: list[str | None]
    keywords: dict[str, str | None]
    # With `*` or `**`, the call has more arguments than are known.
    has_more: bool = False

    @property
    def shape(self) -> CallShape:
        return CallShape(len(self.positional), tuple(self.keywords), self.has_more)


class CallChecker:
    """Checks calls, and remembers each result for the calls that are alike."""

    def __init__(self, facts: ApiTable) -> None:
        self._facts = facts
        self._accepted_constructions: dict[object, Construction] = {}
        self._binding_results: dict[object, StepResult] = {}

    def check(self, callee: Referent, arguments: WrittenArguments) -> StepResult:
        """Return whether the call works on this side, and what it gives."""
        if isinstance(callee, LiveInstance):
            function = class_member(callee.cls, "__call__", None)
            if not function:
                return unknown()
            if isinstance(function, (staticmethod, classmethod)):
                return self.check(LiveObject(function.__get__(None, callee.cls), callee.label), arguments)
            return self._check_method(LiveMethod(function, callee, "__call__"), arguments.shape)
        if isinstance(callee, LiveMethod):
            return self._check_method(callee, arguments.shape)
        key = (id(callee.value), callee.label, arguments.shape)
        if key not in self._binding_results:
            self._binding_results[key] = self._bind_object(callee, arguments.shape)
        result = self._binding_results[key]
        if result.state == "failed" or not self._facts.is_harmless(callee):
            return result
        return self._confirm_by_calling(callee, arguments, result)

    def _bind_object(self, callee: LiveObject, shape: CallShape) -> StepResult:
        value = callee.value
        label = callee.label

        def referents() -> Referents:
            if isinstance(value, type):
                return [LiveInstance(value, label, is_exact=_makes_only_itself(value))]
            return returned_by_the_facts(self._facts, [label]) or returned_by(value)

        if not callable(value):
            return failed(label, TypeError(f"{type(value).__name__!r} object is not callable"))
        if isinstance(value, type):
            binding = bind_constructor(value, shape)
            function = value.__init__  # type: ignore[misc]
            sure_failure = refusal_to_construct(value)
        else:
            binding = bind(value, shape)
            function = value
            sure_failure = sure_failure_of(value)
        if sure_failure and not refusal_of(function):
            return StepResult(failed(label, sure_failure).answer, referents)
        return StepResult(_judge_binding(label, value, function, binding, shape).answer, referents)

    def _confirm_by_calling(
        self, callee: LiveObject, arguments: WrittenArguments, bound: StepResult
    ) -> StepResult:
        """Improve on the result of binding by really making the call."""
        construction = self._construct(callee.value, arguments)
        if construction.refusal:
            return StepResult(failed(callee.label, construction.refusal).answer, bound.referents)
        if construction.sample is MISSING:
            return bound
        # The real call leaves no doubt about its keywords.
        settled: Answer = {"absorbed": [], "distances": {}, "rare": [], "retired": []}
        answer = {**bound.answer, **settled, "state": "passed", "name": callee.label}
        answer["warned"] = construction.warning or answer.get("warned", "")
        if type(construction.sample) is not callee.value:
            return StepResult(answer, bound.referents)
        instance = LiveInstance(
            callee.value,
            callee.label,
            is_exact=True,
            sample=construction.sample,
            literal_names=construction.literal_names,
        )
        return StepResult(answer, lambda: [instance])

    def _check_method(self, method: LiveMethod, shape: CallShape) -> StepResult:
        receiver = method.receiver

        def referents() -> Referents:
            labels = member_labels(receiver.cls, method.name)
            results = returned_by_the_facts(self._facts, labels, receiver)
            results = results or returned_by(method.function, receiver)
            return as_inferred(results) if receiver.is_inferred else results

        key = (id(method.function), receiver.cls, receiver.is_exact, method.label, shape)
        if key not in self._binding_results:
            self._binding_results[key] = _bind_method(method, shape)
        refusal = self._invalid_parameter(method)
        if refusal:
            return StepResult(failed(method.label, refusal).answer, referents)
        return StepResult(self._binding_results[key].answer, referents)

    def _invalid_parameter(self, method: LiveMethod) -> BaseException | None:
        """Return the error of a class that checks its constructor's arguments only in a method like `fit`."""
        receiver = method.receiver
        if not receiver.literal_names:
            return None
        for pattern in self._facts.matching_patterns(receiver.label, self._facts.validators):
            for method_pattern, validator in self._facts.validators[pattern].items():
                if not fnmatchcase(method.name, method_pattern):
                    continue
                failure = attempt(methodcaller(validator), receiver.sample).failure
                match = re.search(r"'(\w+)' parameter", str(failure))
                if (
                    isinstance(failure, (TypeError, ValueError))
                    and match
                    and match[1] in receiver.literal_names
                ):
                    return failure
        return None

    def _construct(self, callee: Any, arguments: WrittenArguments) -> Construction:
        """Make the call, unless one like it was accepted before, as each may take milliseconds."""
        positional = [_literal_value(text) for text in arguments.positional]
        keywords = {name: _literal_value(text) for name, text in arguments.keywords.items()}
        key = (id(callee), likeness_key(positional), tuple(keywords), likeness_key(list(keywords.values())))
        if key in self._accepted_constructions:
            return self._accepted_constructions[key]
        construction = ConstructorTrial(callee, positional, keywords, has_more=arguments.has_more).run()
        if not construction.refusal and not construction.warning and construction.sample is not MISSING:
            self._accepted_constructions[key] = construction
        return construction


def _literal_value(text: str | None) -> Any:
    if text is None:
        return MISSING
    return attempt(ast.literal_eval, text).value


def _makes_only_itself(cls: type) -> bool:
    """Return whether neither a `__new__` nor a metaclass can make a call of the class give a subclass."""
    has_own_new = any("__new__" in vars(base) for base in cls.__mro__[:-1])
    return not has_own_new and type(cls).__call__ is type.__call__


def _bind_method(method: LiveMethod, shape: CallShape) -> StepResult:
    """Bind a call to a method. A failure counts only if no possible subclass would take the call."""
    function = method.function
    binding = bind(function, shape, method.receiver.cls)
    result = _judge_binding(method.label, function, function, binding, shape, method.receiver.cls)
    if method.receiver.is_exact and result.state == "passed":
        # In a class that may have subclasses, such a method is one for them to fill in.
        sure_failure = sure_failure_of(function)
        if sure_failure:
            return failed(method.label, sure_failure)
    if result.state == "failed":
        for subclass in subclasses_with(method.receiver, method.name):
            override = vars(subclass).get(method.name)
            if not override or not (bind(override, shape, subclass).refusal or refusal_of(override)):
                return unknown()
    return result


def _judge_binding(
    label: str,
    callee: Any,
    function: Any,
    binding: ArgumentBinding,
    shape: CallShape,
    owner: type | None = None,
) -> StepResult:
    """Add the library's notices to a binding. If `callee` is a class, `function` is its `__init__`."""
    refusal = binding.refusal or refusal_of(function)
    if refusal:
        return failed(label, refusal)

    # The first of these that says anything is reported.
    warnings = [warning_of(function)]
    if isinstance(callee, type) and not warnings[0]:
        warnings.append(warning_of(callee.__new__))
    hints = {}
    for keyword in shape.keywords:
        new_name = binding.translated.get(keyword)
        if new_name:
            hint = f"Use `{new_name}` instead."
            warnings.append(f"The keyword `{keyword}` is deprecated. {hint}")
        else:
            notice = keyword_notice(callee, function, keyword)
            hint = notice or keyword_documentation(callee, keyword)
            warnings.append(notice)
        if hint:
            hints[keyword] = hint
    if binding.has_outdated_positions:
        warnings.append("Some of these positional arguments are to be given by keyword.")
    warning = next(filter(None, warnings), "")

    if not binding.is_known:
        return StepResult({"state": "unknown", "name": label, "warned": warning})
    details = {**binding.parameter_details(), **keyword_details(binding, callee, owner)}
    retired = retired_among(shape.keywords, function)
    return passed(label, lambda: [None], warned=warning, keyword_hints=hints, retired=retired, **details)

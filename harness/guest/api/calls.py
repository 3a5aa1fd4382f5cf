"""Whether a call goes through: its arguments bind, and a harmless constructor takes them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from .attributes import overriding
from .binding import Binding, Shape, bind, bind_constructor
from .constructing import Construction, construct, similar
from .notices import keyword_documentation, keyword_notice, refusal_of, warning_of
from .objects import (
    MISSING,
    ApiTable,
    LiveInstance,
    Method,
    Object,
    StepResult,
    Thing,
    Things,
    attempt,
    failed,
    passed,
    unknown,
)
from .returns import by_the_facts, member_labels, returned_by


@dataclass
class WrittenArguments:
    """Each is the text of a literal, or None. With `*` or `**`, the call has `more`."""

    positional: list[str | None]
    keywords: dict[str, str | None]
    more: bool

    @property
    def shape(self) -> Shape:
        return Shape(len(self.positional), tuple(self.keywords), self.more)


class Calls:
    def __init__(self, facts: ApiTable) -> None:
        self._facts = facts
        self._accepted: dict[object, Construction] = {}
        self._bound: dict[object, StepResult] = {}

    def outcome(self, callee: Thing, arguments: WrittenArguments) -> StepResult:
        if isinstance(callee, LiveInstance):
            function = next(
                (vars(one)["__call__"] for one in callee.kind.__mro__ if "__call__" in vars(one)), None
            )
            return self.outcome(Method(function, callee, "__call__"), arguments) if function else unknown()
        if isinstance(callee, Method):
            return self._of_method(callee, arguments)
        key = (id(callee.value), callee.label, arguments.shape)
        if key not in self._bound:
            self._bound[key] = self._of_object(callee, arguments.shape)
        outcome = self._bound[key]
        if outcome.state == "failed" or not self._facts.is_harmless(callee):
            return outcome
        made = self._construct(callee.value, arguments)
        if made.refusal:
            return StepResult(failed(callee.label, made.refusal).answer, outcome.things)
        if made.sample is MISSING:
            return outcome
        answer = {**outcome.answer, "state": "passed", "name": callee.label, "absorbed": []}
        answer["warned"] = made.warned or answer.get("warned", "")
        if type(made.sample) is not callee.value:
            return StepResult(answer, outcome.things)
        return StepResult(
            answer, lambda: [LiveInstance(callee.value, callee.label, True, made.sample, made.literals)]
        )

    def _of_object(self, callee: Object, shape: Shape) -> StepResult:
        value, label = callee.value, callee.label

        def things() -> Things:
            if isinstance(value, type):
                makers = [one for one in value.__mro__[:-1] if "__new__" in vars(one)]
                exact = not makers and type(value).__call__ is type.__call__
                return [LiveInstance(value, label, exact)]
            return by_the_facts(self._facts, [label]) or returned_by(value)

        if not callable(value):
            return StepResult(
                failed(label, TypeError(f"{type(value).__name__!r} object is not callable")).answer
            )
        if isinstance(value, type):
            binding, function = bind_constructor(value, shape), value.__init__  # type: ignore[misc]
        else:
            binding, function = bind(value, shape), value
        return StepResult(_judged(label, value, function, binding, shape).answer, things)

    def _of_method(self, method: Method, arguments: WrittenArguments) -> StepResult:
        receiver, function, shape = method.receiver, method.function, arguments.shape

        def things() -> Things:
            known = by_the_facts(self._facts, member_labels(receiver.kind, method.name), receiver)
            return known or returned_by(function, receiver)

        key = (id(function), receiver.kind, receiver.exact, method.label, shape)
        if key not in self._bound:
            outcome = _judged(method.label, function, function, bind(function, shape, receiver.kind), shape)
            others = overriding(receiver, method.name) if outcome.state == "failed" else ()
            own = ((one, vars(one).get(method.name)) for one in others)
            takes_it = any(
                not one or not (bind(one, shape, kind).refusal or refusal_of(one)) for kind, one in own
            )
            self._bound[key] = unknown() if takes_it else outcome
        refusal = self._invalid_parameter(method)
        return StepResult((failed(method.label, refusal) if refusal else self._bound[key]).answer, things)

    def _invalid_parameter(self, method: Method) -> BaseException | None:
        """Some classes check their constructor's arguments only when a method such as `fit` is called."""
        receiver, facts = method.receiver, self._facts
        for pattern in facts.matching(receiver.label, facts.validators) if receiver.literals else ():
            for methods, validator in facts.validators[pattern].items():
                if fnmatchcase(method.name, methods):
                    failure = attempt(lambda: getattr(receiver.sample, validator)())[1]  # noqa: B023
                    about = re.search(r"'(\w+)' parameter", str(failure))
                    if (
                        isinstance(failure, (TypeError, ValueError))
                        and about
                        and about[1] in receiver.literals
                    ):
                        return failure
        return None

    def _construct(self, callee: Any, arguments: WrittenArguments) -> Construction:
        """A call like one that was accepted is not made again, as each may take milliseconds."""
        positional = [_value(one) for one in arguments.positional]
        keywords = {name: _value(one) for name, one in arguments.keywords.items()}
        key = (id(callee), similar(positional), tuple(keywords), similar(list(keywords.values())))
        if key in self._accepted:
            return replace(self._accepted[key])
        made = construct(callee, positional, keywords, arguments.more)
        if not made.refusal and not made.warned and made.sample is not MISSING:
            self._accepted[key] = made
        return made


def _value(text: str | None) -> Any:
    return MISSING if text is None else attempt(lambda: ast.literal_eval(text))[0]


def _judged(label: str, documented: Any, function: Any, binding: Binding, shape: Shape) -> StepResult:
    refusal = binding.refusal or refusal_of(function)
    if refusal:
        return failed(label, refusal)
    warned = warning_of(function) or (warning_of(documented.__new__) if isinstance(documented, type) else "")
    hints = {}
    for keyword in shape.keywords:
        renamed = binding.translated.get(keyword)
        notice = keyword_notice(documented, function, keyword)
        hints[keyword] = (
            f"Use `{renamed}` instead." if renamed else notice or keyword_documentation(documented, keyword)
        )
        warned = warned or (f"The keyword `{keyword}` is deprecated. {hints[keyword]}" if renamed else notice)
    if binding.outdated_positions:
        warned = warned or "Some of these positional arguments are to be given by keyword."
    if not binding.known:
        return StepResult({"state": "unknown", "name": label, "warned": warned})
    hints = {keyword: hint for keyword, hint in hints.items() if hint}
    return passed(label, lambda: [None], warned=warned, keyword_hints=hints, absorbed=binding.absorbed)

"""Really makes a call of the team's, or a rewritten one, where the package facts allow that."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from inspect import Parameter
from types import ModuleType
from typing import Any, Dict

from ..api.binding import named_parameters
from ..api.calls import WrittenArguments
from ..api.objects import MISSING, ApiTable, LiveMethod, LiveObject, Referent, attempt
from .names import value_of
from .samples import (
    A_FILE,
    COLLECTIONS,
    OWN_ARGUMENTS,
    SCALARS,
    describe_object,
    describe_result,
    sample,
    sample_instance,
)

# By the name of each sample, the `value` that the call gave and what it `warned` of, or else its `error`.
Runs = Dict[str, Dict[str, Any]]


@dataclass
class TrialCall:
    """A name that is read, and then called if there are `arguments`."""

    name: str
    referent: Referent | None
    arguments: WrittenArguments | None
    facts: ApiTable
    # The keyword that the trial is about, which gets a sample where other keywords are left out.
    keyword: str = ""
    # For a function that replaces a method: the class whose instance becomes its first argument.
    first_argument: type | None = None

    @property
    def builds_an_object(self) -> bool:
        return isinstance(self.referent, LiveObject) and isinstance(self.referent.value, type)

    def runs_that_work(self) -> Runs:
        """Make the call with each kind of sample, and return the runs in which it does not raise."""
        kinds: tuple[str, ...] = (OWN_ARGUMENTS,)
        if self.arguments and self._needs_samples(self.arguments):
            kinds = SCALARS if self.builds_an_object else (*COLLECTIONS, *SCALARS)
        for group in (kinds, (A_FILE,)):
            runs = {kind: run for kind, run in self.runs(list(group)).items() if "value" in run}
            if runs:
                return runs
        return {}

    def runs(self, kinds: list[str]) -> Runs:
        """Make the call with these kinds of samples, or not at all if it may do more than compute."""
        if not self._may_run():
            return {}
        return {kind: self._run(kind) for kind in kinds}

    def _may_run(self) -> bool:
        owner = self.name.rpartition(".")[0]
        computes = bool(self.facts.matching_patterns(owner, self.facts.computing))
        if not isinstance(self.referent, LiveObject):
            return computes and self._receiver() is not MISSING
        if self.arguments is None:
            return not callable(self.referent.value) and not isinstance(self.referent.value, ModuleType)
        return self.facts.is_harmless(self.referent) or (computes and not self.builds_an_object)

    def _run(self, kind: str) -> dict[str, Any]:
        """Make the call twice, and leave out what differs between the two, such as a layer's name."""
        first = attempt(self._describe_one_call, kind)
        if first.failure:
            return {"error": f"{type(first.failure).__name__}: {first.failure}"}
        second = attempt(self._describe_one_call, kind)
        steady = {} if second.failure else second.value
        value = {aspect: text for aspect, text in first.value.items() if steady.get(aspect) == text}
        return {"value": value, "warned": first.warning}

    def _describe_one_call(self, kind: str) -> dict[str, str]:
        if isinstance(self.referent, LiveObject):
            target = self.referent.value
        else:
            target = getattr(self._receiver(), self.name.rpartition(".")[2])
        if self.arguments is None:
            return describe_result(target)
        positional, keywords = self._filled_in(target, self.arguments, kind)
        result = target(*positional, **keywords)
        if not self.builds_an_object:
            return describe_result(result)
        self._validate(result)
        return describe_object(result)

    def _filled_in(self, target: Any, arguments: WrittenArguments, kind: str) -> tuple[list[Any], Any]:
        """Return the arguments, with samples for those that are no literals and cannot be left out."""
        positional = []
        for position, text in enumerate(arguments.positional):
            is_own = self._is_usable(text) and not (kind == A_FILE and position == 0)
            positional.append(ast.literal_eval(str(text)) if is_own else sample(kind, position))
        if self.first_argument:
            positional.insert(0, sample_instance(self.first_argument))

        parameters = named_parameters(target)
        keywords = {}
        for position, (name, text) in enumerate(arguments.keywords.items()):
            is_required = name in parameters and parameters[name].default is Parameter.empty
            if self._is_usable(text):
                keywords[name] = ast.literal_eval(str(text))
            elif is_required or name == self.keyword:
                keywords[name] = sample(_kind_for_a_gap(kind), 0 if name == self.keyword else position)
        return positional, keywords

    def _needs_samples(self, arguments: WrittenArguments) -> bool:
        callee = self.referent.function if isinstance(self.referent, LiveMethod) else None
        if isinstance(self.referent, LiveObject):
            callee = self.referent.value
        parameters = named_parameters(callee)
        needed = [name for name in parameters if parameters[name].default is Parameter.empty]
        texts = [text for name, text in arguments.keywords.items() if name in (*needed, self.keyword)]
        return not all(map(self._is_usable, [*arguments.positional, *texts]))

    def _is_usable(self, literal: str | None) -> bool:
        """Return whether an argument is a literal that cannot lead a function to a file or a server."""
        return literal is not None and (self.builds_an_object or "/" not in literal)

    def _receiver(self) -> Any:
        cls = value_of(self.name.rpartition(".")[0], self.facts)
        return sample_instance(cls) if isinstance(cls, type) else MISSING

    def _validate(self, instance: Any) -> None:
        """Raise what a class that checks its arguments only later would say of the keyword."""
        for pattern in self.facts.matching_patterns(self.name, self.facts.validators):
            for validator in self.facts.validators[pattern].values():
                failure = attempt(lambda name: getattr(instance, name)(), validator).failure
                if failure and f"'{self.keyword}'" in str(failure):
                    raise failure


def _kind_for_a_gap(kind: str) -> str:
    """Return the kind of sample for a keyword, also in a run that the old side made without any."""
    return SCALARS[0] if kind in (OWN_ARGUMENTS, A_FILE) else kind

"""Describes a name or a keyword on one side: what the library says of it, and what the team's call gives."""

from __future__ import annotations

from dataclasses import replace
from inspect import Parameter
from types import ModuleType
from typing import Any

from ..api.binding import named_parameters
from ..api.calls import CallChecker, WrittenArguments
from ..api.notices import keyword_notices
from ..api.objects import ApiTable, LiveMethod, LiveObject, Referent
from .calling import TrialCall
from .names import look_up, public_names, value_of, with_its_module


class SurveyedName:
    """The name that a request is about, as this side has it."""

    def __init__(self, request: dict[str, Any], facts: ApiTable) -> None:
        self.facts = facts
        self.checker = CallChecker(facts)
        self.keyword: str = request["keyword"]
        self.name: str = request["name"]
        if request["modules"]:
            self.name = with_its_module(self.name, request["modules"])
        self.found = look_up(self.name, facts)
        self.referent = self.found.referents()[0] if self.found.state == "passed" else None
        self.arguments = None
        if request["call"]:
            positional, keywords, has_more = request["call"]
            self.arguments = WrittenArguments(positional, dict(keywords), has_more)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return named_parameters(callee_of(self.referent))

    def call_with(self, arguments: WrittenArguments | None, keyword: str = "") -> TrialCall:
        return TrialCall(self.name, self.referent, arguments, self.facts, keyword)

    def default(self) -> str:
        """Return the keyword's default as a literal, or "" if it has none."""
        parameter = self.parameters.get(self.keyword)
        if parameter is None or parameter.default is Parameter.empty:
            return ""
        return repr(parameter.default)

    def survey(self) -> dict[str, Any]:
        """Return all that an old side, or one in between, has to say."""
        if self.found.state != "passed":
            return {"hints": [self.found.answer.get("message", "")]}
        runs = self.call_with(self.arguments, self.keyword).runs_that_work()
        survey = {"name": self.name, "is_there": True, "runs": runs, "default": self.default()}
        survey["builds_an_object"] = self.call_with(None).builds_an_object
        survey["is_a_module"] = isinstance(callee_of(self.referent), ModuleType)
        checked = {}
        if self.referent and self.arguments:
            checked = self.checker.check(self.referent, self.arguments).answer
        warnings = [checked.get("message"), checked.get("warned"), *(run["warned"] for run in runs.values())]
        if not self.keyword or not self.arguments:
            notices = [self.found.answer.get("warned"), *warnings, self.found.answer.get("hint")]
            return {**survey, **self._other_names(), "hints": list(filter(None, notices))}

        hints = [warning for warning in warnings if warning and self.keyword in warning]
        hints += self._notices_of_the_keyword(checked.get("keyword_hints", {}).get(self.keyword, ""))
        return {
            **survey,
            "is_there": checked.get("state") != "failed",
            "hints": hints,
            "neighbours": list(self.parameters),
            "runs_without": self.call_with(without(self.arguments, self.keyword)).runs(list(runs)),
        }

    def _notices_of_the_keyword(self, first_notice: str) -> list[str]:
        """Return what the docstring says of the keyword, without what it says of its other values."""
        assert self.arguments, "only a call has keywords"
        literal = self.arguments.keywords[self.keyword] or ""
        notices = keyword_notices(callee_of(self.referent), self.keyword)
        is_a_text = literal.startswith("'")
        of_the_value = [notice for notice in notices if is_a_text and literal in notice.replace('"', "'")]
        if of_the_value or f"{self.keyword}=" in first_notice:
            return of_the_value
        return [first_notice, *notices[:1]]

    def _other_names(self) -> dict[str, list[str]]:
        """Return the other names of the same object, and the names among which a guess would look."""
        names = public_names(self.name, self.facts)
        value = self.referent.function if isinstance(self.referent, LiveMethod) else None
        if isinstance(self.referent, LiveObject):
            value = value_of(self.name, self.facts)
        aliases = []
        # Two names for one small number or text need have nothing to do with each other.
        if value is not None and not isinstance(value, (int, str, tuple)):
            aliases = [name for name, other in names.items() if other is value and name != self.name]
            if getattr(value, "__module__", "") == "builtins" and isinstance(value, type):
                aliases.append(f"builtins.{value.__name__}")
        return {"aliases": aliases, "neighbours": neighbours_among(list(names), self.name)}


def neighbours_among(names: list[str], subject: str) -> list[str]:
    """Return the names that are beside the subject, or that are its own last name in another module."""
    parent, _, last = subject.rpartition(".")
    return [name for name in names if name.rpartition(".")[0] == parent or name.endswith(f".{last}")]


def callee_of(referent: Referent | None) -> Any:
    if isinstance(referent, LiveMethod):
        return referent.function
    return referent.value if isinstance(referent, LiveObject) else None


def without(arguments: WrittenArguments, keyword: str) -> WrittenArguments:
    keywords = {name: text for name, text in arguments.keywords.items() if name != keyword}
    return replace(arguments, keywords=keywords)

"""Tries on the new side all that may replace a name or a keyword."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from difflib import SequenceMatcher
from types import ModuleType
from typing import Any, Dict, Iterable, Iterator

from ..api.binding import named_parameters
from ..api.calls import WrittenArguments
from ..api.objects import LiveMethod, LiveObject, Referent
from .calling import TrialCall
from .names import as_absolute, look_up, meanings_of, parents_of, public_names, value_of
from .samples import describe_result
from .survey import SurveyedName, callee_of, neighbours_among, without

MOST_ALIASES = 4
MOST_GUESSES = 3
# How alike two names have to be for a guess, unless one holds the other.
LEAST_LIKENESS = 0.8
# One replacement with what came of trying it. gate/advice/asking.py explains its keys.
Tried = Dict[str, Any]


class CandidateTrials:
    """Tries the library's `offers`, what the `old` side's survey suggests, and the nearest names."""

    def __init__(self, subject: SurveyedName, offers: list[dict[str, Any]], old: dict[str, Any]) -> None:
        self._subject = subject
        self._facts = subject.facts
        self._offers = offers
        self._old = old
        self._kinds = list(old["runs"])
        self._arguments = subject.arguments
        if subject.arguments and subject.keyword:
            self._arguments = self._without_other_breaks(subject.arguments)

    def answer(self) -> dict[str, Any]:
        candidates = []
        for position, offer in enumerate(self._offers):
            tried = self._try_offer(offer)
            if tried:
                candidates.append({**tried, "basis": "library", "offer": position})
        runs_without = {}
        if self._subject.keyword and self._arguments:
            dropped = self._try_call(self._subject.name, without(self._arguments, self._subject.keyword))
            runs_without = dropped.get("runs", {})
            candidates.append({**dropped, "new": "", "basis": "signature"})
            guesses = [self._try_keyword(name, None) for name in self._near_keywords()]
        else:
            left = [name for name in self._old["aliases"] if self._is_another_way(name)]
            aliases = sorted(left, key=self._distance)[:MOST_ALIASES]
            candidates += [{**self._try_name(name), "basis": "same-object"} for name in aliases]
            guesses = [self._try_name(name) for name in self._near_names()]
        candidates += [{**guess, "basis": "guess"} for guess in guesses]
        return {"candidates": candidates, "runs_without": runs_without, "default": self._subject.default()}

    def _is_another_way(self, alias: str) -> bool:
        """Return whether an old alias is here, and is no mere other name for the very thing that fails."""
        if look_up(alias, self._facts).state != "passed":
            return False
        found = self._subject.found
        if found.state != "passed" or found.answer.get("warned"):
            return True
        return callee_of(look_up(alias, self._facts).referents()[0]) is not callee_of(self._subject.referent)

    def _without_other_breaks(self, arguments: WrittenArguments) -> WrittenArguments:
        """Return the arguments without the further keywords that this side refuses."""
        keyword = self._subject.keyword
        others = [name for name in arguments.keywords if name != keyword]
        while others:
            refusal = self._refusal(self._subject.referent, without(arguments, keyword))
            refused = next((name for name in others if re.search(rf"\b{name}\b", refusal)), None)
            if refused is None:
                break
            others.remove(refused)
            arguments = without(arguments, refused)
        return arguments

    def _try_offer(self, offer: dict[str, Any]) -> Tried | None:
        """Try what a message offers, or return None if it names nothing that is known here."""
        subject = self._subject
        written = offer["name"]
        if subject.keyword and (written in subject.parameters or offer["value"]):
            return self._try_keyword(written or subject.keyword, offer["value"])
        if not written:
            value = describe_result(ast.literal_eval(offer["value"]))
            return {"new": offer["value"], "runs": {kind: {"value": value} for kind in self._kinds}}
        absolute = as_absolute(written)
        for name in [absolute] if absolute else meanings_of(written, subject.name, self._facts):
            if isinstance(value_of(name, self._facts), ModuleType) and not self._old["is_a_module"]:
                continue
            if name != subject.name and (absolute or look_up(name, self._facts).state == "passed"):
                return self._try_negated(name) if offer["is_negated"] else self._try_name(name)
        if subject.keyword in subject.parameters and offer["is_marked"]:
            return self._try_keyword(subject.keyword, repr(written))
        return None

    def _try_negated(self, name: str) -> Tried:
        value = describe_result(-value_of(name, self._facts))
        return {"new": f"-{name}", "runs": {kind: {"value": value} for kind in self._kinds}}

    def _try_keyword(self, keyword: str, value: str | None) -> Tried:
        """Try the call with this keyword in place of the refused one, with the same value or another."""
        assert self._arguments, "only a call has keywords"
        refused = self._subject.keyword
        keywords = without(self._arguments, refused).keywords
        keywords[keyword] = value or self._arguments.keywords[refused]
        tried = self._try_call(self._subject.name, replace(self._arguments, keywords=keywords), keyword)
        return {**tried, "new": f"{keyword}={value or ''}"}

    def _try_name(self, name: str) -> Tried:
        """Try the team's use with this name in place of its own."""
        found = look_up(name, self._facts)
        if found.state == "failed":
            return {"new": name, "failure": found.answer["message"]}
        referent = found.referents()[0]
        arguments = self._arguments
        keyword = self._subject.keyword
        if arguments and keyword and keyword not in named_parameters(callee_of(referent)):
            # A function that replaces a keyword does by itself what that keyword did.
            arguments = without(arguments, keyword)
        failure = self._failure_of_any_call(referent)
        if failure:
            return {"new": name, "failure": failure}
        tried = self._try_call(name, arguments, keyword) if self._subject.name else {}
        return {"warned": found.answer.get("warned", ""), **tried, "new": name}

    def _try_call(self, name: str, arguments: WrittenArguments | None, keyword: str = "") -> Tried:
        referent = look_up(name, self._facts).referents()[0]
        call = TrialCall(name, referent, arguments, self._facts, keyword)
        owner = value_of(self._subject.name.rpartition(".")[0], self._facts)
        was_a_member = isinstance(owner, type) and not name.startswith(self._subject.name.rpartition(".")[0])
        if was_a_member and isinstance(referent, LiveObject) and callable(referent.value):
            written = arguments or WrittenArguments([], {})
            call = replace(call, arguments=written, first_argument=owner)
            arguments = replace(written, positional=[None, *written.positional])
        elif isinstance(referent, LiveMethod) and not isinstance(owner, type):
            # A method that replaces a function needs another call than the team's.
            return {}
        if referent is None or arguments is None:
            return {"runs": call.runs(self._kinds)}
        checked = self._subject.checker.check(referent, arguments).answer
        if checked["state"] == "failed":
            return {"refusal": checked["message"]}
        tried = {"runs": call.runs(self._kinds), "takes_the_object": call.first_argument is not None}
        if checked.get("warned"):
            tried["warned"] = checked["warned"]
        return tried

    def _failure_of_any_call(self, referent: Referent | None) -> str:
        """Return the error of what is only still there to say that it is gone."""
        if not callable(callee_of(referent)):
            return ""
        refusal = self._refusal(referent, WrittenArguments([], {}, has_more=True))
        return "" if refusal.startswith(("TypeError", "ValueError")) else refusal

    def _refusal(self, referent: Referent | None, arguments: WrittenArguments) -> str:
        if referent is None:
            return ""
        return str(self._subject.checker.check(referent, arguments).answer.get("message", ""))

    def _near_keywords(self) -> list[str]:
        """Return the parameters like the refused one. One that the old side had too is something else."""
        added = [name for name in self._subject.parameters if name not in self._old["neighbours"]]
        return list(_nearest(self._subject.keyword, added))[:MOST_GUESSES]

    def _near_names(self) -> list[str]:
        """Return the names like one that is gone: its own in another module, then those beside it."""
        subject = self._subject.name
        is_gone = self._subject.found.state == "failed" or self._failure_of_any_call(self._subject.referent)
        if not self._old["is_there"] or self._old["is_a_module"] or not is_gone:
            return []
        parent, _, last = subject.rpartition(".")
        names = neighbours_among(list(public_names(subject, self._facts)), subject)
        added = [name for name in names if name not in self._old["neighbours"]]
        # What was in a module such as `legacy` may be in the one above. In another, it is another thing.
        above = [f"{outer}.{last}" for outer in parents_of(parent) if f"{outer}.{last}" in names]
        moved = above + sorted((name for name in added if name.endswith(f".{last}")), key=self._distance)
        # A name that the old side had too is a guess only where values can show that it is the same.
        has_values = any(run["value"] for run in self._old["runs"].values())
        beside = names if has_values and not self._old["builds_an_object"] else added
        last_names = [name.rpartition(".")[2] for name in beside if name.rpartition(".")[0] == parent]
        return [*moved, *(f"{parent}.{name}" for name in _nearest(last, set(last_names) - {last}))][
            :MOST_GUESSES
        ]

    def _distance(self, name: str) -> tuple[int, float]:
        """Return a key that puts short names first, and among them those most like the subject's."""
        return name.count("."), -SequenceMatcher(None, name, self._subject.name).ratio()


def _nearest(name: str, others: Iterable[str]) -> Iterator[str]:
    """Yield the names that hold this one, are held in it or are spelled much like it, the nearest first."""

    def likeness(other: str) -> float:
        return SequenceMatcher(None, name.lower(), other.lower()).ratio()

    for other in sorted(sorted(others), key=likeness, reverse=True):
        shorter, longer = sorted([name.lower(), other.lower()], key=len)
        if likeness(other) >= LEAST_LIKENESS or (len(shorter) > 2 and shorter in longer):
            yield other

"""Really makes a call of the team's, or reads an attribute, where reading the library left a doubt.

The harness asks for this only in isolation. Each trial has a process of its own, which ends as soon as the
library starts a program or uses the network.
"""

from __future__ import annotations

import ast
import hashlib
import importlib
import json
import os
import re
import signal
import sys
from dataclasses import dataclass
from operator import methodcaller
from types import CoroutineType
from typing import Any

from .checks import imported
from .objects import MISSING, Answer, AttemptOutcome, attempt, failed, find_loaded, instance_of

SECONDS = 15
MOST_TIMEOUTS = 2
# A keyword that no library knows, which shows what a function does with any such one.
MADE_UP = "qzxunheard"
# These are tried in turn for the arguments that are not known. With the first, such keywords are left out.
STAND_INS = (MISSING, 1, "text", [1, 2], None)
_FORBIDDEN_EVENTS = ("subprocess.", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn")
_NETWORK_EVENTS = ("socket.connect", "socket.bind", "socket.getaddrinfo", "socket.gethostby", "socket.sendto")


@dataclass
class TrialOrder:
    """An attribute `name` of `holder`, or with no name, `holder` itself. With `positional`, it is called.

    Values are expressions of analysis/names/remaking.py, or None where they are not known. Where the
    holder cannot be made, one of the classes in `owners` stands in. `doubted` are the keywords in question.
    """

    modules: list[str]
    holder: str | None
    name: str
    owners: list[list[str]]
    positional: list[str | None] | None
    keywords: list[list[Any]]
    doubted: list[str]
    # The calls before it in the code, without which the holder may be impossible to make.
    earlier: list[str]


class TrialRunner:
    """Runs trials, until too many have taken too long."""

    def __init__(self) -> None:
        self._timeouts = 0

    def run(self, trial: TrialOrder) -> Answer:
        """Return the answer of a child process that makes the trial."""
        if self._timeouts >= MOST_TIMEOUTS:
            return {"state": "unknown"}
        for module in [*trial.modules, *(owner[0] for owner in trial.owners)]:
            attempt(importlib.import_module, module)
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            try:
                _restrain_this_process()
                os.write(writing, json.dumps(_TrialRun(trial).answer()).encode())
            finally:
                os._exit(0)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            text = pipe.read()
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM:
            self._timeouts += 1
        return dict(json.loads(text)) if text else {"state": "unknown"}


def _restrain_this_process() -> None:
    def watch(event: str, arguments: object) -> None:
        if event.startswith(_FORBIDDEN_EVENTS + _NETWORK_EVENTS):
            os._exit(0)

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(SECONDS)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(watch)


class _TrialRun:
    """One trial, in the process that may be spoiled by it."""

    def __init__(self, trial: TrialOrder) -> None:
        self._trial = trial
        self._has_stand_ins = False
        self._has_an_empty_holder = False

    def answer(self) -> Answer:
        holder = self._holder()
        if holder is MISSING:
            return {"state": "unknown"}
        if self._trial.positional is None:
            return self._attribute_of(holder)
        callee = attempt(getattr, holder, self._trial.name).value if self._trial.name else holder
        if callee is MISSING:
            return {"state": "unknown"}
        positional = [self._value_of(text) for text in self._trial.positional]
        keywords = {name: self._value_of(text) for name, text in self._trial.keywords}
        all_are_known = all(value is not MISSING for value in [*positional, *keywords.values()])
        answers = []
        for stand_in in STAND_INS[:1] if all_are_known else STAND_INS:
            answer = self._call(callee, *self._filled_in(positional, keywords, stand_in))
            if answer["state"] == "passed" or answer.get("refused"):
                return answer
            answers.append(answer)
        return answers[0]

    def _attribute_of(self, holder: Any) -> Answer:
        name = self._trial.name
        instance = instance_of(type(holder))
        label = f"{instance.label}.{name}" if instance else name
        return {
            **self._answer_for(attempt(getattr, holder, name)),
            "name": label,
            "has_an_empty_holder": self._has_an_empty_holder,
        }

    def _holder(self) -> Any:
        holder = self._value_of(self._trial.holder)
        if holder is MISSING and self._trial.holder and self._trial.earlier:
            holder = self._holder_after_earlier_calls()
        if holder is not MISSING:
            return holder
        for module, class_name, label in self._trial.owners:
            cls = find_loaded(f"{module}.{class_name}") or find_loaded(label)
            if isinstance(cls, type):
                self._has_an_empty_holder = True
                made = attempt(cls)
                return attempt(cls.__new__, cls).value if made.failure else made.value
        return MISSING

    def _holder_after_earlier_calls(self) -> Any:
        """Make the earlier calls, the nearest first, until the holder can be made."""
        for expression in reversed(self._trial.earlier):
            self._value_of(expression)
            self._has_stand_ins = False
            holder = self._value_of(self._trial.holder)
            if holder is not MISSING:
                return holder
        return MISSING

    def _value_of(self, expression: str | None) -> Any:
        value = MISSING
        if expression is not None:
            value = attempt(eval, expression, {"_imported": imported, "_roughly": self._roughly}).value
        if value is MISSING:
            self._has_stand_ins = True
        return value

    def _roughly(self, value: Any) -> Any:
        self._has_stand_ins = True
        return value

    def _filled_in(
        self, positional: list[Any], keywords: dict[str, Any], stand_in: Any
    ) -> tuple[list[Any], dict[str, Any]]:
        filler = 1 if stand_in is MISSING else stand_in
        filled_keywords = {}
        for name, value in keywords.items():
            if value is not MISSING:
                filled_keywords[name] = value
            elif stand_in is not MISSING or name in self._trial.doubted:
                filled_keywords[name] = filler
        return [filler if value is MISSING else value for value in positional], filled_keywords

    def _call(self, callee: Any, positional: list[Any], keywords: dict[str, Any]) -> Answer:
        """Make the call, and again with each doubted keyword under a name that means nothing."""

        def call_with(changed_keywords: dict[str, Any]) -> AttemptOutcome:
            return attempt(lambda: _awaited(callee(*positional, **changed_keywords)))

        doubted = self._trial.doubted
        outcome = call_with(keywords)
        answer = self._answer_for(outcome)
        if not doubted:
            return answer
        others = {name: value for name, value in keywords.items() if name not in doubted}
        if not outcome.failure:
            is_choosy = call_with({**others, MADE_UP: keywords[doubted[0]]}).failure is not None
            return {**answer, "absorbed": [] if is_choosy else doubted}
        if _gist(call_with(others).failure) == _gist(outcome.failure):
            # Unless the call lacks an argument now, its failure has nothing to do with these keywords.
            return answer if isinstance(outcome.failure, TypeError) else {"state": "unknown"}
        for name in doubted:
            failure = call_with({**others, name: keywords[name]}).failure
            made_up_failure = call_with({**others, MADE_UP: keywords[name]}).failure
            is_the_keywords_fault = _gist(failure) != _gist(call_with(others).failure)
            if failure and is_the_keywords_fault and _gist(failure, name) == _gist(made_up_failure, name):
                return {**self._answer_for(AttemptOutcome(failure=failure)), "refused": name}
        return answer

    def _answer_for(self, outcome: AttemptOutcome) -> Answer:
        if outcome.failure:
            answer = failed("", outcome.failure).answer
        else:
            answer = {"state": "passed", "warned": outcome.warning, "result": _digest_of(outcome.value)}
        return {**answer, "has_stand_ins": self._has_stand_ins}


def _awaited(result: Any) -> Any:
    if not isinstance(result, CoroutineType):
        return result
    # Only a trial needs this module, which is slow to import.
    return importlib.import_module("asyncio").run(result)


def _digest_of(result: Any) -> str:
    """Return a digest of a result that is plain data, an array or a table, and else ""."""
    for converter in ("to_dict", "tolist"):
        if hasattr(type(result), converter):
            result = attempt(methodcaller(converter), result).value
    text = str(attempt(repr, result).value)
    if result is None or attempt(ast.literal_eval, text).failure:
        return ""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _gist(failure: BaseException | None, keyword: str = MADE_UP) -> str:
    """Return an error without what differs between calls, and with the made-up keyword under this name."""
    message = re.sub(r"0x[\da-f]+|\W*Did you mean.*", "", str(failure))
    return f"{type(failure).__name__}: {message.replace(MADE_UP, keyword)}"

"""Puts questions to guest/api/ on one side."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from harness import guest
from harness.analysis.questions import NO_QUESTION, Question
from harness.backends.base import Job
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.core.facts import ApiFacts
from harness.guest.api.main import ANSWERS_FILE, QUESTIONS_FILE
from harness.guest.api_start import API_PACKAGE_NAME

TIMEOUT = 600
# A question in which the process dies is left out, and the process is started again.
MOST_DEATHS = 8


class Answer(BaseModel, frozen=True, defer_build=True):
    """What a side says of one step. `kinds` are the exceptions as which a failure can be caught.

    A `hint` may name the replacement of the name, and the `keyword_hints` that of a keyword. `absorbed`
    keywords go into a ** parameter. The guest also needs `owners`, `held` and `has_hook` of the old side.
    """

    state: Literal["passed", "failed", "unknown"] = "unknown"
    name: str = ""
    message: str = ""
    kinds: list[str] = Field(default_factory=list)
    warned: str = ""
    hint: str = ""
    keyword_hints: dict[str, str] = Field(default_factory=dict)
    absorbed: list[str] = Field(default_factory=list)
    owners: list[list[str]] = Field(default_factory=list)
    held: str = ""
    has_hook: bool = False
    # The class of the value comes from a docstring or from the library's code, and so may be the wrong one.
    is_inferred: bool = False
    # For a name of an unsure class: the package's classes that have it, and whether one has lost it.
    holders: list[str] = Field(default_factory=list)
    is_lost_somewhere: bool = False
    # For a call: the parameter of each positional argument, and what guest/api/parameters.py says of all.
    positions: list[str] = Field(default_factory=list)
    defaults: dict[str, str] = Field(default_factory=dict)
    synonyms: list[list[str]] = Field(default_factory=list)
    # The `KeywordDistance` of each keyword that is no parameter.
    distances: dict[str, int] = Field(default_factory=dict)
    # The absorbed keywords that the package hardly mentions, and the length of its source.
    rare: list[str] = Field(default_factory=list)
    package_size: int = 0
    # The keywords that a message in the function calls removed.
    retired: list[str] = Field(default_factory=list)
    # For a trial: the keyword that fares as a made-up one does, and whether some values were not the team's.
    refused: str = ""
    has_stand_ins: bool = False
    has_an_empty_holder: bool = False
    # A digest of what a trial gave, if that was plain data.
    result: str = ""
    # Both sides' trials of the call gave the same.
    gives_the_same: bool = False
    # The package that has set a switch by this step, and so may have changed what others' names mean.
    switched_by: str | None = None


@dataclass(frozen=True)
class SideAnswers:
    """A side's answers, and the job that gave them. Without `answers`, the side could not be asked."""

    answers: Sequence[Answer] | None
    job: Finished


def ask(
    side: PreparedSide,
    subject: str,
    questions: Sequence[Question],
    variables: Mapping[str, str],
    facts: ApiFacts,
    old: Sequence[Answer] | None = None,
    in_a_shared_process: Callable[[Job, str], Finished | None] = lambda job, subject: None,
) -> SideAnswers:
    """Return the side's answers. `old` are those that the old side gave to the same questions.

    The job is first given to `in_a_shared_process`. Unless that brings all answers, it runs by itself.
    """
    remaining = list(questions)
    before = [_for_the_new_side(answer) for answer in old] if old else [{}] * len(remaining)
    plain_job = side.job("api", guest.API_START)
    switches = {name: {**plain_job.variables, **variables}.get(name) for name in facts.switches}
    for deaths in range(MOST_DEATHS + 1):
        request = {
            "variables": variables,
            "switches": switches,
            "facts": asdict(facts),
            "questions": remaining,
            "before": before,
        }
        inputs: dict[str, Path | bytes] = {
            API_PACKAGE_NAME: guest.API,
            QUESTIONS_FILE: json.dumps(request).encode(),
        }
        job = replace(plain_job, inputs=inputs, timeout=TIMEOUT, self_contained=True)
        finished = None if deaths else in_a_shared_process(job, subject)
        lines = _answer_lines(finished) if finished else None
        # In a shared process, any of the imports before may have set the switch.
        is_switched = any("switched_by" in json.loads(line) for line in (lines or [])[:1])
        if finished is None or lines is None or len(lines) < len(remaining) or is_switched:
            finished = side.execute(job, subject, alone=False)
            lines = _answer_lines(finished)
        if lines is None:
            break
        if len(lines) == len(remaining):
            return SideAnswers([Answer.model_validate(json.loads(line)) for line in lines], finished)
        fatal = remaining[len(lines)]
        remaining = [NO_QUESTION if _would_die_too(question, fatal) else question for question in remaining]
    assert finished is not None
    return SideAnswers(None, finished)


def _answer_lines(finished: Finished) -> list[str] | None:
    """Return the answers that a job has written, or None if it failed for another reason than a question."""
    path = finished.outputs / ANSWERS_FILE
    if finished.error or finished.ending.limit or not path.exists():
        return None
    return path.read_text("utf-8").split("\n")[:-1]


def _for_the_new_side(answer: Answer) -> dict[str, object]:
    """Return what the guest needs to know of an answer of the old side."""
    if answer.held:
        return answer.model_dump(include={"owners", "held", "has_hook", "holders", "is_inferred"})
    return {"holders": answer.holders} if answer.holders else {}


def _would_die_too(question: Question, fatal: Question) -> bool:
    """Return whether a question is the one in which the process died, or imports from the same module."""
    if question is fatal:
        return True
    died_in_an_import = fatal[0] == "import" and not fatal[2]
    return died_in_an_import and question[0] == "import" and f"{question[1]}.".startswith(f"{fatal[1]}.")

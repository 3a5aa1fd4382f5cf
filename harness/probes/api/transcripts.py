"""The log of a finding: what each side was asked about the uses, and what it answered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.analysis.names.definitions import Use
from harness.analysis.names.values import Attribute, Call, Entered, LibraryValue, Unfilled
from harness.comparison.api_questions import Answer
from harness.comparison.comparison import Comparison
from harness.formats.places import place_text
from harness.sides.side import Side

MOST_USES = 100
# The old side's answer and the new side's.
Answers = tuple[Answer, Answer]


class AnsweredStep(NamedTuple):
    """One step of a use, such as an attribute or a call, with both sides' answers about it."""

    value: LibraryValue
    old: Answer
    new: Answer


class AskedUse(NamedTuple):
    """A use, and the step of it that a finding is about."""

    use: Use
    step: AnsweredStep


@dataclass(frozen=True)
class FindingLogs:
    """Writes each finding's logs, which lead on to those of the jobs that gave the answers."""

    comparison: Comparison
    # A recheck does not ask the old side.
    of_old_jobs: list[str] = field(default_factory=list)
    of_new_jobs: list[str] = field(default_factory=list)

    def write(self, name: str, asked_uses: Sequence[AskedUse]) -> tuple[str | None, str]:
        """Write what each side answered about a finding's uses, and return the names of the two logs."""
        old_log = None
        if self.of_old_jobs:
            text = _transcript(asked_uses, of_the_old_side=True)
            old_log = self._write_one(self.comparison.old, name, text, self.of_old_jobs)
        text = _transcript(asked_uses, of_the_old_side=False)
        return old_log, self._write_one(self.comparison.new, name, text, self.of_new_jobs)

    def _write_one(self, side: Side, name: str, text: str, job_logs: Sequence[str]) -> str:
        pointer = f"What the libraries printed meanwhile is in {', '.join(job_logs)}."
        return self.comparison.prepared(side).write_log(f"uses of {name}", f"{pointer}\n{text}")


def _transcript(asked_uses: Sequence[AskedUse], *, of_the_old_side: bool) -> str:
    """Return each use's line, with the question about it and one side's answer."""
    lines = []
    for use, step in asked_uses[:MOST_USES]:
        answer = step.old if of_the_old_side else step.new
        lines.append(f"{place_text(use.location)}  {use.unit.quoted(use.location).code}")
        lines.append(f"  asked:    {_question_in_words(step)}")
        lines += [f"  answered: {sentence}" for sentence in _answer_in_words(answer)]
    if len(asked_uses) > MOST_USES:
        lines.append(f"… and {len(asked_uses) - MOST_USES} more uses")
    return "\n".join(lines)


def _question_in_words(step: AnsweredStep) -> str:
    value = step.value
    name = step.old.name or step.new.name
    if isinstance(value, Call):
        arguments = ["…"] * len(value.arguments.positional)
        arguments += [f"{keyword}=…" for keyword in value.arguments.keywords]
        return f"Does the call {name}({', '.join(arguments)}) fit?"
    if isinstance(value, Attribute):
        return f"Is {name} there?"
    if isinstance(value, Entered):
        return f"Does `{'async with' if value.is_async else 'with'}` take a {name}?"
    if isinstance(value, Unfilled):
        return f"Can a {name} be made without {', '.join(field.name for field in value.fields)}?"
    return f"Is the name {name} defined?"


def _answer_in_words(answer: Answer) -> list[str]:
    if answer.state == "failed":
        return [f"No. {answer.message}"]
    sentences = ["Yes." if answer.state == "passed" else "It cannot tell."]
    if any(answer.positions):
        parameters = [name or "*" for name in answer.positions]
        sentences.append(f"The positional arguments go to: {', '.join(parameters)}.")
    if answer.absorbed:
        sentences.append(f"These keywords go into a ** parameter: {', '.join(answer.absorbed)}.")
    if answer.warned:
        sentences.append(f"It warns: {answer.warned}")
    return sentences

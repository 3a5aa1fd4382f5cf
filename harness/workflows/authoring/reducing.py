"""Tries the smaller scripts of `repro new --reduce`, on the side that fails and on one that works."""

import ast
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from harness import guest
from harness.backends.base import Environment, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError, shown
from harness.core.evidence import Ending
from harness.core.facts import Facts
from harness.core.verdict import how_it_ended
from harness.formats.bisect import Answer
from harness.search.literal_values import Literals, literals_in, with_values_kept
from harness.search.oracle import Oracle
from harness.search.reduction import reductions
from harness.system.machine import usable_memory
from harness.system.output import last_error
from harness.workflows.authoring.adopting import Draft
from harness.workflows.authoring.script_runs import ScriptOutcome, run_script

# A smaller script may loop for ever. It gets this many times the first one's time, and some seconds more.
TIME_FACTOR = 3
GRACE_SECONDS = 5
_FRAME = re.compile(r'File "([^"]+)", line (\d+), in (\S+)')


@dataclass(frozen=True)
class ReductionSides:
    """The environment in which the script fails, and one in which it works if that is known."""

    case_name: str
    timeout: float
    facts: Facts
    bad: Environment
    good: Environment | None

    def job_for(self, script: str) -> Job:
        return Job(self.case_name, script.encode(), self.timeout, usable_memory(), variables=self.facts.env)

    def run_on_bad(self, script: str) -> ScriptOutcome:
        return run_script(self.bad, self.job_for(script), Activity(), "")

    def run_on_good(self, script: str) -> ScriptOutcome:
        assert self.good
        return run_script(self.good, self.job_for(script), Activity(), "")

    def literals_of(self, script: str, preamble: str = "") -> Literals:
        """Run the script on the bad side, after the preamble, and return its variables' values as source."""
        printer = guest.LAST_VALUES.read_text(encoding="utf-8")
        run = self.run_on_bad(with_preamble(printer + preamble, with_values_kept(script)))
        return literals_in(run.output)

    def with_timeout_after(self, *first_runs: Ending) -> "ReductionSides":
        """Return these sides with a time limit that suits a script which took as long as these runs."""
        seconds = TIME_FACTOR * max(ending.seconds for ending in first_runs) + GRACE_SECONDS
        return replace(self, timeout=min(self.timeout, seconds))


def with_preamble(preamble: str, script: str) -> str:
    """Put code before the script, but after its imports from `__future__`, which have to come first."""
    lines = script.splitlines(keepends=True)
    future_imports = [line for line in lines if line.startswith("from __future__ ")]
    other_lines = [line for line in lines if line not in future_imports]
    return "".join([*future_imports, preamble, *other_lines])


def check_syntax(path: Path, body: str) -> None:
    """Raise UsageError if the script cannot be parsed."""
    try:
        ast.parse(body)
    except (SyntaxError, ValueError) as failure:
        line = getattr(failure, "lineno", None)
        raise UsageError(
            f"cannot be reduced, as it does not compile: {failure.args[0]}", path, line
        ) from None


def check_works_on_good(path: Path, body: str, sides: ReductionSides) -> Ending:
    """Run the script on the good side, and return how it ended. Raise SetupError if it fails there."""
    run = sides.run_on_good(body)
    if not run.succeeded:
        error = last_error(run.lines())
        raise SetupError(f"{shown(path)} fails on the good side too ({how_it_ended(run.ending)}): {error}")
    return run.ending


def smaller_failures(draft: Draft, sides: ReductionSides) -> Iterator[str]:
    """Yield ever smaller scripts that fail as the draft does, and that work on the good side."""

    def judge(script: str, _questions_left: int) -> Answer:
        if not _fails_like(draft, sides.run_on_bad(script), sides.case_name):
            return "good"
        if sides.good and not sides.run_on_good(script).succeeded:
            return "good"
        return "bad"

    failing_lines = [frame.line for frame in _frames_in(draft.lines) if frame.is_in_script(sides.case_name)]
    return reductions(draft.body, failing_lines, Oracle(judge), sides.literals_of(draft.body))


def _fails_like(draft: Draft, run: ScriptOutcome, case_name: str) -> bool:
    """Return whether the run shows the draft's signature, from the same function of a package."""
    signature = draft.parsed_signature
    ending = run.ending
    if not isinstance(signature, str):
        if "timeout" in signature:
            return ending.limit == "time"
        return not ending.limit and -ending.code == signal.Signals[signature["signal"]]
    if ending.limit or not ending.code or not run.find(signature):
        return False
    return _raising_function(run.lines(), case_name) == _raising_function(draft.lines, case_name)


class _PrintedFrame(NamedTuple):
    path: str
    line: int
    function: str

    def is_in_script(self, case_name: str) -> bool:
        return self.path.endswith(f"/script/{case_name}.py")


def _frames_in(output: Sequence[str]) -> list[_PrintedFrame]:
    matches = _FRAME.findall("".join(output))
    return [_PrintedFrame(path, int(line), function) for path, line, function in matches]


def _raising_function(output: Sequence[str], case_name: str) -> tuple[str, str] | None:
    """Return the file and the name of the innermost function, unless that is the script's own."""
    frames = _frames_in(output)
    if not frames or frames[-1].is_in_script(case_name):
        return None
    return frames[-1].path, frames[-1].function

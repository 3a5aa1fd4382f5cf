"""The rules that turn what was observed, and what the case says, into an outcome and a status."""

import signal
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.core.conditions import Present, any_holds, first_unmet_clause_text
from harness.core.errors import ExitCode
from harness.core.evidence import FULL_DISK, Ending, Evidence
from harness.core.model import REPORTED, Case, Cell
from harness.core.text import format_size

Outcome = Literal["reproduced", "clean", "broken", "flaky", "error", "skipped"]
Expected = Literal["reproduced", "clean"]
Status = Literal["pass", "fail", "error", "skip"]

COULD_NOT_TEST = 77
MEMORY_HEADROOM = 2
NO_LONGER_REPRODUCES = "no longer reproduces: fixed, or the script misses it"


@dataclass(frozen=True)
class Judgement:
    """The outcome of one run, with its reason and the lines that the signature matched."""

    outcome: Outcome
    reason: str
    matched: tuple[str, ...] = ()


def judge(cell: Cell, ending: Ending, evidence: Evidence) -> Judgement:
    """Return the outcome of one run of a cell's script."""
    if ending.code == 0 and not ending.limit:
        if doubt := _hidden_by_gpu_limits(cell, ending):
            return Judgement("error", doubt)
        return Judgement("clean", "exited 0")
    if evidence.full_disk and not FULL_DISK.search(evidence.match or ""):
        return Judgement("error", f"the disk is full: {evidence.full_disk}")
    if ending.limit == "time":
        return _judge_timeout(cell)
    if ending.limit == "memory":
        return _judge_memory_kill(cell)
    return _judge_failure(cell, ending, evidence)


def _judge_timeout(cell: Cell) -> Judgement:
    reason = f"timed out after {cell.timeout:g} s"
    if cell.case.signature.timeout:
        return Judgement("reproduced", reason)
    return Judgement("broken", reason)


def _judge_memory_kill(cell: Cell) -> Judgement:
    limit = format_size(MEMORY_HEADROOM * cell.memory)
    reason = f"killed for memory; its limit is {limit}, twice its `memory`"
    if cell.runner.gpus:
        reason += " and what a GPU cell gets on top"
    if cell.case.signature.out_of_memory:
        return Judgement("reproduced", reason)
    return Judgement("error", reason)


def _judge_failure(cell: Cell, ending: Ending, evidence: Evidence) -> Judgement:
    """Judge a script that failed within its limits, by an exit code or a signal."""
    error_suffix = f": {evidence.last_error}" if evidence.last_error else ""
    if ending.code == COULD_NOT_TEST:
        return Judgement("error", f"could not test (exit {COULD_NOT_TEST}){error_suffix}")
    if evidence.match is not None:
        return Judgement("reproduced", evidence.match, evidence.matched_lines)
    if -ending.code in cell.case.signature.signals:
        return Judgement("reproduced", how_it_ended(ending))
    return Judgement("broken", how_it_ended(ending) + error_suffix)


def _hidden_by_gpu_limits(cell: Cell, ending: Ending) -> str | None:
    """Return why a run is not known to be clean, if its bug is a limit that it would have hit on a CPU."""
    if not cell.runner.gpus:
        return None
    case = cell.case
    if case.signature.timeout and ending.seconds > case.timeout:
        took = f"{ending.seconds:.0f} s"
        return f"it took {took}, more than its `timeout`, which may be the bug or the GPU's start"
    if case.signature.out_of_memory and ending.peak_memory > MEMORY_HEADROOM * case.memory:
        held = format_size(ending.peak_memory)
        return f"it held {held}, more than twice its `memory`, which may be the bug or CUDA's libraries"
    return None


def how_it_ended(ending: Ending) -> str:
    """Describe an ending in a few words, such as `exit 1` or `killed by SIGSEGV`."""
    if ending.limit:
        return f"stopped at its {ending.limit} limit after {ending.seconds:.0f} s"
    if ending.code < 0:
        return f"killed by {_signal_name(-ending.code)}"
    return f"exit {ending.code}"


def combine_repeats(judgements: Sequence[Judgement]) -> Judgement:
    """Return one judgement for the repeats of a cell.

    An `error` is no evidence of flakiness, but it does rule out agreement.
    """
    outcome_counts = Counter(judgement.outcome for judgement in judgements if judgement.outcome != "error")
    if len(outcome_counts) > 1:
        tally = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcome_counts.items()))
        return Judgement("flaky", f"repeats disagreed: {tally}")
    for judgement in judgements:
        if judgement.outcome == "error":
            return judgement
    return judgements[0]


def expectation(cell: Cell, present: Present) -> Expected:
    """Return the outcome that the case's header predicts for the cell, in this environment."""
    if cell.is_workaround:
        return "clean"
    affected = cell.case.for_packages(present).affected
    if cell.stack.name == REPORTED or any_holds(affected, present):
        return "reproduced"
    return "clean"


def why_not_applicable(case: Case, known: Present, resolve: Callable[[], Present] = dict) -> str | None:
    """Return why the case does not apply to an environment, or None if it does.

    What is `known` can rule a case out at once. `resolve` is called only if that leaves a doubt.
    """
    decided = [clause for clause in case.applies if clause.name in known]
    if reason := first_unmet_clause_text(decided, known):
        return reason
    undecided = [clause for clause in case.applies if clause.name not in known]
    if not undecided:
        return None
    return first_unmet_clause_text(undecided, resolve())


def why_workaround_is_idle(cell: Cell, present: Present) -> str | None:
    """Return why a workaround has nothing to prove, or None if it should run.

    `present` is the environment of the workaround's bug.
    """
    if expectation(cell.bug, present) == "clean":
        return "the bug is not expected here"
    return first_unmet_clause_text(cell.variant.applies, present)


def status_of(outcome: Outcome, expected: Expected | None) -> Status:
    if outcome == "error":
        return "error"
    if outcome == "skipped":
        return "skip"
    if outcome == expected:
        return "pass"
    return "fail"


def reason_to_show(judgement: Judgement, expected: Expected) -> str:
    """Return the reason to show for a judgement, given what was expected."""
    if judgement.outcome == "clean" and expected == "reproduced":
        return NO_LONGER_REPRODUCES
    return judgement.reason


def exit_code(statuses: Sequence[Status], problems: Sequence[str] = ()) -> ExitCode:
    """Return the exit code of a run whose cells have these statuses.

    `problems` are of the run as a whole, such as a stack that was asked for by name and ran nothing.
    """
    if "fail" in statuses:
        return ExitCode.FAILED
    if "error" in statuses or "pass" not in statuses or problems:
        return ExitCode.INCONCLUSIVE
    return ExitCode.OK


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"

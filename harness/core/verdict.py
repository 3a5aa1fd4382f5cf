"""From what was observed and what the case says, to an outcome and a status. Pure."""

import signal
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.core.conditions import Present, any_holds, why_not
from harness.core.errors import ExitCode
from harness.core.evidence import FULL_DISK, Ending, Evidence
from harness.core.model import REPORTED, Case, Cell
from harness.core.text import gigabytes

Outcome = Literal["reproduced", "clean", "broken", "flaky", "error", "skipped"]
Expected = Literal["reproduced", "clean"]
Status = Literal["pass", "fail", "error", "skip"]

COULD_NOT_TEST = 77
MEMORY_HEADROOM = 2
NO_LONGER = "no longer reproduces: fixed, or the script misses it"


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    reason: str
    matched: tuple[str, ...] = ()


def judge(cell: Cell, ending: Ending, evidence: Evidence) -> Judgement:
    signature = cell.case.signature
    said = f": {evidence.last_error}" if evidence.last_error else ""
    if ending.code == 0 and not ending.limit:
        doubt = _hidden_by_gpu_limits(cell, ending)
        return Judgement("error", doubt) if doubt else Judgement("clean", "exited 0")
    if evidence.full_disk and not FULL_DISK.search(evidence.match or ""):
        return Judgement("error", f"the disk is full: {evidence.full_disk}")
    if ending.limit == "time":
        return Judgement(
            "reproduced" if signature.timeout else "broken", f"timed out after {cell.timeout:g} s"
        )
    if ending.limit == "memory":
        reason = (
            f"killed for memory; its limit is {gigabytes(MEMORY_HEADROOM * cell.memory)}, twice its `memory`"
        )
        if cell.runner.gpus:
            reason += " and what a GPU cell gets on top"
        return Judgement("reproduced" if signature.out_of_memory else "error", reason)
    if ending.code == COULD_NOT_TEST:
        return Judgement("error", f"could not test (exit {COULD_NOT_TEST}){said}")
    how = how_it_ended(ending)
    if evidence.match is not None:
        return Judgement("reproduced", evidence.match, evidence.matched_lines)
    if -ending.code in signature.signals:
        return Judgement("reproduced", how)
    return Judgement("broken", how + said)


def _hidden_by_gpu_limits(cell: Cell, ending: Ending) -> str | None:
    """Return why a run is not known to be clean, if its bug is a limit that it would have hit on a CPU."""
    if not cell.runner.gpus:
        return None
    case = cell.case
    if case.signature.timeout and ending.seconds > case.timeout:
        took = f"{ending.seconds:.0f} s"
        return f"it took {took}, more than its `timeout`, which may be the bug or the GPU's start"
    if case.signature.out_of_memory and ending.peak_memory > MEMORY_HEADROOM * case.memory:
        held = gigabytes(ending.peak_memory)
        return f"it held {held}, more than twice its `memory`, which may be the bug or CUDA's libraries"
    return None


def how_it_ended(ending: Ending) -> str:
    if ending.limit:
        return f"stopped at its {ending.limit} limit after {ending.seconds:.0f} s"
    return f"killed by {_signal_name(-ending.code)}" if ending.code < 0 else f"exit {ending.code}"


def combine(judgements: Sequence[Judgement]) -> Judgement:
    """Repeats of one cell. An `error` is no evidence of flakiness, but it does rule out agreement."""
    seen = Counter(judgement.outcome for judgement in judgements if judgement.outcome != "error")
    if len(seen) > 1:
        tally = ", ".join(f"{count} {outcome}" for outcome, count in sorted(seen.items()))
        return Judgement("flaky", f"repeats disagreed: {tally}")
    return next((judgement for judgement in judgements if judgement.outcome == "error"), judgements[0])


def expectation(cell: Cell, present: Present) -> Expected:
    if cell.is_workaround:
        return "clean"
    affected = cell.case.beside(present).affected
    return "reproduced" if cell.stack.name == REPORTED or any_holds(affected, present) else "clean"


def why_not_applicable(case: Case, known: Present, resolve: Callable[[], Present] = dict) -> str | None:
    """What is `known` can rule a case out at once. Only if it leaves a doubt is the rest resolved."""
    if reason := why_not((clause for clause in case.applies if clause.name in known), known):
        return reason
    undecided = [clause for clause in case.applies if clause.name not in known]
    return why_not(undecided, resolve()) if undecided else None


def why_workaround_is_idle(cell: Cell, present: Present) -> str | None:
    """`present` is the environment of the workaround's bug."""
    if expectation(cell.bug, present) == "clean":
        return "the bug is not expected here"
    return why_not(cell.variant.applies, present)


def status_of(outcome: Outcome, expected: Expected | None) -> Status:
    if outcome == "error":
        return "error"
    if outcome == "skipped":
        return "skip"
    return "pass" if outcome == expected else "fail"


def explain(judgement: Judgement, expected: Expected) -> str:
    return NO_LONGER if (judgement.outcome, expected) == ("clean", "reproduced") else judgement.reason


def exit_code(statuses: Sequence[Status], problems: Sequence[str] = ()) -> ExitCode:
    """`problems` are of the run as a whole, such as a stack that was asked for by name and ran nothing."""
    if "fail" in statuses:
        return ExitCode.FAILED
    if "error" in statuses or "pass" not in statuses or problems:
        return ExitCode.INCONCLUSIVE
    return ExitCode.OK


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"

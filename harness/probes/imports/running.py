"""Tries imports on one side."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness import guest
from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, SetVariable
from harness.backends.base import Job
from harness.comparison.error import printed_error
from harness.comparison.observation import Failure, Observation
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.setup_gaps import REFUSED_WRITE, withheld_by_the_gate
from harness.core.text import shortened
from harness.guest.imports import NOT_INSTALLED, REQUESTS_FILE, RESULTS_FILE
from harness.probes.imports.contexts import ImportContext, SoundContexts
from harness.probes.imports.frameworks import slow_modules
from harness.probes.imports.processes import (
    Process,
    ProcessFamily,
    exact_process,
    families_of,
    seems_standard,
    without_mere_starts,
)
from harness.system.threads import in_parallel

TIMEOUT = 600
_NEXT_SCRIPT = "next_script.py"
_REFUSED_BY_LANDLOCK = "[Errno 13] Permission denied"
_NOT_COMPILED = re.compile(r"No module named '_|_tkinter|libtk")


@dataclass(frozen=True)
class ImportResult:
    """The outcome of one import."""

    observation: Observation
    # The names of the exceptions as which a failure can be caught.
    kinds: frozenset[str] = frozenset()
    # Whether the module is one of Python's own.
    standard: bool = False
    # Whether it was tried in a fork of a process that had already imported a framework.
    forked: bool = False

    @property
    def failed(self) -> bool:
        return self.observation.state != "passed"


Results = Mapping[Import, ImportResult]


class ImportRuns:
    """Runs processes of imports on one side, and keeps their results."""

    def __init__(self, side: PreparedSide, processes: Sequence[Process]) -> None:
        self._side = side
        self._by_process: dict[Process, Results] = {}
        # No library promises to work in a fork, so a failure there counts only if it is one of these.
        self._failed_without_a_fork: set[Import] = set()
        self._run(processes)
        self._by_import: dict[Import, list[ImportResult]] = {}
        for process in processes:
            for imported, result in self._by_process[process].items():
                self._by_import.setdefault(imported, []).append(result)

    def worst(self, imported: Import) -> ImportResult:
        """Return a failure of the import in the first processes, or else a pass."""
        return max(self._by_import[imported], key=lambda result: result.failed)

    def may_depend_on_the_order(self) -> bool:
        """Return whether an import of the first processes failed, other than for its own missing name."""
        return any(
            result.observation.state in ("failed", "error") and not _is_itself_missing(imported, result)
            for imported, results in self._by_import.items()
            for result in results
        )

    def never_passed(self, imported: Import) -> bool:
        """Return whether the import failed in each of the first processes that tried it."""
        return all(result.failed for result in self._by_import[imported])

    def passes_for(self, imported: Import, programs: Sequence[Program]) -> list[ImportResult | None]:
        """Return a pass of the import for each program in which the processes so far leave no doubt of it."""
        tried = {
            process: results[imported] for process, results in self._by_process.items() if imported in results
        }
        passes = {process: result for process, result in tried.items() if not result.failed}
        if not passes or seems_standard(imported):
            return [None] * len(programs)
        context_in = partial(ImportContext.of, imported)
        sound = SoundContexts(map(context_in, passes), map(context_in, tried.keys() - passes.keys()))
        a_pass = next(iter(passes.values()))
        return [a_pass if context_in(exact_process(program)) in sound else None for program in programs]

    def results_in_order_of(self, programs: Sequence[Program]) -> list[Results]:
        """Return the results of each program's imports in just its order. What no process had is run."""
        exact = list(map(exact_process, programs))
        self._run(without_mere_starts(process for process in exact if not self._starting_with(process)))
        results: list[Results] = []
        for process in exact:
            of_a_longer_one = self._by_process.get(self._starting_with(process), {})
            results.append({step: of_a_longer_one[step] for step in process if isinstance(step, Import)})
        return results

    def _starting_with(self, start: Process) -> Process:
        return next((process for process in self._by_process if process[: len(start)] == start), ())

    def _run(self, processes: Sequence[Process]) -> None:
        families = families_of(processes, slow_modules(self._side.session.facts))
        for family, results in zip(families, run_families(self._side, families), strict=True):
            for process, of_the_process in zip(family, results, strict=True):
                self._keep(process, of_the_process)
        for process in processes:
            if not self._can_be_trusted(process):
                self._keep(process, _family_results(self._side, (process,))[0])

    def _keep(self, process: Process, results: Results) -> None:
        self._by_process[process] = results
        self._failed_without_a_fork.update(
            imported for imported, result in results.items() if result.failed and not result.forked
        )

    def _can_be_trusted(self, process: Process) -> bool:
        results = self._by_process[process]
        failed = {imported for imported, result in results.items() if result.observation.state == "failed"}
        return _is_complete(process, results) and failed <= self._failed_without_a_fork


def run_families(side: PreparedSide, families: Sequence[ProcessFamily]) -> list[list[Results]]:
    """Return the results of each family's processes, which are run unless the side has done so."""
    return in_parallel(partial(_family_results, side), families, side.session.backend.capacity.jobs)


def run_before(side: PreparedSide, family: ProcessFamily, job: Job, subject: str) -> Finished | None:
    """Run a family, and then another job's script in its last process. Return None if that was not done."""
    ended: list[Finished] = []

    def run() -> list[Results]:
        own_job = _job(side, family)
        inputs = {**job.inputs, **own_job.inputs, _NEXT_SCRIPT: job.script}
        both = replace(own_job, args=(_NEXT_SCRIPT,), inputs=inputs)
        ended.append(side.execute(both, f"{_subject(family)}, and {subject}", alone=False))
        results = _results_in(ended[0], family, side)
        if len(family) == 1 and not _is_complete(family[0], results[0]):
            return [_run_alone(side, family[0])]
        return results

    side.results.get((ProcessFamily, family), run)
    return next(iter(ended), None)


def _family_results(side: PreparedSide, family: ProcessFamily) -> list[Results]:
    """Return each process's results. In a family of several, those of one that died are incomplete."""

    def run() -> list[Results]:
        if len(family) == 1:
            return [_run_alone(side, family[0])]
        return _results_in(side.execute(_job(side, family), _subject(family), alone=False), family, side)

    results: list[Results] = side.results.get((ProcessFamily, family), run)
    return results


def _run_alone(side: PreparedSide, process: Process) -> Results:
    """Run a process. If it dies in an import, run it again without that one."""
    results: dict[Import, ImportResult] = {}
    steps = process
    while any(isinstance(step, Import) for step in steps):
        finished = side.execute(_job(side, (steps,)), _subject((steps,)), alone=False)
        (answered,) = _results_in(finished, (steps,), side)
        results |= answered
        unanswered = [step for step in steps if isinstance(step, Import) and step not in answered]
        if not unanswered:
            break
        # The process died in the first of them, and would again in all that need its module.
        fatal = unanswered[0]
        lost = [step for step in unanswered if finished.error or f"{step}.".startswith(f"{fatal}.")]
        results |= dict.fromkeys(lost, ImportResult(finished.failure()))
        steps = tuple(step for step in steps if step not in lost)
    return results


def _is_itself_missing(imported: Import, result: ImportResult) -> bool:
    error = result.observation.error
    return bool(error and error.missing and f"{imported}.".startswith(f"{error.missing}."))


def _is_complete(process: Process, results: Results) -> bool:
    return all(step in results for step in process if isinstance(step, Import))


def _job(side: PreparedSide, family: ProcessFamily) -> Job:
    words = [list(map(_as_a_word, process)) for process in family]
    return replace(
        side.job("imports", guest.IMPORTS),
        inputs={REQUESTS_FILE: json.dumps(words).encode()},
        timeout=TIMEOUT,
        self_contained=True,
    )


def _subject(family: ProcessFamily) -> str:
    packages = dict.fromkeys(step.package for step in family[-1] if isinstance(step, Import))
    return f"import {shortened(', '.join(packages), 60)}"


def _results_in(finished: Finished, family: ProcessFamily, side: PreparedSide) -> list[Results]:
    """Return the results that a job has written for each of its processes."""
    path = finished.outputs / RESULTS_FILE
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    remaining = list(map(iter, family))
    results: list[dict[Import, ImportResult]] = [{} for _ in family]
    for answer in map(json.loads, lines):
        result = _result_of(answer, side, finished.log)
        for number in answer["processes"]:
            step = next(remaining[number], None)
            if isinstance(step, Import):
                results[number][step] = result
    return list(results)


def _as_a_word(step: Import | SetVariable) -> str:
    """Return a step as guest/imports.py reads it."""
    if isinstance(step, SetVariable):
        return f"{step.name}={step.value}"
    return f"{step.module}:{step.name or ''}"


def _result_of(answer: Mapping[str, Any], side: PreparedSide, log: str) -> ImportResult:
    """Return the result that one line of the guest's output stands for."""
    kinds = answer.get("kinds", ())
    message = answer.get("message", "")
    is_standard = answer.get("standard", False)
    reason = shortened(side.masked(message))
    if kinds:
        observation = Observation("failed", reason, log=log, error=printed_error(reason))
    else:
        observation = Observation("passed", reason, log=log)
    if NOT_INSTALLED in kinds:
        observation = Observation("gone", "it is not installed", log=log)
    elif kinds and (_REFUSED_BY_LANDLOCK in message or withheld_by_the_gate(message, has_network=True)):
        observation = replace(observation, doubt=REFUSED_WRITE, withheld=True)
    elif kinds and not is_standard:
        # Dead code that imports what is long gone fails in other words with each release.
        error = "ImportError" if "ImportError" in kinds else kinds[0]
        observation = replace(observation, failure=Failure(kind=error, place="", words=""))
    elif is_standard and _NOT_COMPILED.search(message):
        observation = replace(observation, doubt="this machine's Python was built without it", withheld=True)
    return ImportResult(observation, kinds=frozenset(kinds), standard=is_standard, forked=answer["forked"])

"""Tries imports on one side."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness import guest
from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, SetVariable
from harness.comparison.error import printed_error
from harness.comparison.observation import Failure, Observation
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.setup_gaps import REFUSED_WRITE, withheld_by_the_gate
from harness.core.text import shortened
from harness.guest.imports import NOT_INSTALLED, REQUESTS_FILE, RESULTS_FILE
from harness.probes.imports.processes import Process, exact_process
from harness.system.threads import in_parallel

TIMEOUT = 600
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

    @property
    def failed(self) -> bool:
        return self.observation.state != "passed"


Results = Mapping[Import, ImportResult]


class ImportRuns:
    """Runs processes of imports on one side, and keeps their results."""

    def __init__(self, side: PreparedSide, processes: Sequence[Process]) -> None:
        self._side = side
        threads = side.session.backend.capacity.jobs
        self._by_process = dict(zip(processes, in_parallel(self._run, processes, threads), strict=True))
        self._by_import: dict[Import, list[ImportResult]] = {}
        for results in self._by_process.values():
            for imported, result in results.items():
                self._by_import.setdefault(imported, []).append(result)

    def worst(self, imported: Import) -> ImportResult:
        """Return a failure of the import in the first processes, or else a pass."""
        return max(self._by_import[imported], key=lambda result: result.failed)

    def never_passed(self, imported: Import) -> bool:
        """Return whether the import failed in each of the first processes that tried it."""
        return all(result.failed for result in self._by_import[imported])

    def results_in_order_of(self, program: Program) -> Callable[[Import], ImportResult]:
        """Return each import's result in just this program's order, which is run if no process had it."""
        exact = exact_process(program)
        covering = next((process for process in self._by_process if process[: len(exact)] == exact), exact)
        if covering not in self._by_process:
            self._by_process[covering] = self._run(covering)
        results = self._by_process[covering]
        return lambda imported: results.get(imported) or self.worst(imported)

    def _run(self, process: Process) -> Results:
        """Run a process. If it dies in an import, run it again without that one."""
        results: dict[Import, ImportResult] = {}
        steps = list(process)
        while any(isinstance(step, Import) for step in steps):
            finished = self._execute(steps)
            path = finished.outputs / RESULTS_FILE
            lines = path.read_text("utf-8").splitlines() if path.exists() else []
            for step, line in zip(steps, lines, strict=False):
                if isinstance(step, Import):
                    results[step] = _result_of(json.loads(line), self._side, finished.log)
            unanswered = [step for step in steps[len(lines) :] if isinstance(step, Import)]
            if not unanswered:
                break
            # The process died in the first of them, and would again in all that need its module.
            fatal = unanswered[0]
            lost = [step for step in unanswered if finished.error or f"{step}.".startswith(f"{fatal}.")]
            results |= dict.fromkeys(lost, ImportResult(finished.failure()))
            steps = [step for step in steps if step not in lost]
        return results

    def _execute(self, steps: Sequence[Import | SetVariable]) -> Finished:
        words = [_as_a_word(step) for step in steps]
        job = replace(
            self._side.job("imports", guest.IMPORTS),
            inputs={REQUESTS_FILE: json.dumps(words).encode()},
            timeout=TIMEOUT,
            self_contained=True,
        )
        packages = dict.fromkeys(step.package for step in steps if isinstance(step, Import))
        return self._side.execute(job, f"import {shortened(', '.join(packages), 60)}", alone=False)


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
    return ImportResult(observation, kinds=frozenset(kinds), standard=is_standard)

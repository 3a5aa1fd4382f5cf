"""Trying imports on one side."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness import guest
from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, SetVariable
from harness.comparison.missing import REFUSED_WRITE, withheld_by_the_gate
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Failure, Observation
from harness.core.text import shortened
from harness.guest.imports import NOT_INSTALLED, RESULTS, WORDS
from harness.probes.imports.processes import Process, exact_process
from harness.system.threads import in_parallel

TIMEOUT = 600
_REFUSED_BY_LANDLOCK = "[Errno 13] Permission denied"
_NOT_COMPILED = re.compile(r"No module named '_|_tkinter|libtk")


@dataclass(frozen=True)
class Result:
    """`kinds` are the exceptions as which a failure can be caught."""

    seen: Observation
    kinds: frozenset[str] = frozenset()
    standard: bool = False

    @property
    def failed(self) -> bool:
        return self.seen.state != "passed"


Results = Mapping[Import, Result]


class ImportRuns:
    """The processes of step side."""

    def __init__(self, side: PreparedSide, processes: Sequence[Process]) -> None:
        self._side = side
        self._results = dict[Import, list[Result]]()
        threads = side.session.backend.capacity.jobs
        self._done = dict(zip(processes, in_parallel(self._run, processes, threads), strict=True))
        for results in self._done.values():
            for step, result in results.items():
                self._results.setdefault(step, []).append(result)

    def worst(self, what: Import) -> Result:
        return max(self._results[what], key=lambda result: result.failed)

    def never_passed(self, what: Import) -> bool:
        return all(result.failed for result in self._results[what])

    def exactly(self, program: Program) -> Callable[[Import], Result]:
        process = exact_process(program)
        longer = next((done for done in self._done if done[: len(process)] == process), process)
        if longer not in self._done:
            self._done[process] = self._run(process)
        return lambda what: self._done[longer].get(what) or self.worst(what)

    def _run(self, process: Process) -> Results:
        side = self._side
        results = dict[Import, Result]()
        waiting = list(process)
        while packages := list(dict.fromkeys(step.package for step in waiting if isinstance(step, Import))):
            words = [
                f"{step.name}={step.value}"
                if isinstance(step, SetVariable)
                else f"{step.module}:{step.name or ''}"
                for step in waiting
            ]
            job = replace(
                side.job("imports", guest.IMPORTS),
                inputs={WORDS: json.dumps(words).encode()},
                timeout=TIMEOUT,
                self_contained=True,
            )
            done = side.execute(job, f"import {shortened(', '.join(packages), 60)}", alone=False)
            written = done.outputs / RESULTS
            lines = written.read_text("utf-8").splitlines() if written.exists() else []
            for step, line in zip(waiting, lines, strict=False):
                if isinstance(step, Import):
                    results[step] = _result(side, done.log, **json.loads(line))
            rest = [step for step in waiting[len(lines) :] if isinstance(step, Import)]
            if not rest:
                break
            # The process died in this one, and would again in all that need its module.
            lost = [step for step in rest if done.error or f"{step}.".startswith(f"{rest[0]}.")]
            results |= dict.fromkeys(lost, Result(done.failure()))
            waiting = [step for step in waiting if step not in lost]
        return results


def _result(
    side: PreparedSide, log: str, kinds: Sequence[str] = (), said: str = "", standard: bool = False
) -> Result:
    seen = Observation("failed" if kinds else "passed", shortened(side.masked(said)), log)
    if NOT_INSTALLED in kinds:
        seen = Observation("gone", "it is not installed", log)
    elif kinds and (_REFUSED_BY_LANDLOCK in said or withheld_by_the_gate(said, has_network=True)):
        seen = replace(seen, doubt=REFUSED_WRITE, withheld=True)
    elif kinds and not standard:
        # Dead code that imports what is long gone fails in other words with each release.
        seen = replace(seen, failure=Failure("ImportError" if "ImportError" in kinds else kinds[0], "", ""))
    elif standard and _NOT_COMPILED.search(said):
        seen = replace(seen, doubt="this machine's Python was built without it", withheld=True)
    return Result(seen, frozenset(kinds), standard)

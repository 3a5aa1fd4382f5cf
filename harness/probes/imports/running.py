"""Trying imports on one side."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness import guest
from harness.core.text import shortened
from harness.guest.imports import NOT_INSTALLED, RESULTS, WORDS
from harness.probes.imports.order import Program
from harness.probes.imports.processes import Process, exact_process
from harness.probes.imports.statements import Import, Setting
from harness.probes.missing import REFUSED_WRITE, withheld_by_the_gate
from harness.probes.prepared_side import PreparedSide
from harness.probes.rules import Failure, Observation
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


class Runs:
    """The processes of one side."""

    def __init__(self, side: PreparedSide, processes: Sequence[Process]) -> None:
        self._side, self._results = side, dict[Import, list[Result]]()
        threads = side.session.backend.capacity.jobs
        self._done = dict(zip(processes, in_parallel(self._run, processes, threads), strict=True))
        for results in self._done.values():
            for one, result in results.items():
                self._results.setdefault(one, []).append(result)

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
        side, results, waiting = self._side, dict[Import, Result](), list(process)
        while packages := list(dict.fromkeys(one.package for one in waiting if isinstance(one, Import))):
            words = [
                f"{one.name}={one.value}" if isinstance(one, Setting) else f"{one.module}:{one.name or ''}"
                for one in waiting
            ]
            job = replace(
                side.job("imports", guest.IMPORTS),
                inputs={WORDS: json.dumps(words).encode()},
                timeout=TIMEOUT,
                self_contained=True,
            )
            done = side.execute(job, f"import {shortened(', '.join(packages), 60)}", alone=False)
            lines = (
                (done.outputs / RESULTS).read_text("utf-8").splitlines()
                if (done.outputs / RESULTS).exists()
                else []
            )
            for one, line in zip(waiting, lines, strict=False):
                if isinstance(one, Import):
                    results[one] = _result(side, done.log, **json.loads(line))
            rest = [one for one in waiting[len(lines) :] if isinstance(one, Import)]
            if not rest:
                break
            # The process died in this one, and would again in all that need its module.
            lost = [one for one in rest if done.error or f"{one}.".startswith(f"{rest[0]}.")]
            results |= dict.fromkeys(lost, Result(done.failure()))
            waiting = [one for one in waiting if one not in lost]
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

"""The modules that the team's code imports, in the order in which it does."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness import guest
from harness.core.text import shortened
from harness.formats.gate import FindingKind
from harness.guest.imports import NOT_INSTALLED, RESULTS, WORDS
from harness.probes.imports.order import Program
from harness.probes.imports.processes import Plan, exact_plan, first_plans
from harness.probes.imports.statements import Import, Setting, Use
from harness.probes.interface import Observations
from harness.probes.prepared_side import PreparedSide
from harness.probes.rules import Failure, Observation
from harness.system.threads import in_parallel

TIMEOUT = 600
_NOT_COMPILED = re.compile(r"No module named '_|_tkinter|libtk")


@dataclass(frozen=True)
class _Result:
    """`kinds` are the exceptions as which a failure can be caught."""

    seen: Observation
    kinds: frozenset[str] = frozenset()
    standard: bool = False

    @property
    def failed(self) -> bool:
        return self.seen.state != "passed"


_Results = Mapping[Import, _Result]


@dataclass(frozen=True)
class Imports:
    programs: Sequence[Program]
    kind: FindingKind = "import"

    @classmethod
    def of(cls, programs: Iterable[Program], alone: Iterable[Import]) -> "Imports":
        certain = (
            tuple(step for step in one if not (isinstance(step, Use) and step.uncertain)) for one in programs
        )
        return cls([*certain, *((Use(one, ""),) for one in alone)])

    @classmethod
    def named(cls, name: str, programs: Iterable[Program]) -> "Imports":
        """One import, after those that the team's programs have before it."""
        leading = [
            program[: at + 1]
            for program in programs
            for at, step in enumerate(program)
            if isinstance(step, Use) and str(step.imported) == name
        ]
        return cls.of(leading, [] if leading else [Import(name)])

    def observe(
        self, bench: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """One that is not installed is `gone`. One that works in some programs counts by those."""
        programs = {
            number: program
            for number, program in enumerate(self.programs)
            if only is None or any(str(use.imported) in only for use in _uses(program))
        }
        python = bench.solution.ask.python.minor
        runs = _Runs(bench, first_plans(list(programs.values())))
        seen: dict[str, Observation] = {}
        failures: dict[str, dict[int, Observation]] = {}
        # Those whose failure stands, whatever they do in the programs that are still to come.
        settled: set[Import] = set()
        for number, program in programs.items():
            outcomes = _followed(program, runs.worst, python)
            if any(one.state == "failed" and what not in settled for what, one in outcomes.items()):
                outcomes = _followed(program, runs.exactly(program), python)
            for what, one in outcomes.items():
                name = str(what)
                if one.state != "passed":
                    failures.setdefault(name, {})[number] = one
                    is_new = old is not None and name in old and number not in old[name].fails_in
                    settled |= {what} if is_new or runs.never_passed(what) else set()
                elif one.counts or name not in seen:
                    seen[name] = one
        for name, failed in failures.items():
            earlier = old[name].fails_in if old and name in old else failed.keys()
            new = [one for number, one in failed.items() if number not in earlier]
            works = name in seen and seen[name].counts
            telling = new[0] if new else seen[name] if works else next(iter(failed.values()))
            seen[name] = replace(telling, fails_in=frozenset(failed))
        order = dict.fromkeys(str(use.imported) for program in programs.values() for use in _uses(program))
        return {name: seen[name] for name in order}


def _uses(program: Program) -> list[Use]:
    return [step for step in program if isinstance(step, Use)]


def _followed(
    program: Program, result_of: Callable[[Import], _Result], python: str
) -> dict[Import, Observation]:
    """As the program would fare. A failure that it catches, or does not reach, passes and does not count."""
    caught, outcomes = set[str](), dict[Import, Observation]()
    for use in _uses(program):
        result = result_of(use.imported)
        reached = python in use.pythons and all((place in caught) == failed for place, failed in use.after)
        catcher = _catcher(use, result.kinds)
        one = replace(
            result.seen,
            used_at=(use.place,) if use.place else (),
            address=str(use.imported),
            counts=not result.standard,
        )
        if not reached or (result.failed and catcher is not None):
            caught |= {catcher} if reached and catcher else set()
            one = replace(one, state="passed", reason="", counts=False)
        elif not result.failed and _catcher(
            use, {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
        ):
            one = replace(one, counts=False)
        known = outcomes.get(use.imported)
        if known is None or (
            known.state == "passed" and (one.state != "passed" or one.counts > known.counts)
        ):
            outcomes[use.imported] = one
    return outcomes


def _catcher(use: Use, kinds: Collection[str]) -> str | None:
    """The place of the `try` after which the program goes on."""
    for attempt in use.inside:
        if next((goes_on for names, goes_on in attempt.handlers if not names.isdisjoint(kinds)), False):
            return attempt.place
    return None


class _Runs:
    """The processes of one side."""

    def __init__(self, bench: PreparedSide, plans: Sequence[Plan]) -> None:
        self._bench, self._results = bench, dict[Import, list[_Result]]()
        threads = bench.session.backend.capacity.jobs
        self._done = dict(zip(plans, in_parallel(self._run, plans, threads), strict=True))
        for results in self._done.values():
            for one, result in results.items():
                self._results.setdefault(one, []).append(result)

    def worst(self, what: Import) -> _Result:
        return max(self._results[what], key=lambda result: result.failed)

    def never_passed(self, what: Import) -> bool:
        return all(result.failed for result in self._results[what])

    def exactly(self, program: Program) -> Callable[[Import], _Result]:
        plan = exact_plan(program)
        longer = next((done for done in self._done if done[: len(plan)] == plan), plan)
        if longer not in self._done:
            self._done[plan] = self._run(plan)
        return lambda what: self._done[longer].get(what) or self.worst(what)

    def _run(self, plan: Plan) -> _Results:
        bench, results, waiting = self._bench, dict[Import, _Result](), list(plan)
        while packages := list(dict.fromkeys(one.package for one in waiting if isinstance(one, Import))):
            words = [
                f"{one.name}={one.value}" if isinstance(one, Setting) else f"{one.module}:{one.name or ''}"
                for one in waiting
            ]
            job = replace(
                bench.job("imports", guest.IMPORTS),
                inputs={WORDS: json.dumps(words).encode()},
                timeout=TIMEOUT,
            )
            done = bench.execute(job, f"import {shortened(', '.join(packages), 60)}", alone=False)
            lines = (
                (done.outputs / RESULTS).read_text().splitlines() if (done.outputs / RESULTS).exists() else []
            )
            for one, line in zip(waiting, lines, strict=False):
                if isinstance(one, Import):
                    results[one] = _result(bench, done.log, **json.loads(line))
            rest = [one for one in waiting[len(lines) :] if isinstance(one, Import)]
            if not rest:
                break
            # The process died in this one, and would again in all that need its module.
            lost = [one for one in rest if done.error or f"{one}.".startswith(f"{rest[0]}.")]
            results |= dict.fromkeys(lost, _Result(done.failure()))
            waiting = [one for one in waiting if one not in lost]
        return results


def _result(
    bench: PreparedSide, log: str, kinds: Sequence[str] = (), said: str = "", standard: bool = False
) -> _Result:
    seen = Observation("failed" if kinds else "passed", shortened(bench.masked(said)), log)
    if NOT_INSTALLED in kinds:
        seen = Observation("gone", "it is not installed", log)
    elif kinds and not standard:
        # Dead code that imports what is long gone fails in other words with each release.
        seen = replace(seen, failure=Failure("ImportError" if "ImportError" in kinds else kinds[0], "", ""))
    elif standard and _NOT_COMPILED.search(said):
        seen = replace(seen, doubt="this machine's Python was built without it", withheld=True)
    return _Result(seen, frozenset(kinds), standard)

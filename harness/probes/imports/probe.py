"""The modules that the team's code imports, in the order in which it does."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from harness import guest
from harness.core.errors import SetupError, shown
from harness.core.text import shortened
from harness.guest.imports import NOT_INSTALLED, RESULTS, WORDS
from harness.probes.baseline import Baseline
from harness.probes.imports.order import Program
from harness.probes.imports.processes import Process, exact_process, first_processes
from harness.probes.imports.statements import Import, Setting, Use
from harness.probes.interface import Evaluation, Observations, Probe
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


@dataclass
class Imports(Probe):
    """`frameworks` have to import on the old side. `untried` are the places of imports that are left out."""

    programs: Sequence[Program]
    frameworks: Sequence[str] = ()
    untried: Sequence[str] = ()
    # The first processes of each side, where both ran at once.
    _ahead: dict[str, "_Runs"] = field(default_factory=dict, init=False)
    kind = "import"

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        pair, source, programs = baseline.pair, baseline.source, baseline.import_graph.programs
        # TensorFlow 2.12 brings a JAX that cannot be imported, and that nobody uses.
        present = [name for name in baseline.session.facts.frameworks if name in pair.old.versions]
        frameworks = [
            name for name in present if name == present[0] or source.has(rf"(import|from) {name}\b")
        ]
        untried = dict.fromkeys(use.place for program in programs for use in _uses(program) if use.uncertain)
        uses = (use for program in programs for use in _uses(program))
        sure = {str(use.imported) for use in uses if use == Use(use.imported, use.place)}
        alone = [name for name in frameworks if name in pair.new.versions and name not in sure]
        return cls(_certain(programs, alone), frameworks, list(untried))

    @classmethod
    def named(cls, name: str, programs: Iterable[Program]) -> Self:
        """One import, after those that the team's programs have before it."""
        leading = [
            program[: at + 1]
            for program in programs
            for at, step in enumerate(program)
            if isinstance(step, Use) and str(step.imported) == name
        ]
        return cls(_certain(leading, [] if leading else [name]))

    def check_baseline(self, baseline: Baseline, old: PreparedSide, found: Evaluation) -> None:
        for name in self.frameworks:
            seen = (self.on_baseline or {}).get(name)
            if seen and seen.state != "passed":
                version = baseline.pair.old.versions[name]
                what = f"cannot import {name} {version}" if seen.state != "error" else "cannot be run"
                raise SetupError(
                    f"The old side {what}, so there is nothing to compare with. {seen.reason}\n"
                    "If this is not the environment that you have, name yours with --from env:PATH, --python "
                    f"or --from-date. Log: {shown(old.session.folder / (seen.log or ''))}"
                )

    def not_looked_at(self, baseline: Baseline, found: Evaluation) -> list[str]:
        gone = {name.split(".")[0] for name, one in (self.on_baseline or {}).items() if one.state == "gone"}
        told = [one.finding for one in found.compared if one.category in ("introduced", "unknown")]
        own = {part for unit in baseline.source.units for part in unit.path.with_suffix("").parts}
        absent = gone - {one.name.split(".")[0] for one in told if one.kind == self.kind} - own
        absent -= {*baseline.pair.new.versions, "pytest"}
        notes = {
            "Imports behind a version check were not tried": "; ".join(self.untried),
            "Your code imports what neither side has": ", ".join(sorted(absent)),
        }
        return [f"{start}: {names}" for start, names in notes.items() if names]

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [f"--import={address}", *side.project_options()]

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        runs = in_parallel(lambda side: _Runs(side, first_processes(self.programs)), [old, new], 2)
        self._ahead = dict(zip([old.label, new.label], runs, strict=True))

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """One that is not installed is `gone`. One that works in some programs counts by those."""
        programs = {
            number: program
            for number, program in enumerate(self.programs)
            if only is None or any(str(use.imported) in only for use in _uses(program))
        }
        python = side.resolution.request.python.minor
        runs = self._ahead.pop(side.label, None) or _Runs(side, first_processes(list(programs.values())))
        seen: dict[str, Observation] = {}
        failures: dict[str, dict[int, Observation]] = {}
        # Those whose failure stands, whatever they do in the programs that are still to come.
        settled: set[Import] = set()
        for number, program in programs.items():
            outcomes = _followed(program, runs.worst, python)
            is_exact = any(one.state == "failed" and what not in settled for what, one in outcomes.items())
            if is_exact:
                outcomes = _followed(program, runs.exactly(program), python)
            for what, one in outcomes.items():
                name = str(what)
                if one.state != "passed":
                    # What works after other imports may well work at this place.
                    is_sure = is_exact or runs.never_passed(what)
                    failures.setdefault(name, {})[number] = one if is_sure else replace(one, used_at=())
                    is_new = old is not None and name in old and number not in old[name].fails_in
                    settled |= {what} if is_new or runs.never_passed(what) else set()
                elif one.counts or name not in seen:
                    seen[name] = one
        for name, failed in failures.items():
            earlier = old[name].fails_in if old and name in old else failed.keys()
            new = [one for number, one in failed.items() if number not in earlier]
            works = name in seen and seen[name].counts
            telling = new[0] if new else seen[name] if works else next(iter(failed.values()))
            places = dict.fromkeys(place for one in new or [telling] for place in one.used_at)
            seen[name] = replace(telling, fails_in=frozenset(failed), used_at=tuple(places))
        order = dict.fromkeys(str(use.imported) for program in programs.values() for use in _uses(program))
        return {name: seen[name] for name in order}


def _certain(programs: Iterable[Program], alone: Iterable[str]) -> list[Program]:
    """Without the imports that may not run, and with a program for each module that is tried `alone`."""
    kept = (tuple(step for step in one if not (isinstance(step, Use) and step.uncertain)) for one in programs)
    return [*kept, *((Use(Import(name), ""),) for name in alone)]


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

    def __init__(self, side: PreparedSide, processes: Sequence[Process]) -> None:
        self._side, self._results = side, dict[Import, list[_Result]]()
        threads = side.session.backend.capacity.jobs
        self._done = dict(zip(processes, in_parallel(self._run, processes, threads), strict=True))
        for results in self._done.values():
            for one, result in results.items():
                self._results.setdefault(one, []).append(result)

    def worst(self, what: Import) -> _Result:
        return max(self._results[what], key=lambda result: result.failed)

    def never_passed(self, what: Import) -> bool:
        return all(result.failed for result in self._results[what])

    def exactly(self, program: Program) -> Callable[[Import], _Result]:
        process = exact_process(program)
        longer = next((done for done in self._done if done[: len(process)] == process), process)
        if longer not in self._done:
            self._done[process] = self._run(process)
        return lambda what: self._done[longer].get(what) or self.worst(what)

    def _run(self, process: Process) -> _Results:
        side, results, waiting = self._side, dict[Import, _Result](), list(process)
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
            results |= dict.fromkeys(lost, _Result(done.failure()))
            waiting = [one for one in waiting if one not in lost]
        return results


def _result(
    side: PreparedSide, log: str, kinds: Sequence[str] = (), said: str = "", standard: bool = False
) -> _Result:
    seen = Observation("failed" if kinds else "passed", shortened(side.masked(said)), log)
    if NOT_INSTALLED in kinds:
        seen = Observation("gone", "it is not installed", log)
    elif kinds and not standard:
        # Dead code that imports what is long gone fails in other words with each release.
        seen = replace(seen, failure=Failure("ImportError" if "ImportError" in kinds else kinds[0], "", ""))
    elif standard and _NOT_COMPILED.search(said):
        seen = replace(seen, doubt="this machine's Python was built without it", withheld=True)
    return _Result(seen, frozenset(kinds), standard)

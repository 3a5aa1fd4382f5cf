"""The modules that the team's code imports, in the order in which it does."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse
from harness.comparison.baseline import Baseline
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.core.errors import SetupError, shown
from harness.probes.imports.processes import first_processes
from harness.probes.imports.reaching import ReachedImports
from harness.probes.imports.running import ImportRuns, Result
from harness.probes.interface import Evaluation, Observations, Probe
from harness.system.threads import Once, in_parallel

NOT_REACHED = Observation("passed", counts=False)


@dataclass
class Imports(Probe):
    """`read` gives the team's imports, and may ask the first side for that.

    `frameworks` have to import on the old side, and those of them that `stay` are tried on both.
    """

    read: Callable[[PreparedSide], ReachedImports]
    frameworks: Sequence[str] = ()
    stay: Sequence[str] = ()
    _reached: Once[ReachedImports] = field(default_factory=Once, init=False)
    # The side that all others are compared with.
    _first: PreparedSide | None = field(default=None, init=False)
    # The first processes of each side, where both ran at once.
    _ahead: dict[str, ImportRuns] = field(default_factory=dict, init=False)
    kind = "import"

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        frameworks = frameworks_in_use(baseline)
        stay = [name for name in frameworks if name in baseline.pair.new.versions]
        return cls(lambda _: ReachedImports(baseline.version_checks()), frameworks, stay)

    def _programs(self, side: PreparedSide) -> dict[int, Program]:
        """Return what the side runs, by numbers that are the same for all sides."""
        first = self._first = self._first or side
        reached = self._reached.get(None, lambda: self.read(first))
        return self._chosen(reached.programs_on(side, first), reached.every_program)

    def _chosen(self, reached: dict[int, Program], every_program: Sequence[Program]) -> dict[int, Program]:
        """Return the programs to try, with one for each framework that the side may not get to."""
        uses = (use for program in reached.values() for use in _uses(program)) if self.stay else ()
        sure = {str(use.imported) for use in uses if not (use.inside or use.after or use.deferred)}
        numbered = enumerate(self.stay, len(every_program))
        return reached | {number: _alone(name) for number, name in numbered if name not in sure}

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
        reached = self._reached.known(None)
        notes = {
            "Imports behind a version check were not tried": "; ".join(reached.untried) if reached else "",
            "Your code imports what neither side has": ", ".join(sorted(absent)),
        }
        return [f"{start}: {names}" for start, names in notes.items() if names]

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [f"--import={address}", *side.project_options()]

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        def first_runs(side: PreparedSide) -> ImportRuns:
            return ImportRuns(side, first_processes(list(self._programs(side).values())))

        self._first = self._first or old
        runs = in_parallel(first_runs, [old, new], 2)
        self._ahead = dict(zip([old.label, new.label], runs, strict=True))

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """One that is not installed is `gone`. One that works in some programs counts by those."""
        programs = {
            number: program
            for number, program in self._programs(side).items()
            if only is None or any(str(use.imported) in only for use in _uses(program))
        }
        runs = self._ahead.pop(side.label, None) or ImportRuns(side, first_processes(list(programs.values())))
        seen: dict[str, Observation] = {}
        failures: dict[str, dict[int, Observation]] = {}
        # Those whose failure stands, whatever they do in the programs that are still to come.
        settled: set[Import] = set()
        for number, program in programs.items():
            outcomes = _followed(program, runs.worst)
            is_exact = any(one.state == "failed" and what not in settled for what, one in outcomes.items())
            if is_exact:
                outcomes = _followed(program, runs.exactly(program))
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
        return {name: seen[name] for name in order} | self._not_reached(seen)

    def _not_reached(self, seen: Observations) -> dict[str, Observation]:
        """Return a pass for each import that only other sides get to."""
        reached = self._reached.known(None)
        return {name: NOT_REACHED for name in (reached.names if reached else ()) if name not in seen}


@dataclass
class NamedImport(Imports):
    """One import, after those that the team's programs have before it."""

    name: str = ""

    def _chosen(self, reached: dict[int, Program], every_program: Sequence[Program]) -> dict[int, Program]:
        if not any(str(use.imported) == self.name for program in every_program for use in _uses(program)):
            return {0: _alone(self.name)}
        leading = {}
        for number, program in reached.items():
            for position, step in enumerate(program, 1):
                if isinstance(step, ImportUse) and str(step.imported) == self.name:
                    leading[number] = program[:position]
        return leading


def frameworks_in_use(baseline: Baseline) -> list[str]:
    """Return the old side's first framework, and the others that the team imports."""
    # TensorFlow 2.12 brings a JAX that cannot be imported, and that nobody uses.
    present = [name for name in baseline.session.facts.frameworks if name in baseline.pair.old.versions]
    return [name for name in present if name == present[0] or baseline.source.has(rf"(import|from) {name}\b")]


def _alone(module: str) -> Program:
    return (ImportUse(Import(module), ""),)


def _uses(program: Program) -> list[ImportUse]:
    return [step for step in program if isinstance(step, ImportUse)]


def _followed(program: Program, result_of: Callable[[Import], Result]) -> dict[Import, Observation]:
    """As the program would fare. A failure that it catches, or does not reach, passes and does not count."""
    caught, outcomes = set[str](), dict[Import, Observation]()
    for use in _uses(program):
        result = result_of(use.imported)
        reached = all((place in caught) == failed for place, failed in use.after)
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


def _catcher(use: ImportUse, kinds: Collection[str]) -> str | None:
    """The place of the `try` after which the program goes on."""
    for attempt in use.inside:
        if next((goes_on for names, goes_on in attempt.handlers if not names.isdisjoint(kinds)), False):
            return attempt.place
    return None

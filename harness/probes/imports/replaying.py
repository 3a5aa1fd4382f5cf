"""From the results of single imports, to how the team's programs fare. It runs nothing by itself."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.analysis.guards import catching_block
from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse
from harness.comparison.observation import Observation
from harness.probes.imports.reaching import Programs
from harness.probes.imports.running import ImportResult, ImportRuns

_ANY_IMPORT_ERROR = frozenset({"ImportError", "ModuleNotFoundError", "Exception", "BaseException"})
# If an import fails in only some orders, and more programs have it, then some runs speak for the others.
MOST_TRIED_ONE_BY_ONE = 12
# It says whether the import of this name would be a new failure in the programs that start with these files.
IsNew = Callable[[str, frozenset[Path]], bool]


def imports_of(program: Program) -> list[ImportUse]:
    return [step for step in program if isinstance(step, ImportUse)]


class ObservedImports(NamedTuple):
    """An observation of each import, and for each new failure, the starts of one program that has it."""

    observations: dict[str, Observation]
    witnesses: dict[str, frozenset[Path]]


def observe_programs(programs: Programs, runs: ImportRuns, is_new: IsNew) -> ObservedImports:
    """Return an observation of each import, in their order.

    One that works in some programs counts by those.
    """
    tally = _Tally(runs, is_new, {starts: position for position, starts in enumerate(programs)})
    replayer = _Replayer(cache(runs.worst))
    waiting = {starts: _ScreenedProgram(program, replayer) for starts, program in programs.items()}
    # The first processes mix several programs. A new failure is tried in the exact order of one.
    while chosen := _few_with_every_failure(waiting, tally.settled):
        parts = [up_to_the_last(programs[starts], waiting[starts].failing.__contains__) for starts in chosen]
        for starts, exact in zip(chosen, runs.results_in_order_of(parts), strict=True):
            screened = waiting.pop(starts)
            screened.correct(exact)
            tally.add(starts, screened.outcomes, is_exact=True)
        for imported in _open_failures(waiting.values(), tally.settled):
            suspects = [screened for screened in waiting.values() if imported in screened.failing]
            if len(suspects) <= MOST_TRIED_ONE_BY_ONE:
                continue
            passes = runs.passes_for(imported, [screened.program for screened in suspects])
            for screened, a_pass in zip(suspects, passes, strict=True):
                if a_pass:
                    screened.correct({imported: a_pass})
    for starts, screened in waiting.items():
        tally.add(starts, screened.outcomes, is_exact=False)
    imports = dict.fromkeys(use.imported for program in programs.values() for use in imports_of(program))
    observations = {name: tally.observation_of(name) for name in map(str, imports)}
    return ObservedImports(observations, tally.witnesses)


def up_to_the_last(program: Program, is_wanted: Callable[[Import], bool]) -> Program:
    """Return the start of a program that has all of its wanted imports. It is empty if there is none."""
    for length in range(len(program), 0, -1):
        step = program[length - 1]
        if isinstance(step, ImportUse) and is_wanted(step.imported):
            return program[:length]
    return ()


class _ScreenedProgram:
    """A program with the outcomes that the worst result of each import gives it, until more is known."""

    def __init__(self, program: Program, replayer: "_Replayer") -> None:
        self.program = program
        self._replayer = replayer
        self._known: dict[Import, ImportResult] = {}
        self.correct({})

    def correct(self, results: Mapping[Import, ImportResult]) -> None:
        """Take these results as the program's own."""
        self._known.update(results)
        self.outcomes = self._replayer.replay(self.program, self._known)
        self.failing = {imported for imported, outcome in self.outcomes.items() if outcome.state == "failed"}


def _open_failures(programs: Iterable[_ScreenedProgram], settled: set[Import]) -> set[Import]:
    return {imported for screened in programs for imported in screened.failing} - settled


def _few_with_every_failure(
    programs: Mapping[frozenset[Path], _ScreenedProgram], settled: set[Import]
) -> list[frozenset[Path]]:
    """Return the starts of a few short programs that together have all the failures that are not settled."""
    open_failures = _open_failures(programs.values(), settled)
    shortest_first = sorted(programs, key=lambda starts: len(programs[starts].program))
    chosen = []
    while open_failures:
        starts = max(shortest_first, key=lambda starts: len(programs[starts].failing & open_failures))
        chosen.append(starts)
        open_failures -= programs[starts].failing
    return chosen


@dataclass
class _Tally:
    """The outcomes of each import, over all programs."""

    runs: ImportRuns
    is_new: IsNew
    # The order in which a report names the programs' lines.
    positions: Mapping[frozenset[Path], int]
    # The imports whose failure stands, whatever they do in the programs that are still to come.
    settled: set[Import] = field(default_factory=set)
    witnesses: dict[str, frozenset[Path]] = field(default_factory=dict)
    _passes: dict[str, Observation] = field(default_factory=dict)
    # Each import's failures, by the starts of their programs.
    _failures: dict[str, dict[frozenset[Path], Observation]] = field(default_factory=dict)

    def add(self, starts: frozenset[Path], outcomes: Mapping[Import, Observation], *, is_exact: bool) -> None:
        for imported, outcome in outcomes.items():
            name = str(imported)
            if outcome.state != "passed":
                self._add_failure(starts, imported, outcome, is_exact=is_exact)
            elif outcome.counts or name not in self._passes:
                self._passes[name] = outcome

    def observation_of(self, name: str) -> Observation:
        if name not in self._failures:
            return self._passes[name]
        failures = self._failures[name]
        in_order = sorted(failures, key=self.positions.__getitem__)
        new_failures = [failures[starts] for starts in in_order if self.is_new(name, starts)]
        if new_failures:
            shown = new_failures
        elif name in self._passes and self._passes[name].counts:
            shown = [self._passes[name]]
        else:
            shown = [failures[in_order[0]]]
        locations = dict.fromkeys(location for observation in shown for location in observation.locations)
        explaining = failures[self.witnesses[name]] if new_failures else shown[0]
        return replace(explaining, fails_in=frozenset().union(*failures), locations=tuple(locations))

    def _add_failure(
        self, starts: frozenset[Path], imported: Import, failure: Observation, *, is_exact: bool
    ) -> None:
        name = str(imported)
        never_passed = self.runs.never_passed(imported)
        if not is_exact and not never_passed:
            # What works after other imports may well work at this place.
            failure = replace(failure, locations=())
        self._failures.setdefault(name, {})[starts] = failure
        is_new = self.is_new(name, starts)
        if is_new:
            self.witnesses.setdefault(name, starts)
        if never_passed or is_new:
            self.settled.add(imported)


class _ReplayedImport(NamedTuple):
    """What one import with one result means to a program."""

    outcome: Observation
    # The key of the block that catches its failure, if there is one.
    failed_attempt: str
    # It is held here so that no other result gets its identity.
    result: ImportResult


@dataclass
class _Replayer:
    """Replays programs. Those of a large repository share most imports, so each is worked out once."""

    worst: Callable[[Import], ImportResult]
    _replayed: dict[tuple[ImportUse, int, bool], _ReplayedImport] = field(default_factory=dict)

    def replay(self, program: Program, known: Mapping[Import, ImportResult]) -> dict[Import, Observation]:
        """Return the outcome of each of the program's imports, by its `known` result or else its worst."""
        failed_attempts: set[str] = set()
        outcomes: dict[Import, Observation] = {}
        for use in imports_of(program):
            result = known.get(use.imported) or self.worst(use.imported)
            is_reached = all((attempt in failed_attempts) == failed for attempt, failed in use.after)
            key = (use, id(result), is_reached)
            replayed = self._replayed.get(key)
            if replayed is None:
                replayed = self._replayed[key] = _replay_import(use, result, is_reached=is_reached)
            if replayed.failed_attempt:
                failed_attempts.add(replayed.failed_attempt)
            if _says_more(replayed.outcome, outcomes.get(use.imported)):
                outcomes[use.imported] = replayed.outcome
        return outcomes


def _replay_import(use: ImportUse, result: ImportResult, *, is_reached: bool) -> _ReplayedImport:
    """Return what an import means. A failure that is caught, or not reached, passes and does not count."""
    outcome = replace(
        result.observation,
        locations=(use.location,) if use.location else (),
        address=str(use.imported),
        counts=not result.standard,
    )
    catcher = catching_block(use.inside, result.kinds) if result.failed else None
    if not is_reached or catcher:
        outcome = replace(outcome, state="passed", reason="", error=None, counts=False)
    elif not result.failed and catching_block(use.inside, _ANY_IMPORT_ERROR):
        outcome = replace(outcome, counts=False)
    return _ReplayedImport(outcome, catcher.key if is_reached and catcher else "", result)


def _says_more(outcome: Observation, earlier: Observation | None) -> bool:
    """Return whether an outcome takes the place of the same import's earlier one in the program."""
    if earlier is None:
        return True
    if earlier.state != "passed":
        return False
    return outcome.state != "passed" or (outcome.counts and not earlier.counts)

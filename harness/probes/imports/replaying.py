"""From the results of single imports, to how the team's programs fare. It runs nothing by itself."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.analysis.guards import catching_block
from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse
from harness.comparison.observation import Observation
from harness.probes.imports.reaching import Programs
from harness.probes.imports.running import ImportResult, ImportRuns

_ANY_IMPORT_ERROR = frozenset({"ImportError", "ModuleNotFoundError", "Exception", "BaseException"})
# It says whether the import of this name would be a new failure in the programs that start with these files.
IsNew = Callable[[str, frozenset[Path]], bool]


def imports_of(program: Program) -> list[ImportUse]:
    return [step for step in program if isinstance(step, ImportUse)]


def observe_programs(programs: Programs, runs: ImportRuns, is_new: IsNew) -> dict[str, Observation]:
    """Return an observation of each import, in their order.

    One that works in some programs counts by those.
    """
    tally = _Tally(runs, is_new)
    for starts, program in programs.items():
        tally.add(starts, program)
    names = dict.fromkeys(str(use.imported) for program in programs.values() for use in imports_of(program))
    return {name: tally.observation_of(name) for name in names}


@dataclass
class _Tally:
    """The outcomes of each import, over all programs."""

    runs: ImportRuns
    is_new: IsNew
    _passes: dict[str, Observation] = field(default_factory=dict)
    # Each import's failures, by the starts of their programs.
    _failures: dict[str, dict[frozenset[Path], Observation]] = field(default_factory=dict)
    # The imports whose failure stands, whatever they do in the programs that are still to come.
    _settled: set[Import] = field(default_factory=set)

    def add(self, starts: frozenset[Path], program: Program) -> None:
        outcomes = _replayed(program, self.runs.worst)
        failing = {imported for imported, outcome in outcomes.items() if outcome.state == "failed"}
        # The first processes mix several programs. A new failure is tried in the program's exact order.
        is_exact = bool(failing - self._settled)
        if is_exact:
            outcomes = _replayed(program, self.runs.results_in_order_of(program))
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
        new_failures = [failure for starts, failure in failures.items() if self.is_new(name, starts)]
        if new_failures:
            shown = new_failures
        elif name in self._passes and self._passes[name].counts:
            shown = [self._passes[name]]
        else:
            shown = [next(iter(failures.values()))]
        locations = dict.fromkeys(location for observation in shown for location in observation.locations)
        return replace(shown[0], fails_in=frozenset().union(*failures), locations=tuple(locations))

    def _add_failure(
        self, starts: frozenset[Path], imported: Import, failure: Observation, *, is_exact: bool
    ) -> None:
        name = str(imported)
        never_passed = self.runs.never_passed(imported)
        if not is_exact and not never_passed:
            # What works after other imports may well work at this place.
            failure = replace(failure, locations=())
        self._failures.setdefault(name, {})[starts] = failure
        if never_passed or self.is_new(name, starts):
            self._settled.add(imported)


def _replayed(program: Program, result_of: Callable[[Import], ImportResult]) -> dict[Import, Observation]:
    """Replay the program's imports, and return each one's outcome.

    A failure that the program catches, or does not reach, passes and does not count.
    """
    failed_attempts: set[str] = set()
    outcomes: dict[Import, Observation] = {}
    for use in imports_of(program):
        result = result_of(use.imported)
        locations = (use.location,) if use.location else ()
        outcome = replace(
            result.observation,
            locations=locations,
            address=str(use.imported),
            counts=not result.standard,
        )
        is_reached = all((attempt in failed_attempts) == failed for attempt, failed in use.after)
        if result.failed:
            catcher = catching_block(use.inside, result.kinds)
        else:
            catcher = None
        if is_reached and catcher and catcher.key:
            failed_attempts.add(catcher.key)
        if not is_reached or catcher:
            outcome = replace(outcome, state="passed", reason="", error=None, counts=False)
        elif not result.failed and catching_block(use.inside, _ANY_IMPORT_ERROR):
            outcome = replace(outcome, counts=False)
        if _says_more(outcome, outcomes.get(use.imported)):
            outcomes[use.imported] = outcome
    return outcomes


def _says_more(outcome: Observation, earlier: Observation | None) -> bool:
    """Return whether an outcome takes the place of the same import's earlier one in the program."""
    if earlier is None:
        return True
    if earlier.state != "passed":
        return False
    return outcome.state != "passed" or (outcome.counts and not earlier.counts)

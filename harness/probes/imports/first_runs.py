"""The first processes that try a side's imports, in one of which another probe's job may go on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from harness.analysis.imports.statements import SetVariable
from harness.analysis.variables import undisputed_variables
from harness.backends.base import Job
from harness.comparison.code import SideCode
from harness.comparison.prepared_side import Finished, PreparedSide, with_their_requirements
from harness.probes.imports.frameworks import slow_modules
from harness.probes.imports.processes import Process, ProcessFamily, families_of, start_up_to_a_framework
from harness.probes.imports.reaching import Programs
from harness.probes.imports.replaying import imports_of
from harness.probes.imports.running import ImportRuns, run_before, run_families
from harness.probes.imports.screening import Screening, first_processes


@dataclass(frozen=True)
class FirstRuns:
    """The fewest processes that try all of these programs, by one kind of screening."""

    side: PreparedSide
    programs: Programs
    screening: Screening

    @classmethod
    def of(cls, side: PreparedSide, programs: Programs, screening: Screening) -> "FirstRuns":
        """Return the same object each time, so that its processes are chosen and run once."""
        key = (cls, screening, *programs.values())
        runs: FirstRuns = side.results.get(key, lambda: cls(side, programs, screening))
        return runs

    def differs_from(self, screening: Screening) -> bool:
        """Return whether that screening takes other processes. For few programs, all take the same."""
        if screening is self.screening:
            return False
        return self._processes != FirstRuns.of(self.side, self.programs, screening)._processes

    def results(self) -> ImportRuns:
        """Run what has not run yet. If one order shows a failure that needs more, then try the pairs."""
        runs: ImportRuns = self.side.results.get(
            (ImportRuns, *self._processes), lambda: ImportRuns(self.side, self._processes)
        )
        if self.screening is Screening.ONE_ORDER and runs.may_depend_on_the_order():
            return FirstRuns.of(self.side, self.programs, Screening.PAIRS).results()
        return runs

    def run_all_but_the_shared_one(self, code: SideCode) -> None:
        shared = self._family_to_share(code)
        run_families(self.side, [family for family in self._families if family != shared])

    def run_the_shared_one(
        self, code: SideCode, variables: Mapping[str, str], job: Job, subject: str
    ) -> Finished | None:
        """Run a job at the end of a process that sets just these variables, or else return None."""
        family = self._family_to_share(code)
        if family is None or _variables_of(family[-1]) != variables:
            return None
        return run_before(self.side, family, job, subject)

    @cached_property
    def _processes(self) -> list[Process]:
        frameworks = slow_modules(self.side.session.facts)
        programs = list(self.programs.values())
        return first_processes(programs, frameworks, self._required_modules, self.screening)

    @property
    def _families(self) -> list[ProcessFamily]:
        return families_of(self._processes, slow_modules(self.side.session.facts))

    def _required_modules(self) -> dict[str, set[str]]:
        """Return, for each top module, those of the other packages that its own package needs."""
        # A bisection does not look into its environments.
        if self.side.session.kept is None:
            return {}
        requirements = self.side.requirements()
        providers = self.side.providers()
        required = {}
        for module, packages in providers.items():
            needed = with_their_requirements(packages, requirements) - packages
            required[module] = {other for other in providers if providers[other] <= needed}
        return required

    def _family_to_share(self, code: SideCode) -> ProcessFamily | None:
        """Return a family whose last process sets the team's variables, and then imports a framework."""
        facts = self.side.session.facts
        slow = [
            family for family in self._families if start_up_to_a_framework(family[-1], slow_modules(facts))
        ]
        if not slow or self.side.session.kept is None:
            return None
        graph = code.import_graph
        common_variables = undisputed_variables(graph, graph.files, facts.api)
        installed = self.side.providers()
        # An import in a `try` may well fail, after which a process cannot be shared.
        uses = (use for program in self.programs.values() for use in imports_of(program))
        may_fail = {use.imported for use in uses if use.inside and use.imported.package in installed}

        def can_be_shared(family: ProcessFamily) -> bool:
            process = family[-1]
            variables = _variables_of(process)
            at_the_start = tuple(takewhile(lambda step: isinstance(step, SetVariable), process))
            if _variables_of(at_the_start) != variables or not may_fail.isdisjoint(process):
                return False
            return common_variables.items() <= variables.items()

        return next(filter(can_be_shared, slow), None)


def _variables_of(process: Process) -> dict[str, str]:
    return {step.name: step.value for step in process if isinstance(step, SetVariable)}

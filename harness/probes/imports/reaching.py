"""Which of the team's imports each side gets to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import ImportUse
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.version_checks import VersionChecks
from harness.system.threads import Once


@dataclass
class ReachedImports:
    checks: VersionChecks
    _programs: Once[dict[int, Program]] = field(default_factory=Once, init=False)
    # The sites of those of which it is not known whether a side runs them.
    _in_doubt: set[int] = field(default_factory=set, init=False)

    @property
    def every_program(self) -> Sequence[Program]:
        return self.checks.graph.programs

    @cached_property
    def names(self) -> list[str]:
        """The names of all imports, on whichever side they run."""
        imports = {
            step.imported: None
            for program in self.every_program
            for step in program
            if isinstance(step, ImportUse)
        }
        return list(map(str, imports))

    @property
    def untried(self) -> list[str]:
        """The places of the imports that are left out, as it is not known whether they run."""
        places = self.checks.graph.places
        return list(dict.fromkeys(place for site, place in places.items() if site in self._in_doubt))

    def programs_on(self, side: PreparedSide, first: PreparedSide) -> dict[int, Program]:
        """Return the programs with the imports that the side runs, by their numbers among all programs."""
        here = replace(self.checks.branches(side, first), follows_attempts=True)
        before = replace(self.checks.branches(first), follows_attempts=True)
        left_out = set()
        for identity, site in self.checks.read.import_sites.items():
            runs = site.is_reached(here)
            if runs is False:
                left_out.add(identity)
            # Without a result from the first side, an import that always failed would seem to break.
            elif runs is None or site.is_reached(before) is None:
                left_out.add(identity)
                self._in_doubt.add(identity)
        return self._programs.get(frozenset(left_out), lambda: self._distinct_programs(left_out))

    def _distinct_programs(self, left_out: set[int]) -> dict[int, Program]:
        numbers: dict[Program, int] = {}
        for number, program in enumerate(self.checks.graph.programs_without(left_out)):
            numbers.setdefault(program, number)
        return {number: program for program, number in numbers.items()}

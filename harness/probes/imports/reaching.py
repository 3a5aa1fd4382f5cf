"""Works out which of the team's imports each side gets to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.analysis.guards import ExceptClause, TryBlock
from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import ImportUse
from harness.analysis.names.conditions import Branches
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.version_checks import VersionChecks
from harness.core.location import Location
from harness.system.threads import Once

# Each program is named by the files that it starts with. Programs that import just the same are one.
Programs = Mapping[frozenset[Path], Program]


@dataclass
class ReachedImports:
    """The team's programs, cut down to the imports that one side or another runs."""

    checks: VersionChecks
    _programs: Once[Programs] = field(default_factory=Once, init=False)
    # The sites of the imports of which it is not known whether a side runs them.
    _in_doubt: set[int] = field(default_factory=set, init=False)

    @property
    def every_program(self) -> Sequence[Program]:
        return self.checks.graph.programs

    @cached_property
    def names(self) -> list[str]:
        """Return the names of all imports, on whichever side they run."""
        steps = (step for program in self.every_program for step in program)
        imports = dict.fromkeys(step.imported for step in steps if isinstance(step, ImportUse))
        return list(map(str, imports))

    @property
    def untried(self) -> list[Location]:
        """Return the lines whose imports are left out, as it is not known whether they run."""
        uses = [use for use in self.checks.graph.uses if use.site in self._in_doubt]
        return list(dict.fromkeys(use.location.whole_line() for use in uses if use.location))

    def programs_on(
        self, side: PreparedSide, first: PreparedSide, new_sites: Collection[int] = ()
    ) -> Programs:
        """Return the programs with the imports that the side runs.

        The `first` side has no say in the imports at the `new_sites`, which its own code does not have.
        """
        branches = replace(self.checks.branches(side, first), follows_attempts=True)
        first_branches = replace(self.checks.branches(first), follows_attempts=True)
        left_out = set()
        for identity, site in self.checks.library_uses.import_sites.items():
            runs = site.is_reached(branches)
            if runs is False:
                left_out.add(identity)
            # Without a result from the first side, an import that always failed would seem to break.
            elif runs is None or (identity not in new_sites and site.is_reached(first_branches) is None):
                left_out.add(identity)
                self._in_doubt.add(identity)
        caught = self._caught_by_callers(branches, left_out)
        key = (frozenset(left_out), frozenset(caught.items()))
        return self._programs.get(key, lambda: self._distinct_programs(left_out, caught))

    def _caught_by_callers(self, branches: Branches, left_out: set[int]) -> dict[int, TryBlock]:
        """Return, for each import in a function, a block for the handlers around all calls of that."""
        sites = self.checks.library_uses.import_sites
        in_functions = {use.site for use in self.checks.graph.uses if use.deferred}
        blocks = {}
        for identity in (in_functions & sites.keys()) - left_out:
            if errors := sites[identity].owner.import_errors_caught(branches):
                blocks[identity] = TryBlock("its callers", (ExceptClause(errors, goes_on=True),))
        return blocks

    def _distinct_programs(self, left_out: set[int], caught: dict[int, TryBlock]) -> Programs:
        graph = self.checks.graph
        starts: dict[Program, set[Path]] = {}
        for start, program in zip(graph.starts, graph.programs_without(left_out, caught), strict=True):
            starts.setdefault(program, set()).add(start)
        return {frozenset(files): program for program, files in starts.items()}

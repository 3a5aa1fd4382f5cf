"""Tries the modules that the team's code imports, in the order in which it does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse
from harness.backends.base import Job
from harness.comparison.code import SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.error import Error
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding, LibraryName, is_where_it_was
from harness.comparison.observation import NOT_REACHED, Observation, Observations
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.shared_process import offer_a_process
from harness.core.errors import SetupError, shown
from harness.formats.gate import FindingRecord
from harness.formats.places import place_text
from harness.probes.imports.edited import EditedImports
from harness.probes.imports.first_runs import FirstRuns
from harness.probes.imports.frameworks import frameworks_in_use
from harness.probes.imports.reaching import Programs, ReachedImports
from harness.probes.imports.replaying import IsNew, imports_of, observe_programs, up_to_the_last
from harness.probes.imports.screening import Screening
from harness.probes.imports.spreading import with_all_its_lines
from harness.probes.imports.witnesses import known_witnesses, only_the_witnesses
from harness.probes.observing import ObservingProbe
from harness.probes.shared_kinds import IMPORT
from harness.system.threads import in_parallel


@dataclass(frozen=True)
class Imports(ObservingProbe):
    """Tries all of the team's imports. One that is not installed is `gone`."""

    # These have to import on the old side. Those that are `staying` are tried on every side.
    frameworks: Sequence[str] = ()
    staying: Sequence[str] = ()
    old_screening: Screening = Screening.WHOLE_ORDERS
    new_screening: Screening = Screening.WHOLE_ORDERS
    kind = IMPORT
    subject = "your imports"

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self:
        # Most of all, a gate has to know what fails on the new side. The old side is asked about just that.
        probe = cls.with_the_frameworks(comparison, Screening.ONE_ORDER, Screening.PAIRS)
        offer_a_process(comparison.workbench, probe._run_before)
        return probe

    @classmethod
    def with_the_frameworks(cls, comparison: Comparison, old: Screening, new: Screening) -> Self:
        """Return the probe with these screenings, for the frameworks that the team's code uses."""
        frameworks = frameworks_in_use(comparison, comparison.old_code)
        still_in_use = set(frameworks_in_use(comparison, comparison.code)) & comparison.new.versions.keys()
        return cls(frameworks, [name for name in frameworks if name in still_in_use], old, new)

    def head_start(self, comparison: Comparison) -> None:
        def run_first_processes(side: PreparedSide) -> None:
            # Another probe may want to go on in one process. If none does, `observe` runs it.
            self._whole_runs(side, comparison).run_all_but_the_shared_one(comparison.code_on(side))

        sides = [comparison.prepared(comparison.old), comparison.prepared(comparison.new)]
        in_parallel(run_first_processes, sides, len(sides))

    def compare(self, comparison: Comparison) -> Evaluation:
        evaluation = super().compare(comparison)
        # An import that passed in one order may fail in its program's own, and its rerun shows that.
        is_in_doubt = any(finding.before == "passed" for finding in evaluation.findings_in("unknown"))
        old_runs = self._whole_runs(comparison.prepared(comparison.old), comparison)
        if not is_in_doubt or not old_runs.differs_from(self.new_screening):
            return evaluation
        thorough = replace(self, old_screening=self.new_screening)
        return comparison.workbench.once((Imports, id(self)), lambda: thorough).compare(comparison)

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        programs = self._wanted_programs(side, comparison)
        runs = FirstRuns.of(side, programs, self.old_screening if old is None else self.new_screening)
        observations, witnesses = observe_programs(programs, runs.results(), _novelty(side, comparison, old))
        if comparison.only is None:
            known_witnesses(comparison).update(witnesses)
        # An import that only other sides get to passes here.
        for name in _reached_imports(comparison, comparison.code_on(side)).names:
            observations.setdefault(name, NOT_REACHED)
        return observations

    def across_the_edit(
        self, comparison: Comparison, name: str, old: Observations, new: Observations
    ) -> tuple[Observation, Observation]:
        return EditedImports(comparison, old).pair(name, new)

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        side = comparison.prepared(comparison.new)
        programs = self._wanted_programs(side, comparison)
        observations, _ = observe_programs(
            programs, FirstRuns.of(side, programs, self.new_screening).results(), lambda name, starts: True
        )
        # In another file, the same import may have failed on the old side too.
        failing = {
            record.name: observations[record.name]
            for record in earlier
            if record.name in observations and is_where_it_was(observations[record.name].locations, record)
        }
        findings = self.still_failing(comparison, failing).findings
        return Evaluation(list(map(_with_its_module, findings)))

    def check_old_side(self, comparison: Comparison, old: Observations) -> None:
        for name in self.frameworks:
            observation = old.get(name)
            if observation is None or observation.state == "passed":
                continue
            trouble = f"cannot import {name} {comparison.old.versions[name]}"
            if observation.state == "error":
                trouble = "cannot be run"
            raise SetupError(
                f"The old side {trouble}, so there is nothing to compare with. {observation.reason}\n"
                "If this is not the environment that you have, name yours with --from env:PATH, --python "
                f"or --from-date. Log: {shown(comparison.session.folder / (observation.log or ''))}"
            )

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [f"--import={address}", *side.project_options()]

    def completed(self, comparison: Comparison, evaluation: Evaluation, old: Observations) -> Evaluation:
        notes = list(evaluation.notes)
        if untried := _reached_imports(comparison, comparison.code).untried:
            places = map(place_text, untried)
            notes.append(f"Imports behind a version check were not tried: {'; '.join(places)}")
        if absent := _absent_on_both_sides(comparison, evaluation, old):
            notes.append(f"Your code imports what neither side has: {', '.join(absent)}")
        findings = [
            replace(_with_its_module(finding), old_log=old.get(finding.name, NOT_REACHED).log)
            for finding in evaluation.findings
        ]
        if comparison.only is None:
            findings = [_spread(finding, old, comparison) for finding in findings]
        return replace(evaluation, findings=findings, notes=notes)

    def takes_more_than(self, screening: Screening, comparison: Comparison) -> bool:
        """Return whether the new side's programs are so many that this screening leaves out some orders."""
        return self._whole_runs(comparison.prepared(comparison.new), comparison).differs_from(screening)

    def _wanted_programs(self, side: PreparedSide, comparison: Comparison) -> Programs:
        programs = self._programs(side, comparison)
        if comparison.only is None:
            return programs
        is_wanted = cache(lambda imported: _bears_on_what_is_wanted(imported, side, comparison))
        wanted = {
            starts: program for starts, program in programs.items() if up_to_the_last(program, is_wanted)
        }
        witnesses = known_witnesses(comparison)
        # Under an edit, the old code's other imports of a package stand in for one that it lacks.
        if comparison.code_on(side) is not comparison.code and not witnesses.keys() >= set(comparison.only):
            return wanted
        return only_the_witnesses(wanted, comparison.only, witnesses) or wanted

    def _run_before(
        self, comparison: Comparison, side: PreparedSide, variables: Mapping[str, str], job: Job, subject: str
    ) -> Finished | None:
        """Run another probe's job at the end of one of the first processes, if one has these variables."""
        runs = self._whole_runs(side, comparison)
        return runs.run_the_shared_one(comparison.code_on(side), variables, job, subject)

    def _whole_runs(self, side: PreparedSide, comparison: Comparison) -> FirstRuns:
        is_old = side is comparison.prepared(comparison.old)
        screening = self.old_screening if is_old else self.new_screening
        return FirstRuns.of(side, self._programs(side, comparison), screening)

    def _programs(self, side: PreparedSide, comparison: Comparison) -> Programs:
        """Return what the side runs of its own code."""
        code = comparison.code_on(side)
        imports = _reached_imports(comparison, code)
        new_sites = _sites_in_edited_lines(comparison) if code is not comparison.old_code else set()
        reached = imports.programs_on(side, comparison.prepared(comparison.old), new_sites)
        return self._chosen(reached, imports.every_program)

    def _chosen(self, reached: Programs, every_program: Sequence[Program]) -> Programs:
        """Return the programs to try, with one more for each framework that the side may not get to."""
        if not self.staying:
            return reached
        uses = [use for program in reached.values() for use in imports_of(program)]
        surely_imported = {str(use.imported) for use in uses if not (use.inside or use.after or use.deferred)}
        return {**reached, **_each_alone([name for name in self.staying if name not in surely_imported])}


@dataclass(frozen=True)
class NamedImport(Imports):
    """Tries one import, after those that the team's programs have before it."""

    name: str = ""

    def _chosen(self, reached: Programs, every_program: Sequence[Program]) -> Programs:
        imported_names = (str(use.imported) for program in every_program for use in imports_of(program))
        if self.name not in imported_names:
            return _each_alone([self.name])
        leading_to_it = {}
        for starts, program in reached.items():
            for length, step in enumerate(program, 1):
                if isinstance(step, ImportUse) and str(step.imported) == self.name:
                    leading_to_it[starts] = program[:length]
        return leading_to_it


def _bears_on_what_is_wanted(imported: Import, side: PreparedSide, comparison: Comparison) -> bool:
    if comparison.code_on(side) is comparison.code:
        return comparison.wants(str(imported))
    # The old code may have had the same failure in another import of the package.
    return any(name.partition(".")[0] == imported.package for name in comparison.only or ())


def _novelty(side: PreparedSide, comparison: Comparison, old: Observations | None) -> IsNew:
    """Return what tells whether the side's failure of an import is one that the old side did not have."""
    if old is None:
        return lambda name, starts: False
    if comparison.code_on(side) is not comparison.old_code:
        return EditedImports(comparison, old).is_new_failure
    return lambda name, starts: name in old and not starts <= old[name].fails_in


def _sites_in_edited_lines(comparison: Comparison) -> set[int]:
    code = comparison.code
    edited = comparison.edited_files.paths
    uses = [use for use in code.import_graph.uses if use.location and code.file_of(use.location) in edited]
    return {use.site for use in uses if use.location and comparison.edit.change_at(use.location)}


def _reached_imports(comparison: Comparison, code: SideCode) -> ReachedImports:
    return comparison.workbench.once((ReachedImports, code), lambda: ReachedImports(code.version_checks))


def _each_alone(modules: Sequence[str]) -> Programs:
    """Return a program for each module that only imports it, and that is named after it."""
    return {frozenset([Path(module)]): (ImportUse(Import(module)),) for module in modules}


def _with_its_module(finding: Finding) -> Finding:
    """Return the finding with the name that it imports, by which its package is found."""
    finding = replace(finding, library_name=LibraryName(finding.name, is_imported=True))
    if finding.after != "gone":
        return finding
    top = finding.name.partition(".")[0]
    return replace(finding, error=Error(f"{top} is no longer installed", says_why=True, missing=top))


def _spread(finding: Finding, old: Observations, comparison: Comparison) -> Finding:
    # Where an edit brings in an import that never worked, the files that already had it are no worse off.
    if finding.category != "introduced" or old.get(finding.name, NOT_REACHED).state != "passed":
        return finding
    return with_all_its_lines(finding, comparison.code, comparison.new_branches())


def _absent_on_both_sides(comparison: Comparison, evaluation: Evaluation, old: Observations) -> list[str]:
    """Return the top modules that the old side lacks, and that no finding explains."""
    # The old code may have imported what the new code does not.
    observed = evaluation.observed if comparison.edit else old
    absent = {name.partition(".")[0] for name, observation in observed.items() if observation.state == "gone"}
    absent -= {finding.name.partition(".")[0] for finding in evaluation.findings_in("introduced", "unknown")}
    absent -= {part for unit in comparison.code.source.units for part in unit.path.with_suffix("").parts}
    return sorted(absent - {*comparison.new.versions, "pytest"})

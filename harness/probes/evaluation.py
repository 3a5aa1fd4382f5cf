"""All that a gate compares, between the old side and any new one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import SetupError, shown
from harness.probes.cases import KnownBugs
from harness.probes.checks import Checks
from harness.probes.imports.order import programs_of
from harness.probes.imports.probe import Imports
from harness.probes.imports.statements import Import, Use
from harness.probes.installs import Installs
from harness.probes.interface import Compared, Observations, Probe, compare
from harness.probes.models import Models
from harness.probes.prepared_side import PreparedSide, Session
from harness.probes.settings import Settings
from harness.probes.source.layout import is_installed
from harness.probes.source.reading import Source
from harness.probes.tests.probe import Suite
from harness.probes.tests.variables import Variables
from harness.project.fields import needs
from harness.resolve.pinning import Solution, cause_of
from harness.sides.additions import PYTEST_COMMAND, pytest_needed, with_pytest, with_setuptools
from harness.sides.pair import Pair
from harness.sides.resolving import check_entries
from harness.sides.side import Side, side_words, with_added

SHOWN_PLACES = 5
NO_SOURCE = (
    "None of your code was found, so every new known bug blocks. Name your code's folder with --source."
)


class _NoPytest(Exception):
    """The other things are still compared."""


class Evaluation:
    """The old side is observed once. `problems` rule out `allowed`, whatever the new side does."""

    def __init__(
        self,
        settings: Settings,
        pair: Pair,
        source: Source,
        session: Session,
        bugs: KnownBugs,
        upgraded_files: Mapping[Path, bytes],
        note: Callable[[str], None],
    ) -> None:
        self._settings, self._pair, self._source, self._session = settings, pair, source, session
        self._bugs, self._note, self.problems = bugs, note, list[str]()
        self._upgraded_files = upgraded_files
        self._models = Models.of(settings, source, session.workspaces.originals())
        self._firsts: dict[int, Observations] = {}
        self._old = self._bench(pair.old, pair.new.versions)
        self._imports = self._observed_imports()
        self._suite = Suite(settings.tests, settings.pytest_args, Variables(source))
        self._checks = Checks(settings.check)
        projects = [session.workspaces.layout.projects(side.declared) for side in (pair.old, pair.new)]
        named = {one.resolve() for one in pair.new.declared.listing.projects}
        self._installs = Installs(
            {one: one in named for one in projects[0] if one in projects[1] and is_installed(one)}
        )
        self._old_with_pytest: PreparedSide | None = None
        # Where the team's tests and checks first ran on each new side.
        self.benches: dict[str, PreparedSide] = {}

    def findings(self, side: Side) -> Iterator[list[Compared]]:
        """Step by step, so that a gate that stops has those so far."""
        settings, new = self._settings, self._bench(side, self._old.solution.versions)
        yield self._compare([self._imports], self._old, new)
        if settings.model:
            yield self._compare([self._models], self._old, new)
        if settings.tests or settings.check:
            try:
                yield self._tests_and_checks(side, new)
            except _NoPytest as absence:
                self.problems.append(str(absence))
        yield self.known_bugs(side)

    def known_bugs(self, side: Side, only: Sequence[str] | None = None) -> list[Compared]:
        source, found = self._source, []
        for case, category, finding in self._bugs.compare(side, only):
            places = (
                [self._old.masked(one) for one in source.matches(case.uses)]
                if category != "unchanged"
                else []
            )
            if category == "introduced" and not source.units:
                self._note(NO_SOURCE)
            elif category == "introduced" and case.uses and not places and not self._settings.strict:
                category = "unrelated"
            found.append(
                Compared(category, finding.model_copy(update={"used_at": places[:SHOWN_PLACES]}), case.name)
            )
        return found

    def _tests_and_checks(self, side: Side, new: PreparedSide) -> list[Compared]:
        old = self._old_with_pytest = self._old_with_pytest or self._with_pytest(
            self._old, self._pair.old, new
        )
        new = self.benches[side.name] = self._with_pytest(new, side, old)
        found = self._compare(
            [self._installs, *[self._suite] * bool(self._settings.tests), self._checks], old, new
        )
        self._remark_on_the_old_run(old)
        return found

    def _compare(self, probes: Sequence[Probe], old: PreparedSide, new: PreparedSide) -> list[Compared]:
        return compare(probes, [self._first(probe, old) for probe in probes], old, new)

    def _first(self, probe: Probe, old: PreparedSide) -> Observations:
        if id(probe) not in self._firsts:
            self._firsts[id(probe)] = probe.observe(old, None, None)
        return self._firsts[id(probe)]

    def _observed_imports(self) -> Imports:
        pair, source, layout = self._pair, self._source, self._session.workspaces.layout
        # TensorFlow 2.12 brings a JAX that cannot be imported, and that nobody uses.
        present = [name for name in self._session.facts.frameworks if name in pair.old.versions]
        frameworks = [
            name for name in present if name == present[0] or source.has(rf"(import|from) {name}\b")
        ]
        programs = programs_of(source, layout.importable(layout.projects(pair.new.declared)))
        uses = (step for program in programs for step in program if isinstance(step, Use) and step.uncertain)
        if untried := list(dict.fromkeys(use.place for use in uses)):
            self._note(f"Imports behind a version check were not tried: {'; '.join(untried)}")
        imports = Imports.of(programs, [Import(name) for name in frameworks if name in pair.new.versions])
        imported = self._first(imports, self._old)
        _check_frameworks(frameworks, imported, pair.old, self._session.folder)
        return imports

    def _bench(self, side: Side, like: dict[str, str]) -> PreparedSide:
        """Builds the side, so that what cannot be installed is told once and not by every job."""
        pair, session = self._pair, self._session
        extra = [
            need for need in needs(self._settings.with_, session.facts) if not self._is_for_pytest(need.name)
        ]
        solution = with_added(pair.pinner, side.solution, extra, like)
        self._tell_added("--with", side.solution, solution)
        solution = with_setuptools(pair, solution)
        resolved = solution.resolved(session.runner)
        try:
            with session.backend.holding(resolved, resolved.pins).ready():
                pass
        except SetupError as failure:
            if side is pair.old or self._settings.to:
                check_entries(side.name, side.required, side.solution.ask, pair.pinner, pair.resolver)
            raise SetupError(
                f"The {side_words(side.name)} side cannot be built. {failure}", failure.transcript
            ) from None
        private = self._settings.variables(side is not pair.old)[1]
        projects = session.workspaces.layout.projects(side.declared)
        # A project's metadata may be made of its requirements files.
        origin = side.declared.origin
        files = {path: origin.content(path) for path in side.declared.listing.files if origin.commit}
        files |= self._upgraded_files if side is not pair.old else {}
        return PreparedSide(
            session,
            side.name,
            f"the {side_words(side.name)} side",
            solution,
            dict(side.env),
            private,
            projects,
            files,
        )

    def _is_for_pytest(self, name: str) -> bool:
        return self._runs_pytest() and name.startswith("pytest")

    def _runs_pytest(self) -> bool:
        return bool(self._settings.tests) or any(map(PYTEST_COMMAND.search, self._settings.check))

    def _with_pytest(self, bench: PreparedSide, side: Side, other: PreparedSide) -> PreparedSide:
        """Not for the imports, which would find what pytest brings."""
        if not self._runs_pytest():
            return replace(bench)
        plugins = [
            need
            for need in needs(self._settings.with_, self._session.facts)
            if self._is_for_pytest(need.name)
        ]
        wanted = [pytest_needed(self._settings.tests or ["."]), *plugins]
        try:
            solution = with_pytest(
                self._pair.pinner, bench.solution, wanted, side.required.pins, other.solution.versions
            )
        except SetupError as failure:
            problem = f"Your tests need {wanted[0]}, which cannot be added to {bench.words}"
            raise _NoPytest(f"{problem}. {cause_of(failure)}") from None
        self._tell_added("your tests", bench.solution, solution)
        return replace(bench, solution=solution)

    def _remark_on_the_old_run(self, old: PreparedSide) -> None:
        workspace = old.used_workspace()
        for project, cause in workspace.failures.items() if workspace else ():
            self._note(
                f"The project in {shown(project)} could not be installed, and is only importable: "
                f"{old.masked(cause)}"
            )
        if not self._settings.tests:
            return
        if self._suite.start != Path.cwd():
            self._note(f"Your tests ran from {shown(self._suite.start or Path())}, where more of them pass.")
        before = self._first(self._suite, old)
        if not any(one.state == "passed" and one.counts for one in before.values()):
            cause = next((one.reason for one in before.values() if one.reason), "None was collected.")
            self.problems = [f"No test passed on the old side. {cause}"]

    def absent_packages(self, compared: Sequence[str]) -> list[str]:
        """What the team's code imports and neither side has."""
        gone = {
            name.split(".")[0]
            for name, one in self._first(self._imports, self._old).items()
            if one.state == "gone"
        }
        own = {part for unit in self._source.units for part in unit.path.with_suffix("").parts}
        added = self._pair.new.versions.keys() | {"pytest"}
        return sorted(gone - {name.split(".")[0] for name in compared} - own - added)

    def _tell_added(self, purpose: str, base: Solution, extended: Solution) -> None:
        added = [
            f"{name} {version}"
            for name, version in extended.versions.items()
            if base.versions.get(name) != version
        ]
        if added:
            self._note(f"Added for {purpose}: {', '.join(added)}")


def _check_frameworks(frameworks: Sequence[str], imported: Observations, old: Side, folder: Path) -> None:
    for name in frameworks:
        seen = imported.get(name)
        if seen and seen.state != "passed":
            what = f"cannot import {name} {old.versions[name]}" if seen.state != "error" else "cannot be run"
            raise SetupError(
                f"The old side {what}, so there is nothing to compare with. {seen.reason}\n"
                "If this is not the environment that you have, name yours with --from env:PATH, --python or "
                f"--from-date. Log: {shown(folder / (seen.log or ''))}"
            )

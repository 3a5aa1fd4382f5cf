"""Works out what each of the team's programs imports of other people's code, and in which order.

An import of one of the team's own modules is followed into that module.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from harness.analysis.guards import ExceptClause, TryBlock
from harness.analysis.imports.own_modules import OwnModules
from harness.analysis.imports.statements import ImportUse, SetVariable, Step, import_steps_of
from harness.analysis.source.reading import Source, Unit
from harness.guest.imports import NOT_INSTALLED

# This goes around an import that finds a module of the team's wherever no package has its name.
_OWN_MODULE_OTHERWISE = TryBlock("", (ExceptClause(frozenset([NOT_INSTALLED]), goes_on=True),))
_IMPORTS_A_BUILD_TOOL = re.compile(r"(?m)^\s*(from|import) .*\b(setuptools|distutils|skbuild)\b")

Program = tuple[Step, ...]


class _LinkedStep(NamedTuple):
    """A step of a file, with the team's own files that it runs."""

    # What it adds to a program. It is None for an import that is certain to find no package.
    step: Step | None
    # The import as the file has it. It is None where a variable is set.
    use: ImportUse | None
    own_files: Sequence[Path] = ()
    # The same files. Sets are compared without hashing their paths again, which would take most of the time.
    own_file_set: frozenset[Path] = frozenset()

    def adds_nothing_to(self, earlier: "_LinkedStep") -> bool:
        if self.step is not None or self.use is None or earlier.use is None:
            return False
        return self.use.site == earlier.use.site and self.own_file_set <= earlier.own_file_set

    def guarded_by(
        self, inside: tuple[TryBlock, ...], after: tuple[tuple[str, bool], ...] = ()
    ) -> "_LinkedStep":
        """Return the step with more blocks around it and before it."""

        def guarded(use: ImportUse) -> ImportUse:
            return replace(use, inside=(*use.inside, *inside), after=(*after, *use.after))

        if self.use is None:
            return self
        step = self.step
        if isinstance(step, ImportUse):
            step = guarded(step)
        return self._replace(step=step, use=guarded(self.use))


class _FollowedProgram(NamedTuple):
    """A program, and the files that it starts from."""

    steps: Program
    first_files: Sequence[Path]


class ImportGraph:
    """The team's programs, each as the imports that it makes and the variables that it sets.

    `importable` are the folders that come after the installed packages on Python's path.
    """

    def __init__(self, source: Source, importable: Sequence[Path]) -> None:
        self.files: dict[Path, list[Unit]] = {}
        for unit in source.units:
            if not _is_part_of_the_build(unit):
                self.files.setdefault(unit.path, []).append(unit)
        steps = {path: import_steps_of(units) for path, units in self.files.items()}
        scripts = {path for path, units in self.files.items() if _is_run_by_its_path(units[0])}
        self.uses_by_file = {
            path: [step for step in steps[path] if isinstance(step, ImportUse)] for path in steps
        }
        # Every import of every file.
        self.uses = [use for uses in self.uses_by_file.values() for use in uses]
        self.own_modules = OwnModules(self.files.keys(), scripts, importable, self.uses)
        self._links = {path: self._links_of(path, steps[path]) for path in steps}
        # For each file, the variables that each of the programs that run it sets.
        self.settings: dict[Path, set[frozenset[SetVariable]]] = {}
        self._followed: list[_FollowedProgram] = []
        self._find_programs(scripts)
        # These have every import, whichever checks it is behind.
        self.programs = [program.steps for program in self._followed]
        # The script or module with which each of them starts.
        self.starts = [program.first_files[-1] for program in self._followed]

    def files_run_by(self, files: Iterable[Path]) -> set[Path]:
        """Return those of these files that are code, and all of the team's files that they import."""
        reached = {file for file in files if file in self._links}
        waiting = list(reached)
        while waiting:
            imported = {file for link in self._links[waiting.pop()] for file in link.own_files} - reached
            reached |= imported
            waiting += imported
        return reached

    def programs_without(
        self, sites: Collection[int], caught_by_callers: Mapping[int, TryBlock] = MappingProxyType({})
    ) -> list[Program]:
        """Return the programs in the same order, as they are where the imports at these sites do not run.

        `caught_by_callers` has, by an import's site, the handlers around every call of its function.
        """
        changed_files = {}
        for path, links in self._links.items():
            changed = []
            for link in links:
                if link.use and link.use.site in sites:
                    continue
                if link.use and link.use.site in caught_by_callers:
                    changed.append(link.guarded_by((caught_by_callers[link.use.site],)))
                else:
                    changed.append(link)
            if changed != links:
                changed_files[path] = changed
        follower = _ProgramFollower(self._links | changed_files)
        affected = self.files_that_may_run(changed_files)
        programs = []
        for program in self._followed:
            if affected.isdisjoint(program.first_files):
                programs.append(program.steps)
            else:
                programs.append(follower.follow(program.first_files).steps)
        return programs

    def files_that_may_run(self, files: Iterable[Path]) -> set[Path]:
        """Return these files, and all that import one of them, directly or not."""
        importers: dict[Path, set[Path]] = {}
        for path, links in self._links.items():
            for imported in set().union(*(link.own_file_set for link in links)):
                importers.setdefault(imported, set()).add(path)
        found = set(files)
        waiting = list(found)
        while waiting:
            further = importers.get(waiting.pop(), set()) - found
            found |= further
            waiting += further
        return found

    def _links_of(self, file: Path, steps: Sequence[Step]) -> list[_LinkedStep]:
        """Return a file's steps, without the names that only come from a module that has just run."""
        links: list[_LinkedStep] = []
        for step in steps:
            link = self._link(file, step)
            if not links or not link.adds_nothing_to(links[-1]):
                links.append(link)
        return links

    def _link(self, file: Path, step: Step) -> _LinkedStep:
        if not isinstance(step, ImportUse):
            return _LinkedStep(step, None)
        parts = [part for part in str(step.imported).split(".") if part]
        home = self.own_modules.home_of(file, step.level, parts)
        if home is None:
            return _LinkedStep(step, step)
        own_files = self.own_modules.files_along(home.folder, parts)
        of_a_package = None
        if not home.is_certain:
            of_a_package = replace(step, inside=(_OWN_MODULE_OTHERWISE, *step.inside))
        return _LinkedStep(of_a_package, step, own_files, frozenset(own_files))

    def _find_programs(self, scripts: set[Path]) -> None:
        """Start a program at each script, and at each module that no earlier program runs."""
        imported_files: set[Path] = set()
        for path, links in self._links.items():
            for link in links:
                imported_files.update(file for file in link.own_files if file != path)
        follower = _ProgramFollower(self._links)
        files_run: set[Path] = set()
        files_by_settings: dict[frozenset[SetVariable], set[Path]] = {}
        # A module that another one imports comes last, since it is part of that one's program.
        for path in sorted(self._links, key=lambda path: path in imported_files):
            if path in files_run and path not in scripts:
                continue
            program = follower.follow([*self.own_modules.files_run_before(path), path])
            if any(isinstance(step, ImportUse) for step in program.steps):
                self._followed.append(program)
            settings = frozenset(step for step in program.steps if isinstance(step, SetVariable))
            files_of_the_program = follower.last_files()
            files_run |= files_of_the_program
            files_by_settings.setdefault(settings, set()).update(files_of_the_program)
        for settings, files in files_by_settings.items():
            for file in files:
                self.settings.setdefault(file, set()).add(settings)


def _is_part_of_the_build(unit: Unit) -> bool:
    """Return whether a file runs only where the project is built, among its build tools."""
    if unit.path.name == "setup.py":
        return bool(_IMPORTS_A_BUILD_TOOL.search(unit.text))
    return unit.path.name == "versioneer.py"


def _is_run_by_its_path(unit: Unit) -> bool:
    return unit.path.suffix != ".py" or "__main__" in unit.text


class _ProgramFollower:
    """Follows one program after another through the team's files."""

    def __init__(self, links: Mapping[Path, list[_LinkedStep]]) -> None:
        self._links = links
        # A file's steps under the guards of an import of it. Many programs come to a file in the same way.
        self._guarded_links: dict[tuple[Path, object, object], list[_LinkedStep]] = {}
        # The files that the current program has run for certain, and those that it has run under a guard.
        self._files_run: set[Path] = set()
        self._files_tried: set[Path] = set()

    def follow(self, first_files: Sequence[Path]) -> _FollowedProgram:
        """Return the program that starts from these files. Imports in functions come last."""
        self._files_run = set()
        self._files_tried = set()
        steps: dict[str | SetVariable, Step] = {}
        in_functions: list[_LinkedStep] = []
        self._add_steps(self._enter(first_files, None), steps, in_functions)
        self._add_steps(in_functions, steps, None)
        return _FollowedProgram(tuple(steps.values()), first_files)

    def last_files(self) -> set[Path]:
        """Return all the files that the last program has run."""
        return self._files_run | self._files_tried

    def _add_steps(
        self,
        links: list[_LinkedStep],
        steps: dict[str | SetVariable, Step],
        postponed: list[_LinkedStep] | None,
    ) -> None:
        """Add each step once, depth first. Imports in functions go to `postponed` instead, if it is given."""
        files_run = self._files_run
        waiting = links[::-1]
        while waiting:
            link = waiting.pop()
            step, use, own_files, own_file_set = link
            if postponed is not None and use and use.deferred:
                postponed.append(link)
                continue
            if isinstance(step, ImportUse):
                steps.setdefault(step.effect, step)
            elif step:
                steps.setdefault(step, step)
            if not own_file_set <= files_run:
                waiting += reversed(self._enter(own_files, use))

    def _enter(self, files: Iterable[Path], use: ImportUse | None) -> list[_LinkedStep]:
        """Return the steps of those files that have not run yet, and note that they have."""
        new_files = [file for file in files if file not in self._files_run]
        if use is None or not (use.inside or use.after):
            self._files_run.update(new_files)
            return [link for file in new_files for link in self._links[file]]
        new_files = [file for file in new_files if file not in self._files_tried]
        self._files_tried.update(new_files)
        return [link for file in new_files for link in self._links_under(use, file)]

    def _links_under(self, outer: ImportUse, file: Path) -> list[_LinkedStep]:
        """Return a module's steps, each guarded by what guards the import of the module."""
        key = (file, outer.inside, outer.after)
        if key not in self._guarded_links:
            links = []
            for link in self._links[file]:
                if link.use is not None and link.use.deferred:
                    # A function is called later, when the handlers around the import are gone.
                    links.append(link.guarded_by((), outer.after))
                else:
                    links.append(link.guarded_by(outer.inside, outer.after))
            self._guarded_links[key] = links
        return self._guarded_links[key]

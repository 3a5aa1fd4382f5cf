"""What each of the team's programs imports of other people's code, in its order. Pure.

The team's own modules are told apart from packages of the same names, and are followed into.
"""

import os
import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from harness.analysis.imports.statements import ImportUse, SetVariable, Step, TryBlock, steps_of
from harness.analysis.source.reading import Source, Unit
from harness.guest.imports import NOT_INSTALLED

# Around an import that finds a module of the team's wherever no package has its name.
_OWN_OTHERWISE = TryBlock("", ((frozenset([NOT_INSTALLED]), True),))

_BUILDS = re.compile(r"(?m)^\s*(from|import) .*\b(setuptools|distutils|skbuild)\b")

Program = tuple[Step, ...]
# A step, and the team's files that it runs. It is None where it is certain to import no package.
_Link = tuple[Step | None, ImportUse | None, list[Path]]
# A file's links inside and after some attempts. Many programs come to a file in the same way.
_GuardedLinks = dict[tuple[Path, object, object], list[_Link]]


class ImportGraph:
    """`importable` are the folders that come after the installed packages.

    `settings` has, for each file, the variables that each of the programs that run it sets. `programs` has
    every import, whichever checks it is behind, and `places` the place of each by its site.
    """

    def __init__(self, source: Source, importable: Sequence[Path]) -> None:
        self.files: dict[Path, list[Unit]] = {}
        for unit in source.units:
            # These run where the project is built, among its build tools.
            if unit.path.name != "versioneer.py" and (
                unit.path.name != "setup.py" or not _BUILDS.search(unit.text)
            ):
                self.files.setdefault(unit.path, []).append(unit)
        steps = {path: steps_of(units) for path, units in self.files.items()}
        scripts = {
            path for path, units in self.files.items() if path.suffix != ".py" or "__main__" in units[0].text
        }
        self._modules = _Modules(steps, scripts, importable)
        self._folders = {
            folder for parent in {path.parent for path in steps} for folder in (parent, *parent.parents)
        }
        links = {path: [self._modules.link(path, step) for step in found] for path, found in steps.items()}
        self._links = links
        self.places = {
            step.site: step.place for found in steps.values() for step in found if isinstance(step, ImportUse)
        }

        # A module that another one imports is part of that one's program, and has none of its own.
        followed = {
            target for path in links for *_, targets in links[path] for target in targets if target != path
        }
        self.programs: list[Program] = []
        # For each program, the files that it starts from and all those that it runs.
        self._files_of: list[tuple[list[Path], set[Path]]] = []
        self.settings: dict[Path, set[frozenset[SetVariable]]] = {}
        guarded: _GuardedLinks = {}
        for path in sorted(links, key=followed.__contains__):
            if path in scripts or path not in self.settings:
                start = [*self._modules.run_before(path), path]
                program, ran = _program(start, links, guarded)
                if any(isinstance(step, ImportUse) for step in program):
                    self.programs.append(program)
                    self._files_of.append((start, ran))
                settings = frozenset(step for step in program if isinstance(step, SetVariable))
                for file in ran:
                    self.settings.setdefault(file, set()).add(settings)

    def programs_without(self, sites: Collection[int]) -> list[Program]:
        """Return the programs in the same order, as they are where these imports do not run."""
        shortened = {}
        for path, links in self._links.items():
            kept = [(step, use, targets) for step, use, targets in links if not (use and use.site in sites)]
            if len(kept) < len(links):
                shortened[path] = kept
        all_links = self._links | shortened
        guarded: _GuardedLinks = {}
        return [
            program if ran.isdisjoint(shortened) else _program(start, all_links, guarded)[0]
            for program, (start, ran) in zip(self.programs, self._files_of, strict=True)
        ]

    def folder_with(self, file: Path, level: int, parts: Sequence[str]) -> tuple[Path | None, bool]:
        """The team's folder in which this file's import finds a module, and whether no package could win."""
        return self._modules.folder_with(file, level, parts)

    def has_module(self, location: Path) -> bool:
        return location in self._folders or bool(self.file_at(location))

    def file_at(self, location: Path) -> Path | None:
        """That of the module with this path, which has no suffix."""
        return self._modules.file_at.get(str(location))


def _program(
    start: Iterable[Path], links: Mapping[Path, list[_Link]], guarded: _GuardedLinks
) -> tuple[Program, set[Path]]:
    """Return a program and the files that it runs. Imports in functions come last."""
    run: set[Path] = set()
    run_in_an_attempt: set[Path] = set()

    def entered(paths: Iterable[Path], use: ImportUse | None) -> list[_Link]:
        new = [path for path in paths if path not in run]
        if not (new and use and (use.inside or use.after)):
            run.update(new)
            return [link for path in new for link in links[path]]
        new = [path for path in new if path not in run_in_an_attempt]
        run_in_an_attempt.update(new)
        found = []
        for path in new:
            key = (path, use.inside, use.after)
            if key not in guarded:
                guarded[key] = [_guarded(link, use) for link in links[path]]
            found += guarded[key]
        return found

    steps: dict[str | SetVariable, Step] = {}
    waiting = entered(start, None)[::-1]
    in_functions: deque[_Link] = deque()
    modules_are_loaded = False
    while waiting:
        step, use, targets = link = waiting.pop()
        if use and use.deferred and not modules_are_loaded:
            in_functions.appendleft(link)
        else:
            if step:
                steps.setdefault(step.effect if isinstance(step, ImportUse) else step, step)
            if targets and not run.issuperset(targets):
                waiting += entered(targets, use)[::-1]
        if not waiting and not modules_are_loaded:
            modules_are_loaded = True
            waiting = list(in_functions)
    return tuple(steps.values()), run | run_in_an_attempt


def _guarded(link: _Link, outer: ImportUse) -> _Link:
    """What guards the import of a module guards that module's own imports."""

    def within(use: ImportUse) -> ImportUse:
        inside = use.inside if use.deferred else (*use.inside, *outer.inside)
        return replace(use, inside=inside, after=(*outer.after, *use.after))

    step, use, targets = link
    return within(step) if isinstance(step, ImportUse) else step, use and within(use), targets


class _Modules:
    """Finds the team's files as Python would. `scripts` are those that are run by their paths."""

    def __init__(self, steps: dict[Path, list[Step]], scripts: set[Path], importable: Sequence[Path]) -> None:
        self._files, self._scripts, self._importable = steps.keys(), scripts, importable
        # A package wins over a module of the same name.
        modules = sorted(
            (path for path in steps if path.suffix == ".py"), key=lambda path: path.stem == "__init__"
        )
        self.file_at = {
            str(path.parent if path.stem == "__init__" else path).removesuffix(".py"): path
            for path in modules
        }
        self._names = {part.removesuffix(".py") for path in steps for part in path.parts}
        uses = (step for found in steps.values() for step in found if isinstance(step, ImportUse))
        dotted = {tuple(str(use.imported).split(".")) for use in uses if not use.level}
        # Folders without __init__.py that are imported by name all the same.
        self._namespaces = {
            top.joinpath(*parts[:length])
            for top in importable
            for parts in dotted
            if self._along(top, parts)
            for length in range(1, len(parts))
        }

    def link(self, file: Path, step: Step) -> _Link:
        if not isinstance(step, ImportUse):
            return step, None, []
        parts = [part for part in str(step.imported).split(".") if part]
        folder, certain = self.folder_with(file, step.level, parts)
        if folder is None:
            return step, step, []
        otherwise = None if certain else replace(step, inside=(_OWN_OTHERWISE, *step.inside))
        return otherwise, step, self._along(folder, parts)

    def folder_with(self, file: Path, level: int, parts: Sequence[str]) -> tuple[Path | None, bool]:
        if level:
            return file.parents[min(level, len(file.parents)) - 1], True
        if parts[0] not in self._names:
            return None, False
        base = self._base(file)
        beside = [file.parent] * (file in self._scripts or file.parent / "__init__.py" not in self._files)
        for folder in (base, *beside, *(one for one in self._importable if not self._is_package(one))):
            # A file does not import itself.
            if (found := self._along(folder, parts)) and found != [file]:
                # A folder without __init__.py gives way to a package.
                return folder, folder == base and bool(self._along(folder, parts[:1]))
        return None, False

    def run_before(self, file: Path) -> list[Path]:
        """A test's conftest.py files, and the __init__.py files of a module's packages."""
        is_test = file.name.startswith("test_") or file.stem.endswith("_test")
        conftests = [folder / "conftest.py" for folder in reversed(file.parents) if is_test]
        base = self._base(file)
        packages = [] if file in self._scripts else self._along(base, file.parent.relative_to(base).parts)
        return [path for path in (*conftests, *packages) if path in self._files and path != file]

    def _along(self, folder: Path, parts: Sequence[str]) -> list[Path]:
        locations = accumulate(parts, os.path.join, initial=str(folder))
        return [self.file_at[one] for one in list(locations)[1:] if one in self.file_at]

    def _base(self, file: Path) -> Path:
        """The folder that is first on Python's path when this file runs."""
        outside = (folder for folder in file.parents if file.suffix != ".py" or not self._is_package(folder))
        return next(outside, file.parent)

    def _is_package(self, folder: Path) -> bool:
        return folder / "__init__.py" in self._files or folder in self._namespaces

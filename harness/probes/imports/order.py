"""What each of the team's programs imports of other people's code, in its order. Pure.

The team's own modules are told apart from packages of the same names, and are followed into.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from harness.core.markers import EVERY_PYTHON
from harness.guest.imports import NOT_INSTALLED
from harness.probes.imports.statements import Setting, Step, TryBlock, Use, steps_of
from harness.probes.source.reading import Source, Unit

# Around an import that finds a module of the team's wherever no package has its name.
_OWN_OTHERWISE = TryBlock("", ((frozenset([NOT_INSTALLED]), True),))

_BUILDS = re.compile(r"(?m)^\s*(from|import) .*\b(setuptools|distutils|skbuild)\b")

Program = tuple[Step, ...]
# A step, and the team's files that it runs. It is None where it is certain to import no package.
_Link = tuple[Step | None, Use | None, list[Path]]


class ImportGraph:
    """`importable` are the folders that come after the installed packages.

    `settings` has, for each file, the variables that each of the programs that run it sets.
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

        # A module that another one imports is part of that one's program, and has none of its own.
        followed = {
            target for path in links for *_, targets in links[path] for target in targets if target != path
        }
        programs: list[Program] = []
        self.settings: dict[Path, set[frozenset[Setting]]] = {}
        for path in sorted(links, key=followed.__contains__):
            if path in scripts or path not in self.settings:
                program, ran = _program([*self._modules.run_before(path), path], links)
                programs.append(program)
                settings = frozenset(step for step in program if isinstance(step, Setting))
                for file in ran:
                    self.settings.setdefault(file, set()).add(settings)
        self.programs = [one for one in dict.fromkeys(programs) if any(isinstance(step, Use) for step in one)]

    def folder_with(self, file: Path, level: int, parts: Sequence[str]) -> tuple[Path | None, bool]:
        """The team's folder in which this file's import finds a module, and whether no package could win."""
        return self._modules.folder_with(file, level, parts)

    def has_module(self, location: Path) -> bool:
        return location in self._folders or bool(self.file_at(location))

    def file_at(self, location: Path) -> Path | None:
        """That of the module with this path, which has no suffix."""
        return self._modules.file_at.get(str(location))


def _program(start: Iterable[Path], links: dict[Path, list[_Link]]) -> tuple[Program, set[Path]]:
    """With the files that it runs. Imports in functions come last, when the modules are loaded."""
    seen = set[tuple[Path, bool]]()

    def entered(paths: Iterable[Path], guard: Use | None) -> list[_Link]:
        guard = guard if guard and (guard.inside or guard.after or guard.pythons != EVERY_PYTHON) else None
        new = [path for path in paths if not {(path, False), (path, bool(guard))} & seen]
        seen.update((path, bool(guard)) for path in new)
        found = [link for path in new for link in links[path]]
        return [_guarded(link, guard) for link in found] if guard else found

    waiting, later, steps = entered(start, None)[::-1], list[_Link](), dict[object, Step]()
    while waiting:
        step, use, targets = link = waiting.pop()
        if use and use.deferred and later is not waiting:
            later.insert(0, link)
        else:
            if step:
                steps.setdefault(
                    replace(step, place="", deferred=False) if isinstance(step, Use) else step, step
                )
            waiting += entered(targets, use)[::-1]
        waiting = waiting or later
    return tuple(steps.values()), {path for path, _ in seen}


def _guarded(link: _Link, outer: Use) -> _Link:
    """What guards the import of a module guards that module's own imports."""

    def within(use: Use) -> Use:
        inside = use.inside if use.deferred else (*use.inside, *outer.inside)
        return replace(
            use, inside=inside, after=(*outer.after, *use.after), pythons=use.pythons & outer.pythons
        )

    step, use, targets = link
    return within(step) if isinstance(step, Use) else step, use and within(use), targets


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
        uses = (step for found in steps.values() for step in found if isinstance(step, Use))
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
        if not isinstance(step, Use):
            return step, None, []
        if step.uncertain:
            # A module of the team's that is imported so has a program of its own.
            own = step.level or self.link(file, replace(step, uncertain=False))[2]
            return None if own else step, None, []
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

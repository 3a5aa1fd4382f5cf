"""Where a slice enters the team's code: its programs, and then the functions and layers that they leave out.

This reads the code, and runs nothing.
"""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.source.parsing import last_name
from harness.analysis.source.reading import Unit
from harness.comparison.code import SideCode
from harness.comparison.own_tests import TEST_FILE
from harness.guest.slices.allowed import FRAMEWORKS
from harness.probes.slices.definitions import Mentions, StartingPoint, starting_points

_WORDS_OF_A_MODEL = re.compile(r"\b(Input|Sequential|Model|Layer|layers|applications)\b")
_FOLDERS_OF_TESTS = {"test", "tests"}
# A handler around a definition may catch any of these.
_USUAL_FAILURES = ("ValueError", "TypeError", "AttributeError", "Exception", "BaseException")


@dataclass(frozen=True)
class SliceEntry:
    """A program, or the function or layer that is its `point`. `key` names it on both sides of an edit."""

    key: str
    sort: Literal["program", "function", "layer"]
    path: Path
    point: StartingPoint | None = None
    # The arguments of the team's own call of it, if it has one.
    arguments: Mapping[str, str | None] = field(default_factory=dict)
    is_called: bool = False


def files_with_models(code: SideCode) -> set[Path]:
    """Return the files, other than tests, whose words suggest a Keras model. This is quick."""
    texts: dict[Path, list[str]] = {}
    for unit in code.source.units:
        if not _is_a_test(unit):
            texts.setdefault(unit.path, []).append(unit.text)
    return {
        path
        for path, parts in texts.items()
        if any("keras" in text for text in parts) and any(map(_WORDS_OF_A_MODEL.search, parts))
    }


@dataclass(frozen=True)
class EntryFinder:
    """Finds the entries of one side's code, in the `branches` that the side takes."""

    code: SideCode
    branches: Branches
    runs_own_code: bool

    def entries(self) -> list[SliceEntry]:
        """Return the programs, then the functions and last the layers, since each may reach the next."""
        points = [point for unit in self._units_of(self._with_models) for point in starting_points(unit)]
        functions = [self._entry(point, "function") for point in points if self._builds_with_keras(point)]
        layers = [self._entry(point, "layer") for point in points if self._may_be_built_alone(point)]
        definitions = sorted([*functions, *layers], key=lambda entry: (entry.sort, entry.is_called))
        # A notebook may define one name several times. The last one is what remains.
        return list({entry.key: entry for entry in [*self._programs(), *definitions]}.values())

    def _programs(self) -> Iterator[SliceEntry]:
        graph = self.code.import_graph
        paths = self._with_models
        if self.runs_own_code:
            reached = {path: graph.files_run_by([path]) for path in self._own_files}
            with_models = [path for path in reached if not reached[path].isdisjoint(self._with_models)]
            imported = {
                other
                for path in with_models
                for other in reached[path]
                if path not in reached.get(other, [path])
            }
            paths = {path for path in with_models if path not in imported or _is_a_script(graph.files[path])}
        for path in sorted(paths):
            uses = self._uses.get(path)
            if not uses or any(map(self._surely_runs, uses)) or _is_a_script(graph.files[path]):
                yield SliceEntry(str(graph.files[path][0].typed_path), "program", path)

    def _entry(self, point: StartingPoint, sort: Literal["function", "layer"]) -> SliceEntry:
        return SliceEntry(
            key=f"{point.unit.typed_path}::{point.name}",
            sort=sort,
            path=point.unit.path,
            point=point,
            arguments=self._mentions.arguments_of(point),
            is_called=point.node.name in self._mentions.first_calls,
        )

    def _builds_with_keras(self, point: StartingPoint) -> bool:
        """Return whether it is a function that the side may call, and that makes a framework's object."""
        if isinstance(point.node, ast.ClassDef):
            return False
        # Where no function is called, no run can show that only the old side takes a branch.
        if not self.runs_own_code and (point.owner or point.name in self._mentions.in_a_branch):
            return False
        constructors = [use for use in self._uses_in(point) if last_name(use.node)[:1].isupper()]
        return any(map(self._surely_runs, constructors))

    def _may_be_built_alone(self, point: StartingPoint) -> bool:
        """Return whether it is a class that may be a layer, and that no check of the team's may rule out."""
        if not isinstance(point.node, ast.ClassDef) or not self.runs_own_code:
            return False
        # A base class is built with the classes that derive from it, as far as they use it.
        if point.name in self._mentions.in_a_branch or point.name in self._mentions.bases:
            return False
        uses = self._uses_in(point) or self._uses.get(point.unit.path, [])
        return all(map(self._surely_runs, uses[:1]))

    def _surely_runs(self, use: Use) -> bool:
        is_unprotected = use.protection_from(_USUAL_FAILURES, self.branches) == "none"
        return bool(use.is_reached(self.branches)) and is_unprotected

    def _uses_in(self, point: StartingPoint) -> list[Use]:
        uses = self._uses.get(point.unit.path, [])
        return [use for use in uses if use.unit.cell == point.unit.cell and use.line in point.lines]

    def _units_of(self, paths: Collection[Path]) -> list[Unit]:
        return [unit for path in sorted(paths) for unit in self.code.import_graph.files[path]]

    @cached_property
    def _own_files(self) -> set[Path]:
        return {path for path, units in self.code.import_graph.files.items() if not _is_a_test(units[0])}

    @cached_property
    def _with_models(self) -> set[Path]:
        return files_with_models(self.code) & self._own_files

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self._units_of(self._own_files))

    @cached_property
    def _uses(self) -> dict[Path, list[Use]]:
        """The uses of the frameworks in each file, from top to bottom."""
        by_file: dict[Path, list[Use]] = {}
        for use in sorted(self.code.library_uses.uses, key=lambda use: (use.unit.cell or 0, use.line)):
            if use.value.package in FRAMEWORKS:
                by_file.setdefault(use.unit.path, []).append(use)
        return by_file


def _is_a_test(unit: Unit) -> bool:
    if unit.path.name == "conftest.py" or not _FOLDERS_OF_TESTS.isdisjoint(unit.typed_path.parent.parts):
        return True
    return bool(TEST_FILE.fullmatch(unit.path.name)) and "def test" in unit.text


def _is_a_script(units: Sequence[Unit]) -> bool:
    return units[0].path.suffix != ".py" or "__main__" in units[0].text

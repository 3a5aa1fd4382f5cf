"""Reads the team's scripts and notebooks, without running them."""

import ast
import os
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path, PurePath
from typing import NamedTuple
from weakref import WeakValueDictionary

from harness.analysis.source.abridging import MOST_TOKENS, abridged, can_reach_a_library, has_too_much_code
from harness.analysis.source.parsing import (
    OWN_PYTHON,
    CellAsPython,
    Parsed,
    code_cells,
    parse_code,
    python_to_read,
    renumbered,
)
from harness.analysis.source.shelving import LEAST_SHELVED_SOURCE, ShelvedNode, shelve_bodies
from harness.core.garbage_collection import never_collected
from harness.core.location import Location
from harness.core.patterns import match_spans
from harness.core.text import shortened
from harness.guest.models import PICKLE_SUFFIXES
from harness.guest.syntax import Code
from harness.sides.source_tree import SourceTree
from harness.system.source_files import files_below, is_foreign_folder

MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite")
# A pattern is searched for up to so many times in each unit.
MOST_MATCHES = 10
LONGEST_QUOTE = 120
LARGEST_SCRIPT = 200 * 10**6
_SCRIPT_SUFFIXES = (".py", ".pyw", ".wsgi")
_ESTIMATOR_PACKAGES = re.compile(rb"sklearn|xgboost|lightgbm|catboost")
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:i?python|uv run)")
_LFS_POINTER = b"version https://git-lfs."
_BARE_DECORATOR = re.compile(r"\s*@[\w.]+\s*(#.*)?")
# The trees that some source still has. An edit leaves most files as they were.
_parsed_units: WeakValueDictionary[Hashable, Parsed] = WeakValueDictionary()


@dataclass(frozen=True)
class Unit:
    """A script, or one code cell of a notebook. A large one's `text` may be without its literal data."""

    path: Path
    text: str
    cell: int | None = None
    # The folder in which the team runs its code, and in which its locations start.
    here: Path | None = None
    is_abridged: bool = False
    # The bytes of a file that is not in the encoding that it declares. Python lets some of those pass.
    undecodable: bytes | None = field(default=None, repr=False)
    # Its tree, once the sides' Pythons have been asked about it.
    settled: Parsed | None = field(default=None, repr=False, compare=False)

    @cached_property
    def parsed(self) -> Parsed:
        with never_collected():
            return self.settled or self.on_its_lines(parse_code(self.code))

    @property
    def code(self) -> Code:
        """Return what a Python is given to parse."""
        if self.cell is None:
            return self.undecodable or self.text
        return self._cell_as_python.code

    def on_its_lines(self, outcome: Parsed) -> Parsed:
        """Give what was parsed from `code` the numbers that its lines have in `text`."""
        if self.cell is None:
            return outcome
        return renumbered(outcome, self._cell_as_python.line_numbers)

    @cached_property
    def lines_of_bare_decorators(self) -> frozenset[int]:
        """Return the numbers of the lines such as `@tf.function`, which call a function without brackets."""
        if "@" not in self.text:
            return frozenset()
        lines = enumerate(self.text.split("\n"), 1)
        return frozenset(number for number, line in lines if _BARE_DECORATOR.fullmatch(line))

    def location(self, line: int, column: int | None = None, end_column: int | None = None) -> Location:
        """Return the location of a line, or of a span of it. Columns count the bytes of UTF-8, from 0."""
        if self.is_abridged:
            # Data may have been cut out of the line.
            return Location(self.typed_path, line, self.cell)
        return Location(self.typed_path, line, self.cell, column, end_column)

    def span(self, node: ast.AST | ShelvedNode, line: int) -> Location:
        """Return the location of a node that is reported on this line.

        It has no `end_column` if the node ends on a later line, and no columns where they are not known.
        """
        if isinstance(node, ShelvedNode):
            start = node.column
            end = node.end_column
        else:
            start, end = columns_on(line, node)
        shift = 0 if self.cell is None else self._column_shifts.get(line)
        if start is None or shift is None:
            return self.location(line)
        if end is None:
            return self.location(line, start + shift)
        return self.location(line, start + shift, end + shift)

    def quoted(self, location: Location) -> "LineOfCode":
        """Return a location in this unit together with its line of code."""
        lines = self.text.split("\n")
        number = location.line or 1
        line = lines[number - 1] if number <= len(lines) else ""
        return LineOfCode(location, shortened(line, LONGEST_QUOTE))

    @cached_property
    def _cell_as_python(self) -> CellAsPython:
        return python_to_read(self.text)

    @cached_property
    def _column_shifts(self) -> dict[int, int]:
        """Return how far IPython moved each line of a cell to the left, as by dropping `%time`.

        The lines that it rewrote are left out.
        """
        typed_lines = self.text.split("\n")
        python = self._cell_as_python
        shifts: dict[int, int] = {}
        for number, line in zip(python.line_numbers, python.code.split("\n"), strict=True):
            typed = typed_lines[min(number, len(typed_lines)) - 1].rstrip()
            if line.strip() and typed.endswith(line.strip()):
                shifts.setdefault(number, _width(typed) - _width(line.rstrip()))
        return shifts

    @cached_property
    def typed_path(self) -> PurePath:
        """Return its file as the team would type it."""
        return _from_folder(self.path, self.here)


class LineOfCode(NamedTuple):
    """A place in the team's code, and the line that stands there, shortened for a report."""

    location: Location
    code: str


class UnrunnableCode(NamedTuple):
    """Code that no Python of the sides can parse, and the error that says why."""

    location: Location
    error: str


@dataclass(frozen=True)
class Source:
    """The team's code and its saved models."""

    units: Sequence[Unit] = ()
    models: Sequence[Path] = ()
    # The files that could run and were not read, each with the cause.
    unread: Sequence[tuple[Path, str]] = ()
    # The unit of such code is empty, so that its module is still known as the team's own.
    unrunnable: Sequence[UnrunnableCode] = ()

    def parsed_here(self, python: str = OWN_PYTHON) -> list[Parsed]:
        """Parse each unit with that Python's grammar. A large source's functions are shelved at once."""
        is_large = sum(len(unit.text) for unit in self.units) >= LEAST_SHELVED_SOURCE
        with never_collected():
            return [_parsed_once(unit, python, shelves=is_large) for unit in self.units]

    def lines_matching(self, patterns: Sequence[str]) -> Iterator[LineOfCode]:
        """Yield each line in which one of the patterns is found, with the span of its first match."""
        for unit in self.units:
            matches = [
                span for pattern in patterns for span in match_spans(pattern, unit.text, most=MOST_MATCHES)
            ]
            by_line: dict[int | None, Location] = {}
            for start, end in sorted(matches):
                location = _location_of_text(unit, start, end)
                by_line.setdefault(location.line, location)
            yield from map(unit.quoted, by_line.values())

    def contains(self, pattern: str) -> bool:
        """Return whether the pattern is found anywhere in the code."""
        return any(match_spans(pattern, unit.text) for unit in self.units)


def _parsed_once(unit: Unit, python: str, *, shelves: bool) -> Parsed:
    """Parse a unit, unless another side's source has just the same one."""
    key = (unit.path, unit.cell, unit.text, unit.undecodable, python)
    outcome = _parsed_units.get(key)
    if outcome is None:
        outcome = unit.on_its_lines(parse_code(unit.code, python))
        if shelves and unit.cell is None and unit.undecodable is None:
            shelve_bodies(outcome.tree, unit.text)
        _parsed_units[key] = outcome
    return outcome


def _from_folder(path: Path, folder: Path | None) -> PurePath:
    if folder and path.is_relative_to(folder):
        return path.relative_to(folder)
    return path


def columns_on(line: int, node: ast.AST) -> tuple[int | None, int | None]:
    """Return the columns at which a node starts and ends on this line. Each is None if it is not known."""
    end = None
    # Python 3.7 does not say where a node ends.
    if getattr(node, "end_lineno", None) == line:
        end = getattr(node, "end_col_offset", None)
    if getattr(node, "lineno", None) == line:
        return getattr(node, "col_offset", None), end
    # A chain of methods that takes several lines is reported at its last name.
    name = node.func if isinstance(node, ast.Call) else node
    if isinstance(name, ast.Attribute) and name.end_lineno == line and name.end_col_offset is not None:
        return name.end_col_offset - _width(name.attr), end
    return None, None


def _location_of_text(unit: Unit, start: int, end: int) -> Location:
    """Return the location of the characters from `start` to `end` in the unit's text."""
    text = unit.text
    line = text.count("\n", 0, start) + 1
    line_start = text.rfind("\n", 0, start) + 1
    column = _width(text[line_start:start])
    if "\n" in text[start:end]:
        return unit.location(line, column)
    return unit.location(line, column, _width(text[line_start:end]))


def _width(text: str) -> int:
    """Return the number of columns that a text takes in a syntax tree."""
    return len(text.encode("utf-8", "replace"))


class _NotANotebookError(ValueError):
    """Raised for a file that has a notebook's name, and not even a trace of a cell."""


def read_source(root: Path, left_out: Collection[Path], tree: SourceTree | None = None) -> Source:
    """Read the scripts and notebooks that the tree has below `root`, and find its models.

    Their locations start in the tree's folder. Without a tree, that is `root` as it is on disk.
    """
    tree = tree or SourceTree(root)
    here = tree.folder
    units: list[Unit] = []
    models: list[Path] = []
    unread: list[tuple[Path, str]] = []
    unrunnable: list[UnrunnableCode] = []

    def note_unread(path: Path, failure: OSError | ValueError) -> None:
        unread.append((path, getattr(failure, "strerror", None) or str(failure)))

    for path, located, is_ignored in _files_of(tree, root, left_out, note_unread):
        if path.name == "saved_model.pb":
            models.append(path.parent)
        elif path.suffix in MODEL_SUFFIXES or _is_an_estimator(located):
            models.append(path)
        elif not is_ignored:
            try:
                units += read_units(path, tree)
            except _NotANotebookError as failure:
                unrunnable.append(UnrunnableCode(Location(_from_folder(path, here)), str(failure)))
            except (OSError, ValueError) as failure:
                note_unread(path, failure)
                # An import of it still finds the team's own module, and no package.
                units.append(Unit(path, "", here=here))
    return Source(units, models, unread, unrunnable)


def _files_of(
    tree: SourceTree, root: Path, left_out: Collection[Path], unreadable: Callable[[Path, OSError], None]
) -> Iterator[tuple[Path, Path, bool]]:
    """Yield each of the tree's files below `root`, where its content is, and whether it is ignored."""
    files = dict(files_below(root, left_out, unreadable))
    for path in tree.replaced:
        folders = [folder for folder in path.parents if root in folder.parents]
        if root in path.parents and not any(
            folder in left_out or is_foreign_folder(folder) for folder in folders
        ):
            files[path] = False
    for path, is_ignored in files.items():
        if located := tree.located(path):
            yield path, located, is_ignored


def read_units(path: Path, tree: SourceTree) -> list[Unit]:
    """Return the code of one of the tree's files. Raises OSError or ValueError if it cannot be read whole."""
    located = tree.located(path)
    suffix = path.suffix.lower()
    if located is None:
        return []
    if suffix == ".pyx":
        raise ValueError("it is Cython")
    if suffix == ".ipynb":
        units = [Unit(path, cell, number) for number, cell in _read_cells(located).items()]
    elif suffix in _SCRIPT_SUFFIXES or _has_shebang(located):
        units = [_read_script(located)]
    else:
        return []
    return [_bounded(replace(unit, path=path, here=tree.folder)) for unit in units]


def _read_content(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(_LFS_POINTER):
        raise ValueError("Git LFS has not fetched it")
    return content


def _read_cells(path: Path) -> dict[int, str]:
    text = _read_content(path).decode("utf-8-sig", "replace")
    try:
        return code_cells(text)
    except ValueError as failure:
        # One that a merge has broken still holds code, which runs again as soon as that is mended.
        if "cell_type" in text:
            raise
        raise _NotANotebookError(str(failure)) from None


def _read_script(path: Path) -> Unit:
    if path.stat().st_size > LARGEST_SCRIPT:
        raise ValueError(f"it is larger than {LARGEST_SCRIPT // 10**6} MB")
    content = _read_content(path)
    try:
        return Unit(path, decode_source(content))
    except (SyntaxError, ValueError, LookupError):
        return Unit(path, content.decode("utf-8-sig", "replace"), undecodable=content)


def _bounded(unit: Unit) -> Unit:
    """Return the unit in a form that can be parsed in bounded memory, or raise ValueError."""
    text = abridged(unit.text)
    if has_too_much_code(text):
        if can_reach_a_library(text):
            raise ValueError(f"beside its literal data, it has more than {MOST_TOKENS:,} tokens of code")
        text = ""
    if text is unit.text:
        return unit
    return replace(unit, text=text, is_abridged=True, undecodable=None)


def _is_an_estimator(path: Path) -> bool:
    """Return whether a file is a pickle of a model, and not of data."""
    if path.suffix not in PICKLE_SUFFIXES or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        # A file of joblib's may be compressed, so its content says nothing.
        return path.suffix == ".joblib" or bool(_ESTIMATOR_PACKAGES.search(file.read(4096)))


def _has_shebang(path: Path) -> bool:
    """Return whether a file starts with a line that runs Python. One with a suffix must be executable."""
    permission = os.X_OK if path.suffix else os.R_OK
    if not os.access(path, permission):
        return False
    with path.open("rb") as file:
        return bool(_SHEBANG.match(file.read(200)))

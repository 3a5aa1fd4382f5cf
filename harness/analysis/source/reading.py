"""Reading the team's scripts and notebooks, without running them."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path, PurePath

from harness.analysis.source.abridging import MOST_TOKENS, abridged, can_reach_a_library, has_too_much_code
from harness.analysis.source.parsing import Parsed, code_cells, parsed, python_to_read, renumbered
from harness.core.errors import shown
from harness.core.garbage import never_collected
from harness.core.location import Location
from harness.core.patterns import spans
from harness.core.text import shortened
from harness.guest.models import PICKLES
from harness.guest.syntax import Code
from harness.system.source_files import files_below

MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite")
MOST_MATCHES = 10
LARGEST_SCRIPT = 200 * 10**6
_SCRIPTS = (".py", ".pyw", ".wsgi")
_ESTIMATORS = re.compile(rb"sklearn|xgboost|lightgbm|catboost")
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:i?python|uv run)")
_LFS_POINTER = b"version https://git-lfs."
_BARE_DECORATOR = re.compile(r"\s*@[\w.]+\s*(#.*)?")


@dataclass(frozen=True)
class Unit:
    """A script, or one code cell of a notebook. A large one's `text` may be without its literal data."""

    path: Path
    text: str
    cell: int | None = None
    is_abridged: bool = False
    # The bytes of a file that is not in the encoding that it declares. Python lets some of those pass.
    undecodable: bytes | None = field(default=None, repr=False)
    # Its tree, once the sides' Pythons have had their say.
    settled: Parsed | None = field(default=None, repr=False, compare=False)

    @cached_property
    def parsed(self) -> Parsed:
        with never_collected():
            return self.settled or self.on_its_lines(parsed(self.code))

    @property
    def code(self) -> Code:
        """What a Python is given to parse."""
        if self.cell is None:
            return self.undecodable or self.text
        return self._cell_as_python[0]

    def on_its_lines(self, found: Parsed) -> Parsed:
        """Give what was parsed from `code` the numbers that its lines have in `text`."""
        return found if self.cell is None else renumbered(found, self._cell_as_python[1])

    @cached_property
    def lines_of_bare_decorators(self) -> frozenset[int]:
        """The lines such as `@tf.function`, which call a function without brackets."""
        lines = enumerate(self.text.split("\n"), 1) if "@" in self.text else ()
        return frozenset(number for number, line in lines if _BARE_DECORATOR.fullmatch(line))

    def location(self, line: int, column: int | None = None, end_column: int | None = None) -> Location:
        return Location(PurePath(self._name), line, self.cell, column, end_column)

    def place(self, line: int) -> str:
        return f"{self._name}:{line}" if self.cell is None else f"{self._name}, cell {self.cell}, line {line}"

    @cached_property
    def _cell_as_python(self) -> tuple[str, list[int]]:
        return python_to_read(self.text)

    @cached_property
    def _name(self) -> str:
        return shown(self.path)


@dataclass(frozen=True)
class Source:
    """The team's code. The files that are `unread` could run, and each has the cause.

    Code that no Python of the sides can parse is `unrunnable`: each is a place and its error. Its unit is
    empty, so that the module is still known as the team's own.
    """

    units: Sequence[Unit] = ()
    models: Sequence[Path] = ()
    unread: Sequence[tuple[Path, str]] = ()
    unrunnable: Sequence[tuple[str, str]] = ()

    def matches(self, patterns: Sequence[str]) -> Iterator[str]:
        """Each line that one of the patterns is found in, after its place."""
        for unit in self.units:
            starts = [start for one in patterns for start, _ in spans(one, unit.text, most=MOST_MATCHES)]
            lines = {unit.text.count("\n", 0, start) for start in starts}
            for line in sorted(lines):
                yield f"{unit.place(line + 1)}: {shortened(unit.text.split(chr(10))[line], 120)}"

    def has(self, pattern: str) -> bool:
        return any(self.matches([pattern]))


class _NoNotebook(ValueError):
    """Raised for a file that has a notebook's name, and not even a trace of a cell."""


def read_source(root: Path, left_out: Collection[Path]) -> Source:
    """Read the scripts and notebooks below `root`, and find its models."""
    units: list[Unit] = []
    models: list[Path] = []
    unread: list[tuple[Path, str]] = []
    unrunnable: list[tuple[str, str]] = []

    def unreadable(path: Path, failure: OSError | ValueError) -> None:
        unread.append((path, getattr(failure, "strerror", None) or str(failure)))

    for path, ignored in files_below(root, left_out, unreadable):
        if path.suffix in MODEL_SUFFIXES or path.name == "saved_model.pb" or _is_an_estimator(path):
            models.append(path.parent if path.suffix == ".pb" else path)
        elif not ignored:
            try:
                units += _units(path)
            except _NoNotebook as failure:
                unrunnable.append((shown(path), str(failure)))
            except (OSError, ValueError) as failure:
                unreadable(path, failure)
                # An import of it still finds the team's own module, and no package.
                units.append(Unit(path, ""))
    return Source(units, models, unread, unrunnable)


def _units(path: Path) -> list[Unit]:
    """Return the code of a file. Raises OSError or ValueError if it cannot be read whole."""
    suffix = path.suffix.lower()
    if suffix == ".pyx":
        raise ValueError("it is Cython")
    if suffix == ".ipynb":
        return [_bounded(Unit(path, cell, number)) for number, cell in _cells(path).items()]
    if suffix in _SCRIPTS or _has_shebang(path):
        return [_bounded(_script(path))]
    return []


def _content(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(_LFS_POINTER):
        raise ValueError("Git LFS has not fetched it")
    return content


def _cells(path: Path) -> dict[int, str]:
    text = _content(path).decode("utf-8-sig", "replace")
    try:
        return code_cells(text)
    except ValueError as failure:
        # One that a merge has broken still holds code, which runs again as soon as that is mended.
        if "cell_type" in text:
            raise
        raise _NoNotebook(str(failure)) from None


def _script(path: Path) -> Unit:
    if path.stat().st_size > LARGEST_SCRIPT:
        raise ValueError(f"it is larger than {LARGEST_SCRIPT // 10**6} MB")
    content = _content(path)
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
    return unit if text is unit.text else replace(unit, text=text, is_abridged=True, undecodable=None)


def _is_an_estimator(path: Path) -> bool:
    """A pickle may as well hold data. One of joblib's may be compressed."""
    if path.suffix not in PICKLES or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return path.suffix == ".joblib" or bool(_ESTIMATORS.search(file.read(4096)))


def _has_shebang(path: Path) -> bool:
    if not os.access(path, os.X_OK if path.suffix else os.R_OK):
        return False
    with path.open("rb") as file:
        return bool(_SHEBANG.match(file.read(200)))

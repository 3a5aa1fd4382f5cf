"""Reading the team's scripts and notebooks, without running them."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.core.errors import shown
from harness.core.garbage import never_collected
from harness.core.patterns import spans
from harness.core.text import shortened
from harness.guest.models import PICKLES
from harness.probes.source.parsing import Parsed, code_cells, parsed, parsed_cell
from harness.system.source_files import files_below

MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite")
MOST_MATCHES = 10
_SCRIPTS, _NOT_READ = (".py", ".pyw", ".wsgi"), {".pyx": "it is Cython"}
_ESTIMATORS = re.compile(rb"sklearn|xgboost|lightgbm|catboost")
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:i?python|uv run)")


@dataclass(frozen=True)
class Unit:
    """A script, or one code cell of a notebook."""

    path: Path
    text: str
    cell: int | None = None

    @cached_property
    def parsed(self) -> Parsed:
        with never_collected():
            return parsed(self.text) if self.cell is None else parsed_cell(self.text)

    def place(self, line: int) -> str:
        return f"{self._name}:{line}" if self.cell is None else f"{self._name}, cell {self.cell}, line {line}"

    @cached_property
    def _name(self) -> str:
        return shown(self.path)


@dataclass(frozen=True)
class Source:
    """`unread` are the files that could not be read, each with the cause."""

    units: Sequence[Unit] = ()
    models: Sequence[Path] = ()
    unread: Sequence[tuple[Path, str]] = ()

    def matches(self, patterns: Sequence[str]) -> Iterator[str]:
        """Each line that one of the patterns is found in, after its place."""
        for unit in self.units:
            starts = [start for one in patterns for start, _ in spans(one, unit.text, most=MOST_MATCHES)]
            lines = {unit.text.count("\n", 0, start) for start in starts}
            for line in sorted(lines):
                yield f"{unit.place(line + 1)}: {shortened(unit.text.split(chr(10))[line], 120)}"

    def has(self, pattern: str) -> bool:
        return any(self.matches([pattern]))

    def flaws(self) -> list[str]:
        """Each file whose imports may not all have been read, with the cause."""
        unread = dict(self.unread)
        partly = {
            unit.path: f"{unit.place(unit.parsed.flaw)} (it does not parse; the rest was read)"
            for unit in reversed(self.units)
            if unit.path not in unread and unit.parsed.flaw
        }
        return sorted([*(f"{shown(path)} ({cause})" for path, cause in self.unread), *partly.values()])


def read_source(root: Path, left_out: Collection[Path]) -> Source:
    """Read the scripts and notebooks below `root`, and find its models."""
    units, models, unread = list[Unit](), [], list[tuple[Path, str]]()

    def unreadable(path: Path, failure: OSError | ValueError) -> None:
        unread.append((path, getattr(failure, "strerror", None) or str(failure)))

    for path, ignored in files_below(root, left_out, unreadable):
        if path.suffix in MODEL_SUFFIXES or path.name == "saved_model.pb" or _is_an_estimator(path):
            models.append(path.parent if path.suffix == ".pb" else path)
        elif not ignored:
            try:
                units += _units(path)
            except (OSError, ValueError) as failure:
                unreadable(path, failure)
                # Broken by a merge, say. Its text can still show which known bugs it may meet.
                if path.suffix == ".ipynb" and isinstance(failure, ValueError):
                    units.append(Unit(path, path.read_text("utf-8", "replace")))
    return Source(units, models, unread)


def _units(path: Path) -> list[Unit]:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise ValueError(_NOT_READ[suffix])
    if suffix not in (*_SCRIPTS, ".ipynb") and not _has_shebang(path):
        return []
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise ValueError("it is not UTF-8")
    if suffix == ".ipynb":
        return [Unit(path, cell, number) for number, cell in code_cells(text).items()]
    return [Unit(path, text)]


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

"""Reads the value of `--script` into the program that it names."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.source.parsing import cell_as_python, code_cells
from harness.core.errors import UsageError
from harness.sides.source_tree import SourceTree


@dataclass(frozen=True)
class NotebookCell:
    """A notebook's cell, as plain Python."""

    number: int
    python: str
    # For each line of `python`, its number in the cell.
    lines: Sequence[int]
    may_fail: bool


@dataclass(frozen=True)
class Program:
    """A script, a module or a notebook, with its arguments. The recorder gets these fields as JSON."""

    # The file as it was typed, or else a module's name.
    path: str
    arguments: Sequence[str]
    is_module: bool = False
    # Only a notebook has these.
    cells: Sequence[NotebookCell] | None = None


def read_program(typed: str, tree: SourceTree) -> Program:
    """Return the program that a command names, as this tree has it. Raises UsageError."""
    words = _words_of(typed, tree)
    if len(words) >= 2 and words[0] == "-m" and _is_a_module_name(words[1]):
        return Program(words[1], words[2:], is_module=True)
    if not words or words[0].startswith("-"):
        raise UsageError(f'--script {typed!r}: give "PATH [ARGUMENTS]" or "-m MODULE [ARGUMENTS]".')

    typed_path, *arguments = words
    path = Path(typed_path)
    located = tree.located(Path(os.path.normpath(tree.folder / path)))
    if located is None:
        raise UsageError(f"--script {path}: there is no such file. For a package, give -m and its name.")
    if path.suffix.lower() == ".ipynb":
        return Program(typed_path, arguments, cells=_read_cells(path, located))
    if path.suffix.lower() not in (".py", ".pyw", ""):
        raise UsageError(f"--script {path} is no Python file or notebook. --check takes any command.")
    return Program(typed_path, arguments)


def _words_of(typed: str, tree: SourceTree) -> list[str]:
    """Split a command as a shell would, unless all of it is a file's name, and drop a leading `python`."""
    if tree.is_file(tree.folder / typed):
        words = [typed]
    else:
        try:
            words = shlex.split(typed)
        except ValueError as failure:
            raise UsageError(f"--script {typed!r}: {str(failure).lower()}.") from None
    if words and words[0] in ("python", "python3"):
        return words[1:]
    return words


def _is_a_module_name(word: str) -> bool:
    return all(part.isidentifier() for part in word.split("."))


def _read_cells(path: Path, located: Path) -> list[NotebookCell]:
    try:
        text = located.read_text("utf-8-sig", "replace")
        sources = code_cells(text)
        cells_that_may_fail = code_cells(text, "raises-exception")
    except (OSError, ValueError) as failure:
        reason = getattr(failure, "strerror", None) or failure
        raise UsageError(f"--script {path}: {reason}.") from None
    if not any(source.strip() for source in sources.values()):
        raise UsageError(f"--script {path}: it has no cell of Python to run.")

    cells = []
    for number, source in sources.items():
        python = cell_as_python(source)
        cells.append(
            NotebookCell(number, python.code, python.line_numbers, may_fail=number in cells_that_may_fail)
        )
    return cells

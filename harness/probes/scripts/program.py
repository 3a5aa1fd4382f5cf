"""What `--script` names."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.source.parsing import cell_as_python, code_cells
from harness.core.errors import UsageError


@dataclass(frozen=True)
class NotebookCell:
    """`lines` has the cell's own number of each line of `python`."""

    number: int
    python: str
    lines: Sequence[int]
    may_fail: bool


@dataclass(frozen=True)
class Program:
    """`path` is a file, or else a module's name. Only a notebook has `cells`."""

    path: str
    arguments: Sequence[str]
    is_module: bool = False
    cells: Sequence[NotebookCell] | None = None


def program_of(typed: str) -> Program:
    """Raises UsageError."""
    try:
        words = [typed] if Path(typed[:255]).is_file() else shlex.split(typed)
    except ValueError as failure:
        raise UsageError(f"--script {typed!r}: {str(failure).lower()}.") from None
    if words[:1] in (["python"], ["python3"]):
        del words[0]
    if words[:1] == ["-m"] and words[1:] and all(part.isidentifier() for part in words[1].split(".")):
        return Program(words[1], words[2:], is_module=True)
    if not words or words[0].startswith("-"):
        raise UsageError(f'--script {typed!r}: give "PATH [ARGUMENTS]" or "-m MODULE [ARGUMENTS]".')
    path = Path(words[0])
    if not path.is_file():
        raise UsageError(f"--script {path}: there is no such file. For a package, give -m and its name.")
    if path.suffix.lower() == ".ipynb":
        return Program(words[0], words[1:], cells=_cells(path))
    if path.suffix.lower() not in (".py", ".pyw", ""):
        raise UsageError(f"--script {path} is no Python file or notebook. --check takes any command.")
    return Program(words[0], words[1:])


def _cells(path: Path) -> list[NotebookCell]:
    try:
        text = path.read_text("utf-8-sig", "replace")
        cells, may_fail = code_cells(text), code_cells(text, "raises-exception")
    except (OSError, ValueError) as failure:
        raise UsageError(f"--script {path}: {getattr(failure, 'strerror', None) or failure}.") from None
    if not any(map(str.strip, cells.values())):
        raise UsageError(f"--script {path}: it has no cell of Python to run.")
    return [NotebookCell(number, *cell_as_python(cell), number in may_fail) for number, cell in cells.items()]

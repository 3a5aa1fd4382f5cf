"""Parses scripts and notebooks with the harness's own Python."""

import ast
import json
import re
import sys
import threading
import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.guest.syntax import REFUSALS, Code, refusal_of

OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# Cell magics whose body is Python.
_MAGIC_AROUND_PYTHON = re.compile(r"\A\s*%%(?:time|timeit|capture|prun|debug|python3?)\b.*")
_MAGIC_THAT_WRITES_PYTHON = re.compile(r"\A\s*%%(?:write)?file \S+\.py\b.*")
# IPython also takes these commands without their %.
_BEFORE_A_BARE_MAGIC = re.compile(r"(?m)^(?=(?:pip|conda|cd|ls|matplotlib|load_ext) +[\w./~-])")
_TIMED_LINE = re.compile(r"(?m)^([ \t]*)%time +(?=[A-Za-z_])")
# The filters of warnings are shared by all threads, and so is the depth that Python 3.11's parser counts.
_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Refusal:
    """The error with which a Python refuses some code, and the line at which it gave up."""

    line: int
    error: str

    @property
    def is_about_syntax(self) -> bool:
        """Return whether that Python always refuses the code. Deep nesting may pass in another process."""
        return not self.error.startswith(("RecursionError", "MemoryError"))


@dataclass(frozen=True)
class Parsed:
    """The outcome of parsing. Code that is refused has an empty tree."""

    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    refusal: Refusal | None = None


def parse_code(code: Code, python: str = OWN_PYTHON) -> Parsed:
    """Parse the code. For an older `python`, most of the syntax that it lacks is refused."""
    grammar = (3, min(minor_number(python), sys.version_info.minor))
    with _one_at_a_time, warnings.catch_warnings(action="ignore"):
        try:
            return Parsed(ast.parse(code, feature_version=grammar))
        except REFUSALS as failure:
            return Parsed(refusal=Refusal(*refusal_of(failure)))


def minor_number(python: str) -> int:
    """Return 11 for "3.11"."""
    return int(python.partition(".")[2])


def code_of(node: ast.AST) -> str:
    """Return the node as code, or "" if it nests too deeply or only a newer Python can write it."""
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return ""


def last_name(node: ast.expr) -> str:
    """Return the last part of a dotted name, or of the name that is called."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return getattr(node, "id", "")


def code_cells(notebook: str, tag: str | None = None) -> dict[int, str]:
    """Return a notebook's cells of Python by their numbers, from 1. With `tag`, only those that have it.

    Raises ValueError if the text is no notebook.
    """
    try:
        return _code_cells(_loaded(notebook), tag)
    except Exception as failure:
        raise ValueError(f"it is no valid notebook ({type(failure).__name__}: {failure})") from failure


def _loaded(notebook: str) -> Any:
    """Return a notebook's content in format 4."""
    content = json.loads(notebook, object_hook=_without_outputs)
    if "cells" in content:
        return content
    # Imported here, since that is slow.
    import nbformat

    with warnings.catch_warnings(action="ignore"):
        return nbformat.convert(nbformat.reader.reads(notebook), 4)


def _without_outputs(table: dict[str, Any]) -> dict[str, Any]:
    """Drop each cell's outputs as soon as they are read, since they may be most of a notebook."""
    table.pop("outputs", None)
    return table


def _code_cells(content: Any, tag: str | None) -> dict[int, str]:
    language = content.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    if not language.lower().startswith("python"):
        return {}
    cells = {}
    for number, cell in enumerate(content["cells"], 1):
        if cell["cell_type"] != "code":
            continue
        if tag is None or tag in cell.get("metadata", {}).get("tags", ()):
            cells[number] = re.sub(r"\r\n?", "\n", "".join(cell["source"]))
    return cells


class CellAsPython(NamedTuple):
    """A cell as IPython would run it, with the number that each of those lines has in the cell."""

    code: str
    line_numbers: list[int]


def cell_as_python(cell: str) -> CellAsPython:
    """Return the Python that IPython would run for a cell."""
    # Imported here, since that is slow.
    from IPython.core.inputtransformer2 import TransformerManager

    cell = _MAGIC_AROUND_PYTHON.sub("", cell)
    cell = _BEFORE_A_BARE_MAGIC.sub("%", cell)
    cell = _TIMED_LINE.sub(r"\1", cell)
    try:
        python = TransformerManager().transform_cell(cell)
    except Exception:
        # IPython treats any failure here as the cell's syntax error.
        python = cell
    return CellAsPython(python, _line_numbers(python, cell))


def python_to_read(cell: str) -> CellAsPython:
    """Return what `cell_as_python` does, but of a cell that writes a Python file, that file's code."""
    return cell_as_python(_MAGIC_THAT_WRITES_PYTHON.sub("", cell))


def renumbered(outcome: Parsed, line_numbers: list[int]) -> Parsed:
    """Put each statement and expression of a cell on the number that its line has in the cell."""

    def in_the_cell(line: int) -> int:
        return line_numbers[min(line, len(line_numbers)) - 1]

    if outcome.refusal:
        return Parsed(refusal=Refusal(in_the_cell(outcome.refusal.line), outcome.refusal.error))
    for node in ast.walk(outcome.tree):
        if isinstance(node, ast.stmt | ast.expr | ast.alias):
            node.lineno = in_the_cell(node.lineno)
            node.end_lineno = in_the_cell(node.end_lineno or 1)
    return outcome


def _line_numbers(python: str, cell: str) -> list[int]:
    """Return the number that each line of `python` has in the cell.

    They differ since IPython drops blank lines at the top, and joins the continued lines of its own commands.
    A line that it has rewritten gets the number of the line before.
    """
    typed_lines = cell.split("\n")
    numbers = []
    number = 0
    for line in python.split("\n"):
        if code := line.strip():
            later = range(number, len(typed_lines))
            number = next(
                (index + 1 for index in later if typed_lines[index].rstrip().endswith(code)), number
            )
        numbers.append(max(number, 1))
    return numbers

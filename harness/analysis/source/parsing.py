"""Scripts and notebooks to syntax trees, with the harness's own Python."""

import ast
import json
import re
import sys
import warnings
from dataclasses import dataclass, field
from typing import Any

from harness.guest.syntax import REFUSALS, Code, refusal_of

OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# Cell magics whose body is Python.
_AROUND_PYTHON = re.compile(r"\A\s*%%(?:time|timeit|capture|prun|debug|python3?)\b.*")
_WRITES_PYTHON = re.compile(r"\A\s*%%(?:write)?file \S+\.py\b.*")


@dataclass(frozen=True)
class Refusal:
    """Why a Python does not take some code, and the line at which it gave up."""

    line: int
    error: str

    @property
    def is_about_syntax(self) -> bool:
        """Whether every process of that Python refuses it. Code that nests too deeply may do in another."""
        return not self.error.startswith(("RecursionError", "MemoryError"))


@dataclass(frozen=True)
class Parsed:
    """The outcome of parsing. Code that is refused has an empty tree."""

    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    refusal: Refusal | None = None


def parsed(code: Code, python: str = OWN_PYTHON) -> Parsed:
    """Parse the code. For an older `python`, most of the syntax that it lacks is refused."""
    grammar = (3, min(minor_number(python), sys.version_info.minor))
    with warnings.catch_warnings(action="ignore"):
        try:
            return Parsed(ast.parse(code, feature_version=grammar))
        except REFUSALS as failure:
            return Parsed(refusal=Refusal(*refusal_of(failure)))


def minor_number(python: str) -> int:
    return int(python.partition(".")[2])


def code_of(node: ast.AST) -> str:
    """Return the node as code, or "" if it nests too deeply or only a newer Python can write it."""
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return ""


def code_cells(notebook: str, tag: str | None = None) -> dict[int, str]:
    """By their numbers, from 1; with `tag`, those that have it. Raises ValueError for what is no notebook."""
    try:
        data = json.loads(notebook, object_hook=_without_outputs)
        if "cells" not in data:
            # Slow to import, as IPython is.
            import nbformat

            with warnings.catch_warnings(action="ignore"):
                data = nbformat.convert(nbformat.reader.reads(notebook), 4)
        if data.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower()[:6] != "python":
            return {}
        cells = enumerate(data["cells"], 1)
        return {
            number: re.sub(r"\r\n?", "\n", "".join(cell["source"]))
            for number, cell in cells
            if cell["cell_type"] == "code"
            and (tag is None or tag in cell.get("metadata", {}).get("tags", ()))
        }
    except Exception as failure:
        raise ValueError(f"it is no valid notebook ({type(failure).__name__}: {failure})") from failure


def python_of(cell: str) -> tuple[str, list[int]]:
    """As IPython would run it, with the number that each of its lines has in the cell."""
    from IPython.core.inputtransformer2 import TransformerManager

    # IPython also takes these without their %.
    cell = re.sub(
        r"(?m)^(?=(?:pip|conda|cd|ls|matplotlib|load_ext) +[\w./~-])", "%", _AROUND_PYTHON.sub("", cell)
    )
    cell = re.sub(r"(?m)^([ \t]*)%time +(?=[A-Za-z_])", r"\1", cell)
    try:
        python = TransformerManager().transform_cell(cell)
    except Exception:
        # IPython treats any failure here as the cell's syntax error.
        python = cell
    return python, _line_numbers(python, cell)


def python_to_read(cell: str) -> tuple[str, list[int]]:
    """Return what `python_of` does, but of a cell that writes a Python file, that file's code."""
    return python_of(_WRITES_PYTHON.sub("", cell))


def renumbered(found: Parsed, numbers: list[int]) -> Parsed:
    """Put each statement and expression of a cell on the number that its line has in the cell."""

    def in_the_cell(line: int) -> int:
        return numbers[min(line, len(numbers)) - 1]

    if found.refusal:
        return Parsed(refusal=Refusal(in_the_cell(found.refusal.line), found.refusal.error))
    for node in ast.walk(found.tree):
        if isinstance(node, ast.stmt | ast.expr):
            node.lineno = in_the_cell(node.lineno)
            node.end_lineno = in_the_cell(node.end_lineno or 1)
    return found


def _without_outputs(table: dict[str, Any]) -> dict[str, Any]:
    """Drop each cell's outputs as soon as they are read, since they may be most of a notebook."""
    table.pop("outputs", None)
    return table


def _line_numbers(python: str, cell: str) -> list[int]:
    """IPython drops blank lines at the top, and joins the continued lines of its own commands."""
    typed, numbers, at = cell.split("\n"), [], 0
    for line in python.split("\n"):
        later = range(at, len(typed)) if line.strip() else ()
        at = next((index + 1 for index in later if typed[index].rstrip().endswith(line.strip())), at)
        numbers.append(max(at, 1))
    return numbers

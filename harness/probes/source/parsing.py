"""Scripts and notebooks to syntax trees, as far as they can be read."""

import ast
import json
import re
import warnings
from dataclasses import dataclass

MOST_REPAIRS = 200
# Cell magics whose body is Python.
_AROUND_PYTHON = re.compile(r"\A\s*%%(?:time|timeit|capture|prun|debug|python3?)\b.*")
_WRITES_PYTHON = re.compile(r"\A\s*%%(?:write)?file \S+\.py\b.*")
_IMPORT = re.compile(r"^[ \t]*(import [^\n]+|from [\w.]+ import (?:\([^)]*\)|[^\n]+))", re.MULTILINE)


@dataclass(frozen=True)
class Parsed:
    """`flaw` is the first line that had to be left out."""

    tree: ast.Module
    flaw: int | None = None


def parsed(text: str) -> Parsed:
    """Past lines that this Python refuses, which an older or a newer one may take."""
    lines, flaw = text.replace("\0", "").split("\n"), None
    for _ in range(MOST_REPAIRS):
        try:
            return Parsed(_tree("\n".join(lines)), flaw)
        except SyntaxError as failure:
            at = min(failure.lineno or 1, len(lines)) - 1
            flaw, repaired = flaw or at + 1, _repaired(lines[at])
            if repaired == lines[at] or re.match(r"\s*(import|from) ", lines[at]):
                break
            lines[at] = repaired
        except (RecursionError, MemoryError):
            break
    return Parsed(_import_lines(text), flaw or 1)


def code_cells(notebook: str, tag: str | None = None) -> dict[int, str]:
    """By their numbers, from 1; with `tag`, those that have it. Raises ValueError for what is no notebook."""
    try:
        data = json.loads(notebook)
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


def parsed_cell(cell: str) -> Parsed:
    """With each statement on the number of its line in the cell."""
    python, numbers = python_of(_WRITES_PYTHON.sub("", cell))
    found = parsed(python)
    for node in ast.walk(found.tree):
        if isinstance(node, ast.stmt | ast.expr):
            first, last = (numbers[min(one, len(numbers)) - 1] for one in (node.lineno, node.end_lineno or 1))
            node.lineno, node.end_lineno = first, last
    return Parsed(found.tree, found.flaw and numbers[found.flaw - 1])


def _line_numbers(python: str, cell: str) -> list[int]:
    """IPython drops blank lines at the top, and joins the continued lines of its own commands."""
    typed, numbers, at = cell.split("\n"), [], 0
    for line in python.split("\n"):
        later = range(at, len(typed)) if line.strip() else ()
        at = next((index + 1 for index in later if typed[index].rstrip().endswith(line.strip())), at)
        numbers.append(max(at, 1))
    return numbers


def _repaired(line: str) -> str:
    """First a statement that does nothing, and where that is refused too, nothing."""
    indentation, text = line[: len(line) - len(line.lstrip())], line.partition("#")[0].strip()
    if text in ("pass", "if ...:", "except Exception:"):
        return ""
    if not text.endswith(":"):
        return indentation + "pass"
    return indentation + ("except Exception:" if text.startswith("except") else "if ...:")


def _import_lines(text: str) -> ast.Module:
    """Where the structure is lost, the lines that are imports, without what guards them."""
    body: list[ast.stmt] = []
    for found in _IMPORT.finditer(text):
        try:
            body += ast.increment_lineno(_tree(found[1]), text.count("\n", 0, found.start())).body
        except SyntaxError:
            continue
    return ast.Module(body, [])


def _tree(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except ValueError as failure:
            raise SyntaxError(str(failure)) from None

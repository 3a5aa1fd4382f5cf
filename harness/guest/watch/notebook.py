"""Runs a notebook's cells from top to bottom, without IPython, which a side may not have.

The harness has already made Python of each cell.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import os
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .loading import Watcher, register_end_sites
from .magics import NotebookShell
from .rewriting import Rewriter
from .syntax import is_print

# Python 3.7 has none.
_TOP_LEVEL_AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)


class _ParsedCell(NamedTuple):
    number: int
    source: str
    may_fail: bool
    # The file that its source was written to.
    filename: str
    tree: ast.Module
    rewriter: Rewriter


class NotebookRun:
    """One run of the notebook that `order` names. `handle_failure` gets each failure, with its cell."""

    def __init__(
        self,
        watcher: Watcher,
        order: dict[str, Any],
        namespace: dict[str, Any],
        handle_failure: Callable[[BaseException, int], None],
    ) -> None:
        self._watcher = watcher
        self._order = order
        self._namespace = namespace
        self._handle_failure = handle_failure
        self._file = watcher.own_code.name_of(order["path"])

    def run(self, scratch: Path) -> list[int]:
        """Run every cell, also after one has failed, and return the sites of the values that it ends with."""
        # As in Jupyter, it runs in its own folder.
        os.chdir(os.path.dirname(self._order["path"]) or ".")
        sys.path.insert(0, os.getcwd())
        shell = NotebookShell(self._namespace, self._report_skipped)
        vars(builtins).update(get_ipython=lambda: shell, display=_display)

        parsed = [self._parse(cell, scratch) for cell in self._order["cells"]]
        cells = [cell for cell in parsed if cell is not None]
        end_sites = _register_end_sites_of(cells)
        for cell in cells:
            self._run_cell(cell)
        return end_sites

    def _parse(self, cell: dict[str, Any], scratch: Path) -> _ParsedCell | None:
        """Parse a cell of the order. Handle a syntax error as its failure, and then return None."""
        number = cell["number"]
        source = cell["python"]
        # It gets a file, so that tf.function finds the source.
        filename = str(scratch / f"cell_{number}.py")
        Path(filename).write_text(source, "utf-8")
        rewriter = self._watcher.new_rewriter(filename, self._file, number, cell["lines"], is_program=True)
        if rewriter.steps and cell["may_fail"]:
            rewriter.steps.expect_failure()
        try:
            tree: Any = compile(
                source, filename, "exec", ast.PyCF_ONLY_AST | _TOP_LEVEL_AWAIT, dont_inherit=True
            )
        except SyntaxError as failure:
            self._handle_failure(failure, number)
            return None
        _display_last_expression(tree, source)
        return _ParsedCell(number, source, cell["may_fail"], filename, tree, rewriter)

    def _run_cell(self, cell: _ParsedCell) -> None:
        try:
            code = self._watcher.compile_tree(
                cell.rewriter, cell.tree, cell.filename, cell.source, _TOP_LEVEL_AWAIT
            )
            result = eval(code, self._namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                import asyncio

                asyncio.run(result)
        except (Exception, SystemExit) as failure:
            if not cell.may_fail:
                self._handle_failure(failure, cell.number)

    def _report_skipped(self, magic: str) -> None:
        self._watcher.events.write("skipped", what=f"{magic}, which was not run")


def _register_end_sites_of(cells: list[_ParsedCell]) -> list[int]:
    """Register the end sites of the one scope that all cells share."""
    statements = []
    rewriters = {}
    for cell in cells:
        statements += cell.tree.body
        for node in ast.walk(cell.tree):
            if isinstance(node, ast.stmt):
                rewriters[node] = cell.rewriter
    return register_end_sites(statements, lambda statement: rewriters[statement])


def _display(*values: object, **options: object) -> None:
    print(*values, sep="\n")


def _display_last_expression(tree: ast.Module, source: str) -> None:
    """Have the cell show the value of its last expression, as Jupyter does."""
    if not tree.body or source.rstrip().endswith(";"):
        return
    last = tree.body[-1]
    if isinstance(last, ast.Expr) and not is_print(last.value):
        display_call = ast.Call(ast.Name("display", ast.Load()), [last.value], [])
        last.value = ast.fix_missing_locations(ast.copy_location(display_call, last))

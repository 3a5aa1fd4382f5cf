"""Runs the copies of the team's files, rewritten: as a program, as a notebook, or by an import."""

from __future__ import annotations
import __future__

import ast
import builtins
import importlib.machinery
import importlib.util
import marshal
import os
import sys
import types
from pathlib import Path
from typing import Any

from .allowed import IMPORTED
from .attempt import SliceAttempt
from .hooks import SliceHooks
from .rewriting import StatementRewriter
from .unknown import ABSENT, HOOKS

_REWRITTEN_SUFFIX = ".rewritten"


class OwnCodeRunner:
    """Finds and loads the team's modules for one attempt. It is a finder and a loader of Python's."""

    def __init__(self, attempt: SliceAttempt) -> None:
        self._attempt = attempt
        self.hooks = SliceHooks(attempt, self._is_imported)

    def install(self, first: list[str], last: list[str]) -> None:
        """Put these folders of the team's before and after the installed packages on Python's path."""
        sys.path[:1] = map(self._path_of, first)
        sys.path += map(self._path_of, last)
        sys.meta_path.insert(0, self)
        self._attempt.spoil(sys.argv, is_broken=False)
        vars(builtins).update(get_ipython=ABSENT, display=ABSENT)

    def run(self, files: list[str], name: str, package: str) -> Any:
        """Run a file, or the cells of a notebook, as the module of this name, and return that."""
        module = types.ModuleType(name)
        module.__file__ = self._path_of(files[0])
        module.__package__ = package
        sys.modules[name] = module
        for file in files:
            self._execute(self._path_of(file), module)
        return module

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._own_spec(name, path)
        if spec and spec.origin and spec.origin.endswith(".py"):
            spec.loader = self
            return spec
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        self._execute(module.__spec__.origin, module)

    def _execute(self, path: str, module: Any) -> None:
        attempt = self._attempt
        attempt.own_modules.add(module.__name__)
        vars(module)[HOOKS] = self.hooks
        try:
            code = self._rewritten(path)
        except (SyntaxError, RecursionError, ValueError) as failure:
            print(f"Left out: {os.path.relpath(path, attempt.root)}: {failure}")
            return
        exec(code, vars(module))

    def _rewritten(self, path: str) -> Any:
        """Return a file's rewritten code. The first attempt that needs it leaves it for all others."""
        attempt = self._attempt
        kept = Path(path + _REWRITTEN_SUFFIX)
        if kept.exists():
            return marshal.loads(kept.read_bytes())
        tree = ast.parse(Path(path).read_text("utf-8"), path)
        rewriter = StatementRewriter(os.path.relpath(path, attempt.root), attempt.switches)
        tree.body = rewriter.block(tree.body)
        _fill_in_lines(tree, 1)
        # Annotations name libraries that the slice leaves out, so they are not evaluated.
        code = compile(tree, path, "exec", __future__.annotations.compiler_flag, dont_inherit=True)
        unfinished = Path(f"{kept}.{os.getpid()}")
        unfinished.write_bytes(marshal.dumps(code))
        unfinished.replace(kept)
        return code

    def _path_of(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._attempt.root, name))

    def _own_spec(self, name: str, path: Any) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None:
            return None
        places = [spec.origin or "", *(spec.submodule_search_locations or ())]
        is_own = any(os.path.abspath(place).startswith(self._attempt.root) for place in places if place)
        return spec if is_own else None

    def _is_imported(self, module: str, level: int) -> bool:
        """Return whether a slice imports a module: the team's own, Python's, or one that models need."""
        top = module.partition(".")[0]
        if level or self._own_spec(top, None):
            return self._attempt.runs_own_code
        if top in IMPORTED or top in sys.builtin_module_names:
            return True
        standard = os.path.dirname(os.__file__)
        folders = [standard, os.path.join(standard, "lib-dynload")]
        return importlib.machinery.PathFinder.find_spec(top, folders) is not None


def _fill_in_lines(node: Any, line: int) -> None:
    """Put each node that has no line on its parent's. Columns are dropped, as they no longer fit."""
    if "lineno" in node._attributes:
        line = node.lineno = getattr(node, "lineno", line)
        node.end_lineno = max(line, getattr(node, "end_lineno", None) or line)
        node.col_offset = 0
        node.end_col_offset = 0
    for child in ast.iter_child_nodes(node):
        _fill_in_lines(child, line)

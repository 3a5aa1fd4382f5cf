"""Compiles the team's own files with the recorder's calls in them, whoever imports them."""

from __future__ import annotations

import ast
import re
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Callable, NamedTuple, Sequence

from ..lines_run import unit_name
from .callers import line_in_cell
from .events import FIRST_THOROUGH_SHIFT, Place
from .process import Process
from .recorder import Recorder
from .rewriting import Rewriter
from .scope_results import ScopeResults, main_functions
from .seeds import seed_patch_for
from .syntax import cleanup_lines, literal_text

# A larger file is generated data, whose syntax tree would take hundreds of times its size.
LARGEST_REWRITTEN = 2**20
# Generated code nests deeply, such as a chain of a thousand `elif`s.
RECURSION_LIMIT = 10_000
# Source with one of these words may depend on chance.
_SIGNS_OF_CHANCE = re.compile(
    r"random|shuffle|sample|choice|secrets|keras|torch|sklearn|\bset\(|Thread|Pool|\bray\b"
)
_FILE_NAME = re.compile(r"[^/\n]{1,255}\Z")


class CompiledFile(NamedTuple):
    """A file's code, ready to run."""

    code: CodeType
    # The sites of the values that it ends with, if it is the program.
    end_sites: Sequence[int] = ()


class Watcher:
    """Compiles the team's code so that it is recorded.

    It is also a finder on sys.meta_path, which asks the others and changes only the loader.
    """

    def __init__(self, process: Process, recorder: Recorder | None = None) -> None:
        self._process = process
        self._order = process.order
        self.events = process.events
        self.own_code = process.own_code
        more_seconds = 0
        if self._order["shift"] >= FIRST_THOROUGH_SHIFT or self._order.get("thorough"):
            more_seconds = self._order["more_seconds"]
        self.recorder = recorder or Recorder(process, more_seconds)

    def new_rewriter(
        self,
        filename: str,
        file: str,
        cell: int | None = None,
        cell_lines: Sequence[int] = (),
        *,
        is_program: bool,
    ) -> Rewriter:
        """Return the rewriter for a file or a cell of the team's, which is compiled under `filename`."""
        self.own_code.add_unit(filename, file, cell, cell_lines)
        wanted_lines: set[int] = set()
        for first, last in self._order["wanted"].get(unit_name(file, cell), ()):
            wanted_lines.update(range(first, last + 1))
        steps = None
        if self._process.stepper:
            from .step_rewriting import StepRewriter

            steps = StepRewriter(
                self._process.stepper, file, cell, lambda line: line_in_cell(line, cell_lines)
            )
        return Rewriter(
            file,
            cell,
            self.recorder.register,
            wanted_lines,
            inside_functions=self._order["inside_functions"],
            is_program=is_program,
            cell_lines=cell_lines,
            steps=steps,
        )

    def compile_tree(
        self, rewriter: Rewriter, tree: ast.Module, filename: str, source: str, flags: int = 0
    ) -> CodeType:
        """Rewrite the tree, report its sites to the harness, and compile it."""
        file_names = _possible_file_names(tree)
        lines = [line_in_cell(line, rewriter.cell_lines) for line in cleanup_lines(tree)]
        self.events.write("cleanup", places=[Place(rewriter.file, rewriter.cell, line) for line in lines])
        tree = rewriter.rewrite(tree)
        self.announce(rewriter, source, sorted(file_names))
        code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
        return code

    def announce(self, rewriter: Rewriter, source: str, file_names: Sequence[str] = ()) -> None:
        """Report the sites of the source that has just been rewritten, and what else it shows."""
        may_draw = bool(_SIGNS_OF_CHANCE.search(source))
        self.recorder.announce_new_sites(unwatched=rewriter.unwatched, draws=may_draw, names=file_names)

    def watches(self, path: str) -> bool:
        """Return whether the module in this file gets the recorder's calls."""
        return "-packages/" not in path and self.own_code.is_own(path)

    def compile_file(self, path: str, *, is_program: bool) -> CompiledFile:
        """Compile a file with the recorder's calls, or as it is if it is too large or too deep for that."""
        source = Path(path).read_bytes()
        recursion_limit = sys.getrecursionlimit()
        try:
            if len(source) <= LARGEST_REWRITTEN:
                sys.setrecursionlimit(max(recursion_limit, RECURSION_LIMIT))
                return self._compile_rewritten(source, path, is_program=is_program)
            reason = "is so large"
        except RecursionError:
            reason = "nests so deeply"
        finally:
            sys.setrecursionlimit(recursion_limit)
        file = self.own_code.name_of(path)
        self.events.write("skipped", what=f"the assignments in {file}, since it {reason}")
        return CompiledFile(compile(source, path, "exec", dont_inherit=True))

    def _compile_rewritten(self, source: bytes, path: str, *, is_program: bool) -> CompiledFile:
        tree = ast.parse(source, path)
        rewriter = self.new_rewriter(path, self.own_code.name_of(path), is_program=is_program)
        end_sites = []
        if is_program:
            end_sites = register_end_sites(tree.body, lambda statement: rewriter)
            for function in main_functions(tree.body):
                rewriter.end_sites[function] = register_end_sites(function.body, lambda statement: rewriter)
        return CompiledFile(self.compile_tree(rewriter, tree, path, decode_source(source)), end_sites)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = self._ask_later_finders(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            patch = self._patch_for(name)
            if patch:
                spec.loader = _PatchingLoader(name, spec.origin, patch)
            elif self.watches(spec.origin):
                self._process.summariser.own_modules.add(name)
                spec.loader = _RewritingLoader(name, spec.origin, self)
        return spec

    def _ask_later_finders(self, name: str, path: Any, target: Any) -> ModuleSpec | None:
        if self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec:
                    return spec
        return None

    def _patch_for(self, module: str) -> Callable[[ModuleType], None] | None:
        if module == "psutil" and self._process.gauges:
            return self._process.gauges.patch_psutil
        return seed_patch_for(module, self._order["shift"])


class _RewritingLoader(SourceFileLoader):
    """Loads a module of the team's with the recorder's calls in it."""

    def __init__(self, name: str, path: str, watcher: Watcher) -> None:
        super().__init__(name, path)
        self._watcher = watcher

    def get_code(self, fullname: str | None) -> CodeType:
        return self._watcher.compile_file(self.path, is_program=False).code

    def __reduce__(self) -> Any:
        return SourceFileLoader, (self.name, self.path)


class _PatchingLoader(SourceFileLoader):
    """Loads a library's module, and patches it at once."""

    def __init__(self, name: str, path: str, patch: Callable[[ModuleType], None]) -> None:
        super().__init__(name, path)
        self._patch = patch

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._patch(module)


def register_end_sites(statements: list[ast.stmt], rewriter_of: Callable[[ast.stmt], Rewriter]) -> list[int]:
    """Register a site for the last value of each name in a scope, and return their numbers.

    `rewriter_of` gives the rewriter of a statement, since those of a notebook come from several cells.
    """
    scope = ScopeResults(statements)
    return [
        rewriter_of(assignment).register_end_site(name, assignment, is_result=scope.is_result(name))
        for name, assignment in scope.last_assignments.items()
    ]


def _possible_file_names(tree: ast.Module) -> set[str]:
    """Return the end of each string literal, as far as it could be the name of a file."""
    names = set()
    for node in ast.walk(tree):
        text = literal_text(node)
        if text:
            match = _FILE_NAME.search(text[-256:])
            if match:
                names.add(match[0])
    return names

"""Compiles the team's own files with the recorder's calls in them, whoever imports them."""

from __future__ import annotations

import ast
import re
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Callable, Sequence

from ..lines_run import ran, unit_name
from .events import FIRST_THOROUGH, Site
from .process import Process
from .recorder import Recorder
from .rewriting import Rewriter
from .seeds import patch_for
from .syntax import FUNCTIONS, blocks_of, left_unused, own_nodes, text_of

_DRAWS = re.compile(r"random|shuffle|sample|choice|secrets|keras|torch|sklearn|\bset\(|Thread|Pool|\bray\b")


# A larger file is generated data, whose syntax tree would take hundreds of times its size.
LARGEST_REWRITTEN = 2**20
# Generated code nests deeply, such as a chain of a thousand `elif`s.
DEEPEST_CALLS = 10_000
_FILE_NAME = re.compile(r"[^/\n]{1,255}\Z")


class Watcher:
    """Also a finder on sys.meta_path, which asks the others and changes only the loader."""

    def __init__(self, process: Process) -> None:
        self._process, self._order = process, process.order
        self.events, self.own = process.events, process.own
        more_seconds = self._order["more_seconds"] if self._order["shift"] >= FIRST_THOROUGH else 0
        self.recorder = Recorder(process, _mark_as_run, more_seconds)

    def rewriter(
        self, filename: str, file: str, is_program: bool, cell: int | None = None, lines: Sequence[int] = ()
    ) -> Rewriter:
        self.own.add_unit(filename, file, cell, lines)
        wanted = {
            line
            for first, last in self._order["wanted"].get(unit_name(file, cell), ())
            for line in range(first, last + 1)
        }
        deep = self._order["inside_functions"]
        return Rewriter(file, cell, self.recorder.register, wanted, deep, is_program, lines)

    def end_sites(self, rewriters: dict[ast.stmt, Rewriter], statements: list[ast.stmt]) -> list[int]:
        """`rewriters` has that of each statement, as a notebook's come from several cells."""
        assigned, results = left_unused(statements)
        return [
            rewriters[statement].end_site(name, statement, name in results)
            for name, statement in assigned.items()
        ]

    def compiled(
        self, rewriter: Rewriter, tree: ast.Module, scope: object, filename: str, source: str, flags: int = 0
    ) -> CodeType:
        texts = filter(None, map(text_of, ast.walk(tree)))
        names = {name[0] for name in (_FILE_NAME.search(text[-256:]) for text in texts) if name}
        tree = rewriter.rewrite(tree, scope)
        draws = bool(_DRAWS.search(source))
        self.recorder.announce(unwatched=rewriter.unwatched, draws=draws, names=sorted(names))
        code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
        return code

    def file(self, path: str, is_program: bool) -> tuple[CodeType, list[int]]:
        """Compile a file, and return the sites of what it ends with too, if it is the program."""
        source, limit = Path(path).read_bytes(), sys.getrecursionlimit()
        try:
            if len(source) <= LARGEST_REWRITTEN:
                sys.setrecursionlimit(max(limit, DEEPEST_CALLS))
                return self._rewritten(source, path, is_program)
            reason = "is so large"
        except RecursionError:
            reason = "nests so deeply"
        finally:
            sys.setrecursionlimit(limit)
        self.events.write("skipped", what=f"the assignments in {self.own.name_of(path)}, since it {reason}")
        return compile(source, path, "exec", dont_inherit=True), []

    def _rewritten(self, source: bytes, path: str, is_program: bool) -> tuple[CodeType, list[int]]:
        tree = ast.parse(source, path)
        rewriter = self.rewriter(path, self.own.name_of(path), is_program)
        ends = []
        if is_program:
            everywhere = {node: rewriter for node in ast.walk(tree) if isinstance(node, ast.stmt)}
            ends = self.end_sites(everywhere, tree.body)
            for function in _main_functions(tree.body):
                rewriter.ends[function] = self.end_sites(everywhere, function.body)
        return self.compiled(rewriter, tree, path, path, decode_source(source)), ends

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            patch = patch_for(name, self._order["shift"]) if self._order["shift"] else None
            if name == "psutil" and self._process.gauges:
                patch = self._process.gauges.steady_psutil
            if patch:
                spec.loader = _Patching(name, spec.origin, patch)
            elif "-packages/" not in spec.origin and self.own.is_own(spec.origin):
                self._process.summariser.own_modules.add(name)
                spec.loader = _Rewriting(name, spec.origin, self)
        return spec


class _Rewriting(SourceFileLoader):
    def __init__(self, name: str, path: str, watcher: Watcher) -> None:
        super().__init__(name, path)
        self._watcher = watcher

    def get_code(self, fullname: str | None) -> CodeType:
        return self._watcher.file(self.path, is_program=False)[0]

    def __reduce__(self) -> Any:
        return SourceFileLoader, (self.name, self.path)


class _Patching(SourceFileLoader):
    def __init__(self, name: str, path: str, patch: Callable[[ModuleType], None]) -> None:
        super().__init__(name, path)
        self._patch = patch

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._patch(module)


def _mark_as_run(site: Site) -> None:
    ran(unit_name(site.file, site.cell), site.line)


def _main_functions(statements: list[ast.stmt]) -> list[Any]:
    """Those that a program calls for their effect alone, as in `main()` or `sys.exit(main())`."""
    called: set[str] = set()

    def walk(block: list[ast.stmt]) -> None:
        for statement in block:
            if isinstance(statement, (ast.Expr, ast.Raise)):
                called.update(node.id for node in own_nodes(statement) if isinstance(node, ast.Name))
            elif isinstance(statement, (ast.If, ast.With, ast.Try)):
                for inner in blocks_of(statement):
                    walk(inner)

    walk(statements)
    functions = [one for one in statements if isinstance(one, FUNCTIONS) and one.name in called]
    return [one for one in functions if one.name == "main" or not any(map(_gives_a_value, ast.walk(one)))]


def _gives_a_value(node: ast.AST) -> bool:
    return isinstance(node, (ast.Return, ast.Yield, ast.YieldFrom)) and node.value is not None

"""Compiles the team's own files with the recorder's calls in them, whoever imports them."""

from __future__ import annotations

import ast
import os
import re
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Callable, Sequence

from ..lines_run import ran, unit_name
from .blocks import Blocks
from .events import FIRST_THOROUGH, PRINTED, Events, Site
from .recorder import Recorder
from .rewriting import Rewriter
from .seeds import patch_for
from .summaries import Summariser
from .syntax import FUNCTIONS, blocks_of, left_unused, own_nodes
from .texts import Masks
from .volatile import Volatility

_DRAWS = re.compile(r"random|shuffle|sample|choice|secrets|keras|torch|sklearn|\bset\(|Thread|Pool|\bray\b")


def summariser_for(order: dict[str, Any], root: Path) -> Summariser:
    return Summariser(Masks([str(root), sys.prefix]), Blocks(order["rtol"], order["atol"]))


class Watcher:
    """Also a finder on sys.meta_path, which asks the others and changes only the loader."""

    def __init__(self, order: dict[str, Any], root: Path, events: Events) -> None:
        self._order, self.events, self._start = order, events, os.path.realpath(".")
        self._roots = tuple(os.path.join(os.path.realpath(one), "") for one in order["roots"])
        self._summariser = summariser_for(order, root)
        self.volatility = Volatility(self._summariser.volatile_keys)
        more_seconds = order["more_seconds"] if order["shift"] >= FIRST_THOROUGH else 0
        self.recorder = Recorder(events, self._summariser, self._site_of_frame, _mark_as_run, more_seconds)
        # By the name under which code was compiled: its file, its cell and the cell's line numbers.
        self._units: dict[str, tuple[str, int | None, Sequence[int]]] = {}

    def name_of(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self._start)

    def is_own(self, path: str) -> bool:
        real = os.path.realpath(path)
        return (
            real.startswith(self._roots)
            and "-packages/" not in real
            and not real.startswith(sys.base_prefix + "/lib/")
        )

    def site_at(self, filename: str, line: int) -> Site | None:
        if filename not in self._units:
            return None
        file, cell, lines = self._units[filename]
        line = lines[min(line, len(lines)) - 1] if lines else line
        return Site(PRINTED, file, cell, line, -1, line, labels=["what it prints"])

    def rewriter(
        self, filename: str, file: str, is_program: bool, cell: int | None = None, lines: Sequence[int] = ()
    ) -> Rewriter:
        self._units[filename] = (file, cell, lines)
        wanted = {
            line
            for first, last in self._order["wanted"].get(unit_name(file, cell), ())
            for line in range(first, last + 1)
        }
        deep = self._order["inside_functions"]
        return Rewriter(file, cell, self.recorder.register, self.volatility, wanted, deep, is_program, lines)

    def end_sites(
        self, rewriters: dict[ast.stmt, Rewriter], statements: list[ast.stmt], scopes: list[object]
    ) -> list[int]:
        """`rewriters` has that of each statement, as a notebook's come from several cells."""
        assigned, results = left_unused(statements)
        return [
            rewriters[statement].end_site(name, statement, name in results)
            for name, statement in assigned.items()
            if not self.volatility.has_name(name, scopes)
        ]

    def compiled(
        self, rewriter: Rewriter, tree: ast.Module, scope: object, filename: str, source: str, flags: int = 0
    ) -> CodeType:
        tree = rewriter.rewrite(tree, scope)
        self.recorder.announce(
            unwatched=rewriter.unwatched,
            draws=bool(_DRAWS.search(source)),
            reads_a_clock=self.volatility.found_any,
            volatile_keys=sorted(self.volatility.keys),
        )
        code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
        return code

    def file(self, path: str, is_program: bool) -> tuple[CodeType, list[int]]:
        """With the sites of what a program ends with."""
        source = Path(path).read_bytes()
        tree = ast.parse(source, path)
        rewriter = self.rewriter(path, self.name_of(path), is_program)
        self.volatility.learn(path, tree.body)
        ends = []
        if is_program:
            everywhere = {node: rewriter for node in ast.walk(tree) if isinstance(node, ast.stmt)}
            ends = self.end_sites(everywhere, tree.body, [path])
            for function in _main_functions(tree.body):
                rewriter.ends[function] = self.end_sites(everywhere, function.body, [path, function])
        return self.compiled(rewriter, tree, path, path, decode_source(source)), ends

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            patch = patch_for(name, self._order["shift"]) if self._order["shift"] else None
            if patch:
                spec.loader = _Patching(name, spec.origin, patch)
            elif "-packages/" not in spec.origin and self.is_own(spec.origin):
                self._summariser.own_modules.add(name)
                spec.loader = _Rewriting(name, spec.origin, self)
        return spec

    def _site_of_frame(self, frame: FrameType) -> Site | None:
        return self.site_at(frame.f_code.co_filename, frame.f_lineno or 1)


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

"""The imports of one file in its order, each with the attempts around it. Pure."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.analysis.imports.guards import (
    IMPORTERS,
    PROBING,
    caught_by,
    goes_on,
    holds_on,
    suppressed_by,
    tries_an_import,
)
from harness.analysis.source.parsing import code_of
from harness.analysis.source.reading import Unit
from harness.core.markers import EVERY_PYTHON
from harness.system.deep_stack import on_a_deep_stack

_TELLING = re.compile(r"import|environ")

# The exceptions that an `except` names, and whether the code goes on after it.
Handler = tuple[frozenset[str], bool]


@dataclass(frozen=True)
class Import:
    """`name` is what `from module import name` takes."""

    module: str
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    @property
    def package(self) -> str:
        return self.module.split(".")[0]


@dataclass(frozen=True)
class TryBlock:
    """A `try`, known by its place."""

    place: str
    handlers: tuple[Handler, ...]


@dataclass(frozen=True)
class ImportUse:
    """It is `inside` these attempts, the innermost first. It is reached only `after` those that it names
    failed (True) or did not (False). One that is `deferred` is in a function. `level` counts leading dots.
    """

    imported: Import
    place: str
    inside: tuple[TryBlock, ...] = ()
    after: tuple[tuple[str, bool], ...] = ()
    deferred: bool = False
    level: int = 0
    # The identity of its node, by which names/ knows the checks that it is behind.
    site: int = field(default=0, compare=False)

    @cached_property
    def effect(self) -> str:
        """What it does in a program, wherever it stands. As a text, it is quick to look up."""
        return repr((self.imported, self.inside, self.after, self.level))


@dataclass(frozen=True)
class SetVariable:
    """`os.environ[name] = value`, which may decide what a later import does."""

    name: str
    value: str


Step = ImportUse | SetVariable


def steps_of(units: Sequence[Unit]) -> list[Step]:
    """Of a script, or of a notebook's cells."""

    def read() -> list[Step]:
        return [step for unit in units for step in _ImportReader(unit).steps]

    try:
        return read()
    except RecursionError:
        return on_a_deep_stack(read)


class _ImportReader:
    def __init__(self, unit: Unit) -> None:
        self.steps: list[Step] = []
        self._unit = unit
        lines = enumerate(unit.text.split("\n"), 1)
        self._telling = [number for number, line in lines if line and _TELLING.search(line)]
        self._block(unit.parsed.tree.body, ImportUse(Import(""), ""))

    def _block(self, body: Sequence[ast.stmt], around: ImportUse) -> None:
        """Read the statements. `around` has the attempts that the block is in or after."""
        for node in body:
            if not self._may_tell(node):
                continue
            here = replace(around, place=self._unit.place(node.lineno))
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.steps += _uses(node, replace(here, site=id(node)))
            elif isinstance(node, ast.Try | ast.TryStar):
                self._try(node, here)
            elif isinstance(node, ast.If):
                self._if(node, here)
            elif isinstance(node, ast.With) and (names := suppressed_by(node)):
                attempt = TryBlock(here.place, ((names, True),))
                self._block(node.body, replace(here, inside=(attempt, *here.inside)))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._block(node.body, replace(here, inside=(), deferred=True))
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                self._expression(node, here)
            else:
                self._block(
                    [part for child in ast.iter_child_nodes(node) for part in _statements(child)], here
                )

    def _may_tell(self, node: ast.stmt) -> bool:
        """Most statements have nothing to do with imports, and reading them would take most of the time."""
        if node.end_col_offset is None:
            # Python 3.7 does not say where a statement ends.
            return True
        last = node.end_lineno or node.lineno
        return bisect_left(self._telling, node.lineno) < bisect_right(self._telling, last)

    def _try(self, node: ast.Try | ast.TryStar, here: ImportUse) -> None:
        handlers = tuple((caught_by(handler), goes_on(handler)) for handler in node.handlers)
        attempt = TryBlock(here.place, handlers)
        self._block(node.body, replace(here, inside=(attempt, *here.inside)))
        for handler in node.handlers:
            if tries_an_import(node) and caught_by(handler) & {*PROBING, "Exception", "BaseException"}:
                self._block(handler.body, replace(here, after=(*here.after, (attempt.place, True))))
            else:
                self._block(handler.body, here)
        self._block(node.orelse, replace(here, after=(*here.after, (attempt.place, False))))
        self._block(node.finalbody, here)

    def _if(self, node: ast.If, here: ImportUse) -> None:
        """Read the branches that any side can take. Which of those a side does take is for names/ to say."""
        test = node.test
        if_true = node.body
        if_false = node.orelse
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test = test.operand
            if_true, if_false = if_false, if_true
        pythons = holds_on(test)
        if pythons is None:
            self._block([*node.body, *node.orelse], here)
            return
        if pythons:
            self._block(if_true, here)
        if pythons != EVERY_PYTHON:
            self._block(if_false, here)

    def _expression(self, node: ast.Assign | ast.AnnAssign | ast.Expr | ast.Return, here: ImportUse) -> None:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        match target, node.value:
            case ast.Subscript(mapping, ast.Constant(str(name))), ast.Constant(str(value)):
                if _is_environ(mapping):
                    self.steps.append(SetVariable(name, value))
            case _, ast.Call(
                ast.Attribute(mapping, "setdefault"), [ast.Constant(str(name)), ast.Constant(str(value))]
            ):
                if _is_environ(mapping):
                    self.steps.append(SetVariable(name, value))
            case _, ast.Call(ast.Name(function) | ast.Attribute(attr=function), [ast.Constant(str(module))]):
                if function in IMPORTERS and all(part.isidentifier() for part in module.split(".")):
                    self.steps.append(replace(here, imported=Import(module), site=id(node.value)))


def _uses(node: ast.Import | ast.ImportFrom, here: ImportUse) -> list[ImportUse]:
    if isinstance(node, ast.Import):
        return [replace(here, imported=Import(alias.name)) for alias in node.names]
    names = [None, *(alias.name for alias in node.names if alias.name != "*")]
    return [replace(here, imported=Import(node.module or "", name), level=node.level) for name in names]


def _statements(node: ast.AST) -> list[ast.stmt]:
    return [node] if isinstance(node, ast.stmt) else node.body if isinstance(node, ast.match_case) else []


def _is_environ(node: ast.expr) -> bool:
    return code_of(node) in ("os.environ", "environ")

"""The imports of one file in its order, each with what guards it. Pure."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.core.markers import EVERY_PYTHON, Pythons
from harness.probes.imports.guards import (
    caught_by,
    goes_on,
    holds_on,
    is_about_versions,
    suppressed_by,
    tries_an_import,
)
from harness.probes.source.reading import Unit

# Around code with no import, these are caught to tell versions apart.
_PROBING = {"AttributeError", "NameError", "ImportError", "ModuleNotFoundError"}

_TELLING = re.compile(r"import|environ|ersion|VERSION|hasattr|find_spec")
_IMPORTERS = re.compile(r"\b(import_module|__import__)$")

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
class Use:
    """It is `inside` these attempts, the innermost first. It is reached only `after` those that it names
    failed (True) or did not (False). One that is `deferred` is in a function. `level` counts leading dots.
    """

    imported: Import
    place: str
    inside: tuple[TryBlock, ...] = ()
    after: tuple[tuple[str, bool], ...] = ()
    deferred: bool = False
    level: int = 0
    pythons: Pythons = EVERY_PYTHON
    # It is under a test of versions that cannot be answered here.
    uncertain: bool = False


@dataclass(frozen=True)
class Setting:
    """`os.environ[name] = value`, which may decide what a later import does."""

    name: str
    value: str


Step = Use | Setting


def steps_of(units: Sequence[Unit]) -> list[Step]:
    """Of a script, or of a notebook's cells."""
    reader = _Reader()
    return [step for unit in units for step in reader.steps(unit)]


class _Reader:
    def __init__(self) -> None:
        # Names that hold a version or a test of one, and flags that say whether an attempt succeeded.
        self._versions, self._flags, self._imported = set[str](), dict[str, str](), set[str]()

    def steps(self, unit: Unit) -> list[Step]:
        self._unit = unit
        self._telling = [at for at, line in enumerate(unit.text.split("\n"), 1) if _TELLING.search(line)]
        try:
            return list(self._block(unit.parsed.tree.body, Use(Import(""), "")))
        except RecursionError:
            found = (
                one for one in ast.walk(unit.parsed.tree) if isinstance(one, ast.Import | ast.ImportFrom)
            )
            return list(self._block(list(found), Use(Import(""), "")))

    def _block(self, body: Sequence[ast.stmt], around: Use) -> Iterator[Step]:
        """`around` has the guards of the block."""
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not self._may_tell(node):
                continue
            here = replace(around, place=self._unit.place(node.lineno))
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._imported |= {(one.asname or one.name).split(".")[0] for one in node.names}
                yield from _uses(node, here)
            elif isinstance(node, ast.Try | ast.TryStar):
                yield from self._try(node, here)
            elif isinstance(node, ast.If):
                yield from self._if(node, here)
            elif isinstance(node, ast.With) and (names := suppressed_by(node)):
                attempt = TryBlock(here.place, ((names, True),))
                yield from self._block(node.body, replace(here, inside=(attempt, *here.inside)))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from self._block(node.body, replace(here, inside=(), deferred=True))
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                yield from self._expression(node, here)
            else:
                parts = [part for one in ast.iter_child_nodes(node) for part in _statements(one)]
                yield from self._block(parts, here)

    def _may_tell(self, node: ast.stmt) -> bool:
        """Most functions have nothing to do with imports, and reading them would take most of the time."""
        return bisect_left(self._telling, node.lineno) < bisect_right(
            self._telling, node.end_lineno or node.lineno
        )

    def _try(self, node: ast.Try | ast.TryStar, here: Use) -> Iterator[Step]:
        attempt = TryBlock(here.place, tuple((caught_by(one), goes_on(one)) for one in node.handlers))
        yield from self._block(node.body, replace(here, inside=(attempt, *here.inside)))
        for handler in node.handlers:
            caught = caught_by(handler)
            if tries_an_import(node) and caught & {*_PROBING, "Exception", "BaseException"}:
                yield from self._block(
                    handler.body, replace(here, after=(*here.after, (attempt.place, True)))
                )
            else:
                yield from self._block(
                    handler.body, replace(here, uncertain=here.uncertain or bool(caught & _PROBING))
                )
            for one in handler.body:
                if isinstance(one, ast.Assign) and getattr(one.value, "value", True) in (False, None):
                    self._flags |= dict.fromkeys(map(ast.unparse, one.targets), attempt.place)
        yield from self._block(node.orelse, replace(here, after=(*here.after, (attempt.place, False))))
        yield from self._block(node.finalbody, here)

    def _if(self, node: ast.If, here: Use) -> Iterator[Step]:
        test, branches = node.test, [node.body, node.orelse]
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, branches = test.operand, branches[::-1]
        flag, _, comparison = ast.unparse(test).partition(" ")
        if (pythons := holds_on(test)) is not None:
            for branch, where in zip(branches, (here.pythons & pythons, here.pythons - pythons), strict=True):
                yield from self._block(branch if where else [], replace(here, pythons=where))
        elif flag in self._flags and comparison in ("", "is None", "is not None"):
            for failed, branch in enumerate(branches[::-1] if comparison == "is None" else branches):
                after = (*here.after, (self._flags[flag], bool(failed)))
                yield from self._block(branch, replace(here, after=after))
        else:
            uncertain = here.uncertain or is_about_versions(test, self._imported, self._versions)
            yield from self._block([*node.body, *node.orelse], replace(here, uncertain=uncertain))

    def _expression(
        self, node: ast.Assign | ast.AnnAssign | ast.Expr | ast.Return, here: Use
    ) -> Iterator[Step]:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        match target, node.value:
            case ast.Subscript(mapping, ast.Constant(str(name))), ast.Constant(str(value)):
                yield from [Setting(name, value)] * _is_environ(mapping)
            case _, ast.Call(
                ast.Attribute(mapping, "setdefault"), [ast.Constant(str(name)), ast.Constant(str(value))]
            ):
                yield from [Setting(name, value)] * _is_environ(mapping)
            case _, ast.Call(function, [ast.Constant(str(module))]) if _IMPORTERS.search(
                ast.unparse(function)
            ):
                if all(part.isidentifier() for part in module.split(".")):
                    yield replace(here, imported=Import(module))
            case ast.expr(), ast.Compare() | ast.BoolOp() | ast.Attribute() | ast.Call() | ast.Subscript():
                if is_about_versions(node.value, self._imported, self._versions):
                    self._versions.update(re.findall(r"[\w.]+", ast.unparse(target)))


def _uses(node: ast.Import | ast.ImportFrom, here: Use) -> list[Use]:
    if isinstance(node, ast.Import):
        return [replace(here, imported=Import(alias.name)) for alias in node.names]
    names = [None, *(alias.name for alias in node.names if alias.name != "*")]
    return [replace(here, imported=Import(node.module or "", name), level=node.level) for name in names]


def _statements(node: ast.AST) -> list[ast.stmt]:
    return [node] if isinstance(node, ast.stmt) else node.body if isinstance(node, ast.match_case) else []


def _is_environ(node: ast.expr) -> bool:
    return ast.unparse(node) in ("os.environ", "environ")

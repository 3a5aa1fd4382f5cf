"""The imports of one file in its order, each with what guards it. Pure."""

import ast
import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.gate.source import Unit

_VERSION = re.compile(
    r"\bsys\.(?:version|hexversion)|\b_*version_(?:info|tuple)\b|__version__|\.VERSION\b|\bversion\.version\b"
    r"|\b\w*[vV]ersion(?:_tuple)?\(|\bversion\.parse\(|\b(?:six\.)?PY[23]\d*\b|\b(?:hasattr|find_spec)\("
)
# A constant of another file, such as TF_VERSION.
_VERSION_CONSTANT = re.compile(r"(?:^|_)(?:VERSION|version)(?:_|$)|^(?:HAS|HAVE|IS)_|_AVAILABLE$")
_SAME_ON_BOTH_SIDES = {
    "sys.platform": sys.platform,
    "os.name": os.name,
    "platform.system()": platform.system(),
    "TYPE_CHECKING": False,
    "typing.TYPE_CHECKING": False,
    "t.TYPE_CHECKING": False,
}
_EXITS = re.compile(r"(?:^|\.)(?:_?exit|quit|abort|fail)$|parser\.error$")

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
class Attempt:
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
    inside: tuple[Attempt, ...] = ()
    after: tuple[tuple[str, bool], ...] = ()
    deferred: bool = False
    level: int = 0


@dataclass(frozen=True)
class Setting:
    """`os.environ[name] = value`, which may decide what a later import does."""

    name: str
    value: str


Step = Use | Setting


def steps_of(units: Sequence[Unit]) -> list[Step]:
    """Of a script, or of a notebook's cells. Those under a test of versions are left out."""
    reader = _Reader()
    return [step for unit in units for step in reader.steps(unit)]


class _Reader:
    def __init__(self) -> None:
        # Names that hold a version or a test of one, and flags that say whether an attempt succeeded.
        self._versions, self._flags, self._imported = set[str](), dict[str, str](), set[str]()

    def steps(self, unit: Unit) -> list[Step]:
        self._unit = unit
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
            here = replace(around, place=self._unit.place(node.lineno))
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._imported |= {(one.asname or one.name).split(".")[0] for one in node.names}
                yield from _uses(node, here)
            elif isinstance(node, ast.Try | ast.TryStar):
                yield from self._try(node, here)
            elif isinstance(node, ast.If):
                yield from self._if(node, here)
            elif isinstance(node, ast.With) and (names := _suppressed(node)):
                attempt = Attempt(here.place, ((names, True),))
                yield from self._block(node.body, replace(here, inside=(attempt, *here.inside)))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from self._block(node.body, replace(here, inside=(), deferred=True))
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                yield from self._expression(node, here)
            else:
                parts = [part for one in ast.iter_child_nodes(node) for part in _statements(one)]
                yield from self._block(parts, here)

    def _try(self, node: ast.Try | ast.TryStar, here: Use) -> Iterator[Step]:
        attempt = Attempt(here.place, tuple((_caught(one), _goes_on(one)) for one in node.handlers))
        yield from self._block(node.body, replace(here, inside=(attempt, *here.inside)))
        for handler in node.handlers:
            yield from self._block(handler.body, replace(here, after=(*here.after, (attempt.place, True))))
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
        if (known := _value(test)) is not None:
            yield from self._block(branches[not known], here)
        elif flag in self._flags and comparison in ("", "is None", "is not None"):
            for failed, branch in enumerate(branches[::-1] if comparison == "is None" else branches):
                after = (*here.after, (self._flags[flag], bool(failed)))
                yield from self._block(branch, replace(here, after=after))
        elif not self._tests_a_version(test):
            yield from self._block([*node.body, *node.orelse], here)

    def _tests_a_version(self, test: ast.expr) -> bool:
        """Not `args.version` or `conversion`, which say nothing of what is installed."""
        if _VERSION.search(text := ast.unparse(test)):
            return True
        dotted = [name.split(".") for name in re.findall(r"[A-Za-z_][\w.]*", text)]
        return any(
            ".".join(parts) in self._versions
            or (parts[0] in self._imported and _VERSION_CONSTANT.search(parts[-1]))
            for parts in dotted
        )

    def _expression(
        self, node: ast.Assign | ast.AnnAssign | ast.Expr | ast.Return, here: Use
    ) -> Iterator[Step]:
        targets = (
            node.targets
            if isinstance(node, ast.Assign)
            else [node.target]
            if isinstance(node, ast.AnnAssign)
            else []
        )
        match targets, node.value:
            case [ast.Subscript(mapping, ast.Constant(str(name)))], ast.Constant(str(value)):
                yield from [Setting(name, value)] * _is_environ(mapping)
            case _, ast.Call(
                ast.Attribute(mapping, "setdefault"), [ast.Constant(str(name)), ast.Constant(str(value))]
            ):
                yield from [Setting(name, value)] * _is_environ(mapping)
            case _, ast.Call(
                ast.Attribute(_, "import_module") | ast.Name("import_module" | "__import__"),
                [ast.Constant(str(module))],
            ):
                if all(part.isidentifier() for part in module.split(".")):
                    yield replace(here, imported=Import(module))
            case [
                _,
                *_,
            ], ast.Compare() | ast.BoolOp() | ast.Attribute() | ast.Call() | ast.Subscript() as value:
                if self._tests_a_version(value):
                    self._versions |= {
                        name for one in targets for name in re.findall(r"[\w.]+", ast.unparse(one))
                    }


def _uses(node: ast.Import | ast.ImportFrom, here: Use) -> list[Use]:
    if isinstance(node, ast.Import):
        return [replace(here, imported=Import(alias.name)) for alias in node.names]
    names = [None, *(alias.name for alias in node.names if alias.name != "*")]
    return [replace(here, imported=Import(node.module or "", name), level=node.level) for name in names]


def _statements(node: ast.AST) -> list[ast.stmt]:
    return [node] if isinstance(node, ast.stmt) else node.body if isinstance(node, ast.match_case) else []


def _is_environ(node: ast.expr) -> bool:
    return ast.unparse(node) in ("os.environ", "environ")


def _value(test: ast.expr) -> bool | None:
    """Of a test of this system, or of a constant."""
    match test:
        case ast.Constant(int(value)):
            return bool(value)
        case ast.Call(ast.Attribute(subject, "startswith"), [ast.Constant(str(start))]):
            known = _SAME_ON_BOTH_SIDES.get(ast.unparse(subject))
            return known.startswith(start) if isinstance(known, str) else None
        case ast.Compare(subject, [ast.Eq() | ast.NotEq() as operator], [ast.Constant(other)]):
            known = _SAME_ON_BOTH_SIDES.get(ast.unparse(subject))
            return None if known is None else (known == other) == isinstance(operator, ast.Eq)
    return False if _SAME_ON_BOTH_SIDES.get(ast.unparse(test)) is False else None


def _caught(handler: ast.ExceptHandler) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", ast.unparse(handler.type)) if handler.type else ["BaseException"])


def _goes_on(handler: ast.ExceptHandler) -> bool:
    """A function that it defines may raise later, and skipping a test is going on."""
    waiting: list[ast.AST] = list(handler.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Raise) and "Skip" not in ast.unparse(node):
            return False
        if isinstance(node, ast.Call) and _EXITS.search(ast.unparse(node.func)):
            return False
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return True


def _suppressed(node: ast.With) -> frozenset[str]:
    calls = [item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call)]
    expecting = [call for call in calls if re.search(r"(suppress|[rR]aises\w*)$", ast.unparse(call.func))]
    return frozenset(
        name for call in expecting for one in call.args for name in re.findall(r"\w+", ast.unparse(one))
    )

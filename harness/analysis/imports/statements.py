"""Lists the imports of one file in their order, each with the `try` blocks around it and before it."""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.analysis.guards import TryBlock, blocks_of
from harness.analysis.source.parsing import code_of
from harness.analysis.source.reading import Unit
from harness.analysis.source.shelving import is_shelved
from harness.core.location import Location
from harness.system.deep_stack import on_a_deep_stack

# The functions that import the module whose name they are given.
IMPORTERS = ("import_module", "__import__")


@dataclass(frozen=True)
class Import:
    """A module, or the `name` that `from module import name` takes from it."""

    module: str
    name: str | None = None

    def __str__(self) -> str:
        if self.name:
            return f"{self.module}.{self.name}"
        return self.module

    @property
    def package(self) -> str:
        return self.module.split(".")[0]


@dataclass(frozen=True)
class ImportUse:
    """An import at one place in the team's code."""

    imported: Import
    # The blocks whose handlers are around it, the innermost first.
    inside: tuple[TryBlock, ...] = ()
    # It is reached only after the blocks with these keys failed (True) or did not fail (False).
    after: tuple[tuple[str, bool], ...] = ()
    # Whether it is in a function, and so runs only when that is called.
    deferred: bool = False
    # The number of dots that a relative import starts with.
    level: int = 0
    # The identity of its node, by which names/ knows the checks that it is behind.
    site: int = field(default=0, compare=False)
    # None for an import that the gate adds, and that no line of the team's has.
    location: Location | None = None

    @cached_property
    def effect(self) -> str:
        """Return what it does in a program, wherever it stands, as a text that is quick to look up."""
        return repr((self.imported, self.inside, self.after, self.level))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # In a large repository, one import is a step of a thousand programs, and those are keys.
        return hash((self.effect, self.location))


@dataclass(frozen=True)
class SetVariable:
    """An assignment `os.environ[name] = value`, which may decide what a later import does."""

    name: str
    value: str


Step = ImportUse | SetVariable


def import_steps_of(units: Sequence[Unit]) -> list[Step]:
    """Return the imports and the variables that are set in a script, or in a notebook's cells."""

    def read() -> list[Step]:
        return [step for unit in units for step in _ImportReader(unit).steps]

    try:
        return read()
    except RecursionError:
        return on_a_deep_stack(read)


@dataclass(frozen=True)
class _Surroundings:
    """What guards a block. The fields are those of `ImportUse`."""

    inside: tuple[TryBlock, ...] = ()
    after: tuple[tuple[str, bool], ...] = ()
    deferred: bool = False


class _ImportReader:
    """Reads the branches that any side can take. Which of those a side does take is for names/ to say."""

    def __init__(self, unit: Unit) -> None:
        self.steps: list[Step] = []
        self._unit = unit
        lines = enumerate(unit.text.split("\n"), 1)
        self._candidate_lines = [number for number, line in lines if "import" in line or "environ" in line]
        self._read_block(unit.parsed.tree.body, _Surroundings())

    def _read_block(self, body: Sequence[ast.stmt], around: _Surroundings) -> None:
        for node in filter(self._may_hold_a_step, body):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._read_import(node, around)
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                self._read_simple_statement(node, around)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                if not is_shelved(node):
                    self._read_block(node.body, _Surroundings(after=around.after, deferred=True))
            else:
                self._read_compound_statement(node, around)

    def _may_hold_a_step(self, node: ast.stmt) -> bool:
        """Return False for most statements, since reading them all would take most of the time."""
        if node.end_col_offset is None:
            # Python 3.7 does not say where a statement ends.
            return True
        last_line = node.end_lineno or node.lineno
        candidates = self._candidate_lines
        return bisect_left(candidates, node.lineno) < bisect_right(candidates, last_line)

    def _read_compound_statement(self, node: ast.stmt, around: _Surroundings) -> None:
        for block in blocks_of(node, self._unit):
            within = around
            if block.inside:
                within = replace(within, inside=(block.inside, *around.inside))
            if block.after:
                within = replace(within, after=(*around.after, block.after))
            self._read_block(block.body, within)

    def _read_import(self, node: ast.Import | ast.ImportFrom, around: _Surroundings) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                self._add(Import(alias.name), node, alias, around)
            return
        module = node.module or ""
        self._add(Import(module), node, node, around)
        for alias in node.names:
            if alias.name != "*":
                self._add(Import(module, alias.name), node, alias, around)

    def _read_simple_statement(
        self, node: ast.Assign | ast.AnnAssign | ast.Expr | ast.Return, around: _Surroundings
    ) -> None:
        target = getattr(node, "target", None)
        if isinstance(node, ast.Assign):
            target = node.targets[0]
        match target, node.value:
            case ast.Subscript(mapping, ast.Constant(str(name))), ast.Constant(str(value)):
                if _is_environ(mapping):
                    self.steps.append(SetVariable(name, value))
            case _, ast.Call(
                ast.Attribute(mapping, "setdefault"), [ast.Constant(str(name)), ast.Constant(str(value))]
            ):
                if _is_environ(mapping):
                    self.steps.append(SetVariable(name, value))
            case _, ast.Call(
                ast.Name(function) | ast.Attribute(attr=function), [ast.Constant(str(module))]
            ) as call:
                if function in IMPORTERS and all(part.isidentifier() for part in module.split(".")):
                    self._add(Import(module), node, call, around)

    def _add(self, imported: Import, statement: ast.stmt, part: ast.AST, around: _Surroundings) -> None:
        """Add an import. Its span is `part`, unless that starts on a later line than the statement."""
        line = statement.lineno
        spanned: ast.AST = statement
        if hasattr(part, "col_offset") and getattr(part, "lineno", None) == line:
            spanned = part
        site = id(statement)
        if isinstance(part, ast.Call):
            site = id(part)
        use = ImportUse(
            imported,
            inside=around.inside,
            after=around.after,
            deferred=around.deferred,
            level=getattr(statement, "level", 0),
            site=site,
            location=self._unit.span(spanned, line),
        )
        self.steps.append(use)


def _is_environ(node: ast.expr) -> bool:
    return code_of(node) in ("os.environ", "environ")

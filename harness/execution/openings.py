"""Reading which imports a script makes before it does anything else."""

import ast
import sys
from collections.abc import Collection, Iterator, Sequence

from packaging.utils import canonicalize_name

from harness.backends.base import Opening

# Scripts that differ only in these may share an interpreter. Any other module keeps its place in the order.
PLAIN_MODULES = {
    *("__future__", "base64", "collections", "contextlib", "copy", "dataclasses", "functools"),
    *("importlib", "inspect", "io", "itertools", "json", "math", "os", "pathlib", "pickle", "re", "shutil"),
    *("subprocess", "sys", "tempfile", "textwrap", "typing", "warnings", "zipfile", "zlib"),
}
# A fork starts with other timings, size and garbage than a new interpreter has after the same imports.
MEASURING_MODULES = {"gc", "time", "timeit", "resource", "tracemalloc", "psutil"}


def read_opening(script: bytes, packages: Collection[str]) -> Opening | None:
    """Return the imports with which a script opens, or None if it should get a new interpreter.

    Where the script asks `find_spec`, the environment's `packages` suggest the answer. The warm interpreter
    checks that before it imports anything.
    """
    try:
        tree = ast.parse(script)
    except (SyntaxError, ValueError, RecursionError):
        return None
    if b"/proc/" in script or not MEASURING_MODULES.isdisjoint(_imported_packages(tree)):
        return None
    reader = _OpeningReader(packages)
    has_docstring = ast.get_docstring(tree) is not None
    reader.read(tree.body[1:] if has_docstring else tree.body)
    opening = Opening(tuple(reader.imports), frozenset(reader.answers.items()))
    if all(_package_of(module) in sys.stdlib_module_names for module in opening.modules):
        return None
    return opening


class _OpeningReader:
    """Follows a script's statements for as long as they only import, or ask what could be imported."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages
        self._has_find_spec = False
        self.imports: list[tuple[str, tuple[str, ...]]] = []
        self.answers: dict[str, bool] = {}

    def read(self, statements: Sequence[ast.stmt]) -> bool:
        """Note the statements' imports, and return whether the opening goes on after them."""
        return all(map(self._read_statement, statements))

    def _read_statement(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Import(names=aliases):
                for alias in aliases:
                    self._note_import(alias.name, ())
            case ast.ImportFrom(module=str(module), names=aliases, level=0):
                self._note_import(module, tuple(alias.name for alias in aliases))
            case ast.If(test=test):
                holds = self._evaluate(test)
                if holds is None:
                    return False
                return self.read(statement.body if holds else statement.orelse)
            case _:
                return False
        for alias in aliases:
            if (alias.asname or alias.name) in ("find_spec", "*"):
                is_from_importlib = getattr(statement, "module", None) == "importlib.util"
                self._has_find_spec = is_from_importlib and alias.name == "find_spec"
        return True

    def _note_import(self, module: str, names: tuple[str, ...]) -> None:
        if _package_of(module) not in PLAIN_MODULES:
            self.imports.append((module, names))

    def _evaluate(self, test: ast.expr) -> bool | None:
        """Return the value of a test such as `not find_spec("jax")`, or None for any other test."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                holds = self._evaluate(operand)
                return None if holds is None else not holds
            case ast.Call(func=ast.Name(id="find_spec"), args=[ast.Constant(value=str(name))], keywords=[]):
                # For a dotted name, it imports the parent.
                if self._has_find_spec and name.isidentifier():
                    self.answers[name] = canonicalize_name(name) in self._packages
                    return self.answers[name]
        return None


def _imported_packages(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (_package_of(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield _package_of(node.module)


def _package_of(module: str) -> str:
    return module.partition(".")[0]

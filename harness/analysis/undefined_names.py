"""Finds the names that a file reads, and that nothing in it defines or imports."""

import ast
import builtins
import re
import symtable
import warnings
from collections.abc import Iterator, Sequence

from harness.analysis.source.reading import Unit
from harness.core.location import Location

# Code with one of these may have names that none of its statements shows.
MAKES_UP_NAMES = re.compile(
    r"import\s*\*|\b(globals|locals|vars)\(\s*\)|\bexec\b|sys\.modules|\bbuiltins\b|__builtins__"
    r"|^\s*%(?!%?time|matplotlib|pip|load_ext|autoreload|config|env|cd)[%a-z]",
    re.MULTILINE,
)
# Such as `__file__`, gettext's `_`, and the results that IPython keeps.
_GIVEN_BY_PYTHON = re.compile(r"__\w*|_i*\d*")
_ALWAYS_THERE = frozenset(
    [
        *dir(builtins),
        # Other systems and Pythons have these, and code that reads them asks first where it is.
        *("WindowsError", "PythonFinalizationError", "unicode", "basestring", "long", "xrange", "raw_input"),
        # IPython has these.
        *("display", "get_ipython", "In", "Out"),
    ]
)


def undefined_names(units: Sequence[Unit]) -> dict[str, Location]:
    """Return where a script or a notebook first reads each such name. If it cannot be sure, it has none."""
    if any(
        unit.is_abridged or "NameError" in unit.text or MAKES_UP_NAMES.search(unit.text) for unit in units
    ):
        return {}
    try:
        scopes = [(unit, scope) for unit in units for scope in _scopes_of(unit)]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    defined = set(_ALWAYS_THERE)
    for _, scope in scopes:
        for symbol in scope.get_symbols():
            is_of_the_module = scope.get_type() == "module" or symbol.is_declared_global()
            if is_of_the_module and (symbol.is_assigned() or symbol.is_imported()):
                defined.add(symbol.get_name())

    locations: dict[str, Location] = {}
    for unit, scope in scopes:
        for symbol in scope.get_symbols():
            name = symbol.get_name()
            if name in defined or name in locations or _GIVEN_BY_PYTHON.fullmatch(name):
                continue
            is_read_from_the_module = (
                symbol.is_referenced() and symbol.is_global() and not symbol.is_assigned()
            )
            if is_read_from_the_module and (location := _first_reading(unit, name, scope.get_lineno())):
                locations[name] = location
    return locations


def _scopes_of(unit: Unit) -> Iterator[symtable.SymbolTable]:
    code = unit.code if isinstance(unit.code, str) else unit.text
    with warnings.catch_warnings(action="ignore"):
        waiting = [symtable.symtable(code, str(unit.path), "exec")]
    while waiting:
        scope = waiting.pop(0)
        waiting += scope.get_children()
        yield scope


def _first_reading(unit: Unit, name: str, from_line: int) -> Location | None:
    """Return where the name is first read. The annotation of a variable may never be evaluated."""
    nodes = list(ast.walk(unit.parsed.tree))
    annotations = [node.annotation for node in nodes if isinstance(node, ast.AnnAssign)]
    unevaluated = {part for annotation in annotations for part in ast.walk(annotation)}
    readings = [
        node
        for node in nodes
        if isinstance(node, ast.Name)
        and node.id == name
        and node.lineno >= from_line
        and node not in unevaluated
    ]
    first = min(readings, key=lambda node: (node.lineno, node.col_offset), default=None)
    return unit.span(first, first.lineno) if first else None

"""Which of the user's environment variables a test reads, and the gate did not pass on."""

import ast
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from harness.analysis.source.reading import Source, Unit

_READ = re.compile(
    r"""(?:environ\s*(?:\[|\.get\()|getenv\()\s*["'](\w+)|["'](\w+)["'] (?:not )?in os\.environ"""
)
# In a message, but not as a key where the whole environment is printed.
_NAMED = re.compile(r"\b[A-Z][A-Z\d_]{2,}\b(?!': )")
# Every shell has such, and no test lacks them.
_AMBIENT = re.compile(
    r"PATH|HOME\w*|TMPDIR|(OLD)?PWD|LANG\w*|LC_\w+|TZ|VIRTUAL_ENV|(COLOR)?TERM\w*|SHELL|SHLVL|DISPLAY|COLUMNS|LINES"
    r"|(NO|FORCE)_COLOR|EDITOR|PAGER|HOSTNAME|GITHUB_ACTIONS|LD_LIBRARY_PATH|(XDG|PYTEST|PIP|UV|CONDA)_\w+|PYTHON\w*"
)


class WithheldVariables:
    """Finds the variables of this process that the team's files name, and that a job did not get."""

    def __init__(self, source: Source) -> None:
        self._scripts = {unit.path: unit for unit in source.units if unit.cell is None}
        self._reads: dict[Path, list[tuple[str, range]]] = {}

    def withheld(
        self, passed: Collection[str], message: str, places: Iterable[tuple[Path, int | None]]
    ) -> list[str]:
        """Return those that the message names, or that are read at these places.

        A place without a line is its whole file. One with a line is the function or class around that.
        """
        names = set(_NAMED.findall(message))
        for path, line in places:
            if path in self._scripts and path not in self._reads:
                self._reads[path] = _variables_read(self._scripts[path])
            names |= {name for name, lines in self._reads.get(path, ()) if line is None or line in lines}
        not_passed = [name for name in names if name in os.environ and name not in passed]
        return sorted(name for name in not_passed if not _AMBIENT.fullmatch(name))


def _variables_read(unit: Unit) -> list[tuple[str, range]]:
    """Return each variable with the lines of the function or class or file that reads it."""
    scopes = []
    for node in ast.walk(unit.parsed.tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            scopes.append(range(first_line, (node.end_lineno or 0) + 1))
    whole_file = range(len(unit.text) + 1)
    reads = []
    for match in _READ.finditer(unit.text):
        line = unit.text.count("\n", 0, match.start()) + 1
        around = [scope for scope in scopes if line in scope]
        reads.append((match[1] or match[2], min(around, key=len, default=whole_file)))
    return reads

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
    def __init__(self, source: Source) -> None:
        self._units = {unit.path: unit for unit in source.units if unit.cell is None}
        self._reads: dict[Path, list[tuple[str, range]]] = {}

    def withheld(
        self, passed: Collection[str], said: str, places: Iterable[tuple[Path, int | None]]
    ) -> list[str]:
        """Those that it `said`, or that are read in these files: anywhere, or where it bears on that line."""
        names = set(_NAMED.findall(said))
        for path, line in places:
            if path in self._units and path not in self._reads:
                self._reads[path] = _reads(self._units[path])
            names |= {name for name, lines in self._reads.get(path, ()) if line is None or line in lines}
        return sorted(
            one for one in names if one in os.environ and one not in passed and not _AMBIENT.fullmatch(one)
        )


def _reads(unit: Unit) -> list[tuple[str, range]]:
    """Each with the lines of the function or class that reads it, or else of the whole file."""
    scopes = [
        range(min(one.lineno for one in (node, *node.decorator_list)), (node.end_lineno or 0) + 1)
        for node in ast.walk(unit.parsed.tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    found = []
    for read in _READ.finditer(unit.text):
        line = unit.text.count("\n", 0, read.start()) + 1
        around = [scope for scope in scopes if line in scope]
        found.append((read[1] or read[2], min(around, key=len, default=range(len(unit.text) + 1))))
    return found

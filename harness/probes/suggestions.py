"""The options that would run more of the team's code."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.analysis.imports.order import ImportGraph
from harness.comparison.comparison import Comparison
from harness.comparison.moved_calls import MovedCall
from harness.comparison.own_tests import TEST_FILE, own_tests

MOST_SUGGESTED = 5
_NO_PROGRAMS = ("setup.py", "conf.py", "conftest.py", "noxfile.py", "__init__.py", "versioneer.py")


def suggestions(comparison: Comparison, unrun: Sequence[MovedCall]) -> list[str]:
    """Return the options, first those of the programs that hold an `unrun` call."""
    source = comparison.code.source
    layout = comparison.workbench.layout(comparison.new)
    calling = {call.unit.path for call in unrun}
    programs = _programs(comparison.code.import_graph, unrun)
    if comparison.evidence.exercised.test_suite:
        tests = []
    else:
        tests = own_tests(source, layout)

    options = [("script", layout.from_here(path)) for path in programs if path in calling]
    options += [("tests", Path(path)) for path in tests[:MOST_SUGGESTED]]
    options += [("script", layout.from_here(path)) for path in programs if path not in calling]
    options += [("model", layout.from_here(path)) for path in source.models[:MOST_SUGGESTED]]
    settings = comparison.session.settings
    return [
        f"--{option} {shlex.quote(str(path))}"
        for option, path in options
        if str(path) not in getattr(settings, option)
    ]


def _programs(graph: ImportGraph, unrun: Sequence[MovedCall]) -> list[Path]:
    """Return a few scripts and a few notebooks: those with such a call first, and then the outermost."""
    calling = {call.unit.path for call in unrun}
    scripts = []
    notebooks = []
    for path in sorted(graph.files, key=lambda path: (path not in calling, len(path.parts), path)):
        if path.name in _NO_PROGRAMS or TEST_FILE.fullmatch(path.name):
            continue
        if path.suffix == ".ipynb":
            notebooks.append(path)
        elif _is_program(path, graph.files[path][0].text, unrun):
            scripts.append(path)
    return [*scripts[:MOST_SUGGESTED], *notebooks[:MOST_SUGGESTED]]


def _is_program(path: Path, text: str, calls: Sequence[MovedCall]) -> bool:
    """Return whether a file has a main guard, or is in no package and does something by itself."""
    if re.search(r"(?m)^if .*__name__.*__main__", text):
        return True
    if path.with_name("__init__.py").exists():
        return False
    if re.search(r"(?m)^(?:[\w.]+\(|for |with |while )", text):
        return True
    lines_with_calls = {call.line for call in calls if call.unit.path == path}
    if not lines_with_calls:
        return False
    lines = text.split("\n")
    return any(not line[:1].isspace() for number, line in enumerate(lines, 1) if number in lines_with_calls)

"""The options that would run more of the team's code."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.comparison.baseline import Baseline
from harness.comparison.moved_calls import MovedCall
from harness.core.errors import shown
from harness.probes.tests.finding import TEST_FILE, own_tests

MOST_SUGGESTED = 5
_NO_PROGRAMS = ("setup.py", "conf.py", "conftest.py", "noxfile.py", "__init__.py", "versioneer.py")


def suggestions(baseline: Baseline, unrun: Sequence[MovedCall], tests_ran: bool) -> list[str]:
    """Return the options, first those of the programs that hold an `unrun` call."""
    calling = {call.unit.path for call in unrun}
    files = sorted(baseline.import_graph.files, key=lambda path: (path not in calling, len(path.parts), path))
    others = [path for path in files if path.name not in _NO_PROGRAMS and not TEST_FILE.fullmatch(path.name)]
    scripts = [path for path in others if path.suffix != ".ipynb" and _is_program(baseline, path, unrun)]
    notebooks = [path for path in others if path.suffix == ".ipynb"]
    programs = [*scripts[:MOST_SUGGESTED], *notebooks[:MOST_SUGGESTED]]
    tests = [] if tests_ran else own_tests(baseline.source, baseline.session.workspaces.layout.home)
    options = [
        *(("script", shown(path)) for path in programs if path in calling),
        *(("tests", path) for path in tests[:MOST_SUGGESTED]),
        *(("script", shown(path)) for path in programs if path not in calling),
        *(("model", shown(path)) for path in baseline.source.models[:MOST_SUGGESTED]),
    ]
    settings = baseline.session.settings
    return [
        f"--{option} {shlex.quote(path)}" for option, path in options if path not in getattr(settings, option)
    ]


def _is_program(baseline: Baseline, path: Path, calls: Sequence[MovedCall]) -> bool:
    """Return whether a file has a main guard, or is in no package and does something by itself."""
    text = baseline.import_graph.files[path][0].text
    if re.search(r"(?m)^if .*__name__.*__main__", text):
        return True
    if path.with_name("__init__.py").exists():
        return False
    if re.search(r"(?m)^(?:[\w.]+\(|for |with |while )", text):
        return True
    own_lines = {call.line for call in calls if call.unit.path == path}
    lines = text.split("\n") if own_lines else []
    return any(not line[:1].isspace() for number, line in enumerate(lines, 1) if number in own_lines)

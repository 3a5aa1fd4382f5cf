"""Finding a repository's own test suite."""

import configparser
import contextlib
import re
import tomllib
from pathlib import Path

from harness.analysis.source.reading import Source
from harness.comparison.layout import Layout
from harness.depfiles.listing import table_at
from harness.sides.source_tree import SourceTree

TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
# `test_model.py` is as often a script that evaluates a model, which collecting it would run.
_DEFINES_A_TEST = re.compile(r"(?m)^\s*(?:async )?def test")
_INI_SECTIONS = {"pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}


def own_tests(source: Source, layout: Layout) -> list[str]:
    """Return the paths to give pytest: those that its settings name, or else where the tests are."""
    if not source.units:
        return []
    paths = []
    for pattern in _configured_patterns(layout.home, layout.tree):
        # A commit's tree may have a folder that the disk has lost.
        matches = {*layout.home.glob(pattern), layout.home / pattern}
        paths += sorted(path for path in matches if layout.tree.is_folder(path) or layout.tree.is_file(path))
    if not paths:
        for unit in source.units:
            if TEST_FILE.fullmatch(unit.path.name) and _DEFINES_A_TEST.search(unit.text):
                paths.append(_folder_of_tests(unit.path, layout.here))
    return list(dict.fromkeys(str(layout.from_here(path)) for path in paths))


def _configured_patterns(home: Path, tree: SourceTree) -> list[str]:
    """Return pytest's `testpaths`. pytest itself reports a file that cannot be read."""
    patterns: list[str] = []
    with contextlib.suppress(OSError, ValueError):
        table = table_at(
            tomllib.loads(tree.read(home / "pyproject.toml").decode("utf-8-sig")), "tool", "pytest"
        )
        paths = table.get("testpaths") or table_at(table, "ini_options").get("testpaths", [])
        patterns = paths.split() if isinstance(paths, str) else list(map(str, paths))
    for name, section in _INI_SECTIONS.items():
        settings = configparser.ConfigParser(interpolation=None)
        with contextlib.suppress(configparser.Error, OSError, ValueError):
            settings.read_string(tree.read(home / name).decode("utf-8-sig"))
            patterns = patterns or settings.get(section, "testpaths").split()
    return [pattern for pattern in patterns if Path(pattern).parts and not Path(pattern).is_absolute()]


def _folder_of_tests(file: Path, here: Path) -> Path:
    """Return the outermost folder of tests that holds the file, or else the file itself."""
    for folder in reversed(file.parents):
        if here in folder.parents and folder.name in ("test", "tests"):
            return folder
    return file

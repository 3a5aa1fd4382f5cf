"""Finding a repository's own test suite."""

import configparser
import contextlib
import re
import tomllib
from pathlib import Path

from harness.analysis.source.reading import Source
from harness.core.errors import shown
from harness.depfiles.listing import table_at

TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
# `test_model.py` is as often a script that evaluates a model, which collecting it would run.
_DEFINES_A_TEST = re.compile(r"(?m)^\s*(?:async )?def test")
_INI_SECTIONS = {"pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}


def own_tests(source: Source, home: Path) -> list[str]:
    """Return the paths to give pytest: those of the settings in `home`, or else where the tests are."""
    if not source.units:
        return []
    paths = [path for pattern in _configured_paths(home) for path in sorted(home.glob(pattern))]
    if not paths:
        paths = [
            _folder_of_tests(unit.path)
            for unit in source.units
            if TEST_FILE.fullmatch(unit.path.name) and _DEFINES_A_TEST.search(unit.text)
        ]
    return list(dict.fromkeys(map(shown, paths)))


def _configured_paths(home: Path) -> list[str]:
    """Return pytest's `testpaths`. pytest itself tells of a file that cannot be read."""
    found: list[str] = []
    with contextlib.suppress(OSError, ValueError):
        table = table_at(tomllib.loads((home / "pyproject.toml").read_text("utf-8-sig")), "tool", "pytest")
        paths = table.get("testpaths") or table_at(table, "ini_options").get("testpaths", [])
        found = paths.split() if isinstance(paths, str) else list(map(str, paths))
    for name, section in _INI_SECTIONS.items():
        settings = configparser.ConfigParser(interpolation=None)
        with contextlib.suppress(configparser.Error, ValueError):
            settings.read(home / name, "utf-8-sig")
            found = found or settings.get(section, "testpaths").split()
    return [pattern for pattern in found if Path(pattern).parts and not Path(pattern).is_absolute()]


def _folder_of_tests(path: Path) -> Path:
    inside = (folder for folder in reversed(path.parents) if Path.cwd() in folder.parents)
    return next((folder for folder in inside if folder.name in ("test", "tests")), path)

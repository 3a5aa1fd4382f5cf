"""What a team has in its environment without its dependency file saying so: pytest, and setuptools."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.errors import SetupError
from harness.core.model import Need
from harness.depfiles.reading import format_of
from harness.resolve.pinning import Pinner
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair
from harness.sides.side import with_added
from harness.sides.upgrading import resolve_upgrade

PYTEST_COMMAND = re.compile(r"""(?:^|[\s;&|('"]|bin/)py\.?test(?![\w/.-])""")
# What `python -m venv` puts into a new environment, up to Python 3.11.
_SEEDED_SETUPTOOLS = Need("setuptools", "<66")
_SEEDING_PYTHONS = ("3.7", "3.8", "3.9", "3.10", "3.11")
_SETTINGS_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
# Settings that an earlier pytest passes over without an error, each with the first version that reads it.
_FIRST_VERSION_BY_SETTING = {
    r"(?m)^\[tool\.pytest\]\s+(?:#.*\s+)*(?!ini_options)\w": "9",
    r"(?m)^pythonpath\s*=": "7",
}
_PYTEST_SECTION = re.compile(r"(?m)^\[(tool[.:])?pytest")
_MINVERSION_SETTING = re.compile(r"(?ms)pytest[.\w]*\](?:(?!^\[).)*?^minversion\s*=\s*\W?(\d+(?:\.\d+)*)")


def with_setuptools(pair: Pair, resolution: Resolution) -> Resolution:
    """Add the setuptools that a new virtual environment would have, where the team's tool keeps it.

    Code that imports pkg_resources works for pip's users. A lock installs just what it lists.
    """
    if format_of(pair.old.declared.listing).is_seeded and resolution.request.python.minor in _SEEDING_PYTHONS:
        with contextlib.suppress(SetupError):
            return with_added(pair.pinner, resolution, [_SEEDED_SETUPTOOLS], dates=[None])
    return resolution


def pytest_needed(tests: Sequence[str]) -> Need:
    """Return the requirement for a pytest that understands the settings which apply to these test paths.

    The paths are absolute.
    """
    for test in tests:
        path = Path(test.partition("::")[0])
        if settings_file := _find_pytest_settings(path):
            minimums = _minimum_versions(settings_file)
            return Need("pytest", ",".join(f">={version}" for version in minimums))
    return Need("pytest")


def _find_pytest_settings(path: Path) -> Path | None:
    """Return the file from which pytest would take its settings for a test path."""
    for folder in (path, *path.parents):
        for name in _SETTINGS_FILES:
            file = folder / name
            if file.is_file() and ("pytest" in name or _PYTEST_SECTION.search(_read_settings(file))):
                return file
    return None


def _minimum_versions(settings_file: Path) -> list[str]:
    """Return each version of pytest that something in the file needs at least."""
    text = _read_settings(settings_file)
    versions = [version for setting, version in _FIRST_VERSION_BY_SETTING.items() if re.search(setting, text)]
    if settings_file.name.endswith("pytest.toml"):
        versions.append("9")
    return versions + _MINVERSION_SETTING.findall(text)


def _read_settings(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")


def with_pytest(
    pinner: Pinner,
    base: Resolution,
    needs: Sequence[Need],
    pinned: Mapping[str, str],
    like: Mapping[str, str],
) -> Resolution:
    """Add pytest and its plugins to a side. `needs` has pytest first.

    They are today's releases, as with pip, unless the file pins them. `pinned` are the file's pins, and
    `like` the versions of the other side.
    """
    installed = base.versions.get("pytest")
    is_unfit = installed and not SpecifierSet(needs[0].specifier).contains(installed, prereleases=True)
    if is_unfit and "pytest" not in pinned:
        held = {name: version for name, version in base.versions.items() if name in pinned}
        roots = [replace(need, specifier="") for need in base.request.needs]
        base = resolve_upgrade(
            pinner, base, needs[:1], roots, bounds={}, python=base.request.python, date=None, held=held
        )
    bound = ",".join(need.specifier for need in needs if need.name == "pytest" and need.specifier)
    wanted = [Need("pytest", bound), *(need for need in needs if need.name != "pytest")]
    return with_added(pinner, base, wanted, like, dates=[None])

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
from harness.sides.upgrading import moved

PYTEST_COMMAND = re.compile(r"""(?:^|[\s;&|('"]|bin/)py\.?test(?![\w/.-])""")
# What `python -m venv` puts into a new environment, up to Python 3.11.
_SEEDED, _SEEDING_PYTHONS = Need("setuptools", "<66"), ("3.7", "3.8", "3.9", "3.10", "3.11")
_SETTINGS_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
# Settings that an earlier pytest passes over without an error.
_SINCE = {r"(?m)^\[tool\.pytest\]\s+(?:#.*\s+)*(?!ini_options)\w": "9", r"(?m)^pythonpath\s*=": "7"}


def with_setuptools(pair: Pair, resolution: Resolution) -> Resolution:
    """Code that imports pkg_resources works for pip's users. A lock installs just what it lists."""
    if format_of(pair.old.declared.listing).seeded and resolution.request.python.minor in _SEEDING_PYTHONS:
        with contextlib.suppress(SetupError):
            return with_added(pair.pinner, resolution, [_SEEDED], dates=[None])
    return resolution


def pytest_needed(tests: Sequence[str]) -> Need:
    """One that reads the settings that pytest would find for these paths."""
    for path in (Path(one.partition("::")[0]).absolute() for one in tests):
        for file in (folder / name for folder in (path, *path.parents) for name in _SETTINGS_FILES):
            text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
            if file.is_file() and ("pytest" in file.name or re.search(r"(?m)^\[(tool[.:])?pytest", text)):
                least = [version for pattern, version in _SINCE.items() if re.search(pattern, text)]
                least += ["9"] * file.name.endswith("pytest.toml")
                least += re.findall(
                    r"(?ms)pytest[.\w]*\](?:(?!^\[).)*?^minversion\s*=\s*\W?(\d+(?:\.\d+)*)", text
                )
                return Need("pytest", ",".join(f">={version}" for version in least))
    return Need("pytest")


def with_pytest(
    pinner: Pinner,
    base: Resolution,
    needs: Sequence[Need],
    pinned: Mapping[str, str],
    like: Mapping[str, str],
) -> Resolution:
    """`needs` are pytest and then its plugins. They are today's, as with pip, unless the file pins them."""
    has = base.versions.get("pytest")
    if has and "pytest" not in pinned and not SpecifierSet(needs[0].specifier).contains(has, True):
        held = {name: base.versions[name] for name in base.versions if name in pinned}
        roots = [replace(need, specifier="") for need in base.request.needs]
        base = moved(pinner, base, needs[:1], roots, {}, base.request.python, None, held)
    bound = ",".join(need.specifier for need in needs if need.name == "pytest" and need.specifier)
    wanted = [Need("pytest", bound), *(need for need in needs if need.name != "pytest")]
    return with_added(pinner, base, wanted, like, dates=[None])

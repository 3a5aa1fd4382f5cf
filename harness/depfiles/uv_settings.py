"""uv's settings and variables that bear on what a side holds.

The harness's own uv is given the project's settings and reads the machine's, so most apply by themselves.
This module takes care of those that it is kept from, and of those that the harness overrules.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.depfiles.listing import Listing, minor_of
from harness.depfiles.named_files import add_constraints, requirements_in
from harness.depfiles.origin import Origin
from harness.depfiles.setting import Reach, Setting, UnappliedSetting
from harness.resolve.access import uv_variable_name
from harness.resolve.pip_options import is_on
from harness.resolve.settings import Toml, machine_uv_tables, reads_project_settings

# Of the [pip] table, these say what one command is to read or write. The harness's commands have their own.
_OPTIONS_OF_ONE_COMMAND = (
    "all-extras",
    "extra",
    "group",
    "no-deps",
    "no-emit-package",
    "no-extra",
    "output-file",
    "prefix",
    "python",
    "python-platform",
    "python-version",
    "require-hashes",
    "system",
    "target",
)
# The harness overrules these settings, so its uv is not given them as the project wrote them.
_OVERRULED = ("exclude-newer", "no-sources", "no-sources-package")
# Each variable that names files of requirements, with the setting that lists such requirements.
_NAMED_LISTS = {
    "UV_OVERRIDE": "override-dependencies",
    "UV_EXCLUDE": "exclude-dependencies",
    "UV_BUILD_CONSTRAINT": "build-constraint-dependencies",
}


class _UvConfig:
    """uv's variables and tables, in the order in which uv looks a setting up."""

    def __init__(
        self, project_file: Path | None, project_table: Toml, here: Path, *, for_uv_pip: bool
    ) -> None:
        files: list[tuple[Path | None, Toml]] = list(machine_uv_tables(here).items())
        if reads_project_settings():
            files.insert(0, (project_file, dict(project_table)))
        self._tables: list[tuple[Path | None, Toml]] = []
        for file, table in files:
            if for_uv_pip:
                self._tables.append((file, table.get("pip", {})))
            self._tables.append((file, table))

    def find(self, key: str) -> Setting | None:
        if variable := _variable(uv_variable_name(key)):
            return variable
        for file, table in self._tables:
            if key in table:
                return Setting(key, table[key], file)
        return None


def add_uv_settings(
    listing: Listing, origin: Origin, here: Path, project_file: Path | None, *, is_complete: bool
) -> None:
    """Apply what uv would, or note it as unapplied.

    `listing.uv_settings` has the settings of the `project_file`.
    """
    for_uv_pip = listing.kind != "uv.lock"
    config = _UvConfig(project_file, listing.uv_settings, here, for_uv_pip=for_uv_pip)
    _drop_overruled_settings(listing, for_uv_pip=for_uv_pip)
    if cutoff := config.find("exclude-newer"):
        listing.uv_settings["exclude-newer"] = cutoff.value
    if prerelease := _variable("UV_PRERELEASE"):
        listing.uv_settings["pip"]["prerelease"] = prerelease.value
    resolution = config.find("resolution")
    if resolution and resolution.value != "highest":
        listing.unapplied.append(UnappliedSetting(resolution, Reach.OPEN))
    if not is_complete and _has_sources(listing):
        _note_if_on(listing, [config.find("no-sources"), config.find("no-sources-package")], Reach.ALL)
    if listing.by_uv:
        _add_project_variables(listing)
    if for_uv_pip and not is_complete:
        _add_named_files(listing, origin, here)
        _add_options_of_one_command(listing, config)


def _drop_overruled_settings(listing: Listing, *, for_uv_pip: bool) -> None:
    for key in _OVERRULED:
        listing.uv_settings.pop(key, None)
    if for_uv_pip:
        dropped = (*_OPTIONS_OF_ONE_COMMAND, *_OVERRULED)
        listing.uv_settings["pip"] = {
            key: value for key, value in listing.uv_settings.get("pip", {}).items() if key not in dropped
        }
    else:
        # Only `uv pip` reads these.
        listing.uv_settings["pip"] = {}
        listing.uv_settings.pop("torch-backend", None)


def _variable(name: str) -> Setting | None:
    return Setting(name, os.environ[name]) if os.environ.get(name) else None


def _has_sources(listing: Listing) -> bool:
    return len(set(listing.projects)) > 1 or any(entry.index or entry.url for entry in listing.entries)


def _note_if_on(listing: Listing, settings: Iterable[Setting | None], reach: Reach) -> None:
    for setting in settings:
        if setting and setting.value and str(setting.value).lower() not in ("0", "false", "no", "off"):
            listing.unapplied.append(UnappliedSetting(setting, reach))


def _add_project_variables(listing: Listing) -> None:
    """Apply the variables that `uv sync` reads, and the `uv pip` of the harness does not."""
    for key in ("no-binary", "no-build"):
        name = uv_variable_name(key)
        if is_on(os.environ.get(name)):
            listing.uv_settings[key] = True
        if packages := _variable(f"{name}_PACKAGE"):
            listing.uv_settings[f"{key}-package"] = packages.words()


def _add_named_files(listing: Listing, origin: Origin, here: Path) -> None:
    if constraints := _variable("UV_CONSTRAINT"):
        add_constraints(listing, constraints, origin, here)
    for name, key in _NAMED_LISTS.items():
        if setting := _variable(name):
            listing.uv_settings[key] = [
                *listing.uv_settings.get(key, []),
                *requirements_in(setting, listing, origin, here),
            ]


def _add_options_of_one_command(listing: Listing, config: _UvConfig) -> None:
    choosing_keys = ["group"]
    # A list of requirements has no extras.
    if listing.kind == "pyproject":
        choosing_keys += ["all-extras", "extra"]
    _note_if_on(listing, [config.find(key) for key in (*choosing_keys, "no-emit-package")], Reach.ALL)
    _note_if_on(listing, [config.find("no-deps")], Reach.UNLISTED)
    platform = config.find("python-platform")
    if platform and "linux" not in platform.value:
        listing.unapplied.append(UnappliedSetting(platform, Reach.OPEN))
    python = config.find("python-version")
    if python and python.file and not listing.python:
        listing.python = f"=={minor_of(str(python.value))}"

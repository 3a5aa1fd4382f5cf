"""uv's settings and variables that bear on what a side holds.

The harness's own uv is given the project's settings and reads the machine's, so most apply by themselves.
This module takes care of those that it is kept from, and of those that the harness overrules.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.depfiles.listing import Listing
from harness.depfiles.named_files import add_constraints, requirements_in
from harness.depfiles.origin import Origin
from harness.depfiles.setting import Reach, Setting, Unapplied
from harness.resolve.pip_options import is_on
from harness.resolve.settings import Toml, machine_uv_tables, reads_project_settings

# Of the [pip] table, these say what one command is to read or write. The harness's commands have their own.
_OF_ONE_COMMAND = (
    "all-extras extra group no-deps no-emit-package no-extra output-file prefix python python-platform "
    "python-version require-hashes system target"
)
_NAMED_LISTS = {
    "UV_OVERRIDE": "override-dependencies",
    "UV_EXCLUDE": "exclude-dependencies",
    "UV_BUILD_CONSTRAINT": "build-constraint-dependencies",
}


def add_uv_settings(listing: Listing, origin: Origin, project_file: Path | None, is_complete: bool) -> None:
    """Apply what uv would, or note it as unapplied. `listing.uv` has the settings of the `project_file`."""
    by_uv_pip = listing.kind != "uv.lock"
    tables: list[tuple[Path | None, Toml]] = list(machine_uv_tables().items())
    if reads_project_settings():
        tables.insert(0, (project_file, dict(listing.uv)))
    if by_uv_pip:
        tables = [(file, layer) for file, table in tables for layer in (table.get("pip", {}), table)]

    def find(key: str) -> Setting | None:
        in_files = (Setting(key, table[key], file) for file, table in tables if key in table)
        return _variable("UV_" + key.upper().replace("-", "_")) or next(in_files, None)

    kept = listing.uv.get("pip", {}) if by_uv_pip else {}
    dropped = [*_OF_ONE_COMMAND.split(), "exclude-newer", "no-sources", "no-sources-package"]
    listing.uv["pip"] = {key: value for key, value in kept.items() if key not in dropped}
    for key in ("exclude-newer", "no-sources", "no-sources-package"):
        listing.uv.pop(key, None)
    if cutoff := find("exclude-newer"):
        listing.uv["exclude-newer"] = cutoff.value
    if prerelease := _variable("UV_PRERELEASE"):
        listing.uv["pip"]["prerelease"] = prerelease.value
    if (resolution := find("resolution")) and resolution.value != "highest":
        listing.unapplied.append(Unapplied(resolution, Reach.OPEN))
    if not is_complete and _has_sources(listing):
        _note_if_on(listing, [find("no-sources"), find("no-sources-package")], Reach.ALL)
    if listing.by_uv:
        _add_project_variables(listing)
    if not by_uv_pip:
        listing.uv.pop("torch-backend", None)
    elif not is_complete:
        _add_named_files(listing, origin)
        _add_options_of_one_command(listing, {key: find(key) for key in _OF_ONE_COMMAND.split()})


def _variable(name: str) -> Setting | None:
    return Setting(name, os.environ[name]) if os.environ.get(name) else None


def _has_sources(listing: Listing) -> bool:
    return len(set(listing.projects)) > 1 or any(entry.index or entry.url for entry in listing.entries)


def _note_if_on(listing: Listing, settings: Iterable[Setting | None], reach: Reach) -> None:
    for setting in settings:
        if setting and setting.value and str(setting.value).lower() not in ("0", "false", "no", "off"):
            listing.unapplied.append(Unapplied(setting, reach))


def _add_project_variables(listing: Listing) -> None:
    """Apply the variables that `uv sync` reads, and the `uv pip` of the harness does not."""
    for key in ("no-binary", "no-build"):
        name = "UV_" + key.upper().replace("-", "_")
        if is_on(os.environ.get(name)):
            listing.uv[key] = True
        if packages := _variable(f"{name}_PACKAGE"):
            listing.uv[f"{key}-package"] = packages.words()


def _add_named_files(listing: Listing, origin: Origin) -> None:
    if constraints := _variable("UV_CONSTRAINT"):
        add_constraints(listing, constraints, origin)
    for name, key in _NAMED_LISTS.items():
        if setting := _variable(name):
            listing.uv[key] = [*listing.uv.get(key, []), *requirements_in(setting, listing, origin)]


def _add_options_of_one_command(listing: Listing, found: dict[str, Any]) -> None:
    # A list of requirements has no extras.
    choosing = ["group", "all-extras", "extra"] if listing.kind == "pyproject" else ["group"]
    _note_if_on(listing, [found[key] for key in (*choosing, "no-emit-package")], Reach.ALL)
    _note_if_on(listing, [found["no-deps"]], Reach.UNLISTED)
    if (platform := found["python-platform"]) and "linux" not in platform.value:
        listing.unapplied.append(Unapplied(platform, Reach.OPEN))
    if (python := found["python-version"]) and python.file and not listing.python:
        listing.python = "==" + ".".join(str(python.value).split(".")[:2])

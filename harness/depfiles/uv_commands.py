"""The commands with which uv makes an upgrade in a project."""

import os
import re
import shlex
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.core.markers import marker_holds
from harness.core.model import Need
from harness.core.paths import path_from
from harness.core.pythons import minors_within
from harness.depfiles.interface import Upgrade, command_in
from harness.depfiles.listing import Entry, UvFork, lenient_requirement
from harness.depfiles.pyproject import standard_requirements
from harness.resolve.uv_files import requirement_name
from harness.system.secrecy import redacted

# The words of one command.
_Words = list[str]


def uv_commands(upgrade: Upgrade, folder: Path) -> list[str]:
    """Return the commands that make the upgrade in the uv project in this folder."""
    lock = ["uv", "lock", *_project_option(folder, upgrade.here), *upgrade.python_option()]
    pinning, unpinning = _fork_commands(upgrade)
    commands = [*_requirement_commands(upgrade, folder), *pinning, [*lock, *_upgrade_options(upgrade)]]
    if unpinning:
        commands += [*unpinning, lock]
    lines = [shlex.join(command) for command in commands]
    if upgrade.listing.exported_by_uv:
        lines.append(_export_command(upgrade, folder))
    return lines


def _requirement_commands(upgrade: Upgrade, folder: Path) -> list[_Words]:
    """Return the `uv add` commands that change or add requirements, each in its own table."""
    commands = []
    listed_names = set()
    for project in dict.fromkeys([folder, *upgrade.listing.projects]):
        for text, table_options in standard_requirements(upgrade.pyproject(project), upgrade.listing):
            requirement = lenient_requirement(text)
            listed_names.add(canonicalize_name(requirement.name))
            if need := _replacement(requirement, upgrade):
                commands.append(
                    [
                        "uv",
                        "add",
                        *_project_option(project, upgrade.here),
                        "--frozen",
                        *table_options,
                        str(need),
                    ]
                )
    added = [
        str(need)
        for need in upgrade.added
        if need.name not in listed_names and (need.name not in upgrade.old.pins or need.extras)
    ]
    if added:
        command = ["uv", "add", *_project_option(folder, upgrade.here), "--frozen"]
        if upgrade.choice.package:
            command += ["--package", upgrade.choice.package]
        commands.append([*command, *added])
    return commands


def _replacement(requirement: Requirement, upgrade: Upgrade) -> Need | None:
    """Return what a requirement becomes, or None if neither its bound nor its extras are in the way."""
    name = canonicalize_name(requirement.name)
    edited_extras = {need.name: need.extras for need in upgrade.edits.values()}
    version = upgrade.new.pins.get(name)
    marker = str(requirement.marker or "")
    if name not in edited_extras or not version or not marker_holds(marker, upgrade.python):
        return None
    extras = requirement.extras.union(edited_extras[name])
    if version in requirement.specifier and extras == requirement.extras:
        return None
    return Need(requirement.name, f"=={version}", tuple(sorted(extras)), marker)


def _upgrade_options(upgrade: Upgrade) -> list[str]:
    """Return the options with which `uv lock` moves each changed package to the new side's version."""
    listing = upgrade.listing
    is_for_one_python = len(minors_within(listing.python)) == 1
    requirements = []
    for package, version in upgrade.new.pins.items():
        is_in_the_fork = listing.fork and package in listing.fork.packages
        if upgrade.old.pins.get(package) == version or is_in_the_fork:
            continue
        if is_for_one_python:
            requirements.append(f"{package}=={version}")
            continue
        # A lock for several Pythons may need other releases on the older ones.
        requirements.append(f"{package}=={version}; python_version == '{upgrade.python}'")
        locked_versions = [entry.pin for entry in listing.entries if entry.name == package and entry.pin]
        if locked_versions:
            # Without a limit, the other Pythons would get the newest release, which may be broken.
            highest = max(map(Version, [version, *locked_versions]))
            requirements.append(f"{package}<={highest.public}")
    return [f"--upgrade-package={requirement}" for requirement in requirements]


def _export_command(upgrade: Upgrade, folder: Path) -> str:
    """Return the command that exports the file anew. Its own first lines say how it was written."""
    original_command = re.findall(r"uv export.*", redacted(upgrade.origin.text(upgrade.file)))[0]
    without_output = re.sub(r" (-o|--output-file)[ =]\S+", "", original_command)
    words = [*without_output.split(), "-o", os.path.relpath(upgrade.file, folder)]
    return command_in(folder, words, upgrade.here)


def _fork_commands(upgrade: Upgrade) -> tuple[list[_Words], list[_Words]]:
    """Return the commands that pin the shared packages in the installed extra, and those that undo that.

    `--upgrade-package` would hold for the conflicting extra too, and move it or fail.
    """
    fork = upgrade.listing.fork
    if fork is None:
        return [], []
    options = [*_project_option(fork.project, upgrade.here), "--frozen", *fork.table_options]
    fork_requirements = _requirements_of_fork(fork, upgrade)
    pinned_for_good = {need.name for entry, need in upgrade.edits.items() if _rules_out(entry, need)}
    pinning = []
    unpinning = []
    for name in sorted(fork.packages.intersection(upgrade.new.pins) - pinned_for_good):
        version = upgrade.new.pins[name]
        if version == upgrade.old.pins.get(name):
            continue
        pinning.append(["uv", "add", *options, f"{name}=={version}"])
        originals = [text for text in fork_requirements if requirement_name(text) == name]
        # A requirement with just a bound takes the pin's place, and keeps its line and its comment.
        if not _is_just_a_bound(originals):
            unpinning.append(["uv", "remove", *options, name])
        if originals:
            unpinning.append(["uv", "add", *options, *originals])
    return pinning, unpinning


def _requirements_of_fork(fork: UvFork, upgrade: Upgrade) -> list[str]:
    """Return the requirements that are written in the fork's own extra or group."""
    fork_option, fork_name = fork.table_options
    requirements = []
    for text, table_options in standard_requirements(upgrade.pyproject(fork.project), upgrade.listing):
        match table_options:
            case [option, name] if option == fork_option and canonicalize_name(name) == fork_name:
                requirements.append(text)
    return requirements


def _is_just_a_bound(requirements: list[str]) -> bool:
    """Return whether this is a single requirement, with a specifier and without a marker."""
    if len(requirements) != 1:
        return False
    requirement = lenient_requirement(requirements[0])
    return bool(requirement.specifier) and not requirement.marker


def _rules_out(entry: Entry, need: Need) -> bool:
    """Return whether the team's own requirement has to change for this version."""
    return entry.role == "direct" and not SpecifierSet(entry.specifier).contains(
        need.pin or "", prereleases=True
    )


def _project_option(folder: Path, here: Path) -> list[str]:
    return [] if folder == here else ["--project", path_from(here, folder)]


def locked_project(upgrade: Upgrade) -> Path | None:
    """Return the folder with the uv.lock that the file belongs to, if there is one."""
    for folder in (upgrade.file.parent, upgrade.here):
        if (folder / "uv.lock").is_file():
            return folder
    return None

"""The commands with which uv makes an upgrade in a project."""

import os
import re
import shlex
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.core.errors import shown
from harness.core.markers import marker_holds
from harness.core.model import Need
from harness.core.pythons import minors_within
from harness.depfiles.interface import Upgrade, command_in
from harness.depfiles.listing import Entry, lenient_requirement
from harness.depfiles.pyproject import standard_requirements
from harness.resolve.uv import name_in
from harness.system.secrecy import redacted


def uv_commands(upgrade: Upgrade, folder: Path) -> list[str]:
    """A requirement changes only where its bound is in the way, and stays in its own table."""
    old, new, listing, choice = upgrade.old, upgrade.new, upgrade.listing, upgrade.choice
    commands, listed = [], set()
    extras = {need.name: need.extras for need in upgrade.edits.values()}
    for project in dict.fromkeys([folder, *listing.projects]):
        for text, table in standard_requirements(upgrade.pyproject(project), listing):
            one = lenient_requirement(text)
            name = canonicalize_name(one.name)
            version, more = new.pins.get(name), one.extras.union(extras.get(name, ()))
            listed.add(name)
            applies = marker_holds(str(one.marker or ""), upgrade.python)
            if (
                name in extras
                and version
                and applies
                and (version not in one.specifier or more != one.extras)
            ):
                need = Need(one.name, f"=={version}", tuple(sorted(more)), str(one.marker or ""))
                commands.append(["uv", "add", *_project(project), "--frozen", *table, str(need)])
    member = ["--package", choice.package] if choice.package else []
    if added := [
        str(need)
        for need in upgrade.added
        if need.name not in listed and (need.name not in old.pins or need.extras)
    ]:
        commands.append(["uv", "add", *_project(folder), "--frozen", *member, *added])
    # A lock for several Pythons may need other releases on the older ones.
    only = f"; python_version == '{upgrade.python}'" if len(minors_within(listing.python)) != 1 else ""
    pinning, unpinning = _within_the_fork(upgrade)
    commands += pinning
    moved = []
    for package, version in new.pins.items():
        is_shared = listing.fork and package in listing.fork.packages
        if old.pins.get(package) != version and not is_shared:
            # Or the other Pythons would get the newest release, which may be the one that fails.
            locked = [entry.pin for entry in listing.entries if entry.name == package and entry.pin]
            limit = f"{package}<={max(map(Version, [version, *locked])).public}"
            moved += [f"{package}=={version}{only}", *[limit] * bool(only and locked)]
    commands.append(
        [
            "uv",
            "lock",
            *_project(folder),
            *upgrade.python_option(),
            *(f"--upgrade-package={pin}" for pin in moved),
        ]
    )
    if unpinning:
        commands += [*unpinning, ["uv", "lock", *_project(folder), *upgrade.python_option()]]
    if not listing.exported_by_uv:
        return list(map(shlex.join, commands))
    # The file's own first lines say how it was written.
    typed = re.findall(r"uv export.*", redacted(upgrade.origin.text(upgrade.file)))[0]
    export = re.sub(r" (-o|--output-file)[ =]\S+", "", typed).split()
    return [
        *map(shlex.join, commands),
        command_in(folder, [*export, "-o", os.path.relpath(upgrade.file, folder)]),
    ]


def _within_the_fork(upgrade: Upgrade) -> tuple[list[list[str]], list[list[str]]]:
    """Return the commands that pin the shared packages in the installed extra, and those that undo that.

    `--upgrade-package` would hold for the conflicting extra too, and move it or fail.
    """
    fork = upgrade.listing.fork
    if fork is None:
        return [], []
    options = [*_project(fork.project), "--frozen", *fork.table]
    written = [
        text
        for text, table in standard_requirements(upgrade.pyproject(fork.project), upgrade.listing)
        if list(map(canonicalize_name, table[1:])) == [fork.table[1]] and table[0] == fork.table[0]
    ]
    made_exact = {need.name for entry, need in upgrade.edits.items() if _rules_out(entry, need)}
    pinning, unpinning = [], []
    for name in sorted(fork.packages.intersection(upgrade.new.pins) - made_exact):
        if (version := upgrade.new.pins[name]) == upgrade.old.pins.get(name):
            continue
        own = [text for text in written if name_in(text) == name]
        pinning.append(["uv", "add", *options, f"{name}=={version}"])
        # A requirement with just a bound takes the pin's place, and keeps its line and its comment.
        requirement = lenient_requirement(own[0]) if len(own) == 1 else None
        if not requirement or not requirement.specifier or requirement.marker:
            unpinning.append(["uv", "remove", *options, name])
        if own:
            unpinning.append(["uv", "add", *options, *own])
    return pinning, unpinning


def _rules_out(entry: Entry, need: Need) -> bool:
    """Return whether the team's own requirement has to change for this version."""
    return entry.role == "direct" and not SpecifierSet(entry.specifier).contains(need.pin or "", True)


def _project(folder: Path) -> list[str]:
    return [] if folder == Path.cwd() else ["--project", shown(folder)]


def locked_project(upgrade: Upgrade) -> Path | None:
    """The folder with a uv.lock that the file belongs to."""
    return next((one for one in (upgrade.file.parent, Path.cwd()) if (one / "uv.lock").is_file()), None)

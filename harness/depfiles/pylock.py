"""pylock.toml, the standard's lock."""

import shlex
from dataclasses import replace
from pathlib import Path

from packaging.pylock import Package, Pylock, PylockValidationError

from harness.core.markers import Pythons, pythons_where
from harness.core.paths import path_from
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Entry, Listing, own_spellings
from harness.resolve.package_files import files_of, hashes_of, pylock_url


def _recognises(file: DependencyFile) -> bool:
    return "lock-version" in file.data


def _read(file: DependencyFile) -> Listing:
    path = file.path
    try:
        lock = Pylock.from_dict(file.data)
    except PylockValidationError as failure:
        raise ValueError(str(failure)) from None
    extras = own_spellings("extra", file.choice.extras, lock.extras or (), path)
    groups = own_spellings("group", file.choice.groups, lock.dependency_groups or (), path)
    groups += lock.default_groups or ()
    listing = Listing("pylock", python=str(lock.requires_python or ""))
    for package in lock.packages:
        pythons = pythons_where(str(package.marker or ""), frozenset(extras), frozenset(groups))
        if pythons:
            listing.entries.append(_locked_entry(package, pythons, path))
    return listing


def _locked_entry(package: Package, pythons: Pythons, path: Path) -> Entry:
    files = files_of(package, path.parent)
    entry = Entry(
        package.name, pythons=pythons, role="locked", path=path, index=package.index, hashes=hashes_of(files)
    )
    if url := pylock_url(package):
        return replace(entry, url=url)
    specifier = f"=={package.version}" if package.version else ""
    return replace(entry, specifier=specifier, files=files)


def _commands(upgrade: Upgrade) -> list[str]:
    lock = path_from(upgrade.here, upgrade.file)
    options = ["--no-deps", "--python-version", upgrade.python, "-o", lock]
    return [shlex.join(["uv", "pip", "compile", upgrade.pins_file, *options])]


FORMAT = Format(
    "pylock",
    recognises=_recognises,
    read=_read,
    commands=_commands,
    usual_files=("pylock.toml",),
    is_complete=True,
    knows_groups=False,
)

"""pylock.toml, the standard's lock."""

import shlex

from packaging.pylock import Pylock, PylockValidationError

from harness.core.errors import shown
from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Entry, Listing, chosen
from harness.resolve.package_files import files_of, pylock_url


def _read(file: DependencyFile) -> Listing:
    path, choice = file.path, file.choice
    try:
        lock = Pylock.from_dict(file.data)
    except PylockValidationError as failure:
        raise ValueError(str(failure)) from None
    extras = frozenset(chosen("extra", choice.extras, lock.extras or (), path))
    groups = frozenset(
        [*chosen("group", choice.groups, lock.dependency_groups or (), path), *(lock.default_groups or ())]
    )
    listing = Listing("pylock", python=str(lock.requires_python or ""))
    for package in lock.packages:
        url, pythons = pylock_url(package), pythons_where(str(package.marker or ""), extras, groups)
        specifier = f"=={package.version}" if package.version and not url else ""
        files = files_of(package, path.parent)
        if pythons:
            listing.entries.append(
                Entry(
                    package.name,
                    specifier,
                    (),
                    pythons,
                    "locked",
                    url,
                    path=path,
                    index=package.index,
                    files=() if url else files,
                    hashes=tuple(value for file in files for value in file.hashes),
                )
            )
    return listing


def _commands(upgrade: Upgrade) -> list[str]:
    options = ["--no-deps", "--python-version", upgrade.python, "-o", shown(upgrade.file)]
    return [shlex.join(["uv", "pip", "compile", upgrade.pins_file, *options])]


FORMAT = Format(
    "pylock",
    lambda file: "lock-version" in file.data,
    _read,
    _commands,
    ("pylock.toml",),
    complete=True,
    knows_groups=False,
)

"""An installed virtual or conda environment."""

import shlex
from fnmatch import fnmatchcase
from pathlib import Path

from harness.core.errors import SetupError, UsageError, shown
from harness.core.facts import Facts
from harness.depfiles.interface import Format, Upgrade
from harness.depfiles.listing import Entry, Listing
from harness.resolve.settings import local_path
from harness.system.inspection import inspect


def read_installed(path: Path, facts: Facts) -> Listing:
    """It is only asked what it holds. The gate builds its own environment from that."""
    python = path if path.is_file() else path / "bin/python"
    if not python.exists():
        raise UsageError("has no bin/python. Name the folder of a virtual or conda environment.", path)
    try:
        found = inspect(python, "packages")
    except SetupError as failure:
        raise UsageError(str(failure)) from None
    listing = Listing("env", python="==" + ".".join(found.version.split(".")[:2]))
    listing.free_threaded = found.free_threaded
    conda = (python.parent.parent / "conda-meta").is_dir()
    for name, one in sorted(found.installed.items()):
        place = local_path(one.url.partition("#")[0]) if one.url else None
        if place and place.is_dir():
            listing.projects.append(place)
        elif conda and any(fnmatchcase(name, pattern) for pattern in facts.conda_native):
            listing.notes.append(f"Left out, as no package of the Python index: {name}")
        elif one.url and (place is None or place.is_file()):
            listing.entries.append(Entry(name, url=one.url))
        else:
            listing.entries.append(Entry(name, f"=={one.version}"))
    if conda:
        listing.notes.append("conda's packages are taken from the Python index, whose builds may differ.")
    return listing


def _commands(upgrade: Upgrade) -> list[str]:
    return [shlex.join(["uv", "pip", "install", "--python", shown(upgrade.file), "-r", upgrade.pins_file])]


FORMAT = Format("env", commands=_commands, complete=True)

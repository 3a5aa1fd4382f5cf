"""An installed virtual or conda environment."""

import shlex
from pathlib import Path

from harness.core.errors import SetupError, UsageError
from harness.core.facts import Facts
from harness.core.paths import path_from
from harness.depfiles.conda import TAKEN_FROM_THE_INDEX, is_native, left_out_note
from harness.depfiles.interface import Format, Upgrade
from harness.depfiles.listing import Entry, Listing, minor_of
from harness.resolve.settings import path_of_file_url
from harness.system.inspection import inspect_interpreter


def read_installed(path: Path, facts: Facts) -> Listing:
    """List what an environment holds. Nothing else runs in it, as the gate builds its own from the list."""
    python = path if path.is_file() else path / "bin/python"
    if not python.exists():
        raise UsageError("has no bin/python. Name the folder of a virtual or conda environment.", path)
    try:
        interpreter = inspect_interpreter(python, "packages")
    except SetupError as failure:
        raise UsageError(str(failure)) from None
    listing = Listing("env", python=f"=={minor_of(interpreter.version)}")
    listing.free_threaded = interpreter.free_threaded
    is_conda = (python.parent.parent / "conda-meta").is_dir()
    for name, package in sorted(interpreter.installed.items()):
        local_source = path_of_file_url(package.url.partition("#")[0]) if package.url else None
        if local_source and local_source.is_dir():
            listing.projects.append(local_source)
        elif is_conda and is_native(name, facts):
            listing.notes.append(left_out_note(name))
        elif package.url and (local_source is None or local_source.is_file()):
            listing.entries.append(Entry(name, url=package.url))
        else:
            listing.entries.append(Entry(name, f"=={package.version}"))
    if is_conda:
        listing.notes.append(TAKEN_FROM_THE_INDEX)
    return listing


def _commands(upgrade: Upgrade) -> list[str]:
    environment = path_from(upgrade.here, upgrade.file)
    return [shlex.join(["uv", "pip", "install", "--python", environment, "-r", upgrade.pins_file])]


FORMAT = Format("env", commands=_commands, is_complete=True)

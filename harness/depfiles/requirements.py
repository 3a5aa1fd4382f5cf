"""requirements.txt, as people, pip freeze, pip-tools, uv and Poetry write it."""

from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Listing
from harness.depfiles.uv_commands import locked_project, uv_commands


def _read(file: DependencyFile) -> Listing:
    listing, reader = file.as_pip_reads("requirements")
    reader.read_file(file.path)
    return listing


def _commands(upgrade: Upgrade) -> list[str] | None:
    """Return uv's commands if the file is an export of a uv.lock. Any other file is patched."""
    if not upgrade.listing.exported_by_uv:
        return None
    folder = locked_project(upgrade)
    if folder is None:
        return None
    return uv_commands(upgrade, folder)


FORMAT = Format(
    "requirements",
    recognises=lambda _: True,
    read=_read,
    commands=_commands,
    usual_files=("requirements.txt",),
    knows_groups=False,
    is_seeded=True,
)

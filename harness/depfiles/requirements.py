"""requirements.txt, as people, pip freeze, pip-tools, uv and Poetry write it."""

from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Listing
from harness.depfiles.uv_commands import locked_project, uv_commands


def _read(file: DependencyFile) -> Listing:
    listing, reader = file.as_pip_reads("requirements")
    reader.read_file(file.path)
    return listing


def _commands(upgrade: Upgrade) -> list[str] | None:
    folder = locked_project(upgrade) if upgrade.listing.exported_by_uv else None
    return uv_commands(upgrade, folder) if folder else None


FORMAT = Format(
    "requirements", lambda _: True, _read, _commands, ("requirements.txt",), knows_groups=False, seeded=True
)

"""A project's own pyproject.toml, setup.py or setup.cfg as a side, whichever tool installs it."""

from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Listing, own_spellings
from harness.depfiles.pdm_lock import pdm_commands
from harness.depfiles.poetry_lock import poetry_commands
from harness.depfiles.projects import SETUP_FILES


def _recognises(file: DependencyFile) -> bool:
    return file.path.name in SETUP_FILES or bool(file.toml)


def _read(file: DependencyFile) -> Listing:
    path = file.path
    projects = file.projects
    if path.name in SETUP_FILES:
        return projects.read_project(path.parent, file.choice, with_defaults=True)
    if file.choice.package:
        members = projects.members(path.parent)
        (name,) = own_spellings("package", [file.choice.package], members, path)
        return projects.read_project(members[name], file.choice, with_defaults=True)
    listing = projects.read_project(path.parent, file.choice, file.toml, with_defaults=True)
    for lock in ("uv.lock", "poetry.lock", "pdm.lock"):
        if projects.origin.has_file(path.with_name(lock)):
            listing.notes.append(
                f"The {lock} beside it is not read. Name that for the versions that you have."
            )
    return listing


FORMATS = (
    Format("pyproject", recognises=_recognises, read=_read, is_seeded=True),
    Format("poetry", commands=poetry_commands, for_uv=False),
    Format("pdm", commands=pdm_commands, for_uv=False),
)

"""A project's own pyproject.toml, setup.py or setup.cfg as a side, whichever tool installs it."""

from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Listing, chosen
from harness.depfiles.pdm_lock import pdm_commands
from harness.depfiles.poetry_lock import poetry_commands

_BUILT = ("setup.py", "setup.cfg")


def _read(file: DependencyFile) -> Listing:
    path, projects, choice = file.path, file.projects, file.choice
    if path.name in _BUILT:
        return projects.project(path.parent, choice, True)
    if choice.package:
        members = projects.members(path.parent)
        (name,) = chosen("package", [choice.package], members, path)
        return projects.project(members[name], choice, True)
    listing = projects.project(path.parent, choice, True, file.toml)
    for lock in ("uv.lock", "poetry.lock", "pdm.lock"):
        if projects.origin.has(path.with_name(lock)):
            listing.notes.append(
                f"The {lock} beside it is not read. Name that for the versions that you have."
            )
    return listing


FORMATS = (
    Format("pyproject", lambda file: file.path.name in _BUILT or bool(file.toml), _read, seeded=True),
    Format("poetry", commands=poetry_commands, for_uv=False),
    Format("pdm", commands=pdm_commands, for_uv=False),
)

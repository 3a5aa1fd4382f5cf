"""The lists of requirements that a setting names, such as the constraints of PIP_CONSTRAINT."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.depfiles.listing import Limit, Listing
from harness.depfiles.origin import Origin, absolute
from harness.depfiles.pip_lines import RequirementsReader, logical_lines
from harness.depfiles.setting import Setting
from harness.resolve.settings import local_path, settings_with
from harness.system.secrecy import redacted
from harness.system.source_files import repository_of, tracked_below


def add_constraints(listing: Listing, setting: Setting, origin: Origin) -> None:
    """Note the constraints of the files that the setting names, apart from the side's own entries."""
    own = listing.entries
    listing.entries = []
    for holder, path in _named_files(setting, listing, origin):
        # A file that the side includes itself is the team's to change.
        if path not in listing.files:
            included = list(listing.files)
            RequirementsReader(holder, listing, []).read_file(path, "constraint")
            listing.files = included
    constraints = [replace(entry, role="constraint") for entry in listing.entries]
    listing.imposed += [Limit(entry, str(setting), setting) for entry in constraints]
    listing.entries = own


def requirements_in(setting: Setting, listing: Listing, origin: Origin) -> list[str]:
    """Return the requirements in the files that the setting names, as uv's settings take them."""
    return [
        line.partition(" --")[0].strip()
        for holder, path in _named_files(setting, listing, origin)
        for _, line in logical_lines(holder.text(path))
        if not line.startswith("-")
    ]


def _named_files(setting: Setting, listing: Listing, origin: Origin) -> Iterator[tuple[Origin, Path]]:
    """Yield each file with where it is read from: the side's commit if that has it, else as it is today."""
    for location in str(setting.value).split():
        if (typed := local_path(location)) is None:
            # Its libraries take long to import.
            from harness.resolve.index import Index

            path = Path("/", redacted(location).partition("://")[2])
            content = Index(settings_with(listing.uv, listing.environment)).content(location)
            yield Origin(contents={path: content}), path
            continue
        path = absolute(str(typed), Path.cwd())
        repository = repository_of(Path.cwd())
        is_inside = path.is_relative_to(repository)
        if (is_inside or not origin.commit) and origin.has(path):
            yield origin, path
        elif not path.exists():
            raise UsageError(f"there is no such file, though {setting} names it. Fix that setting.", path)
        # A file that git tracks and the commit lacks was added since.
        elif not is_inside or path not in tracked_below(repository):
            yield Origin(), path

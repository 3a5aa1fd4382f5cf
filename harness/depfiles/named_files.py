"""The lists of requirements that a setting names, such as the constraints of PIP_CONSTRAINT."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

from harness.core.errors import UsageError
from harness.depfiles.listing import Limit, Listing
from harness.depfiles.origin import Origin, absolute
from harness.depfiles.requirements_reader import RequirementsReader, logical_lines
from harness.depfiles.setting import Setting
from harness.resolve.settings import local_path, machine_settings_with
from harness.system.secrecy import redacted
from harness.system.source_files import repository_of, tracked_below

_INCLUDE = re.compile(r"(?P<option>-r|-c|--requirement|--constraint)[\s=]*(?P<name>\S.*?)\s*")


def add_constraints(listing: Listing, setting: Setting, origin: Origin, here: Path) -> None:
    """Note the constraints of the files that the setting names, apart from the side's own entries."""
    own_entries = listing.entries
    listing.entries = []
    for file_origin, path in _named_files(setting, listing, origin, here):
        # A file that the side includes itself is the team's to change.
        if path not in listing.files:
            own_files = list(listing.files)
            RequirementsReader(file_origin, here, listing, []).read_file(path, "constraint")
            listing.files = own_files
    constraints = [replace(entry, role="constraint") for entry in listing.entries]
    listing.imposed_limits += [Limit(entry, str(setting), setting) for entry in constraints]
    listing.entries = own_entries


def requirements_in(setting: Setting, listing: Listing, origin: Origin, here: Path) -> list[str]:
    """Return the requirements in the files that the setting names, as uv's settings take them."""
    requirements = []
    for file_origin, path in _named_files(setting, listing, origin, here):
        requirements += _requirements_with_includes(file_origin, path)
    return requirements


def _requirements_with_includes(origin: Origin, first_path: Path) -> list[str]:
    requirements = []
    # The list grows while it is read.
    paths = [first_path]
    for path in paths:
        for _, line in logical_lines(origin.text(path)):
            if include := _INCLUDE.fullmatch(line):
                included_path = absolute(include["name"], path.parent)
                if include["option"] in ("-r", "--requirement") and included_path not in paths:
                    paths.append(included_path)
            elif not line.startswith("-"):
                requirements.append(line.partition(" --")[0].strip())
    return requirements


def _named_files(
    setting: Setting, listing: Listing, origin: Origin, here: Path
) -> Iterator[tuple[Origin, Path]]:
    """Yield each file with where it is read from: the side's commit if that has it, else as it is today."""
    for location in str(setting.value).split():
        typed_path = local_path(location, here)
        if typed_path is None:
            yield _download_with_includes(location, listing, here)
            continue
        path = absolute(str(typed_path), here)
        repository = repository_of(here)
        is_inside = path.is_relative_to(repository)
        if (is_inside or not origin.commit) and origin.has_file(path):
            yield origin, path
        elif not path.exists():
            raise UsageError(f"there is no such file, though {setting} names it. Fix that setting.", path)
        # A file that git tracks and the commit lacks was added since.
        elif not is_inside or path not in tracked_below(repository):
            yield Origin(), path


def _download_with_includes(url: str, listing: Listing, here: Path) -> tuple[Origin, Path]:
    """Download a file and those that it includes. Return an origin that holds them, and the file's path."""
    # The libraries of that module are slow to import.
    from harness.resolve.index import Index

    def path_of(address: str) -> Path:
        return Path("/", redacted(address).partition("://")[2])

    index = Index(machine_settings_with(listing.uv_settings, here, listing.environment))
    contents = {}
    addresses = [url]
    for address in addresses:
        path = path_of(address)
        contents[path] = index.content(address)
        for _, line in logical_lines(Origin(contents=contents).text(path)):
            if include := _INCLUDE.fullmatch(line):
                included_address = urljoin(address, include["name"])
                if included_address not in addresses:
                    addresses.append(included_address)
    return Origin(contents=contents), path_of(url)

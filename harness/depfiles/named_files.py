"""The lists of requirements that a setting names, such as the constraints of PIP_CONSTRAINT."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

from harness.core.errors import UsageError
from harness.depfiles.listing import Limit, Listing
from harness.depfiles.origin import Origin, absolute
from harness.depfiles.pip_lines import RequirementsReader, logical_lines
from harness.depfiles.setting import Setting
from harness.resolve.settings import local_path, settings_with
from harness.system.secrecy import redacted
from harness.system.source_files import repository_of, tracked_below

_INCLUDE = re.compile(r"(?P<option>-r|-c|--requirement|--constraint)[\s=]*(?P<name>\S.*?)\s*")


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
    requirements = []
    for holder, first in _named_files(setting, listing, origin):
        paths = [first]
        for path in paths:
            for _, line in logical_lines(holder.text(path)):
                if included := _INCLUDE.fullmatch(line):
                    more = absolute(included["name"], path.parent)
                    if included["option"] in ("-r", "--requirement") and more not in paths:
                        paths.append(more)
                elif not line.startswith("-"):
                    requirements.append(line.partition(" --")[0].strip())
    return requirements


def _named_files(setting: Setting, listing: Listing, origin: Origin) -> Iterator[tuple[Origin, Path]]:
    """Yield each file with where it is read from: the side's commit if that has it, else as it is today."""
    for location in str(setting.value).split():
        if (typed := local_path(location)) is None:
            yield _downloaded(location, listing)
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


def _downloaded(url: str, listing: Listing) -> tuple[Origin, Path]:
    """Return a file from a server, with the files beside it that it includes, and its path."""
    # Its libraries take long to import.
    from harness.resolve.index import Index

    def path_of(address: str) -> Path:
        return Path("/", redacted(address).partition("://")[2])

    index = Index(settings_with(listing.uv, listing.environment))
    contents = {}
    addresses = [url]
    for address in addresses:
        path = path_of(address)
        contents[path] = index.content(address)
        for _, line in logical_lines(Origin(contents=contents).text(path)):
            if (included := _INCLUDE.fullmatch(line)) and urljoin(address, included["name"]) not in addresses:
                addresses.append(urljoin(address, included["name"]))
    return Origin(contents=contents), path_of(url)

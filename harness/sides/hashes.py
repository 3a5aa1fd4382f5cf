"""Holding a resolved side to the hashes in its file, as the file's own tool would.

They are checked while the side is resolved, so that no cached environment or kept result decides anything.
They also stay with the side's request, and uv checks the very bytes whenever it installs the side.
"""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.core.errors import SetupError, shown
from harness.core.pythons import minors_within
from harness.depfiles.listing import Entry, Listing
from harness.depfiles.reading import format_of
from harness.resolve.index import PYPI, Index, explaining_index_errors, has_a_hash, version_of
from harness.resolve.package_files import best_file
from harness.resolve.resolution import PackageFile, Resolution
from harness.resolve.resolver import Resolver
from harness.resolve.settings import IndexSettings

# The algorithms that uv can check, each with the length of its digests.
_DIGEST_LENGTHS = {"md5": 32, "sha256": 64, "sha384": 96, "sha512": 128, "blake2b": 64}
_MISMATCH = "Hash mismatch"


def hashed_entries(listing: Listing, entries: Sequence[Entry], minor: str) -> list[Entry]:
    """Return the entries whose hashes hold on this Python."""
    # A lock leaves out the wheels of the Pythons that it is not for.
    if format_of(listing).is_complete and minor not in minors_within(listing.python):
        return []
    return [entry for entry in entries if entry.hashes or any(file.hashes for file in entry.files)]


def indexes_with_locked_files(entries: Sequence[Entry], resolution: Resolution) -> IndexSettings | None:
    """Return the side's indexes with a source for each package that uv found in the wrong place, if any."""
    settings = resolution.request.indexes
    if settings is None or settings.no_index:
        return None
    if not (settings.indexes or settings.find_links or settings.files_links):
        return None
    sources = []
    for entry in _installed_entries(entries, resolution):
        if settings.source_of(entry.name) or _matching_files(entry, resolution):
            continue
        if index := _index_with_accepted_file(entry, settings, resolution):
            sources.append((entry.name, index))
    if not sources:
        return None
    return replace(settings, sources=(*settings.sources, *sources))


def _index_with_accepted_file(entry: Entry, settings: IndexSettings, resolution: Resolution) -> str | None:
    """Return the first index that has the entry's pin with one of its hashes."""
    if not entry.pin:
        return None
    hashes = _accepted_hashes(entry, resolution)
    # The default goes first: the package keeps its source, and another index may be a copy that lacks
    # later releases.
    for index in (settings.default or PYPI, *settings.indexes):
        with explaining_index_errors(f"list the releases of {entry.name}"):
            files = Index(settings.with_only_index(index)).files(entry.name)
        if any(version_of(file) == Version(entry.pin) and has_a_hash(file, hashes) for file in files):
            return index
    return None


def held_to_hashes(entries: Sequence[Entry], resolution: Resolution, resolver: Resolver) -> Resolution:
    """Return the resolution with the hashes that its files must have. Raises SetupError if none can."""
    minor = resolution.request.python.minor
    requirements = resolution.requirements()
    hashes = {}
    for entry in _installed_entries(entries, resolution):
        if entry.files and not best_file(entry.files, minor):
            raise SetupError(
                f"{_place_text(entry)} has no file of {entry.name}{entry.specifier} for Python {minor} "
                "on this system. Your installer would refuse it. Name the lock's own Python with --python, "
                "or lock it for this system too."
            )
        accepted = _accepted_hashes(entry, resolution)
        if not accepted:
            continue
        if matching := _matching_files(entry, resolution):
            offered = {file_hash for file in matching for file_hash in file.hashes}
            usable = [file_hash for file_hash in accepted if file_hash in offered]
        else:
            # The index may give its hashes in another algorithm, or have left the file out for its date.
            usable = [file_hash for file_hash in accepted if _is_well_formed(file_hash)]
            if not usable or _is_refused(requirements[entry.name], usable, resolution, resolver):
                raise SetupError(_refusal_message(entry, resolution))
        hashes[minor, requirements[entry.name]] = tuple(sorted(set(usable)))
    return replace(resolution, request=replace(resolution.request, hashes=hashes))


def _installed_entries(entries: Sequence[Entry], resolution: Resolution) -> list[Entry]:
    """Return the entries that the side holds as they are, and not as another flavour or release."""
    names_by_url = {url.partition("#")[0]: name for name, url in resolution.urls.items()}
    named_entries = [_with_real_name(entry, names_by_url) for entry in entries]
    return [entry for entry in named_entries if _is_installed_as_listed(entry, resolution)]


def _with_real_name(entry: Entry, names_by_url: Mapping[str, str]) -> Entry:
    """Replace the guessed name of an entry that is a bare URL with the name that the resolver found."""
    if entry.url and entry.unnamed:
        return replace(entry, name=names_by_url.get(entry.url.partition("#")[0], entry.name))
    return entry


def _is_installed_as_listed(entry: Entry, resolution: Resolution) -> bool:
    if not resolution.files.get(entry.name):
        return False
    is_installed_by_url = entry.name in resolution.urls
    if bool(entry.url) != is_installed_by_url:
        return False
    return SpecifierSet(entry.specifier).contains(resolution.pins[entry.name], prereleases=True)


def _accepted_hashes(entry: Entry, resolution: Resolution) -> list[str]:
    """Return the hashes that the entry's tool accepts on this Python, as far as they can be checked.

    uv takes the best of a lock's files and no other. The other tools take any file that has a listed hash.
    """
    best = best_file(entry.files, resolution.request.python.minor)
    hashes = best.hashes if best else entry.hashes
    return [file_hash.lower() for file_hash in hashes if _digest_length(file_hash)]


def _matching_files(entry: Entry, resolution: Resolution) -> list[PackageFile]:
    accepted = set(_accepted_hashes(entry, resolution))
    return [file for file in resolution.files[entry.name] if accepted.intersection(file.hashes)]


def _digest_length(file_hash: str) -> int | None:
    """Return the length that an `algorithm:digest`'s digest must have, or None if uv cannot check it."""
    return _DIGEST_LENGTHS.get(file_hash.partition(":")[0].lower())


def _is_well_formed(file_hash: str) -> bool:
    return len(file_hash.partition(":")[2]) == _digest_length(file_hash)


def _is_refused(requirement: str, hashes: Sequence[str], resolution: Resolution, resolver: Resolver) -> bool:
    """Return whether uv finds no file with one of the hashes when it installs the requirement alone."""
    # The gate gives a local file's URL its present hash, which uv would accept as one more.
    requirement = re.sub(r"(?<=[#&])sha256=\w+&?", "", requirement).rstrip("#&")
    uv = resolver.uv_for(resolution.request.indexes)
    base = resolver.interpreters.provide(resolution.request.python).executable
    with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
        python = uv.create_environment(Path(scratch, "trial"), base)
        try:
            uv.install(python, [requirement], resolution.build_date, {requirement: hashes})
        except SetupError as failure:
            # Any other failure is for the side's own installation to report, which may have a recipe.
            return _MISMATCH in failure.transcript
    return False


def _refusal_message(entry: Entry, resolution: Resolution) -> str:
    offered = [file_hash for file in resolution.files[entry.name] for file_hash in file.hashes]
    locked = best_file(entry.files, resolution.request.python.minor)
    if locked:
        start = f"{locked.name} does not have the hash that {_place_text(entry)} gives it."
    else:
        start = f"No file of {entry.name}{entry.specifier} has one of the hashes at {_place_text(entry)}."
    return f"{start} Your installer would refuse it. There is {', '.join(offered[:3])}."


def _place_text(entry: Entry) -> str:
    if entry.path is None:
        return "its file"
    if entry.line:
        return f"{shown(entry.path)}:{entry.line}"
    return shown(entry.path)

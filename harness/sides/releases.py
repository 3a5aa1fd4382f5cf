"""What the index says of a side's entries: when they came out, and which Pythons they have wheels for."""

import contextlib
import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import DistributionPackage

from harness.core.dates import parse_timestamp
from harness.core.early_builds import asks_for_a_nightly, nightly_build_date
from harness.core.facts import Facts
from harness.core.pythons import minors_released
from harness.depfiles.listing import Entry
from harness.resolve.index import INDEX_THREADS, Index, explaining_index_errors, has_a_hash, version_of
from harness.resolve.package_files import ranked_tags
from harness.system.threads import Once, in_parallel

# How much it counts against a Python that an entry has no wheel for it. An open entry can take an older
# release, and a pin with a source archive can be built.
_PENALTY_FOR_OPEN_ENTRY = 1
_PENALTY_FOR_BUILDABLE_PIN = 100
_PENALTY_FOR_UNBUILDABLE_PIN = 10_000

_FilesByVersion = dict[Version, list[DistributionPackage]]


class DatedEntries(NamedTuple):
    """A side's entries, and the date as of which the open ones are filled in."""

    entries: Sequence[Entry]
    date: str | None


class _WheelGaps(NamedTuple):
    """The wheels that some entries lack, as a penalty for each minor version of Python."""

    penalties: dict[str, int]
    # Whether some pin has wheels only for Pythons before the newest.
    pins_limit_python: bool


@dataclass(frozen=True)
class Release:
    """The day of a release's first upload, if the index tells it, and whether all its files are yanked."""

    day: str | None = None
    yanked: bool = False

    def was_out_by(self, date: str | None) -> bool:
        """Return whether it was out on that date. Without a date, or without a day, it counts as out."""
        return not date or not self.day or self.day <= date[:10]


class Releases:
    """The releases that an index offers. Each package's are fetched once."""

    def __init__(self, index: Index, facts: Facts) -> None:
        self._index = index
        self._facts = facts
        self._files: Once[_FilesByVersion] = Once()

    def history(self, name: str) -> dict[Version, Release]:
        """Return a package's releases. A wheel that was added to a release later does not move its day."""
        releases = self._files_by_version(name)
        return {
            version: Release(_first_day(files), all(file.is_yanked for file in files))
            for version, files in releases.items()
        }

    def limit_of(self, name: str, date: str | None) -> str | None:
        """Return the date that holds for this package, which the team may have given a limit of its own."""
        return self._index.limit_of(name, date)

    def existed(self, name: str, specifier: str, by: str) -> bool:
        """Return whether a release that fits the specifier was out by that date."""
        releases = self.history(name)
        if asks_for_a_nightly(specifier):
            releases |= self.nightlies(name)
        versions = [version for version, release in releases.items() if release.was_out_by(by)]
        return any(SpecifierSet(specifier).contains(version, prereleases=True) for version in versions)

    def has(self, entry: Entry) -> bool:
        """Return whether the index has a release that fits the entry."""
        return bool(self._files_of_release(entry, None))

    def nightlies(self, name: str) -> dict[Version, Release]:
        """Return the nightly builds of a package, if a distribution of them is known."""
        nightly = self._facts.family(name).nightly
        if not nightly:
            return {}
        return {
            version: build
            for version, build in self.history(nightly).items()
            if nightly_build_date(str(version))
        }

    def newest_upload(self, entries: Iterable[Entry]) -> str | None:
        """Return when the last of the pins came out, if the index tells."""
        pins = [entry for entry in entries if entry.pin]
        files_of_pins = in_parallel(lambda entry: self._files_of_release(entry, None), pins, INDEX_THREADS)
        days = list(filter(None, map(_first_day, files_of_pins)))
        if not days:
            return None
        return parse_timestamp(max(days))

    def best_python(self, sides: Sequence[DatedEntries], candidates: Sequence[str]) -> str:
        """Return the newest of the candidates that most entries have wheels for.

        Where no pin's wheels are for certain Pythons, it is not newer than the first side's date.
        """
        gaps = self._wheel_gaps(sides, candidates)
        lowest_penalty = min(gaps.penalties.values())
        best = [minor for minor in candidates if gaps.penalties[minor] == lowest_penalty]
        if gaps.pins_limit_python:
            return best[-1]
        if released_by_then := [minor for minor in best if minor in minors_released(sides[0].date)]:
            return released_by_then[-1]
        return best[0]

    def has_wheels(self, side: DatedEntries, minor: str, best: str) -> bool:
        """Return whether the side's pins fare as well on `minor` as on its `best` Python."""
        pins = [entry for entry in side.entries if entry.pin]
        penalties = self._wheel_gaps([DatedEntries(pins, side.date)], [minor, best]).penalties
        return penalties[minor] <= penalties[best]

    def _wheel_gaps(self, sides: Sequence[DatedEntries], candidates: Sequence[str]) -> _WheelGaps:
        dated_entries = []
        for side in sides:
            dated_entries += [(entry, side.date) for entry in side.entries if entry.role != "constraint"]
        releases = in_parallel(lambda dated: self._files_of_release(*dated), dated_entries, INDEX_THREADS)

        released_minors = minors_released()
        penalties = dict.fromkeys(candidates, 0)
        pins_limit_python = False
        for (entry, _), release_files in zip(dated_entries, releases, strict=True):
            files = _usable_files(entry, release_files)
            served = {minor for minor in released_minors if any(is_wheel_for(file, minor) for file in files)}
            if not served:
                continue
            if entry.pin and released_minors[-1] not in served:
                pins_limit_python = True
            for minor in penalties:
                if minor in entry.pythons and minor not in served:
                    penalties[minor] += _penalty_without_wheel(entry, files)
        return _WheelGaps(penalties, pins_limit_python)

    def _files_of_release(self, entry: Entry, date: str | None) -> list[DistributionPackage]:
        """Return the files of the entry's pin, or of the newest release that fits it on that date."""
        name = entry.name
        if self._facts.is_foreign(name):
            name = self._facts.family(name).name
        if entry.url or self._facts.is_foreign(name):
            return []
        releases = self._files_by_version(name)
        date = self._index.limit_of(name, date)
        if date and not entry.pin:
            releases = _uploaded_by(datetime.datetime.fromisoformat(date), releases)
        fitting = list(SpecifierSet(entry.specifier).filter(releases))
        if not fitting:
            return []
        return releases[max(fitting)]

    def _files_by_version(self, name: str) -> _FilesByVersion:
        return self._files.get(name, lambda: self._fetch(name))

    def _fetch(self, name: str) -> _FilesByVersion:
        releases: _FilesByVersion = {}
        with explaining_index_errors(f"list the releases of {name}"):
            for file in self._index.files(name):
                if version := version_of(file):
                    releases.setdefault(version, []).append(file)
        return releases


def _usable_files(entry: Entry, files: list[DistributionPackage]) -> list[DistributionPackage]:
    """Return the files that have one of the entry's hashes, or all if none has.

    The index may have wheels for more Pythons than the lock has hashes for.
    """
    if hashed_files := [file for file in files if has_a_hash(file, entry.hashes)]:
        return hashed_files
    return files


def _penalty_without_wheel(entry: Entry, files: Iterable[DistributionPackage]) -> int:
    if not entry.pin:
        return _PENALTY_FOR_OPEN_ENTRY
    if any(file.package_type == "sdist" for file in files):
        return _PENALTY_FOR_BUILDABLE_PIN
    return _PENALTY_FOR_UNBUILDABLE_PIN


def _uploaded_by(limit: datetime.datetime, releases: _FilesByVersion) -> _FilesByVersion:
    """Return the releases as they were at that time. A file without an upload time counts as there."""
    earlier_releases = {}
    for version, files in releases.items():
        if earlier_files := [file for file in files if not file.upload_time or file.upload_time <= limit]:
            earlier_releases[version] = earlier_files
    return earlier_releases


def _first_day(files: Iterable[DistributionPackage]) -> str | None:
    times = [file.upload_time.astimezone(datetime.UTC) for file in files if file.upload_time]
    if not times:
        return None
    return str(min(times).date())


def is_wheel_for(file: DistributionPackage, minor: str) -> bool:
    """Return whether the file is a wheel that installs on this system and this minor version of Python."""
    with contextlib.suppress(InvalidSpecifier):
        if not SpecifierSet(file.requires_python or "").contains(f"{minor}.99"):
            return False
    try:
        _name, _version, _build, tags = parse_wheel_filename(file.filename)
    except InvalidWheelFilename:
        return False
    return not ranked_tags(minor).keys().isdisjoint(tags)

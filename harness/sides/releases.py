"""What the index says of a side's entries: when they came out, and which Pythons they have wheels for."""

import contextlib
import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import DistributionPackage

from harness.core.dates import moment
from harness.core.early_builds import asks_for_a_nightly, night_of
from harness.core.facts import Facts
from harness.core.pythons import minors_released
from harness.depfiles.listing import Entry
from harness.resolve.index import INDEX_THREADS, Index, explained, has_a_hash, version_of
from harness.resolve.package_files import ranked_tags
from harness.system.threads import Once, in_parallel

Dated = tuple[Sequence[Entry], str | None]


@dataclass(frozen=True)
class Release:
    day: str | None = None
    yanked: bool = False


class Releases:
    def __init__(self, index: Index, facts: Facts) -> None:
        self._index, self._facts = index, facts
        self._files: Once[dict[Version, list[DistributionPackage]]] = Once()

    def history(self, name: str) -> dict[Version, Release]:
        """A wheel that was added to a release later does not move its day."""
        releases = self._files.get(name, lambda: self._fetch(name))
        return {
            version: Release(_first_day(files), all(file.is_yanked for file in files))
            for version, files in releases.items()
        }

    def limit_of(self, name: str, date: str | None) -> str | None:
        """Return the date that holds for this package, which the team may have given a limit of its own."""
        return self._index.limit_of(name, date)

    def existed(self, name: str, specifier: str, by: str) -> bool:
        known = self.history(name) | (self.nightlies(name) if asks_for_a_nightly(specifier) else {})
        out = [version for version, one in known.items() if (one.day or "") <= by[:10]]
        return any(SpecifierSet(specifier).contains(version, prereleases=True) for version in out)

    def has(self, entry: Entry) -> bool:
        """Return whether the index has a release that fits the entry."""
        return bool(self._release(entry, None))

    def nightlies(self, name: str) -> dict[Version, Release]:
        nightly = self._facts.family(name).nightly
        builds = self.history(nightly) if nightly else {}
        return {version: one for version, one in builds.items() if night_of(str(version))}

    def newest_upload(self, entries: Iterable[Entry]) -> str | None:
        """When the last of the pins came out."""
        pinned = in_parallel(
            lambda entry: self._release(entry, None), [one for one in entries if one.pin], INDEX_THREADS
        )
        day = max(filter(None, map(_first_day, pinned)), default=None)
        return moment(day) if day else None

    def best_python(self, sides: Sequence[Dated], candidates: Sequence[str]) -> str:
        """The newest of those that most entries have wheels for. Each side comes with its date.

        Where no pin's wheels are for certain Pythons, it is not newer than the first side's date.
        """
        lacking, limited = self._lacking(sides, candidates)
        best = [minor for minor in candidates if lacking[minor] == min(lacking.values())]
        existing = [minor for minor in best if limited or minor in minors_released(sides[0][1])]
        return existing[-1] if existing else best[0]

    def has_wheels(self, side: Dated, minor: str, best: str) -> bool:
        """Whether the side's pins fare as well on `minor` as on its `best`."""
        lacking, _ = self._lacking([([entry for entry in side[0] if entry.pin], side[1])], [minor, best])
        return lacking[minor] <= lacking[best]

    def _lacking(self, sides: Sequence[Dated], candidates: Sequence[str]) -> tuple[dict[str, int], bool]:
        dated = [(entry, date) for entries, date in sides for entry in entries if entry.role != "constraint"]
        releases = in_parallel(lambda pair: self._release(*pair), dated, INDEX_THREADS)
        lacking, limited, existing = dict.fromkeys(candidates, 0), False, minors_released()
        for (entry, _), files in zip(dated, releases, strict=True):
            # The index may have wheels for more Pythons than the lock has hashes for.
            files = [file for file in files if has_a_hash(file, entry.hashes)] or files
            served = {minor for minor in existing if any(serves(file, minor) for file in files)}
            limited |= bool(entry.pin and served and existing[-1] not in served)
            # An open entry can take an older release, and a pin with a source archive can be built.
            weight = (
                1 if not entry.pin else 100 if any(file.package_type == "sdist" for file in files) else 10_000
            )
            for minor in lacking:
                lacking[minor] += weight * bool(served and minor in entry.pythons and minor not in served)
        return lacking, limited

    def _release(self, entry: Entry, date: str | None) -> list[DistributionPackage]:
        """The files of its pin, or of the newest release that fits on that date."""
        name = self._facts.family(entry.name).name if self._facts.is_foreign(entry.name) else entry.name
        if entry.url or self._facts.is_foreign(name):
            return []
        releases = self._files.get(name, lambda: self._fetch(name))
        date = self._index.limit_of(name, date)
        if date and not entry.pin:
            limit = datetime.datetime.fromisoformat(date)
            then = {
                version: [one for one in files if (one.upload_time or limit) <= limit]
                for version, files in releases.items()
            }
            releases = {version: files for version, files in then.items() if files}
        fitting = list(SpecifierSet(entry.specifier).filter(releases))
        return releases[max(fitting)] if fitting else []

    def _fetch(self, name: str) -> dict[Version, list[DistributionPackage]]:
        releases: dict[Version, list[DistributionPackage]] = {}
        with explained(f"list the releases of {name}"):
            for file in self._index.files(name):
                if version := version_of(file):
                    releases.setdefault(version, []).append(file)
        return releases


def _first_day(files: Iterable[DistributionPackage]) -> str | None:
    times = [file.upload_time.astimezone(datetime.UTC) for file in files if file.upload_time]
    return str(min(times).date()) if times else None


def serves(file: DistributionPackage, minor: str) -> bool:
    with contextlib.suppress(InvalidSpecifier):
        if not SpecifierSet(file.requires_python or "").contains(f"{minor}.99"):
            return False
    try:
        return not ranked_tags(minor).keys().isdisjoint(parse_wheel_filename(file.filename)[3])
    except InvalidWheelFilename:
        return False

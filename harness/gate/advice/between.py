"""Asks the releases between the two sides for a hint, which their warnings often give."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from harness.comparison.comparison import Comparison
from harness.core.errors import SetupError, UsageError
from harness.core.model import Need
from harness.gate.advice.asking import surveys_of
from harness.gate.advice.subjects import AdviceSubject
from harness.probes.api.replacements import replacement_in
from harness.resolve.index import explaining_index_errors, version_of
from harness.sides.pair import Pair
from harness.sides.releases import is_wheel_for
from harness.sides.side import Side
from harness.sides.upgrading import with_workaround

# So many releases of one package are installed, and none that takes a larger download than this.
MOST_RELEASES = 3
LARGEST_DOWNLOAD = 60 * 2**20


@dataclass(frozen=True)
class HintBetween:
    """A sentence that says what to use instead, and the release that it is from, such as `lib 1.3`."""

    hint: str
    said_by: str


@dataclass(frozen=True)
class ReleasesBetween:
    """Installs releases of a package on the old side, if the team has asked for that."""

    comparison: Comparison
    pair: Pair
    may_install: bool
    # Otherwise it notes the packages whose releases it would have installed.
    unasked: list[str] = field(default_factory=list)

    def hints(self, package: str, subjects: Sequence[AdviceSubject]) -> dict[AdviceSubject, HintBetween]:
        """Return the hints that are found. The last release that still has a name is likeliest to warn."""
        releases = self._last_of_each_series(package)
        if not self.may_install:
            if any(self._is_small(package, version) for version in releases):
                self.unasked.append(package)
            return {}
        # For each subject that has no hint yet, the releases that may give one.
        searches = dict.fromkeys(subjects, releases)
        found = {}
        for _ in range(MOST_RELEASES):
            searches = {subject: left for subject, left in searches.items() if left and subject not in found}
            if not searches:
                break
            first_search = next(iter(searches.values()))
            version = first_search[len(first_search) // 2]
            side = self._side_with(package, version)
            if side is None:
                break
            surveys = surveys_of(list(searches), side, self.comparison)
            for (subject, left), survey in zip(list(searches.items()), surveys, strict=True):
                if hint := replacement_in(survey.hints):
                    found[subject] = HintBetween(hint, f"{package} {version}")
                elif survey.is_there:
                    searches[subject] = [later for later in left if later > version]
                else:
                    searches[subject] = [earlier for earlier in left if earlier < version]
        return found

    def _last_of_each_series(self, package: str) -> list[Version]:
        """Return the last release of each minor version between the sides' own, the oldest first."""
        old = Version(self.pair.old.versions[package])
        new = Version(self.pair.new.versions[package])
        by_series = {}
        for version in sorted(self._wheel_sizes(package)):
            series = version.release[:2]
            if old.release[:2] < series < new.release[:2] and not version.is_prerelease:
                by_series[series] = version
        return list(by_series.values())

    def _side_with(self, package: str, version: Version) -> Side | None:
        """Return the old side with this release, or None if that does not resolve or is much to download."""
        old = self.pair.old
        new = self.pair.new
        if not self._is_small(package, version):
            return None
        try:
            release = Need(package, f"=={version}")
            resolution = with_workaround(
                self.pair.pinner, old.resolution, [release], new.resolution.request.as_of
            )
        except (SetupError, UsageError):
            return None
        for name, other in resolution.versions.items():
            is_at_hand = other in (old.versions.get(name), new.versions.get(name))
            if not is_at_hand and not self._is_small(name, Version(other)):
                return None
        words = f"{package} {version}"
        return replace(old, name=f"between-{package}-{version}", description=words, resolution=resolution)

    def _is_small(self, package: str, version: Version) -> bool:
        """Return whether a release has a small wheel. No framework does, whatever its index tells."""
        if package in self.comparison.session.facts.frameworks:
            return False
        size = self._wheel_sizes(package).get(version)
        return size is not None and size <= LARGEST_DOWNLOAD

    def _wheel_sizes(self, package: str) -> dict[Version, int]:
        """Return the releases that have a wheel for the old side, with its size, or 0 if that is not told."""

        def fetch() -> dict[Version, int]:
            index = self.pair.resolver.index_for(self.pair.old.resolution.request.indexes)
            try:
                with explaining_index_errors(f"list the releases of {package}"):
                    files = index.files(package)
            except SetupError:
                return {}
            wheels = [
                file for file in files if not file.is_yanked and is_wheel_for(file, self.pair.old.python)
            ]
            return {version: wheel.size or 0 for wheel in wheels if (version := version_of(wheel))}

        return self.comparison.workbench.once(("wheel sizes", package), fetch)

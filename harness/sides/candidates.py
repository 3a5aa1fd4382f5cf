"""What `repro upgrade` may choose from: each package's releases, and the sets of them that resolve."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.model import Need
from harness.core.text import shortened
from harness.depfiles.listing import Limit
from harness.resolve.index import INDEX_THREADS
from harness.resolve.pinning import cause_of, is_conflict
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair
from harness.sides.releases import Releases
from harness.sides.side import Side, is_a_lock
from harness.sides.upgrading import resolve_upgrade
from harness.system.threads import Once, in_parallel

Versions = Mapping[str, str]
# The parts of uv's account of a conflict that say what is in the way.
_DEPENDS = re.compile(r"\S+ depends? on [\w.-]+\S*(?<![.,])")
_NEEDS_PYTHON = re.compile(r"does not satisfy Python(\S+?) and")


class Candidates:
    """The releases that an upgrade may take, and the sets of them that resolve.

    `pair.new` gives the Python, the date and the variables. With none `named`, all direct packages move.
    """

    def __init__(self, pair: Pair, named: Sequence[Need], hold: Sequence[str]) -> None:
        old_side = pair.old
        required = old_side.required
        for need in named:
            _check_can_be_upgraded(need.name, old_side, hold)
        self.pair = pair
        self.hold = hold
        # The old side's versions.
        self.old = old_side.versions
        self.from_urls = sorted({required.facts.family(name).name for name in old_side.resolution.urls})

        # The packages that the upgrade is about, and those of them that are not held.
        wanted = [need.name for need in named] or sorted(required.roots.intersection(self.old))
        self.wanted = [name for name in dict.fromkeys(wanted) if name not in self.from_urls]
        self.asked = [name for name in self.wanted if name not in hold]

        self.bounds = {**required.bounds, **{need.name: need.specifier for need in named}}
        self._limits = _limits_on(old_side)
        for name, limit in self._limits:
            self.bounds[name] = _all_of(self.bounds.get(name), limit.entry.specifier)

        fixed = set(self.old)
        if not named and not is_a_lock(old_side):
            # A fresh install gives the newest of what the file leaves open.
            fixed = {*required.pins, *hold, *self.from_urls}
        fixed.difference_update(self.asked)
        # The packages that keep their versions unless they are forced to move.
        self.staying = {name: version for name, version in self.old.items() if name in fixed}

        self._index = Releases(pair.resolver.index_for(pair.new.resolution.request.indexes), required.facts)
        self._published: Once[dict[str, float]] = Once()
        self._answers: Once[Resolution | SetupError] = Once()
        self._resolutions: dict[frozenset[tuple[str, str]], Resolution] = {}
        if self.same_python:
            self._resolutions[frozenset(self.old.items())] = old_side.resolution
        in_parallel(self.published, self.wanted, INDEX_THREADS)

    @property
    def same_python(self) -> bool:
        return self.pair.old.python == self.pair.new.python

    def published(self, name: str) -> dict[str, float]:
        """Return a package's releases from its old version up, each with the day of its upload as a number.

        No later one is yanked or a pre-release.
        """
        return self._published.get(name, lambda: self._fetch_published(name))

    def releases(self, name: str) -> dict[str, float]:
        """Return the old version, and the published releases that the team's bounds and holds allow."""
        bound = SpecifierSet(self.bounds.get(name, ""))
        may_move = name not in self.hold and name not in self.from_urls
        allowed = {}
        for version, day in self.published(name).items():
            if version == self.old.get(name) or (may_move and bound.contains(version, prereleases=True)):
                allowed[version] = day
        return allowed

    def resolve(self, choices: Mapping[str, Sequence[str]], prefer: Versions) -> Versions | None:
        """Return a whole set of versions that has one of each package's choices, or None if there is none."""
        answer = self._cached_answer(choices, prefer)
        if isinstance(answer, SetupError):
            return None
        return answer.versions

    def side(self, versions: Versions, name: str) -> Side:
        """Return the new side for a set of versions that `resolve` gave."""
        return replace(self.pair.new, name=name, resolution=self._resolutions[frozenset(versions.items())])

    def limit_against(self, name: str, version: str) -> Limit | None:
        """Return the bound that rules out this release, and that no option of the upgrade lifts."""
        for limited, limit in self._limits:
            if limited == name and not SpecifierSet(limit.entry.specifier).contains(
                version, prereleases=True
            ):
                return limit
        return None

    def obstacle(self, name: str, version: str, rest: Versions) -> str | None:
        """Return why this release cannot be installed beside the `rest`, or None if it can."""
        if name in self.hold:
            return f"--hold {name}"
        if limit := self.limit_against(name, version):
            return f"{limit.source} asks for {name}{limit.entry.specifier}"
        if version not in self.releases(name):
            return f"you ask for {name}{self.bounds[name]}"
        choices = {package: [pin] for package, pin in rest.items()}
        choices[name] = [version]
        answer = self._cached_answer(choices, self.staying)
        if not isinstance(answer, SetupError):
            return None
        cause = cause_of(answer)
        if python := _NEEDS_PYTHON.search(cause):
            return f"it needs Python{python[1]}"
        if dependencies := _DEPENDS.findall(cause):
            cause = ", and ".join(dict.fromkeys(dependencies))
        return shortened(cause, 400)

    def _cached_answer(
        self, choices: Mapping[str, Sequence[str]], prefer: Versions
    ) -> Resolution | SetupError:
        """Return the resolution for these choices, or the failure that shows that there is none."""
        bounds = self._bounds_for(choices)
        # A pin that is forced, as it contradicts another, would override the choice.
        pins = {
            name: pin for name, pin in sorted(prefer.items()) if name not in choices or pin in choices[name]
        }
        key = (tuple(bounds.items()), tuple(pins.items()))
        return self._answers.get(key, lambda: self._solve(bounds, pins))

    def _bounds_for(self, choices: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Return the choices as specifiers, with the team's bounds on the other packages, sorted by name."""
        bounds = dict(self.bounds)
        # No direct package goes back.
        for name in self.pair.old.required.roots.intersection(self.old):
            bounds[name] = _all_of(f">={Version(self.old[name]).public}", self.bounds.get(name))
        for name, versions in choices.items():
            bounds[name] = self._specifier_for(name, versions)
        return {name: bound for name, bound in sorted(bounds.items()) if bound and name not in self.from_urls}

    def _solve(self, bounds: Mapping[str, str], pins: dict[str, str]) -> Resolution | SetupError:
        old_side = self.pair.old
        request = self.pair.new.resolution.request
        # A plain list goes on installing a pin that nothing needs any more.
        roots = old_side.lasting_needs() if is_a_lock(old_side) else old_side.required.needs
        try:
            resolution = resolve_upgrade(
                self.pair.pinner,
                base=replace(old_side.resolution, pins=pins),
                specs=(),
                roots=roots,
                bounds=bounds,
                python=request.python,
                date=request.as_of,
                held={name: self.old[name] for name in self.hold},
            )
        except SetupError as failure:
            if is_conflict(failure) or re.search("Failed to (download and )?build", failure.transcript):
                return failure
            raise

        # uv falls back on a pre-release where no release fits.
        without_prereleases = {
            name: _all_of(bounds.get(name), f"!={version}")
            for name, version in resolution.versions.items()
            if self._is_a_new_prerelease(name, version)
        }
        if without_prereleases.keys() - self.from_urls:
            return self._solve({**bounds, **without_prereleases}, pins)
        return self._resolutions.setdefault(frozenset(resolution.versions.items()), resolution)

    def _is_a_new_prerelease(self, name: str, version: str) -> bool:
        """Return whether this version would take the team from a release to a pre-release."""
        return (
            Version(version).is_prerelease and name in self.old and not Version(self.old[name]).is_prerelease
        )

    def _specifier_for(self, name: str, versions: Sequence[str]) -> str:
        """Return a specifier that allows just these of the package's published releases."""
        if len(versions) == 1:
            return f"=={versions[0]}"
        chosen = sorted(_public(version) for version in versions)
        others = {_public(version) for version in self.published(name)} - set(chosen)
        gaps = [f"!={version}" for version in sorted(others) if chosen[0] < version < chosen[-1]]
        return _all_of(f">={chosen[0]}", f"<={chosen[-1]}", *gaps)

    def _fetch_published(self, name: str) -> dict[str, float]:
        distribution = self._distribution_of(name)
        date = self._index.limit_of(distribution, self.pair.new.resolution.request.as_of)
        history = {}
        if name not in self.from_urls:
            history = self._index.history(distribution)

        available = {
            _public(version)
            for version, release in history.items()
            if release.was_out_by(date) and not release.yanked and not version.is_prerelease
        }
        versions = [str(version) for version in sorted(available)]
        if old_version := self.old.get(name):
            later = [version for version in versions if Version(version) > Version(old_version)]
            versions = [old_version, *later]

        days = {_public(version): release.day for version, release in history.items()}
        published = {}
        for index, version in enumerate(versions):
            # Where the days tell nothing apart, a release's distance from the newest does.
            distance = len(versions) - index
            published[version] = _day_number(days.get(_public(version))) - distance / 1000
        return published

    def _distribution_of(self, family: str) -> str:
        """Return the name under which the old side installs a family."""
        for name in self.pair.old.resolution.pins:
            if self.pair.old.required.facts.family(name).name == family:
                return name
        return family


def _limits_on(old: Side) -> list[tuple[str, Limit]]:
    """Return the bounds that the team's tool keeps to and --write may not change, each with its family."""
    listing = old.declared.listing
    versions = old.versions
    limits = []
    for limit in (*listing.imposed_limits, *listing.unused_part_limits):
        name = old.required.facts.family(limit.entry.name).name
        if name not in versions or old.python not in limit.entry.pythons:
            continue
        if SpecifierSet(limit.entry.specifier).contains(versions[name], prereleases=True):
            limits.append((name, limit))
    return limits


def _all_of(*specifiers: str | None) -> str:
    """Join the specifiers that are given into one."""
    return ",".join(specifier for specifier in specifiers if specifier)


def _public(version: str | Version) -> Version:
    """Return the version without a local part, such as `+cpu`."""
    if isinstance(version, str):
        version = Version(version)
    return Version(version.public)


def _day_number(day: str | None) -> int:
    if not day:
        return 0
    return datetime.date.fromisoformat(day).toordinal()


def _check_can_be_upgraded(name: str, old: Side, hold: Sequence[str]) -> None:
    if name not in old.versions:
        raise UsageError(f"{old.declared.typed} installs no package {name}. {suggestion(name, old.versions)}")
    if name in hold:
        raise UsageError(f"{name} is both upgraded and held. Leave one of them out.")

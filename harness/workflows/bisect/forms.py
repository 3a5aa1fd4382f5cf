"""The three forms of a search: by date, by pins and by package.

Each leads to the next: a date gives two sets of pins, and those give the package whose releases are searched.
"""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from packaging.version import Version

from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.dates import parse_timestamp
from harness.core.early_builds import nightly_build_date
from harness.core.errors import UsageError, suggestion
from harness.core.pythons import MINORS, minors_released
from harness.formats.bisect import Culprit, VersionDifference
from harness.resolve.pinning import Pinner
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.search.bisection import find_boundary, smallest_bad_set
from harness.search.oracle import Oracle
from harness.sides.between import Mixes, with_release
from harness.sides.releases import Release, Releases
from harness.workflows.bisect.trials import BisectTrials, Inconclusive, Point, known

CONFIRMATIONS = 2
# After this many untestable answers in a row, the search settles for a range.
PATIENCE = 25


@dataclass(frozen=True)
class Bisector:
    """Runs a search in any of its forms, and writes what it finds to the record of `trials`."""

    trials: BisectTrials
    pinner: Pinner
    releases: Releases
    activity: Activity
    # The packages that the subject names, which are blamed and listed before any others.
    main_packages: Sequence[str]
    # Whether the nightly builds between two releases are searched too.
    nightly: bool = False
    # The environment of each culprit's first bad release.
    _bad_sides: dict[str, Resolution] = field(default_factory=dict)

    def search_package(self, base: Resolution, name: str, good: Version | None, bad: Version | None) -> None:
        """Search one package's releases. An end of None is the newest nightly build."""
        good = good or self._newest_nightly(name)
        bad = bad or self._newest_nightly(name)
        history = self._history(name, good, bad)
        for end in (good, bad):
            if end not in history:
                raise UsageError(
                    f"{name} has no release {end}. {suggestion(str(end), map(str, sorted(history)))}"
                )
        candidates = [self._point_at(base, name, version) for version in _versions_from(history, good, bad)]
        self.trials.check_ends(candidates[0], candidates[-1])
        last_good, first_bad = self._find_boundary(candidates)
        self._record_culprits([name], last_good, first_bad)

    def search_pins(self, good: Resolution, bad: Resolution) -> None:
        """Search the pins in which two environments differ."""
        if not Mixes(self.pinner, good, bad).changed:
            raise Inconclusive("the two ends have the same Python and the same pins")
        good, bad = self.trials.check_ends(known("the good lock", good), known("the bad lock", bad))
        self._search_changed_pins(good, bad)

    def search_needed_pins(self, good: Resolution, bad: Resolution) -> None:
        """Search as `search_pins` does, but only among the packages of `good` that the subject needs."""
        needs = tuple(need for need in bad.request.needs if need.name in good.versions)
        held = {name: version for name, version in good.versions.items() if name not in good.urls}
        urls = tuple(f"{name} @ {url}" for name, url in good.urls.items())
        request = replace(good.request, needs=needs, held=held, bounds={}, urls=urls, prefer={})
        self.search_pins(self.pinner.solve(request), bad)

    def search_dates(self, request: Request, good: datetime.date, bad: datetime.date) -> None:
        """Find the day on which the bug came or went, and then search the pins that changed that day."""
        request = self._loosened(request, parse_timestamp(min(good, bad)))
        step = 1 if bad > good else -1
        days = [good + datetime.timedelta(offset) for offset in range(0, (bad - good).days + step, step)]
        candidates = []
        for day in days:
            solve = partial(self.pinner.solve, replace(request, as_of=parse_timestamp(day)))
            candidates.append(Point(str(day), cache(solve)))
        self.trials.check_ends(candidates[0], candidates[-1])
        last_good, first_bad = find_boundary(candidates, self.trials.oracle(1 + CONFIRMATIONS), PATIENCE)
        self.trials.update(good_day=str(days[last_good]), bad_day=str(days[first_bad]))
        self._search_changed_pins(candidates[last_good].solve(), candidates[first_bad].solve())

    def newest_release(self, name: str) -> str | None:
        """Return the newest version that is neither a pre-release nor yanked."""
        if name == PYTHON:
            return minors_released()[-1]
        history = self._history(name)
        releases = [
            version for version in history if not version.is_prerelease and not history[version].yanked
        ]
        return str(max(releases)) if releases else None

    def try_newest(self, name: str, version: str) -> None:
        """Run a culprit's newest release too, which shows whether the bug is still there."""
        self.trials.oracle(0).ask(self._point_at(self._bad_sides[name], name, Version(version)))
        culprits = [
            culprit.model_copy(update={"newest": version}) if culprit.package == name else culprit
            for culprit in self.trials.record.culprits
        ]
        self.trials.update(culprits=culprits)

    def _loosened(self, request: Request, as_of: str) -> Request:
        """Return the request without the bounds and pins that no release met at that moment."""
        existed = self.releases.existed
        bounds = {name: bound for name, bound in request.bounds.items() if existed(name, bound, as_of)}
        held = {name: pin for name, pin in request.held.items() if existed(name, f"=={pin}", as_of)}
        forced = {name: override for name, override in request.forced.items() if name in held}
        return replace(request, bounds=bounds, held=held, forced=forced)

    def _search_changed_pins(self, good: Resolution, bad: Resolution) -> None:
        """Find the smallest set of changed pins that brings the bug in, and then search their releases."""
        between = Mixes(self.pinner, good, bad)
        with self.activity.doing(
            "resolving", f"which of the {len(between.changed)} changed pins can move alone"
        ):
            drags = between.dragged_packages(self.main_packages)

        def point_with(moved: frozenset[str]) -> Point:
            names = [name for name in drags if name in moved]
            return Point(_describe_moves(names, len(drags)), partial(between.mix, moved))

        # How many releases there are to search is known only with the package.
        oracle = self.trials.oracle(3 + CONFIRMATIONS)
        blame = smallest_bad_set(
            drags, Oracle(lambda moved, runs_left: oracle.ask(point_with(moved), runs_left))
        )
        for good_set in dict.fromkeys(blame.culprits.values()):
            suspects = [name for name in drags if blame.culprits.get(name) == good_set]
            last_good, first_bad = self._narrow_each(suspects, point_with(good_set), point_with(blame.moved))
            self._record_culprits(suspects, last_good, first_bad)

    def _narrow_each(self, suspects: Sequence[str], good: Point, bad: Point) -> tuple[Point, Point]:
        """Search the releases of each suspect in turn, and return the nearest good and bad points.

        Packages that move together between the two ends may move apart between nearer releases. So each is
        searched between the ends that the last one left, if it still differs there.
        """
        for name in suspects:
            ends = Mixes(self.pinner, good.solve(), bad.solve())
            before = ends.before.get(name)
            after = ends.after.get(name)
            if not before or not after or before == after:
                continue
            if name in good.solve().urls or name in bad.solve().urls:
                continue
            history = self._history(name, Version(before), Version(after))
            inner_versions = _versions_from(history, Version(before), Version(after))[1:-1]
            candidates = [
                replace(good, what=f"{name} {before}"),
                *(self._point_at(good.solve(), name, version, ends) for version in inner_versions),
                replace(bad, what=f"{name} {after}"),
            ]
            good, bad = self._find_boundary(candidates)
        return good, bad

    def _find_boundary(self, candidates: Sequence[Point]) -> tuple[Point, Point]:
        """Return the last good candidate and the first bad one."""
        last_good, first_bad = find_boundary(candidates, self.trials.oracle(CONFIRMATIONS), PATIENCE)
        return candidates[last_good], candidates[first_bad]

    def _record_culprits(self, suspects: Sequence[str], good: Point, bad: Point) -> None:
        """Confirm two neighbouring points, and record the packages in which they differ."""
        self.trials.confirm(good, "good", 1)
        self.trials.confirm(bad, "bad", 0)
        ends = Mixes(self.pinner, good.solve(), bad.solve())
        record = self.trials.record
        culprits = list(record.culprits)
        for name in self._choose_blamed(suspects, ends):
            culprits.append(self._culprit(name, ends.before.get(name), ends.after.get(name)))
            self._bad_sides[name] = bad.solve()

        differences = {difference.package: difference for difference in record.also_changed}
        for name in ends.changed:
            if name not in differences:
                differences[name] = VersionDifference(
                    package=name, good=ends.before.get(name), bad=ends.after.get(name)
                )
        culprit_names = {culprit.package for culprit in culprits}
        also_changed = [difference for name, difference in differences.items() if name not in culprit_names]
        self.trials.update(culprits=culprits, also_changed=also_changed)

    def _choose_blamed(self, suspects: Sequence[str], ends: Mixes) -> Sequence[str]:
        """Return the suspects to blame. Beside one that the subject names, the others only had to move."""
        differing = [name for name in suspects if name in ends.changed] or ends.changed
        at_both_ends = [name for name in differing if name in ends.before and name in ends.after]
        named_by_subject = [name for name in at_both_ends if name in self.main_packages]
        return named_by_subject or at_both_ends or differing

    def _culprit(self, name: str, good: str | None, bad: str | None) -> Culprit:
        history = self._history(name, *(Version(version) for version in (good, bad) if version))

        def release_day(version: str | None) -> str | None:
            return history.get(Version(version), Release()).day if version else None

        untested = []
        if good and bad:
            untested = _versions_from(history, Version(good), Version(bad))[1:-1]
        return Culprit(
            package=name,
            good=good,
            bad=bad,
            good_date=release_day(good),
            bad_date=release_day(bad),
            between=list(map(str, untested)),
        )

    def _point_at(self, base: Resolution, name: str, version: Version, ends: Mixes | None = None) -> Point:
        """Return the point that is `base` with this release of the package.

        What the release newly needs comes from the other of the `ends`. Without those it is resolved as of
        the release's own day, or of the stack's if that is later.
        """
        release_day = self._history(name, version)[version].day
        stack_date = base.request.as_of or base.released
        as_of = None
        if release_day and stack_date and not ends:
            as_of = max(parse_timestamp(release_day), stack_date)
        solve = partial(with_release, self.pinner, base, name, str(version), [as_of, None], ends)
        return Point(f"{name} {version}", cache(solve), name, str(version))

    def _history(self, name: str, *ends: Version) -> dict[Version, Release]:
        """Return a package's releases, with its nightly builds if a search between `ends` includes them."""
        if name == PYTHON:
            return {Version(minor): Release() for minor in MINORS}
        # A package's own dated pre-releases are not its nightly builds.
        history = {
            version: release
            for version, release in self.releases.history(name).items()
            if version in ends or not nightly_build_date(str(version))
        }
        if ends and (self.nightly or any(nightly_build_date(str(end)) for end in ends)):
            history |= self.releases.nightlies(name)
        return history

    def _newest_nightly(self, name: str) -> Version:
        builds = [version for version, release in self.releases.nightlies(name).items() if not release.yanked]
        if not builds:
            raise UsageError(f"{name} has no nightly builds in the index to search among.")
        return max(builds)


def _describe_moves(names: Sequence[str], total: int) -> str:
    if not names:
        return "nothing moved"
    if len(names) < 4:
        return f"{', '.join(names)} moved"
    return f"{len(names)} of {total} pins moved"


def _versions_from(history: Mapping[Version, Release], good: Version, bad: Version) -> list[Version]:
    """Return the versions from the good end to the bad one, less the yanked and pre-releases between them."""
    nights = {}
    for version in history:
        if night := nightly_build_date(str(version)):
            nights[version] = str(night)

    def order(version: Version) -> tuple[str, bool, int, Version]:
        if not nights:
            return "", False, 0, version
        # By day, since Keras has named nightly builds after the release before them.
        day = nights.get(version) or history.get(version, Release()).day or ""
        is_release = version not in nights
        return day, is_release, version.dev or 0, version

    low, high = sorted([good, bad], key=order)
    inner = [
        version
        for version in history
        if order(low) < order(version) < order(high) and not history[version].yanked
    ]
    nightly_builds = [version for version in inner if version in nights]
    # Indexes drop old nightly builds, so releases stand for the time before the first.
    first_night = min(map(order, nightly_builds), default=order(high))

    def is_searched(version: Version) -> bool:
        if version in nights:
            return True
        return not version.is_prerelease and low < version < high and order(version) < first_night

    return [good, *sorted(filter(is_searched, inner), key=order, reverse=bad == low), bad]

"""The three forms of a search. A date leads to two sets of pins, and those lead to a package's releases."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from packaging.version import Version

from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.dates import moment
from harness.core.early_builds import night_of
from harness.core.errors import UsageError, suggestion
from harness.core.pythons import MINORS, minors_released
from harness.formats.bisect import Culprit, VersionDifference
from harness.resolve.pinning import Pinner
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.search.bisection import boundary, smallest_set
from harness.search.oracle import Oracle
from harness.sides.between import Between, with_release
from harness.sides.releases import Release, Releases
from harness.workflows.bisect.trials import BisectTrials, Inconclusive, Point, known

CONFIRMATIONS = 2
# After this many untestable answers in a row, the search settles for a range.
PATIENCE = 25


@dataclass(frozen=True)
class Forms:
    """`first` are the packages that the subject names, which are told first.

    With `nightly`, the nightly builds between two releases are searched too.
    """

    trials: BisectTrials
    pinner: Pinner
    releases: Releases
    activity: Activity
    first: Sequence[str]
    nightly: bool = False
    # The environment of each culprit's first bad release.
    _bad_sides: dict[str, Resolution] = field(default_factory=dict)

    def by_package(self, base: Resolution, name: str, good: Version | None, bad: Version | None) -> None:
        """An end of None is the newest nightly build."""
        good, bad = (end or self._last_night(name) for end in (good, bad))
        history = self._history(name, good, bad)
        for end in (good, bad):
            if end not in history:
                raise UsageError(
                    f"{name} has no release {end}. {suggestion(str(end), map(str, sorted(history)))}"
                )
        candidates = [self._at(base, name, version) for version in _line(history, good, bad)]
        self.trials.check_ends(candidates[0], candidates[-1])
        self._conclude([name], *self._narrowed(candidates))

    def by_pins(self, good: Resolution, bad: Resolution) -> None:
        if not Between(self.pinner, good, bad).changed:
            raise Inconclusive("the two ends have the same Python and the same pins")
        self._among(*self.trials.check_ends(known("the good lock", good), known("the bad lock", bad)))

    def by_versions(self, good: Resolution, bad: Resolution) -> None:
        """Only what the subject needs of `good` is searched."""
        needs = tuple(need for need in bad.request.needs if need.name in good.versions)
        held = {name: version for name, version in good.versions.items() if name not in good.urls}
        urls = tuple(f"{name} @ {url}" for name, url in good.urls.items())
        request = replace(good.request, needs=needs, held=held, bounds={}, urls=urls, prefer={})
        self.by_pins(self.pinner.solve(request), bad)

    def by_date(self, request: Request, good: datetime.date, bad: datetime.date) -> None:
        """Of `request`'s specifiers, those stay that a release met on the earlier day."""
        earlier, step = moment(min(good, bad)), 1 if bad > good else -1
        stay = {
            name: one for name, one in request.bounds.items() if self.releases.existed(name, one, earlier)
        }
        held = {
            name: pin
            for name, pin in request.held.items()
            if self.releases.existed(name, f"=={pin}", earlier)
        }
        days = [good + datetime.timedelta(offset) for offset in range(0, (bad - good).days + step, step)]
        loose = replace(
            request,
            bounds=stay,
            held=held,
            forced={name: one for name, one in request.forced.items() if name in held},
        )
        candidates = [
            Point(str(day), cache(partial(self.pinner.solve, replace(loose, as_of=moment(day)))))
            for day in days
        ]
        self.trials.check_ends(candidates[0], candidates[-1])
        last, first = boundary(candidates, self.trials.oracle(1 + CONFIRMATIONS), PATIENCE)
        self.trials.update(good_day=str(days[last]), bad_day=str(days[first]))
        self._among(candidates[last].solve(), candidates[first].solve())

    def newest_release(self, name: str) -> str | None:
        if name == PYTHON:
            return minors_released()[-1]
        history = self._history(name)
        releases = [
            version for version in history if not version.is_prerelease and not history[version].yanked
        ]
        return str(max(releases)) if releases else None

    def try_newest(self, name: str, version: str) -> None:
        """Run a culprit's newest release too, which shows whether the bug is still there."""
        self.trials.oracle(0).ask(self._at(self._bad_sides[name], name, Version(version)))
        culprits = [
            culprit.model_copy(update={"newest": version}) if culprit.package == name else culprit
            for culprit in self.trials.record.culprits
        ]
        self.trials.update(culprits=culprits)

    def _among(self, good: Resolution, bad: Resolution) -> None:
        mixes = Between(self.pinner, good, bad)
        with self.activity.doing(
            "resolving", f"which of the {len(mixes.changed)} changed pins can move alone"
        ):
            drags = mixes.drags(self.first)

        def mix(moved: frozenset[str]) -> Point:
            names = [name for name in drags if name in moved]
            what = (
                f"{', '.join(names)} moved" if len(names) < 4 else f"{len(names)} of {len(drags)} pins moved"
            )
            return Point(what if names else "nothing moved", partial(mixes.mix, moved))

        # How many releases there are to search is known only with the package.
        steps = self.trials.oracle(3 + CONFIRMATIONS)
        blame = smallest_set(drags, Oracle(lambda moved, left: steps.ask(mix(moved), left)))
        for good_set in dict.fromkeys(blame.culprits.values()):
            together = [name for name in drags if blame.culprits.get(name) == good_set]
            self._conclude(together, *self._apart(together, mix(good_set), mix(blame.moved)))

    def _apart(self, together: Sequence[str], good: Point, bad: Point) -> tuple[Point, Point]:
        """Packages that move together between the two ends may move apart between nearer releases.

        So each is searched between the ends that the last one left, if it still differs there.
        """
        for name in together:
            ends = Between(self.pinner, good.solve(), bad.solve())
            before, after = ends.before.get(name), ends.after.get(name)
            if before and after and before != after and name not in {**good.solve().urls, **bad.solve().urls}:
                line = self._line(name, Version(before), Version(after))
                between = [self._at(good.solve(), name, version, ends) for version in line[1:-1]]
                good, bad = self._narrowed(
                    [replace(good, what=f"{name} {before}"), *between, replace(bad, what=f"{name} {after}")]
                )
        return good, bad

    def _narrowed(self, candidates: Sequence[Point]) -> tuple[Point, Point]:
        last, first = boundary(candidates, self.trials.oracle(CONFIRMATIONS), PATIENCE)
        return candidates[last], candidates[first]

    def _conclude(self, suspects: Sequence[str], good: Point, bad: Point) -> None:
        """Of suspects that still differ together, those that the subject does not name only had to move."""
        self.trials.confirm(good, "good", 1)
        self.trials.confirm(bad, "bad", 0)
        ends, record = Between(self.pinner, good.solve(), bad.solve()), self.trials.record
        differing = [name for name in suspects if name in ends.changed] or ends.changed
        both = [name for name in differing if name in ends.before and name in ends.after]
        blamed = [name for name in both if name in self.first] or both or differing
        culprits = [
            *record.culprits,
            *(self._culprit(name, ends.before.get(name), ends.after.get(name)) for name in blamed),
        ]
        self._bad_sides.update(dict.fromkeys(blamed, bad.solve()))
        others = {one.package: one for one in record.also_changed}
        for name in ends.changed:
            others.setdefault(
                name, VersionDifference(package=name, good=ends.before.get(name), bad=ends.after.get(name))
            )
        named = {one.package for one in culprits}
        self.trials.update(
            culprits=culprits, also_changed=[one for name, one in others.items() if name not in named]
        )

    def _culprit(self, name: str, good: str | None, bad: str | None) -> Culprit:
        history = self._history(name, *(Version(one) for one in (good, bad) if one))
        days = [history.get(Version(version), Release()).day if version else None for version in (good, bad)]
        between = _line(history, Version(good), Version(bad))[1:-1] if good and bad else []
        return Culprit(
            package=name,
            good=good,
            bad=bad,
            good_date=days[0],
            bad_date=days[1],
            between=list(map(str, between)),
        )

    def _at(self, base: Resolution, name: str, version: Version, ends: Between | None = None) -> Point:
        """What the release newly needs is the other end's, or of its own day, or of the stack's if later."""
        day, usual = self._history(name, version)[version].day, base.request.as_of or base.released
        dates = [max(moment(day), usual) if day and usual and not ends else None, None]
        solve = partial(with_release, self.pinner, base, name, str(version), dates, ends)
        return Point(f"{name} {version}", cache(solve), name, str(version))

    def _line(self, name: str, good: Version, bad: Version) -> list[Version]:
        return _line(self._history(name, good, bad), good, bad)

    def _history(self, name: str, *ends: Version) -> dict[Version, Release]:
        if name == PYTHON:
            return {Version(minor): Release() for minor in MINORS}
        by_night = ends and (self.nightly or any(night_of(str(end)) for end in ends))
        # A package's own dated pre-releases are not its nightly builds.
        own = {
            one: at
            for one, at in self.releases.history(name).items()
            if one in ends or not night_of(str(one))
        }
        return own | (self.releases.nightlies(name) if by_night else {})

    def _last_night(self, name: str) -> Version:
        builds = [version for version, one in self.releases.nightlies(name).items() if not one.yanked]
        if not builds:
            raise UsageError(f"{name} has no nightly builds in the index to search among.")
        return max(builds)


def _line(history: Mapping[Version, Release], good: Version, bad: Version) -> list[Version]:
    """From the good end to the bad one, without the yanked releases and pre-releases between them."""
    nights = {one: str(night) for one in history if (night := night_of(str(one)))}

    def place(version: Version) -> tuple[str, bool, int, Version]:
        # By day, since Keras has named nightly builds after the release before them.
        day = nights.get(version) or history.get(version, Release()).day
        return (
            day or "" if nights else "",
            bool(nights) and version not in nights,
            version.dev or 0 if nights else 0,
            version,
        )

    low, high = sorted([good, bad], key=place)
    inner = [one for one in history if place(low) < place(one) < place(high) and not history[one].yanked]
    # Indexes drop old nightly builds, so releases stand for the time before the first.
    first_night = min((place(one) for one in inner if one in nights), default=place(high))
    inner = [
        one
        for one in inner
        if one in nights or (not one.is_prerelease and low < one < high and place(one) < first_night)
    ]
    return [good, *sorted(inner, key=place, reverse=bad == low), bad]

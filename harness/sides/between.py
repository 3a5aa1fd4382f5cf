"""The environments between two ends: one package at another release, or some of the changed ones moved."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.core.model import Need, Python
from harness.resolve.pinning import Pinner, first_that_resolves
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS
from harness.system.threads import Once, check_interrupted, in_parallel


def versions_of(resolution: Resolution) -> dict[str, str]:
    """Return the version of each package, and that of Python under the name `python`."""
    return {PYTHON: resolution.request.python.minor, **resolution.versions}


def with_release(
    pinner: Pinner,
    base: Resolution,
    name: str,
    version: str,
    dates: Iterable[str | None],
    ends: "Mixes | None",
) -> Resolution:
    """Return `base` with one package, or Python, at another release.

    Every other pin stays unless the release forces a move, and what has to move stays between the `ends`.
    `dates` are tried in turn for the packages that are new.
    """
    if name == PYTHON:
        request = _request_preferring(base, base.versions, held={})
        request = replace(request, python=Python(version), wheels_only=base.wheels)
    else:
        request = _request_preferring(base, base.versions, held={name: version})
    # A release without a wheel would be compiled, for minutes and mostly in vain.
    own_wheels = {wheel for wheel in base.wheels if base.request.facts.family(wheel).name == name}
    request = replace(request, wheels_only=request.wheels_only | own_wheels)
    if ends:
        request = _kept_between(ends, request, name)

    other_pins = {package: pin for package, pin in base.versions.items() if package not in base.urls}
    dates = list(dict.fromkeys(dates))
    with_nothing_moved = replace(request, held={**other_pins, **request.held}, as_of=dates[0])
    with_moves = [replace(request, as_of=date) for date in dates]
    return first_that_resolves(pinner, [with_nothing_moved, *with_moves])


def _kept_between(ends: "Mixes", request: Request, searched_package: str) -> Request:
    """Return the request with every other package bounded by the ends, and with the bad end's indexes too."""
    indexes = request.indexes
    if indexes and ends.bad_indexes:
        indexes = indexes.joined_with(ends.bad_indexes)
    return replace(
        request,
        bounds={
            name: bound for name, bound in ends.bounds_between_ends().items() if name != searched_package
        },
        prefer={**ends.bad_pins, **request.prefer},
        indexes=indexes,
    )


class _ResolvedMix(NamedTuple):
    """A mix of the two ends, and all the packages that it takes from the bad one."""

    moved: frozenset[str]
    resolution: Resolution


class Mixes:
    """The mixes of two ends: the good one, with some of the packages that differ taken from the bad one."""

    def __init__(self, pinner: Pinner, good: Resolution, bad: Resolution) -> None:
        self._pinner = pinner
        self._good = good
        self._bad = bad
        self.bad_pins = bad.pins
        self.bad_indexes = bad.request.indexes
        self.before = versions_of(good)
        self.after = versions_of(bad)
        self._names = list({**self.before, **self.after})
        self.changed = [name for name in self._names if self.before.get(name) != self.after.get(name)]
        for name, url in bad.urls.items():
            if good.urls.get(name) != url and name not in self.changed:
                self.changed.append(name)
        self._mixes: Once[_ResolvedMix] = Once()

    def dragged_packages(self, order: Iterable[str]) -> dict[str, frozenset[str]]:
        """Map each changed package to all that have to move when it does. Those in `order` come first.

        This only resolves, and runs nothing.
        """
        names = [name for name in dict.fromkeys([*order, *self.changed]) if name in self.changed]
        return dict(zip(names, in_parallel(self._dragged_by, names, RESOLVING_THREADS), strict=True))

    def mix(self, moved: frozenset[str]) -> Resolution:
        """Return the good end with these packages, and all that they drag along, taken from the bad end."""
        return self._cached_mix(moved).resolution

    def bounds_between_ends(self) -> dict[str, str]:
        """Return bounds that keep a package which has to move between its two ends."""
        bounds = {}
        for name in self.before.keys() & self.after.keys() - {PYTHON}:
            low, high = sorted([Version(self.before[name]), Version(self.after[name])])
            if low != high:
                bounds[name] = f">={low.public},<={high.public}"
        return bounds

    def _dragged_by(self, name: str) -> frozenset[str]:
        check_interrupted()
        try:
            return self._cached_mix(frozenset([name])).moved
        except SetupError:
            return frozenset(self.changed)

    def _cached_mix(self, moved: frozenset[str]) -> _ResolvedMix:
        return self._mixes.get(moved, lambda: self._resolve_mix(moved))

    def _resolve_mix(self, moved: frozenset[str]) -> _ResolvedMix:
        """Resolve a mix. What the resolver moves by itself goes to the bad end too, until nothing moves."""
        if not moved:
            return _ResolvedMix(moved, self._good)
        if moved == frozenset(self.changed):
            return _ResolvedMix(moved, self._bad)

        wanted = self._wanted_versions(moved)
        try:
            resolution = self._pinner.solve(self._request_for(moved, wanted))
        except SetupError:
            if PYTHON in self.changed and PYTHON not in moved:
                return self._cached_mix(moved | {PYTHON})
            raise
        actual = versions_of(resolution)
        dragged = {
            name for name in self.changed if name not in moved and actual.get(name) != wanted.get(name)
        }
        if dragged:
            return self._cached_mix(moved | dragged)
        good_request = self._good.request
        request = replace(resolution.request, facts=good_request.facts, constraints=good_request.constraints)
        return _ResolvedMix(moved, replace(resolution, request=request))

    def _end_for(self, name: str, moved: frozenset[str]) -> Resolution:
        if name in moved:
            return self._bad
        return self._good

    def _wanted_versions(self, moved: frozenset[str]) -> dict[str, str]:
        wanted = {}
        for name in self._names:
            versions = self.after if name in moved else self.before
            if version := versions.get(name):
                wanted[name] = version
        return wanted

    def _request_for(self, moved: frozenset[str], wanted: Mapping[str, str]) -> Request:
        """Return the request that holds the moved packages, and prefers the good end for the others."""
        good = self._good
        bad = self._bad
        packages = {name: version for name, version in wanted.items() if name != PYTHON}
        urls = {}
        for name in packages:
            if url := self._end_for(name, moved).urls.get(name):
                urls[name] = url
        forced = {**good.request.forced, **bad.request.forced}
        base = replace(good, urls=urls, request=replace(good.request, forced=forced))
        held = {name: packages[name] for name in moved & packages.keys()}
        request = _request_preferring(base, packages, held)

        indexes = None
        if good.request.indexes and bad.request.indexes:
            indexes = good.request.indexes.joined_with(bad.request.indexes, moved)
        return replace(
            request,
            python=self._end_for(PYTHON, moved).request.python,
            indexes=indexes,
            hashes={**bad.request.hashes, **good.request.hashes},
            as_of=None,
            # Mixes take the ends as they are.
            facts=replace(request.facts, constraints=()),
            constraints=(),
            bounds=self.bounds_between_ends(),
            prefer={**bad.pins, **good.pins, **request.prefer},
            wheels_only=good.wheels & bad.wheels,
        )


def _request_preferring(base: Resolution, versions: Mapping[str, str], held: Mapping[str, str]) -> Request:
    """Return a request that installs all of `versions`, and prefers them where they are not `held`."""
    extras = {need.name: need.extras for need in base.request.needs}
    wanted = {**versions, **held}
    prefer = {}
    for name, version in wanted.items():
        for distribution in (name, *base.request.facts.family(name).members):
            prefer[distribution] = version
    return replace(
        base.request,
        needs=tuple(Need(name, "", extras.get(name, ())) for name in {**held, **wanted}),
        held={name: version for name, version in held.items() if name not in base.urls},
        bounds={},
        forced={name: f"=={wanted[name]}" for name in base.request.forced if name in wanted},
        urls=tuple(f"{name} @ {url}" for name, url in base.urls.items()),
        prefer=prefer,
        wheels_only=frozenset(),
    )

"""The environments between two ends: one package at another release, or some of the changed ones moved."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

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
    return {PYTHON: resolution.request.python.minor, **resolution.versions}


def with_release(
    pinner: Pinner,
    base: Resolution,
    name: str,
    version: str,
    dates: Iterable[str | None],
    ends: "Between | None",
) -> Resolution:
    """Every other pin stays unless the release forces a move. `dates` are tried in turn for what is new.

    What has to move stays between the `ends`.
    """
    bounds, far = (ends.span(), ends.far_pins) if ends else ({}, {})
    request = _around(base, base.versions, {} if name == PYTHON else {name: version})
    if name == PYTHON:
        request = replace(request, python=Python(version), wheels_only=base.wheels)
    # A release without a wheel would be compiled, for minutes and mostly in vain.
    wheels = {one for one in base.wheels if base.request.facts.family(one).name == name}
    request = replace(
        request,
        bounds={one: bound for one, bound in bounds.items() if one != name},
        wheels_only=request.wheels_only | wheels,
        prefer={**far, **request.prefer},
        indexes=request.indexes.joined(ends.far_indexes)
        if request.indexes and ends and ends.far_indexes
        else request.indexes,
    )
    still = replace(
        request,
        held={**{one: pin for one, pin in base.versions.items() if one not in base.urls}, **request.held},
    )
    dates = list(dict.fromkeys(dates))
    return first_that_resolves(
        pinner, [replace(still, as_of=dates[0]), *(replace(request, as_of=date) for date in dates)]
    )


class Between:
    """The good end, with some of the packages that differ taken from the bad end."""

    def __init__(self, pinner: Pinner, good: Resolution, bad: Resolution) -> None:
        self._pinner, self._good, self._bad = pinner, good, bad
        self.far_pins, self.far_indexes = bad.pins, bad.request.indexes
        self.before, self.after = versions_of(good), versions_of(bad)
        self.changed = [
            name for name in {**self.before, **self.after} if self.before.get(name) != self.after.get(name)
        ]
        self.changed += [
            name for name in bad.urls if good.urls.get(name) != bad.urls[name] and name not in self.changed
        ]
        self._mixes: Once[tuple[frozenset[str], Resolution]] = Once()

    def drags(self, order: Iterable[str]) -> dict[str, frozenset[str]]:
        """Each changed package, with all that has to move when it does. This takes no run."""

        def dragged(name: str) -> frozenset[str]:
            check_interrupted()
            try:
                return self._settled(frozenset([name]))[0]
            except SetupError:
                return frozenset(self.changed)

        names = [name for name in dict.fromkeys([*order, *self.changed]) if name in self.changed]
        return dict(zip(names, in_parallel(dragged, names, RESOLVING_THREADS), strict=True))

    def mix(self, moved: frozenset[str]) -> Resolution:
        return self._settled(moved)[1]

    def span(self) -> dict[str, str]:
        """Bounds that keep a package which has to move between its two ends."""
        both = self.before.keys() & self.after.keys() - {PYTHON}
        ends = {name: sorted([Version(self.before[name]), Version(self.after[name])]) for name in both}
        return {name: f">={low.public},<={high.public}" for name, (low, high) in ends.items() if low != high}

    def _settled(self, moved: frozenset[str]) -> tuple[frozenset[str], Resolution]:
        return self._mixes.get(moved, lambda: self._settle(moved))

    def _settle(self, moved: frozenset[str]) -> tuple[frozenset[str], Resolution]:
        """What the resolver moves by itself is moved to the bad end, until it moves nothing."""
        good, bad = self._good, self._bad
        if not moved or moved == frozenset(self.changed):
            return moved, bad if moved else good
        wanted = {
            name: version
            for name in {**self.before, **self.after}
            if (version := (self.after if name in moved else self.before).get(name))
        }
        python = (bad if PYTHON in moved else good).request.python
        packages = {name: version for name, version in wanted.items() if name != PYTHON}
        urls = {name: url for name in packages if (url := (bad if name in moved else good).urls.get(name))}
        forced = {**good.request.forced, **bad.request.forced}
        request = _around(
            replace(good, urls=urls, request=replace(good.request, forced=forced)),
            packages,
            {name: packages[name] for name in moved & packages.keys()},
        )
        request = replace(
            request,
            python=python,
            indexes=good.request.indexes.joined(bad.request.indexes, moved)
            if good.request.indexes and bad.request.indexes
            else None,
            hashes={**bad.request.hashes, **good.request.hashes},
            as_of=None,
            # Mixes take the ends as they are.
            facts=replace(request.facts, constraints=()),
            constraints=(),
            bounds=self.span(),
            prefer={**bad.pins, **good.pins, **request.prefer},
            wheels_only=good.wheels & bad.wheels,
        )
        try:
            resolution = self._pinner.solve(request)
        except SetupError:
            if PYTHON in self.changed and PYTHON not in moved:
                return self._settled(moved | {PYTHON})
            raise
        got = versions_of(resolution)
        more = {name for name in self.changed if name not in moved and got.get(name) != wanted.get(name)}
        if more:
            return self._settled(moved | more)
        return moved, replace(
            resolution,
            request=replace(
                resolution.request, facts=good.request.facts, constraints=good.request.constraints
            ),
        )


def _around(base: Resolution, versions: Mapping[str, str], held: Mapping[str, str]) -> Request:
    """All of `versions` are installed, and preferred where they are not `held`."""
    facts, extras = base.request.facts, {need.name: need.extras for need in base.request.needs}
    every = {**versions, **held}
    return replace(
        base.request,
        needs=tuple(Need(name, "", extras.get(name, ())) for name in {**held, **every}),
        held={name: version for name, version in held.items() if name not in base.urls},
        bounds={},
        forced={name: f"=={every[name]}" for name in base.request.forced if name in every},
        urls=tuple(f"{name} @ {url}" for name, url in base.urls.items()),
        prefer={
            one: version for name, version in every.items() for one in (name, *facts.family(name).members)
        },
        wheels_only=frozenset(),
    )

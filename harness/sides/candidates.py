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
from harness.depfiles.reading import format_of
from harness.resolve.index import INDEX_THREADS
from harness.resolve.pinning import cause_of, is_conflict
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair
from harness.sides.releases import Releases
from harness.sides.side import Side
from harness.sides.upgrading import moved
from harness.system.threads import Once, in_parallel

Versions = Mapping[str, str]
_DEPENDS = re.compile(r"\S+ depends? on [\w.-]+\S*(?<![.,])")
_NEEDS_PYTHON = re.compile(r"does not satisfy Python(\S+?) and")


def is_a_lock(side: Side) -> bool:
    """Its tool installs just what it lists, and works that list out anew."""
    listing = side.declared.listing
    return format_of(listing).complete or listing.exported_by_uv


class Candidates:
    """`pair.new` gives the Python, the date and the variables. With none `named`, all direct packages move.

    The `staying` packages keep their versions unless they are forced to move.
    """

    def __init__(self, pair: Pair, named: Sequence[Need], hold: Sequence[str]) -> None:
        old = pair.old
        self.pair, self.old, self.hold = pair, old.versions, hold
        for need in named:
            _check(need.name, old, hold)
        self.from_urls = sorted({old.required.facts.family(one).name for one in old.resolution.urls})
        wanted = [need.name for need in named] or sorted(old.required.roots.intersection(self.old))
        self.wanted = [name for name in dict.fromkeys(wanted) if name not in self.from_urls]
        self.asked = [name for name in self.wanted if name not in hold]
        self.bounds = {**old.required.bounds, **{need.name: need.specifier for need in named}}
        self._limits = _limits_on(old)
        for name, limit in self._limits:
            self.bounds[name] = ",".join(filter(None, [self.bounds.get(name), limit.entry.specifier]))
        # A fresh install gives the newest of what the file leaves open.
        fixed = self.old if named or is_a_lock(old) else {*old.required.pins, *hold, *self.from_urls}
        self.staying = {name: self.old[name] for name in self.old if name in fixed and name not in self.asked}
        self._index = Releases(
            pair.resolver.index_for(pair.new.resolution.request.indexes), old.required.facts
        )
        self._published, self._answers = Once[dict[str, float]](), Once[Resolution | SetupError]()
        self._resolutions = {frozenset(self.old.items()): old.resolution} if self.same_python else {}
        in_parallel(self.published, self.wanted, INDEX_THREADS)

    @property
    def same_python(self) -> bool:
        return self.pair.old.python == self.pair.new.python

    def published(self, name: str) -> dict[str, float]:
        """From its old version up, each with the day of its upload. None is yanked or a pre-release."""
        return self._published.get(name, lambda: self._fetch(name))

    def releases(self, name: str) -> dict[str, float]:
        """Those that the team's wishes allow."""
        bound, has = SpecifierSet(self.bounds.get(name, "")), self.old.get(name)
        return {
            one: day
            for one, day in self.published(name).items()
            if one == has or (name not in (*self.hold, *self.from_urls) and bound.contains(one, True))
        }

    def resolve(self, choices: Mapping[str, Sequence[str]], prefer: Versions) -> Versions | None:
        answer = self._answer(choices, prefer)
        return None if isinstance(answer, SetupError) else answer.versions

    def side(self, versions: Versions, name: str) -> Side:
        """Of a set that was resolved here."""
        notes = self.pair.new.notes
        return replace(
            self.pair.new, name=name, resolution=self._resolutions[frozenset(versions.items())], notes=notes
        )

    def limit_against(self, name: str, version: str) -> Limit | None:
        """Return the bound that rules out this release, and that no option of the upgrade lifts."""
        for limited, limit in self._limits:
            if limited == name and not SpecifierSet(limit.entry.specifier).contains(version, True):
                return limit
        return None

    def obstacle(self, name: str, version: str, rest: Versions) -> str | None:
        """Why this release cannot be installed beside the `rest`."""
        if name in self.hold:
            return f"--hold {name}"
        if limit := self.limit_against(name, version):
            return f"{limit.source} asks for {name}{limit.entry.specifier}"
        if version not in self.releases(name):
            return f"you ask for {name}{self.bounds[name]}"
        answer = self._answer({**{one: [has] for one, has in rest.items()}, name: [version]}, self.staying)
        if not isinstance(answer, SetupError):
            return None
        if python := _NEEDS_PYTHON.search(cause := cause_of(answer)):
            return f"it needs Python{python[1]}"
        return shortened(", and ".join(dict.fromkeys(_DEPENDS.findall(cause))) or cause, 400)

    def _answer(self, choices: Mapping[str, Sequence[str]], prefer: Versions) -> Resolution | SetupError:
        old, request = self.pair.old, self.pair.new.resolution.request
        direct = {
            name: f">={Version(one).public}" for name, one in self.old.items() if name in old.required.roots
        }
        bounds = {
            name: ",".join(filter(None, [direct.get(name), self.bounds.get(name)]))
            for name in {*direct, *self.bounds}
        }
        bounds |= {name: self._specifier(name, some) for name, some in choices.items()}
        bounds = {
            name: bound for name, bound in sorted(bounds.items()) if bound and name not in self.from_urls
        }
        # A pin that is forced, as it contradicts another, would override the choice.
        pins = {name: one for name, one in sorted(prefer.items()) if one in choices.get(name, [one])}
        # A plain list goes on installing a pin that nothing needs any more.
        roots = old.lasting_needs() if is_a_lock(old) else old.required.needs

        def ask(bounds: Mapping[str, str]) -> Resolution | SetupError:
            base, held = replace(old.resolution, pins=pins), {name: self.old[name] for name in self.hold}
            try:
                found = moved(self.pair.pinner, base, (), roots, bounds, request.python, request.as_of, held)
            except SetupError as failure:
                if is_conflict(failure) or re.search("Failed to (download and )?build", failure.transcript):
                    return failure
                raise
            # uv falls back on a pre-release where no release fits.
            early = {
                name: f"{bounds.get(name, '')},!={one}".lstrip(",")
                for name, one in found.versions.items()
                if Version(one).is_prerelease
                and name in self.old
                and not Version(self.old[name]).is_prerelease
            }
            if early.keys() - self.from_urls:
                return ask({**bounds, **early})
            return self._resolutions.setdefault(frozenset(found.versions.items()), found)

        return self._answers.get((tuple(bounds.items()), tuple(pins.items())), lambda: ask(bounds))

    def _specifier(self, name: str, chosen: Sequence[str]) -> str:
        public = sorted(Version(Version(one).public) for one in chosen)
        if len(chosen) == 1:
            return f"=={chosen[0]}"
        others = {Version(Version(one).public) for one in self.published(name)} - set(public)
        between = sorted(one for one in others if public[0] < one < public[-1])
        return ",".join([f">={public[0]}", f"<={public[-1]}", *(f"!={one}" for one in between)])

    def _fetch(self, name: str) -> dict[str, float]:
        old, date = self.pair.old, self.pair.new.resolution.request.as_of
        spelled = next(
            (one for one in old.resolution.pins if old.required.facts.family(one).name == name), name
        )
        date = self._index.limit_of(spelled, date)
        has = self.old.get(name)
        history = {} if name in self.from_urls else self._index.history(spelled)
        days = {Version(version.public): one.day for version, one in history.items()}
        later = sorted(
            {
                Version(version.public)
                for version, one in history.items()
                if not (one.yanked or version.is_prerelease) and (not date or (one.day or "") <= date[:10])
                if not has or Version(version.public) > Version(has)
            }
        )
        every = [*filter(None, [has]), *map(str, later)]
        # Where the days tell nothing apart, a release's distance from the newest does.
        return {
            one: _ordinal(days.get(Version(Version(one).public))) + (at - len(every)) / 1000
            for at, one in enumerate(every)
        }


def _limits_on(old: Side) -> list[tuple[str, Limit]]:
    """Return the bounds that the team's tool keeps to and --write may not change, each with its family."""
    listing, found = old.declared.listing, []
    for limit in (*listing.imposed, *listing.locked_with):
        name = old.required.facts.family(limit.entry.name).name
        fits = name in old.versions and SpecifierSet(limit.entry.specifier).contains(old.versions[name], True)
        if fits and old.python in limit.entry.pythons:
            found.append((name, limit))
    return found


def _ordinal(day: str | None) -> int:
    return datetime.date.fromisoformat(day).toordinal() if day else 0


def _check(name: str, old: Side, hold: Sequence[str]) -> None:
    if name not in old.versions:
        raise UsageError(f"{old.declared.typed} installs no package {name}. {suggestion(name, old.versions)}")
    if name in hold:
        raise UsageError(f"{name} is both upgraded and held. Leave one of them out.")

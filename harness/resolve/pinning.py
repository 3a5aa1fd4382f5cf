"""Resolving around pins that hold, with versions to prefer, and with packages from URLs."""

import contextlib
import datetime
import json
import re
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.pylock import Package, Pylock
from packaging.utils import canonicalize_name

from harness.core.dates import moment
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Constraint, Need, Python, Runner
from harness.resolve.package_files import File, files_of, in_subdirectory, loose_files, pylock_url
from harness.resolve.pins import Pins
from harness.resolve.request import Request
from harness.resolve.resolver import Resolved, Resolver
from harness.resolve.settings import IndexSettings, is_glob
from harness.resolve.solver import solve
from harness.resolve.undated import undated_packages
from harness.resolve.uv import Undated, Uv, name_in

_NO_SOLUTION = "No solution found"


@dataclass(frozen=True)
class Ask:
    """Names are those of families, but for `prefer` and `wheels_only`, which are of distributions.

    `held` versions hold whatever the date, for a package that is needed at all. `forced` are specifiers
    that hold against other packages' metadata too. `undated` packages have no upload times in their index.
    """

    python: Python
    facts: Facts
    needs: tuple[Need, ...]
    as_of: str | None
    held: Mapping[str, str] = field(default_factory=dict)
    bounds: Mapping[str, str] = field(default_factory=dict)
    forced: Mapping[str, str] = field(default_factory=dict)
    urls: tuple[str, ...] = ()
    prefer: Mapping[str, str] = field(default_factory=dict)
    wheels_only: frozenset[str] = frozenset()
    constraints: tuple[Constraint, ...] = ()
    indexes: IndexSettings | None = None
    undated: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Solution:
    """`released` is the day of the newest release in it, and `complete` that of its newest file."""

    ask: Ask
    pins: Pins
    urls: Mapping[str, str]
    wheels: frozenset[str]
    released: str | None
    complete: str | None
    files: Mapping[str, Sequence[File]]

    @property
    def versions(self) -> dict[str, str]:
        return self.ask.facts.by_family(self.pins)

    def resolved(self, runner: Runner, named: Iterable[str] = ()) -> Resolved:
        """`named` describe it. It has a date, as old source archives need the build tools of their time."""
        named = named or [*self.ask.facts.frameworks, *(need.name for need in self.ask.needs[:3])]
        needs = tuple(Need(name) for name in dict.fromkeys(named) if name in self.versions)
        python, indexes = self.ask.python, self.ask.indexes
        files = loose_files(self.files, indexes, python.minor) if indexes else {}
        return Resolved(Request(python, needs, self.complete, runner), self.pins, self.urls, indexes, files)


class Pinner:
    def __init__(self, resolver: Resolver, runner: Runner) -> None:
        self._resolver, self.runner = resolver, runner

    def has_several_indexes(self, ask: Ask) -> bool:
        settings = self._uv(ask).settings
        return bool(settings.indexes or settings.find_links or settings.files_links)

    def solve(self, ask: Ask) -> Solution:
        try:
            first = self._solve(ask)
        except Undated as failure:
            if again := self._undated_too(ask, blamed_by(failure, ask.facts)):
                return self.solve(again)
            raise
        opened = first.versions.keys() - ask.held.keys() - first.urls.keys()
        # The date may have passed over the team's own releases, for a stranger's of the same name.
        if again := self._undated_too(ask, opened):
            return self.solve(again)
        if not ask.forced or not ask.held or not opened:
            return first
        # A forced version hides its package from every bound, also from those of the packages that are
        # filled in. So these are chosen apart, where the bounds count.
        extras = {need.name: need.extras for need in ask.needs}
        while opened:
            needs = tuple(Need(name, "", extras.get(name, ())) for name in sorted(opened))
            try:
                fitting = self._solve(replace(ask, needs=needs, forced={}, urls=()))
                return replace(self._solve(replace(ask, prefer=fitting.pins)), ask=ask)
            except SetupError as failure:
                blamed = opened & blamed_by(failure, ask.facts)
                opened = opened - blamed if blamed else set()
        return first

    def insist(self, ask: Ask, notice: Callable[[Sequence[str], SetupError], None]) -> Solution:
        """Forces each pin that uv blames, and after those each bound, until there is a solution."""
        while True:
            try:
                return self.solve(ask)
            except SetupError as failure:
                blamed = blamed_by(failure, ask.facts) - ask.forced.keys()
                pins = {name: f"=={ask.held[name]}" for name in sorted(blamed) if name in ask.held}
                more = pins or {name: ask.bounds[name] for name in sorted(blamed) if name in ask.bounds}
                if not more:
                    raise
                notice(list(more), failure)
                ask = replace(ask, forced={**ask.forced, **more})

    def would_resolve(self, ask: Ask) -> bool:
        """Without fetching its Python."""
        try:
            self._solve(ask, Path(sys.executable))
        except SetupError:
            return False
        return True

    def with_local_builds(self, solution: Solution) -> Solution:
        """pip takes 2.0+cpu for 2.0, also from an index without upload times, which a date leaves out."""
        ask = solution.ask
        if ask.as_of and self.has_several_indexes(ask):
            held = {name: version for name, version in solution.versions.items() if name not in solution.urls}
            with contextlib.suppress(SetupError):
                if (
                    undated := self.solve(replace(ask, held=held, as_of=None, prefer={}))
                ).pins != solution.pins:
                    return replace(undated, ask=ask, released=solution.released)
        return solution

    def alone(self, python: Path, requirement: str, ask: Ask, *options: str) -> Package:
        """One requirement, without what it depends on, from the indexes of `ask`."""
        return _packages(self._uv(ask), python, [requirement], None, {}, ["--no-deps", *options], {})[0]

    def _uv(self, ask: Ask) -> Uv:
        return self._resolver.uv_for(ask.indexes)

    def _undated_too(self, ask: Ask, names: set[str]) -> Ask | None:
        more = undated_packages(self._uv(ask).settings, sorted(names - ask.undated)) if ask.as_of else ()
        return replace(ask, undated=ask.undated.union(more)) if more else None

    def _solve(self, ask: Ask, stand_in: Path | None = None) -> Solution:
        facts, uv = ask.facts, self._uv(ask)
        python = stand_in or self._resolver.interpreters.provide(ask.python).executable
        exact = {name: f"=={version}" for name, version in ask.held.items()}
        specifiers = {**ask.bounds, **exact, **ask.forced}
        needs = tuple(
            replace(need, specifier=need.specifier or specifiers.get(need.name, "")) for need in ask.needs
        )
        extras = {need.name: need.extras for need in needs}
        options = [
            f"--exclude-newer-package={name}=false"
            for name in (*_flavours(exact, facts), *ask.undated)
            if ask.as_of
        ]
        options += [f"--only-binary={name}" for name in sorted(ask.wheels_only)]
        options += [f"--python-version={ask.python.minor}"] if stand_in else []
        found: dict[str, Package] = {}

        def compile_pins(requirements: Iterable[str], constraints: Iterable[str]) -> Pins:
            wanted = list(requirements)
            # The solver adds the extras that choose hardware, which an override would drop.
            hardware = {
                name: tuple(more.split(","))
                for name, more in re.findall(r"(?m)^([\w.-]+)\[(.+?)\]", "\n".join(wanted))
            }
            # An override also replaces the marker of a requirement on another system's flavour.
            forced = {
                name: one for name, one in _flavours(ask.forced, facts).items() if not facts.is_foreign(name)
            }
            files = {
                "--constraints": [*constraints, *map("".join, _flavours(specifiers, facts).items())],
                "--overrides": [
                    str(Need(name, one, hardware.get(name, extras.get(name, ()))))
                    for name, one in forced.items()
                ],
            }
            packages = _from_their_sources(
                uv,
                [*wanted, *ask.urls],
                lambda lines, more: _packages(
                    uv, python, lines, ask.as_of, files, [*options, *more], ask.prefer
                ),
                facts,
            )
            found.update((package.name, package) for package in packages)
            return {package.name: str(package.version) for package in packages}

        # What the harness knows to be missing never moves a pin.
        constraints = tuple(
            replace(one, require=tuple(need for need in one.require if need.name not in ask.held))
            for one in (*facts.constraints, *ask.constraints)
        )
        request = Request(ask.python, needs, ask.as_of, self.runner)
        pins = solve(request, replace(facts, constraints=constraints), compile_pins)
        chosen = [found[name] for name in pins]
        uploads = [_uploads(package) for package in chosen]
        dated = all(times or pylock_url(package) for package, times in zip(chosen, uploads, strict=True))
        known = [times for times in uploads if times]
        return Solution(
            ask=ask,
            pins=pins,
            urls={package.name: url for package in chosen if (url := _url(package))},
            wheels=frozenset(package.name for package in chosen if package.wheels),
            released=max(map(min, known), default=None),
            complete=max(map(max, known), default=None) if dated else None,
            files={
                package.name: files_of(package, Path(tempfile.gettempdir(), "answer")) for package in chosen
            },
        )


def _from_their_sources(
    uv: Uv,
    wanted: Sequence[str],
    resolve: Callable[[Sequence[str], Sequence[str]], list[Package]],
    facts: Facts,
) -> list[Package]:
    """uv ties only what is asked for to an index. So a package with a source is asked for once it is needed.

    Until then no source archive of its name is built, which may be a stranger's.
    """
    named = [name for name, _ in uv.settings.sources if not is_glob(name)]

    def unasked(names: Iterable[str]) -> set[str]:
        return set(filter(uv.settings.source_of, names)) - set(map(name_in, wanted))

    while True:
        # uv takes no glob, so what one stands for is first looked for among wheels alone.
        if len(named) < len(uv.settings.sources):
            with contextlib.suppress(SetupError):
                if needed := unasked(one.name for one in resolve(wanted, ["--only-binary=:all:"])):
                    wanted = [*wanted, *sorted(needed)]
                    continue
        try:
            packages = resolve(wanted, [f"--only-binary={name}" for name in sorted(unasked(named))])
            if not (needed := unasked(package.name for package in packages)):
                return packages
        except SetupError as failure:
            if not (needed := unasked(blamed_by(failure, facts))):
                raise
        wanted = [*wanted, *sorted(needed)]


def _packages(
    uv: Uv,
    python: Path,
    wanted: Sequence[str],
    as_of: str | None,
    files: Mapping[str, Iterable[str]],
    options: Sequence[str],
    prefer: Mapping[str, str],
) -> list[Package]:
    """As a pylock.toml, since that has the upload times and the commits."""
    if not wanted:
        return []
    preferred = "".join(
        f"[[packages]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
        for name, version in prefer.items()
    )
    so_far = f'lock-version = "1.0"\ncreated-by = "repro"\n{preferred}' if prefer else ""
    answer = uv.answer(python, wanted, as_of, files, options, ("pylock.toml", so_far))
    return list(Pylock.from_dict(tomllib.loads(answer)).packages)


def first_that_resolves(pinner: Pinner, asks: Sequence[Ask]) -> Solution:
    for ask in asks[:-1]:
        try:
            return pinner.solve(ask)
        except SetupError:
            continue
    return pinner.solve(asks[-1])


def blamed_by(failure: SetupError, facts: Facts) -> set[str]:
    """The families that uv's account of a conflict names, and a few harmless words."""
    account = failure.transcript.partition(_NO_SOLUTION)[2].partition("\nhint:")[0]
    name = r"([A-Za-z0-9][\w.-]*)"
    words = re.findall(rf"{name}(?=[\[{{=<>!~])|(?:depends on|you require|and|versions? of) {name}", account)
    return {facts.family(canonicalize_name((first or second).rstrip("."))).name for first, second in words}


def is_conflict(failure: SetupError) -> bool:
    return _NO_SOLUTION in failure.transcript


def cause_of(failure: SetupError) -> str:
    text = str(failure)
    return text.partition("when resolving dependencies: ")[2] or re.sub(r"^cannot resolve .*?: ", "", text)


def _flavours(specifiers: Mapping[str, str], facts: Facts) -> dict[str, str]:
    return {
        name: one for family, one in specifiers.items() for name in (family, *facts.family(family).members)
    }


def _uploads(package: Package) -> list[str]:
    times = [
        *(wheel.upload_time for wheel in package.wheels or ()),
        package.sdist and package.sdist.upload_time,
    ]
    return [moment(time.astimezone(datetime.UTC).date()) for time in times if time]


def _url(package: Package) -> str | None:
    url = pylock_url(package)
    if url and package.archive and package.archive.path and not package.archive.url:
        # With its digest, so that a rebuilt file gives a new environment. uv's path starts from its answer.
        path = Path(tempfile.gettempdir(), "answer", package.archive.path).resolve()
        return in_subdirectory(
            f"{path.as_uri()}#sha256={package.archive.hashes['sha256']}", package.archive.subdirectory
        )
    return url

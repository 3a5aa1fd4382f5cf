"""Resolving around pins that hold, with versions to prefer, and with packages from URLs."""

import contextlib
import datetime
import json
import re
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.pylock import Package, Pylock
from packaging.utils import canonicalize_name

from harness.core.dates import moment
from harness.core.early_builds import night_of
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Need
from harness.resolve.answer_cache import kept_answer
from harness.resolve.package_files import files_of, in_subdirectory, pylock_url
from harness.resolve.pins import Pins
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.resolve.settings import is_glob
from harness.resolve.solver import solve
from harness.resolve.undated import undated_packages
from harness.resolve.uv import Undated, Uv, name_in
from harness.system.secrecy import without_user

_NO_SOLUTION = "No solution found"


class Pinner:
    """Resolves any request, where the `resolver` knows only those of cells."""

    def __init__(self, resolver: Resolver, fresh: bool = True) -> None:
        self.resolver, self._fresh = resolver, fresh

    def has_several_indexes(self, request: Request) -> bool:
        settings = self._uv(request).settings
        return bool(settings.indexes or settings.find_links or settings.files_links)

    def solve(self, request: Request) -> Resolution:
        request = self._with_wheels_as_urls(request)
        try:
            first = self._keeping_nightlies(request)
        except Undated as failure:
            if again := self._undated_too(request, blamed_by(failure, request.facts)):
                return self.solve(again)
            raise
        opened = first.versions.keys() - request.held.keys() - first.urls.keys()
        # The date may have passed over the team's own releases, for a stranger's of the same name.
        if again := self._undated_too(request, opened):
            return self.solve(again)
        if not request.forced or not request.held or not opened:
            return first
        # A forced version hides its package from every bound, also from those of the packages that are
        # filled in. So these are chosen apart, where the bounds count.
        extras = {need.name: need.extras for need in request.needs}
        while opened:
            needs = tuple(Need(name, "", extras.get(name, ())) for name in sorted(opened))
            try:
                fitting = self._solve(replace(request, needs=needs, forced={}, urls=()))
                return replace(self._solve(replace(request, prefer=fitting.pins)), request=request)
            except SetupError as failure:
                blamed = opened & blamed_by(failure, request.facts)
                opened = opened - blamed if blamed else set()
        return first

    def insist(self, request: Request, notice: Callable[[Sequence[str], SetupError], None]) -> Resolution:
        """Forces each pin that uv blames, and after those each bound, until there is a solution."""
        while True:
            try:
                return self.solve(request)
            except SetupError as failure:
                blamed = blamed_by(failure, request.facts) - request.forced.keys()
                pins = {name: f"=={request.held[name]}" for name in sorted(blamed) if name in request.held}
                more = pins or {
                    name: request.bounds[name] for name in sorted(blamed) if name in request.bounds
                }
                if not more:
                    raise
                notice(list(more), failure)
                request = replace(request, forced={**request.forced, **more})

    def would_resolve(self, request: Request) -> bool:
        """Without fetching its Python."""
        try:
            self._solve(request, Path(sys.executable))
        except SetupError:
            return False
        return True

    def with_local_builds(self, resolution: Resolution) -> Resolution:
        """pip takes 2.0+cpu for 2.0, also from an index without upload times, which a date leaves out."""
        request = resolution.request
        if request.as_of and self.has_several_indexes(request):
            held = {
                name: version for name, version in resolution.versions.items() if name not in resolution.urls
            }
            with contextlib.suppress(SetupError):
                if (
                    undated := self.solve(replace(request, held=held, as_of=None, prefer={}))
                ).pins != resolution.pins:
                    return replace(undated, request=request, released=resolution.released)
        return resolution

    def alone(self, python: Path, requirement: str, request: Request, *options: str) -> Package:
        """One requirement, without what it depends on, from the indexes of `request`."""
        uv = self._uv(request)
        return _packages(uv, python, [requirement], None, {}, ["--no-deps", *options], {}, fresh=True)[0]

    def _uv(self, request: Request) -> Uv:
        return self.resolver.uv_for(request.indexes)

    def _with_wheels_as_urls(self, request: Request) -> Request:
        if not any(need.url for need in request.needs):
            return request
        needs, placed = self.resolver.with_wheels_fixed(request).needs, set(map(name_in, request.urls))
        urls = [f"{need.name} @ {need.url}" for need in needs if need.url and need.name not in placed]
        return replace(
            request, needs=tuple(replace(need, url="") for need in needs), urls=(*request.urls, *urls)
        )

    def _keeping_nightlies(self, request: Request) -> Resolution:
        """uv would pass over a preferred version that only the nightly package has."""
        family = request.facts.family
        nights = {
            family(name).name: version
            for name, version in request.prefer.items()
            if name == family(name).name and family(name).nightly and night_of(version)
        }
        if nights.keys() - request.held.keys() - {need.name for need in request.needs if need.specifier}:
            with contextlib.suppress(SetupError):
                return replace(self._solve(replace(request, held=nights | {**request.held})), request=request)
        return self._solve(request)

    def _undated_too(self, request: Request, names: set[str]) -> Request | None:
        more = (
            undated_packages(self._uv(request).settings, sorted(names - request.undated))
            if request.as_of
            else ()
        )
        return replace(request, undated=request.undated.union(more)) if more else None

    def _solve(self, request: Request, stand_in: Path | None = None) -> Resolution:
        facts, uv = request.facts, self._uv(request)
        python = stand_in or self.resolver.interpreters.provide(request.python).executable
        exact = {name: f"=={version}" for name, version in request.held.items()}
        specifiers = {**request.bounds, **exact, **request.forced}
        needs = tuple(
            replace(need, specifier=need.specifier or specifiers.get(need.name, "")) for need in request.needs
        )
        extras = {need.name: need.extras for need in needs}
        nightlies = [
            one for name, pin in exact.items() if night_of(pin) and (one := facts.family(name).nightly)
        ]
        options = [
            f"--exclude-newer-package={name}=false"
            for name in (*_flavours(exact, facts), *nightlies, *request.undated)
            if request.as_of
        ]
        options += [f"--only-binary={name}" for name in sorted(request.wheels_only)]
        options += [f"--python-version={request.python.minor}"] if stand_in else []
        # uv looks for a preferred release in one index alone, which may have it only for another Python.
        prefer = {name: one for name, one in request.prefer.items() if facts.family(name).name not in exact}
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
                name: one
                for name, one in _flavours(request.forced, facts).items()
                if not facts.is_foreign(name)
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
                [*wanted, *request.urls],
                lambda lines, more: _packages(
                    uv, python, lines, request.as_of, files, [*options, *more], prefer, self._fresh
                ),
                facts,
            )
            found.update((package.name, package) for package in packages)
            return {package.name: str(package.version) for package in packages}

        # What the harness knows to be missing never moves a pin.
        constraints = tuple(
            replace(one, require=tuple(need for need in one.require if need.name not in request.held))
            for one in (*facts.constraints, *request.constraints)
        )
        plain = Request(
            request.python, replace(facts, constraints=constraints), needs, request.as_of, request.runner
        )
        pins = solve(plain, compile_pins, specifiers)
        chosen = [found[name] for name in pins]
        uploads = [_uploads(package) for package in chosen]
        dated = all(times or pylock_url(package) for package, times in zip(chosen, uploads, strict=True))
        known = [times for times in uploads if times]
        return Resolution(
            request=request,
            pins=pins,
            urls={package.name: url for package in chosen if (url := _url(package, request))},
            wheels=frozenset(package.name for package in chosen if package.wheels),
            released=max(map(min, known), default=None),
            build_date=max(map(max, known), default=None) if dated else None,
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
    files: Mapping[str, Sequence[str]],
    options: Sequence[str],
    prefer: Mapping[str, str],
    fresh: bool,
) -> list[Package]:
    """As a pylock.toml, since that has the upload times and the commits."""
    if not wanted:
        return []
    preferred = ""
    for name, version in prefer.items():
        preferred += f"[[packages]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
        # For a package that is tied to an index, uv prefers only a release that is said to be from there.
        if source := uv.settings.source_of(name):
            preferred += f"index = {json.dumps(without_user(source))}\n"
    so_far = f'lock-version = "1.0"\ncreated-by = "repro"\n{preferred}' if prefer else ""
    ask = partial(uv.answer, python, wanted, as_of, files, options, ("pylock.toml", so_far))
    rest = (str(python.resolve()), python.stat().st_mtime_ns, files, options, so_far)
    answer = ask() if fresh else kept_answer(uv.settings, wanted, as_of, rest, ask)
    return list(Pylock.from_dict(tomllib.loads(answer)).packages)


def first_that_resolves(pinner: Pinner, requests: Sequence[Request]) -> Resolution:
    for request in requests[:-1]:
        try:
            return pinner.solve(request)
        except SetupError:
            continue
    return pinner.solve(requests[-1])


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


def _url(package: Package, request: Request) -> str | None:
    url = pylock_url(package)
    if package.archive and package.archive.url:
        with_digest = f"{url}#sha256={package.archive.hashes.get('sha256')}"
        return (
            with_digest
            if any(one.endswith(with_digest[-72:]) for one in request.urls) and "#" not in str(url)
            else url
        )
    if url and package.archive and package.archive.path and not package.archive.url:
        # With its digest, so that a rebuilt file gives a new environment. uv's path starts from its answer.
        path = Path(tempfile.gettempdir(), "answer", package.archive.path).resolve()
        return in_subdirectory(
            f"{path.as_uri()}#sha256={package.archive.hashes['sha256']}", package.archive.subdirectory
        )
    return url

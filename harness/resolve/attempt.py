"""One attempt to resolve a request just as it stands, with its pins, preferences, sources and URLs."""

import contextlib
import datetime
import json
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.pylock import Package, Pylock
from packaging.utils import canonicalize_name

from harness.core.dates import parse_timestamp
from harness.core.early_builds import nightly_build_date
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Need
from harness.resolve.answer_cache import cached_answer_for
from harness.resolve.package_files import files_of, in_subdirectory, pylock_url
from harness.resolve.pins import Pins
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.settings import is_glob
from harness.resolve.solver import solve
from harness.resolve.uv import Uv
from harness.resolve.uv_files import requirement_name
from harness.system.secrecy import without_user

NO_SOLUTION = "No solution found"


class ResolveAttempt:
    """The rounds of uv that answer one request, and the packages that they bring up.

    If `python` is only a stand-in, uv is told which version to resolve for. Unless the answer has to be
    `fresh`, it may come from the cache.
    """

    def __init__(self, request: Request, uv: Uv, python: Path, *, is_stand_in: bool, fresh: bool) -> None:
        self._request = request
        self._facts = request.facts
        self._uv = uv
        self._python = python
        self._is_stand_in = is_stand_in
        self._fresh = fresh
        self._held_specifiers = {name: f"=={version}" for name, version in request.held.items()}
        self._specifiers = {**request.bounds, **self._held_specifiers, **request.forced}
        self._packages: dict[str, Package] = {}

    def resolve(self) -> Resolution:
        pins = solve(self._request_for_the_solver(), self._compile_pins, self._specifiers)
        packages = [self._packages[name] for name in pins]
        return _resolution_of(self._request, pins, packages)

    def _request_for_the_solver(self) -> Request:
        """Return the request with only those fields that a cell's would have."""
        request = self._request
        needs = tuple(
            replace(need, specifier=need.specifier or self._specifiers.get(need.name, ""))
            for need in request.needs
        )
        constraints = []
        for constraint in (*self._facts.constraints, *request.constraints):
            # What the harness knows to be missing never moves a pin.
            required = tuple(need for need in constraint.require if need.name not in request.held)
            constraints.append(replace(constraint, require=required))
        facts = replace(self._facts, constraints=tuple(constraints))
        return Request(request.python, facts, needs, request.as_of, request.runner)

    def _compile_pins(self, requirements: Iterable[str], constraints: Iterable[str]) -> Pins:
        wanted = list(requirements)
        bounds = [
            name + specifier for name, specifier in _for_each_flavour(self._specifiers, self._facts).items()
        ]
        files = {"--constraints": [*constraints, *bounds], "--overrides": self._overrides(wanted)}
        ask_uv = partial(self._ask_uv, files)
        packages = _resolve_from_sources(self._uv, [*wanted, *self._request.urls], ask_uv, self._facts)
        self._packages.update((package.name, package) for package in packages)
        return {package.name: str(package.version) for package in packages}

    def _overrides(self, wanted: Sequence[str]) -> list[str]:
        """Return the requirements that force versions against other packages' metadata."""
        extras = {need.name: need.extras for need in self._request.needs}
        # The solver adds the extras that choose hardware, which an override would drop.
        for name, listed_extras in re.findall(r"(?m)^([\w.-]+)\[(.+?)\]", "\n".join(wanted)):
            extras[name] = tuple(listed_extras.split(","))
        overrides = []
        for name, specifier in _for_each_flavour(self._request.forced, self._facts).items():
            # An override also replaces the marker of a requirement on another system's flavour.
            if not self._facts.is_foreign(name):
                overrides.append(str(Need(name, specifier, extras.get(name, ()))))
        return overrides

    def _ask_uv(
        self, files: Mapping[str, Sequence[str]], wanted: Sequence[str], more_options: Sequence[str]
    ) -> list[Package]:
        """Return uv's answer, which is asked for as a pylock.toml since that has upload times and commits."""
        if not wanted:
            return []
        python = self._python
        as_of = self._request.as_of
        options = [*self._options(), *more_options]
        preferences = self._preferences_as_pylock()
        ask = partial(
            self._uv.compile_output, python, wanted, as_of, files, options, ("pylock.toml", preferences)
        )
        if self._fresh:
            return packages_in(ask())
        other_inputs = (str(python.resolve()), python.stat().st_mtime_ns, files, options, preferences)
        return packages_in(cached_answer_for(self._uv.settings, wanted, as_of, other_inputs, ask))

    def _options(self) -> list[str]:
        request = self._request
        options = []
        if request.as_of:
            options += [f"--exclude-newer-package={name}=false" for name in self._exempt_from_the_date()]
        options += [f"--only-binary={name}" for name in sorted(request.wheels_only)]
        if self._is_stand_in:
            options.append(f"--python-version={request.python.minor}")
        return options

    def _exempt_from_the_date(self) -> list[str]:
        """Return the distributions of the held versions, and those that have no upload times."""
        names = list(_for_each_flavour(self._held_specifiers, self._facts))
        for name, specifier in self._held_specifiers.items():
            nightly = self._facts.family(name).nightly
            if nightly and nightly_build_date(specifier):
                names.append(nightly)
        return [*names, *self._request.undated]

    def _preferences_as_pylock(self) -> str:
        """Return an earlier answer with the versions that uv is to prefer, or an empty text without any."""
        tables = []
        for name, version in self._request.prefer.items():
            # uv looks for a preferred release in one index alone, which may have it only for another Python.
            if self._facts.family(name).name in self._request.held:
                continue
            table = f"[[packages]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
            # For a package that is tied to an index, uv prefers only a release that is said to be from there.
            if source := self._uv.settings.source_of(name):
                table += f"index = {json.dumps(without_user(source))}\n"
            tables.append(table)
        if not tables:
            return ""
        return 'lock-version = "1.0"\ncreated-by = "repro"\n' + "".join(tables)


def packages_in(pylock_text: str) -> list[Package]:
    return list(Pylock.from_dict(tomllib.loads(pylock_text)).packages)


def blamed_by(failure: SetupError, facts: Facts) -> set[str]:
    """Return the families that uv's account of a conflict names, along with a few harmless words."""
    account = failure.transcript.partition(NO_SOLUTION)[2].partition("\nhint:")[0]
    name = r"([A-Za-z0-9][\w.-]*)"
    name_before_a_specifier = rf"{name}(?=[\[{{=<>!~])"
    name_after_a_phrase = rf"(?:depends on|you require|and|versions? of) {name}"
    families = set()
    for match in re.finditer(f"{name_before_a_specifier}|{name_after_a_phrase}", account):
        word = match[1] or match[2]
        families.add(facts.family(canonicalize_name(word.rstrip("."))).name)
    return families


def _resolve_from_sources(
    uv: Uv,
    wanted: Sequence[str],
    ask_uv: Callable[[Sequence[str], Sequence[str]], list[Package]],
    facts: Facts,
) -> list[Package]:
    """Resolve so that each package with a source comes from that index.

    uv ties only what is asked for to an index. So a package with a source is asked for once it is needed.
    Until then no source archive of its name is built, which may be a stranger's.
    """
    exact_names = [name for name, _ in uv.settings.sources if not is_glob(name)]
    has_globs = len(exact_names) < len(uv.settings.sources)

    def still_to_ask_for(names: Iterable[str]) -> list[str]:
        with_a_source = {name for name in names if uv.settings.source_of(name)}
        return sorted(with_a_source - set(map(requirement_name, wanted)))

    while True:
        needed = []
        if has_globs:
            # uv takes no glob, so what one stands for is first looked for among wheels alone.
            with contextlib.suppress(SetupError):
                wheels = ask_uv(wanted, ["--only-binary=:all:"])
                needed = still_to_ask_for(package.name for package in wheels)
        if not needed:
            try:
                packages = ask_uv(wanted, [f"--only-binary={name}" for name in still_to_ask_for(exact_names)])
            except SetupError as failure:
                needed = still_to_ask_for(blamed_by(failure, facts))
                if not needed:
                    raise
            else:
                needed = still_to_ask_for(package.name for package in packages)
                if not needed:
                    return packages
        wanted = [*wanted, *needed]


def _for_each_flavour(specifiers: Mapping[str, str], facts: Facts) -> dict[str, str]:
    """Return each family's specifier under its own name and under those of all its members."""
    by_distribution = {}
    for family, specifier in specifiers.items():
        for name in (family, *facts.family(family).members):
            by_distribution[name] = specifier
    return by_distribution


def _resolution_of(request: Request, pins: Pins, packages: Sequence[Package]) -> Resolution:
    urls: dict[str, str] = {}
    first_uploads = []
    last_uploads = []
    all_are_dated = True
    for package in packages:
        if url := _url_of(package, request):
            urls[package.name] = url
        if days := _upload_days(package):
            first_uploads.append(min(days))
            last_uploads.append(max(days))
        elif not pylock_url(package):
            all_are_dated = False
    return Resolution(
        request=request,
        pins=pins,
        urls=urls,
        wheels=frozenset(package.name for package in packages if package.wheels),
        released=max(first_uploads, default=None),
        build_date=max(last_uploads, default=None) if all_are_dated else None,
        files={package.name: files_of(package, _answer_folder()) for package in packages},
    )


def _answer_folder() -> Path:
    """Return a folder beside the temporary one that uv answered in, from which its relative paths start."""
    return Path(tempfile.gettempdir(), "answer")


def _upload_days(package: Package) -> list[str]:
    times = [wheel.upload_time for wheel in package.wheels or ()]
    if package.sdist:
        times.append(package.sdist.upload_time)
    return [parse_timestamp(time.astimezone(datetime.UTC).date()) for time in times if time]


def _url_of(package: Package, request: Request) -> str | None:
    """Return the URL from which to install the package, or None if it comes from an index."""
    url = pylock_url(package)
    archive = package.archive
    if not url or not archive:
        return url
    if archive.url:
        # uv drops the digest that the request gave.
        digest_suffix = f"#sha256={archive.hashes.get('sha256')}"
        if "#" not in url and any(requirement.endswith(digest_suffix) for requirement in request.urls):
            return url + digest_suffix
        return url
    # A local file gets its digest, so that a rebuilt one gives a new environment.
    path = (_answer_folder() / (archive.path or "")).resolve()
    return in_subdirectory(f"{path.as_uri()}#sha256={archive.hashes['sha256']}", archive.subdirectory)

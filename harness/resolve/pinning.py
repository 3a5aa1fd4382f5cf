"""Resolving around pins that hold, with versions to prefer, and with packages from URLs."""

import contextlib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.pylock import Package

from harness.core.early_builds import nightly_build_date
from harness.core.errors import SetupError
from harness.core.model import Need
from harness.resolve.attempt import NO_SOLUTION, ResolveAttempt, blamed_by, packages_in
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.resolve.undated import undated_packages
from harness.resolve.uv import NoUploadTimes, Uv
from harness.resolve.uv_files import requirement_name


class Pinner:
    """A resolver for any request, where the `resolver` knows only those of cells.

    Unless its answers have to be `fresh`, they may come from the cache.
    """

    def __init__(self, resolver: Resolver, *, fresh: bool = True) -> None:
        self.resolver = resolver
        self._fresh = fresh

    def has_several_indexes(self, request: Request) -> bool:
        settings = self._uv(request).settings
        return bool(settings.indexes or settings.find_links or settings.files_links)

    def solve(self, request: Request) -> Resolution:
        """Resolve the request, and lift its date for the packages whose index has no upload times."""
        request = self._with_wheels_as_urls(request)
        try:
            resolution = self._solve_keeping_nightlies(request)
        except NoUploadTimes as failure:
            if retry := self._with_more_undated(request, blamed_by(failure, request.facts)):
                return self.solve(retry)
            raise
        filled_in = resolution.versions.keys() - request.held.keys() - resolution.urls.keys()
        # The date may have passed over the team's own releases, for a stranger's of the same name.
        if retry := self._with_more_undated(request, filled_in):
            return self.solve(retry)
        if request.forced and request.held:
            return self._solve_with_bounds_counting(request, filled_in) or resolution
        return resolution

    def solve_forcing_conflicts(
        self, request: Request, notice: Callable[[Sequence[str], SetupError], None]
    ) -> Resolution:
        """Force each pin that uv blames, and after those each bound, until there is a solution.

        `notice` is called with the packages that are about to be forced, and with uv's failure.
        """
        while True:
            try:
                return self.solve(request)
            except SetupError as failure:
                to_force = _specifiers_to_force(request, failure)
                if not to_force:
                    raise
                notice(list(to_force), failure)
                request = replace(request, forced={**request.forced, **to_force})

    def would_resolve(self, request: Request) -> bool:
        """Return whether the request has a solution, without fetching its Python."""
        attempt = ResolveAttempt(
            request, self._uv(request), Path(sys.executable), is_stand_in=True, fresh=self._fresh
        )
        try:
            attempt.resolve()
        except SetupError:
            return False
        return True

    def with_local_builds(self, resolution: Resolution) -> Resolution:
        """Return the resolution with the local builds of its versions, such as 2.0+cpu for 2.0.

        pip takes such a build also from an index without upload times, which a date leaves out.
        """
        request = resolution.request
        if not request.as_of or not self.has_several_indexes(request):
            return resolution
        try:
            undated = self.solve(
                replace(request, held=resolution.versions_from_indexes(), as_of=None, prefer={})
            )
        except SetupError:
            return resolution
        if undated.pins == resolution.pins:
            return resolution
        return replace(undated, request=request, released=resolution.released)

    def solve_without_dependencies(
        self, python: Path, requirement: str, request: Request, *options: str
    ) -> Package:
        """Resolve one requirement, without what it depends on, from the indexes of `request`."""
        answer = self._uv(request).compile_output(
            python, [requirement], None, {}, ["--no-deps", *options], ("pylock.toml", "")
        )
        return packages_in(answer)[0]

    def _uv(self, request: Request) -> Uv:
        return self.resolver.uv_for(request.indexes)

    def _with_wheels_as_urls(self, request: Request) -> Request:
        """Move the URLs of the request's needs, with their digests, into its `urls`."""
        if not any(need.url for need in request.needs):
            return request
        needs = self.resolver.with_wheels_fixed(request).needs
        names_with_a_url = set(map(requirement_name, request.urls))
        urls = [
            f"{need.name} @ {need.url}" for need in needs if need.url and need.name not in names_with_a_url
        ]
        return replace(
            request, needs=tuple(replace(need, url="") for need in needs), urls=(*request.urls, *urls)
        )

    def _solve_keeping_nightlies(self, request: Request) -> Resolution:
        """Hold the preferred nights if possible. uv passes over a preference that only a nightly meets."""
        nights = {}
        for name, version in request.prefer.items():
            family = request.facts.family(name)
            if name == family.name and family.nightly and nightly_build_date(version):
                nights[name] = version
        already_decided = request.held.keys() | {need.name for need in request.needs if need.specifier}
        if nights.keys() - already_decided:
            with contextlib.suppress(SetupError):
                resolution = self._solve_once(replace(request, held={**nights, **request.held}))
                return replace(resolution, request=request)
        return self._solve_once(request)

    def _solve_with_bounds_counting(self, request: Request, filled_in: set[str]) -> Resolution | None:
        """Choose the packages that are filled in apart from the rest, and resolve with those preferred.

        A forced version hides its package from every bound, also from those of the packages that are filled
        in. Apart from the rest, those bounds count. Return None if there is no such choice.
        """
        extras = {need.name: need.extras for need in request.needs}
        while filled_in:
            needs = tuple(Need(name, "", extras.get(name, ())) for name in sorted(filled_in))
            try:
                fitting = self._solve_once(replace(request, needs=needs, forced={}, urls=()))
                resolution = self._solve_once(replace(request, prefer=fitting.pins))
            except SetupError as failure:
                blamed = filled_in & blamed_by(failure, request.facts)
                if not blamed:
                    return None
                filled_in = filled_in - blamed
            else:
                return replace(resolution, request=request)
        return None

    def _with_more_undated(self, request: Request, names: set[str]) -> Request | None:
        """Return the request with those of these packages as undated that are so, or None if none is new."""
        if not request.as_of:
            return None
        undated = undated_packages(self._uv(request).settings, sorted(names - request.undated))
        if not undated:
            return None
        return replace(request, undated=request.undated.union(undated))

    def _solve_once(self, request: Request) -> Resolution:
        uv = self._uv(request)
        python = self.resolver.interpreters.provide(request.python).executable
        return ResolveAttempt(request, uv, python, is_stand_in=False, fresh=self._fresh).resolve()


def _specifiers_to_force(request: Request, failure: SetupError) -> dict[str, str]:
    """Return the pins that uv blames and that are not forced yet. Without any, return such bounds."""
    blamed = sorted(blamed_by(failure, request.facts) - request.forced.keys())
    if pins := {name: f"=={request.held[name]}" for name in blamed if name in request.held}:
        return pins
    return {name: request.bounds[name] for name in blamed if name in request.bounds}


def first_that_resolves(pinner: Pinner, requests: Sequence[Request]) -> Resolution:
    """Return the resolution of the first request that has one, or raise the last request's error."""
    for request in requests[:-1]:
        with contextlib.suppress(SetupError):
            return pinner.solve(request)
    return pinner.solve(requests[-1])


def is_conflict(failure: SetupError) -> bool:
    """Return whether uv found that the requirements contradict each other."""
    return NO_SOLUTION in failure.transcript


def cause_of(failure: SetupError) -> str:
    """Return uv's reason for a failure to resolve, without the words that say what was being resolved."""
    message = str(failure)
    if cause := message.partition("when resolving dependencies: ")[2]:
        return cause
    return re.sub(r"^cannot resolve .*?: ", "", message)

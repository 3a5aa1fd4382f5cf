"""Resolving stacks and cells to exact pins, from the locks where they match and from the index otherwise."""

import tomllib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.core.activity import Activity
from harness.core.conditions import PYTHON, RUNNER, Condition, asks_for_python_patch
from harness.core.errors import SetupError, UsageError, shown
from harness.core.model import REPORTED, Cell, Need, Range, Skip, Stack, StackGroup
from harness.core.pythons import choose_python
from harness.core.text import digest
from harness.core.verdict import why_not_applicable, why_workaround_is_idle
from harness.project.loading import Project
from harness.project.stacks import expand, pick_releases, ranges_of
from harness.resolve.interpreters import Interpreters
from harness.resolve.locks import read_locks
from harness.resolve.pins import Pins
from harness.resolve.request import Request, cell_request, stack_request
from harness.resolve.resolution import Resolution
from harness.resolve.settings import IndexSettings, read_settings
from harness.resolve.solver import solve
from harness.resolve.uv import Uv
from harness.system.secrecy import redacted
from harness.system.threads import Once

if TYPE_CHECKING:
    from harness.resolve.index import Index

RESOLVING_THREADS = 4


class NotLocked(SetupError):
    """Raised instead of asking an index, where only the locks may be used."""


class Resolver:
    """A project's source of stacks and pins. If it is `locked_only`, no index is asked in place of a lock."""

    def __init__(
        self, project: Project, activity: Activity, *, locked_only: bool = False, uv: Uv | None = None
    ) -> None:
        self.facts = project.facts
        self.here = project.here
        self.uv = uv or Uv(project.matrix.parent, read_settings(project.matrix.parent, project.here))
        self.interpreters = Interpreters(self.uv, activity)
        # What was looked up about dated stacks, for `repro lock` to write down.
        self.ranges_used: dict[Range, tuple[str, ...]] = {}
        self.stacks_used: dict[str, Pins] = {}
        self._locks = read_locks(project.lock_folders)
        self._activity = activity
        self._locked_only = locked_only
        self._pins: Once[Pins] = Once()
        self._wheel_urls: Once[str] = Once()
        self._uv_by_settings: Once[Uv] = Once()
        self._archive_digests: Once[list[str]] = Once()

    def uv_for(self, settings: IndexSettings | None) -> Uv:
        """Return the uv with these settings, or with the project's if they are None."""
        if settings is None:
            return self.uv
        return self._uv_by_settings.get(settings, lambda: Uv(self.here, settings))

    @property
    def index(self) -> "Index":
        return self.index_for(None)

    def index_for(self, settings: IndexSettings | None) -> "Index":
        """Return a reader of the indexes in these settings, or of the project's if they are None."""
        # Its libraries take longer to import than a locked project takes to list.
        from harness.resolve.index import Index

        return Index(settings or self.uv.settings)

    def build_digests(self, resolved: Resolution) -> dict[str, str]:
        """Return a digest for each package whose bytes its name and version do not settle.

        Such a package may come from a file on this machine, or is held to a team's hashes.
        """
        archives = self.local_archives(resolved)
        hashes = resolved.hashes()
        return {name: digest(archives.get(name), hashes.get(name)) for name in sorted({*archives, *hashes})}

    def local_archives(self, resolved: Resolution, *, afresh: bool = False) -> dict[str, list[str]]:
        """Return the digests of the files on this machine that each package may be installed from.

        Unless it is asked `afresh`, each answer holds for the whole run, as do the names made from it.
        """
        settings = self.uv_for(resolved.request.indexes).settings
        if not resolved.urls and not settings.local_places():
            return {}
        # Imported late for the same reason as the index.
        from harness.resolve.local_archives import archive_digests

        minor = resolved.request.python.minor
        digests_by_name = {}
        for name, version in resolved.pins.items():
            arguments = (settings, minor, name, version, resolved.urls.get(name))
            compute = partial(archive_digests, *arguments)
            digests = compute() if afresh else self._archive_digests.get(arguments, compute)
            if digests:
                digests_by_name[name] = digests
        return digests_by_name

    def stacks(self, groups: Iterable[StackGroup]) -> list[Stack]:
        """Return the stacks that these groups stand for, with their ranges of releases looked up."""
        stacks: dict[str, Stack] = {}
        for group in groups:
            for stack in self._expand(group):
                if stacks.setdefault(stack.name, stack) is not stack:
                    raise UsageError(
                        f"two stacks are named {stack.name}. Rename one.", group.path, group.line
                    )
        return list(stacks.values())

    def resolve(self, cell: Cell) -> Resolution | Skip:
        """Return the cell's exact pins, or the reason why the cell does not apply."""
        if cell.stack.problem:
            raise SetupError(cell.stack.problem)
        if cell.is_workaround:
            bug_resolution = self.resolve(cell.bug)
            if isinstance(bug_resolution, Skip):
                return bug_resolution
            python = self._python_version(cell, (*cell.case.affected, cell.variant.applies))
            if reason := why_workaround_is_idle(cell, bug_resolution.condition_values | python):
                return Skip(reason)
        elif cell.stack.name != REPORTED:
            reason = self._why_not_applicable(cell)
            if reason:
                return Skip(reason)
        request = cell_request(cell, self.facts, self.here)
        return Resolution.of_a_cell(self.with_wheels_fixed(request), self._pins_for(request, cell))

    def with_wheels_fixed(self, request: Request) -> Request:
        """Return the request with its Python filled into each wheel's URL, and the wheel's digest added.

        Each night's wheel has the same URL and version, so only its digest tells them apart.
        """
        python_tag = "cp" + request.python.minor.replace(".", "")

        def with_fixed_url(need: Need) -> Need:
            if not need.url:
                return need
            url = need.url.replace("{python}", python_tag)
            fixed_url = self._wheel_urls.get(url, partial(self._with_digest, need.name, url, request))
            return replace(need, url=fixed_url)

        return replace(request, needs=tuple(map(with_fixed_url, request.needs)))

    def _with_digest(self, name: str, url: str, request: Request) -> str:
        if "#sha256=" in url:
            return url
        python = self.interpreters.provide(request.python).executable
        options = ["--no-deps", f"--refresh-package={name}"]
        answer = self.uv_for(request.indexes).compile_output(
            python, [f"{name} @ {url}"], None, {}, options, ("pylock.toml", "")
        )
        archive = tomllib.loads(answer)["packages"][0]["archive"]
        return f"{url}#sha256={archive['hashes']['sha256']}"

    def with_files(self, resolved: Resolution) -> Resolution:
        """Return it with each pin's files, if its case names places that a container may not reach."""
        if not resolved.request.case_indexes:
            return resolved
        request = replace(resolved.request, held=resolved.versions_from_indexes())
        return replace(resolved, files=self._solve_with_own_indexes(request).files)

    def pins_of(self, cell: Cell) -> Pins:
        """Return the cell's pins, whether or not its case applies there."""
        return self._pins_for(cell_request(cell, self.facts, self.here), cell)

    def shared_pins(self, cell: Cell) -> Pins:
        """Return the pins of the cell's stack, before a case or a workaround adds to them."""
        if cell.stack.name == REPORTED:
            return self._pins_for(cell_request(cell.bug, self.facts, self.here), cell)
        return self._stack_pins(stack_request(cell, self.facts, self.here, with_extras=False), cell)

    def _expand(self, group: StackGroup) -> list[Stack]:
        """Return the group's stacks. If its releases cannot be listed, return one that holds the problem."""
        try:
            releases = {release_range: self._releases(release_range) for release_range in ranges_of(group)}
            return expand(group, releases)
        except SetupError as failure:
            failed_stack = Stack(
                group.name,
                group.name,
                choose_python(""),
                (),
                as_of=group.as_of,
                problem=str(failure),
                cases=group.cases,
                early_warning=bool(group.early_warning),
            )
            return [failed_stack]

    def _why_not_applicable(self, cell: Cell) -> str | None:
        request = stack_request(cell, self.facts, self.here)
        known = {need.name: need.pin for need in request.needs if need.pin}
        known |= {RUNNER: cell.runner.name} | self._python_version(cell, [cell.case.applies])
        return why_not_applicable(
            cell.case, known, lambda: self.facts.by_family(self._stack_pins(request, cell))
        )

    def _python_version(self, cell: Cell, conditions: Iterable[Condition]) -> dict[str, str]:
        """Return the Python to judge the conditions on. It is only looked up for a patch release."""
        for condition in conditions:
            for clause in condition:
                if clause.name == PYTHON and asks_for_python_patch(clause.wanted):
                    return {PYTHON: self.interpreters.provide(cell.stack.python).version}
        return {PYTHON: cell.stack.python.minor}

    def _releases(self, release_range: Range) -> tuple[str, ...]:
        if not release_range.as_of:
            return self._releases_in_the_index(release_range)
        releases = self._locks.ranges.get(str(release_range))
        if releases is None:
            self._report_missing_lock(f"the range {release_range}")
            releases = self._releases_in_the_index(release_range)
        self.ranges_used[release_range] = releases
        return releases

    def _releases_in_the_index(self, release_range: Range) -> tuple[str, ...]:
        with self._activity.doing("resolving", f"the releases of {release_range.name}"):
            return pick_releases(release_range, self.index.releases(release_range.name, release_range.as_of))

    def _stack_pins(self, request: Request, cell: Cell) -> Pins:
        pins = self._pins_for(request, cell)
        if request.as_of:
            self.stacks_used[f"{cell.stack.name} {request.digest()}"] = pins
        return pins

    def _pins_for(self, request: Request, cell: Cell) -> Pins:
        label = cell.stack.name
        if cell.stack.name == REPORTED:
            label = f"{cell.case.name} on {REPORTED}"
        return self._pins.get(request.digest(), partial(self._look_up, request, label))

    def _look_up(self, request: Request, label: str) -> Pins:
        """Return the pins of a lock that still answers a dated request, or else those from the index."""
        if not request.as_of:
            return self.solve_from_index(request, label)
        inputs = request.digest()
        lock = self._locks.environments.get(inputs) or self._locks.stacks.get(inputs)
        if lock is None:
            self._report_missing_lock(label)
            return self.solve_from_index(request, label)
        try:
            pins = lock.pins()
            objection = request.objection(pins)
        except ValueError as failure:
            objection = str(failure)
        if objection is None:
            return pins
        self._report_missing_lock(f"{label} ({shown(lock.path)}: {objection})")
        return self.solve_from_index(request, label)

    def solve_from_index(self, request: Request, label: str) -> Pins:
        """Return the pins from the index, whatever the locks say. `label` names the request to the user."""
        python = self.interpreters.provide(request.python).executable
        needs_in_words = redacted(" ".join(need.as_typed for need in request.needs))
        with self._activity.doing("resolving", f"{label}: {needs_in_words}"):
            if request.indexes:
                return self._solve_with_own_indexes(request).pins
            compile_pins = partial(self.uv.compile, python, as_of=request.as_of)
            return solve(self.with_wheels_fixed(request), compile_pins)

    def _solve_with_own_indexes(self, request: Request) -> Resolution:
        """Resolve as a side is resolved, since that takes care of sources and of missing upload times."""
        # That module imports this one.
        from harness.resolve.pinning import Pinner

        return Pinner(self).solve(request)

    def _report_missing_lock(self, what: str) -> None:
        if self._locked_only:
            raise NotLocked(f"no lock matches {what}")
        self._activity.notice(f"No lock matches {what}, so it is resolved now. `repro lock` writes one.")

"""Stacks and cells to exact pins, from the locks where they match and from the index otherwise."""

import tomllib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.activity import Activity
from harness.core.conditions import PYTHON, RUNNER, Condition, asks_for_python_patch
from harness.core.errors import SetupError, UsageError, shown
from harness.core.model import REPORTED, Cell, Need, Range, Skip, Stack, StackGroup
from harness.core.pythons import choose_python
from harness.core.text import digest
from harness.core.verdict import why_not_applicable, why_workaround_is_idle
from harness.project.loading import Project
from harness.project.stacks import expand, pick_releases, ranges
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
    def __init__(
        self, project: Project, activity: Activity, locked_only: bool = False, uv: Uv | None = None
    ) -> None:
        self.facts = project.facts
        self.uv = uv or Uv(project.matrix.parent, read_settings(project.matrix.parent))
        self.interpreters = Interpreters(self.uv, activity)
        # What was looked up about dated stacks, for `repro lock` to write down.
        self.ranges_used: dict[Range, tuple[str, ...]] = {}
        self.stacks_used: dict[str, Pins] = {}
        self._locks = read_locks(project.lock_folders)
        self._activity, self._locked_only = activity, locked_only
        self._pins: Once[Pins] = Once()
        self._wheels: Once[str] = Once()
        self._uvs: Once[Uv] = Once()
        self._archives: Once[list[str]] = Once()

    def uv_for(self, settings: IndexSettings | None) -> Uv:
        return self._uvs.get(settings, lambda: Uv(Path.cwd(), settings)) if settings else self.uv

    @property
    def index(self) -> "Index":
        return self.index_for(None)

    def index_for(self, settings: IndexSettings | None) -> "Index":
        # Its libraries take longer to import than a locked project takes to list.
        from harness.resolve.index import Index

        return Index(settings or self.uv.settings)

    def builds(self, resolved: Resolution) -> dict[str, str]:
        """Return a digest for each package whose bytes its name and version do not settle.

        Such a package may come from a file on this machine, or is held to a team's hashes.
        """
        archives = self.local_archives(resolved)
        hashes = resolved.hashes()
        return {name: digest(archives.get(name), hashes.get(name)) for name in sorted({*archives, *hashes})}

    def local_archives(self, resolved: Resolution, afresh: bool = False) -> dict[str, list[str]]:
        """Return the digests of the files on this machine that each package may be installed from.

        Unless it is asked `afresh`, each answer holds for the whole run, as do the names made from it.
        """
        settings = self.uv_for(resolved.request.indexes).settings
        if not resolved.urls and not settings.local_places():
            return {}
        # Imported late for the same reason as the index.
        from harness.resolve.local_archives import archive_digests

        minor = resolved.request.python.minor
        found = {}
        for name, version in resolved.pins.items():
            question = (settings, minor, name, version, resolved.urls.get(name))
            look = partial(archive_digests, *question)
            if digests := look() if afresh else self._archives.get(question, look):
                found[name] = digests
        return found

    def stacks(self, groups: Iterable[StackGroup]) -> list[Stack]:
        stacks: dict[str, Stack] = {}
        for group in groups:
            try:
                expanded = expand(group, {wanted: self._releases(wanted) for wanted in ranges(group)})
            except SetupError as failure:
                python, problem = choose_python(""), str(failure)
                expanded = [
                    Stack(
                        group.name,
                        group.name,
                        python,
                        (),
                        group.as_of,
                        problem,
                        cases=group.cases,
                        early_warning=bool(group.early_warning),
                    )
                ]
            for stack in expanded:
                if stacks.setdefault(stack.name, stack) is not stack:
                    raise UsageError(
                        f"two stacks are named {stack.name}. Rename one.", group.path, group.line
                    )
        return list(stacks.values())

    def resolve(self, cell: Cell) -> Resolution | Skip:
        if cell.stack.problem:
            raise SetupError(cell.stack.problem)
        if cell.is_workaround:
            bug = self.resolve(cell.bug)
            if isinstance(bug, Skip):
                return bug
            python = self._python(cell, (*cell.case.affected, cell.variant.applies))
            idle = why_workaround_is_idle(cell, bug.present | python)
            if idle:
                return Skip(idle)
        elif cell.stack.name != REPORTED and (reason := self._why_not_applicable(cell)):
            return Skip(reason)
        request = cell_request(cell, self.facts)
        return Resolution.of_a_cell(self.with_wheels_fixed(request), self._pinned(request, cell))

    def with_wheels_fixed(self, request: Request) -> Request:
        """Each night's wheel has the same URL and version, so only its digest tells them apart."""

        def fixed(need: Need) -> Need:
            url = need.url.replace("{python}", "cp" + request.python.minor.replace(".", ""))
            return replace(
                need, url=self._wheels.get(url, partial(self._with_digest, need.name, url, request))
            )

        return replace(request, needs=tuple(fixed(need) if need.url else need for need in request.needs))

    def _with_digest(self, name: str, url: str, request: Request) -> str:
        if "#sha256=" in url:
            return url
        python = self.interpreters.provide(request.python).executable
        options = ["--no-deps", f"--refresh-package={name}"]
        answer = self.uv_for(request.indexes).answer(
            python, [f"{name} @ {url}"], None, {}, options, ("pylock.toml", "")
        )
        return f"{url}#sha256={tomllib.loads(answer)['packages'][0]['archive']['hashes']['sha256']}"

    def with_files(self, resolved: Resolution) -> Resolution:
        """Return it with each pin's files, if its case names places that a container may not reach."""
        if not resolved.request.case_indexes:
            return resolved
        held = {name: version for name, version in resolved.versions.items() if name not in resolved.urls}
        return replace(resolved, files=self._with_own_indexes(replace(resolved.request, held=held)).files)

    def pins_of(self, cell: Cell) -> Pins:
        """Whether or not the case applies there."""
        return self._pinned(cell_request(cell, self.facts), cell)

    def shared_pins(self, cell: Cell) -> Pins:
        """What the environments of the cell's stack start from, before a case or workaround adds to it."""
        if cell.stack.name == REPORTED:
            return self._pinned(cell_request(cell.bug, self.facts), cell)
        return self._stack_pins(stack_request(cell, self.facts, with_extras=False), cell)

    def _why_not_applicable(self, cell: Cell) -> str | None:
        request = stack_request(cell, self.facts)
        known = {need.name: need.pin for need in request.needs if need.pin}
        known |= {RUNNER: cell.runner.name} | self._python(cell, [cell.case.applies])
        return why_not_applicable(
            cell.case, known, lambda: self.facts.by_family(self._stack_pins(request, cell))
        )

    def _python(self, cell: Cell, conditions: Iterable[Condition]) -> dict[str, str]:
        wanted = [clause.wanted for one in conditions for clause in one if clause.name == PYTHON]
        if any(map(asks_for_python_patch, wanted)):
            return {PYTHON: self.interpreters.provide(cell.stack.python).version}
        return {PYTHON: cell.stack.python.minor}

    def _releases(self, wanted: Range) -> tuple[str, ...]:
        releases = self._locks.ranges.get(str(wanted)) if wanted.as_of else None
        if releases is None:
            if wanted.as_of:
                self._unlocked(f"the range {wanted}")
            with self._activity.doing("resolving", f"the releases of {wanted.name}"):
                releases = pick_releases(wanted, self.index.releases(wanted.name, wanted.as_of))
        if wanted.as_of:
            self.ranges_used[wanted] = releases
        return releases

    def _stack_pins(self, request: Request, cell: Cell) -> Pins:
        pins = self._pinned(request, cell)
        if request.as_of:
            self.stacks_used[f"{cell.stack.name} {request.digest()}"] = pins
        return pins

    def _pinned(self, request: Request, cell: Cell) -> Pins:
        where = f"{cell.case.name} on {REPORTED}" if cell.stack.name == REPORTED else cell.stack.name
        return self._pins.get(request.digest(), partial(self._look_up, request, where))

    def _look_up(self, request: Request, where: str) -> Pins:
        if request.as_of:
            inputs = request.digest()
            lock = self._locks.environments.get(inputs) or self._locks.stacks.get(inputs)
            if lock is None:
                self._unlocked(where)
            else:
                try:
                    objection = request.objection(pins := lock.pins())
                except ValueError as failure:
                    objection = str(failure)
                if objection is None:
                    return pins
                self._unlocked(f"{where} ({shown(lock.path)}: {objection})")
        return self.solved(request, where)

    def solved(self, request: Request, where: str) -> Pins:
        """From the index, whatever the locks say."""
        python = self.interpreters.provide(request.python).executable
        with self._activity.doing(
            "resolving", f"{where}: {redacted(' '.join(need.words for need in request.needs))}"
        ):
            if request.indexes:
                return self._with_own_indexes(request).pins
            return solve(
                self.with_wheels_fixed(request), partial(self.uv.compile, python, as_of=request.as_of)
            )

    def _with_own_indexes(self, request: Request) -> Resolution:
        """Resolve as a side is resolved, since that takes care of sources and of missing upload times."""
        # That module imports this one.
        from harness.resolve.pinning import Pinner

        return Pinner(self).solve(request)

    def _unlocked(self, what: str) -> None:
        if self._locked_only:
            raise NotLocked(f"no lock matches {what}")
        self._activity.notice(f"No lock matches {what}, so it is resolved now. `repro lock` writes one.")

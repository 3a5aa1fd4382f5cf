"""What the files under images/ should be, and bringing them up to date."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.backends.docker.dockerfile import starting_pins
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import REPORTED, Cell, Skip, label
from harness.core.selection import Selection
from harness.core.text import digest
from harness.project.cells import cells_of
from harness.project.loading import Project
from harness.resolve.locks import LOCK_NAME, STACKS_NAME, lock_text, stacks_text, written_locks
from harness.resolve.pins import Pins
from harness.resolve.request import Request, cell_request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS, Resolver
from harness.system.files import read_text, write_atomically
from harness.system.threads import in_parallel


@dataclass
class LockedEnvironment:
    """`requests`, by their digests, all came to these pins. `start` is what its image starts from."""

    name: str
    resolved: Resolution
    start: Pins
    requests: dict[str, Request] = field(default_factory=dict)


@dataclass(frozen=True)
class Changes:
    """While there are `problems`, nothing is removed: it may belong to what could not be resolved."""

    images: Path
    environments: dict[Path, LockedEnvironment]
    write: dict[Path, str]
    remove: list[Path]
    problems: list[str]

    @property
    def stale(self) -> bool:
        return bool(self.write or self.remove or self.problems)

    def apply(self) -> None:
        for path, text in self.write.items():
            write_atomically(path, text)
        for path in self.remove:
            path.unlink()
            with contextlib.suppress(OSError):
                for folder in path.relative_to(self.images).parents[:-1]:
                    (self.images / folder).rmdir()


def lock_changes(project: Project, resolver: Resolver) -> Changes:
    environments, problems = _environments(project, resolver)
    images = project.lock_folders[0]
    ours = {lock.path for lock in written_locks(images)}
    taken = Counter(environment.name for environment in environments)
    taken.update(path.parent.name for path in images.glob(f"*/{LOCK_NAME}") if path not in ours)
    folders = {}
    for environment in environments:
        suffix = f"-{digest(sorted(environment.requests), environment.start)[:8]}"
        folders[images / (environment.name + suffix * (taken[environment.name] > 1))] = environment
    wanted = {
        folder / LOCK_NAME: lock_text(one.requests, one.resolved.pins) for folder, one in folders.items()
    }

    stacks = images / STACKS_NAME
    if stacks.exists():
        ours.add(stacks)
    if (resolver.ranges_used or resolver.stacks_used) and not (problems and stacks in ours):
        wanted[stacks] = stacks_text(resolver.ranges_used, resolver.stacks_used)
    write = {path: text for path, text in wanted.items() if path not in ours or read_text(path) != text}
    return Changes(images, folders, write, [] if problems else sorted(ours.difference(wanted)), problems)


def _environments(project: Project, resolver: Resolver) -> tuple[list[LockedEnvironment], list[str]]:
    """Cells that came to the same image share one, named for a report or else as briefly as can be."""
    stacks = resolver.stacks(group for group in project.groups if group.as_of)
    cells = [
        cell for cell in cells_of(project.cases, stacks, project.runners, Selection()) if cell.stack.as_of
    ]
    problems: dict[str, str] = {}

    def resolve(cell: Cell) -> LockedEnvironment | None:
        try:
            resolved = resolver.resolve(cell)
            if isinstance(resolved, Skip):
                return None
            start = starting_pins(resolved, resolver.shared_pins(cell))
        except SetupError as failure:
            problems.setdefault(str(failure), label(cell.key))
            return None
        return LockedEnvironment(_name(cell, project.facts), resolved, start)

    found: dict[object, LockedEnvironment] = {}
    for one in filter(None, in_parallel(resolve, cells, RESOLVING_THREADS)):
        request = one.resolved.request
        pins = digest(one.resolved.pins, one.start)
        key = (request.python, request.as_of, request.runner, request.case_indexes, pins)
        first = found.setdefault(key, one)
        first.name = min(first.name, one.name, key=lambda name: (REPORTED not in name, len(name)))
        first.requests[request.digest()] = request
    return list(found.values()), sorted(f"{where}: {problem}" for problem, where in problems.items())


def _name(cell: Cell, facts: Facts) -> str:
    """The stack, and what the cell adds to it. Cases that add the same share the name."""
    if cell.stack.name == REPORTED:
        parts = [cell.case.name, REPORTED]
    else:
        parts = [cell.stack.name, *_additions(cell.bug, facts)]
    if cell.variant.dependencies:
        parts.append(cell.variant.name)
    if cell.runner.name != "cpu":
        parts.append(cell.runner.name)
    return re.sub(r"[^a-z0-9_.-]", "_", "-".join(parts).lower())[:110]


def _additions(cell: Cell, facts: Facts) -> Iterable[str]:
    own = {need.name: need for need in cell.stack.packages}
    for need in cell_request(cell, facts).needs:
        if need.name not in own:
            yield need.name
        yield from (
            extra for extra in need.extras if need.name not in own or extra not in own[need.name].extras
        )

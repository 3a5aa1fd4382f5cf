"""The work of `repro lock`: what the lock files under images/ should hold, and bringing them up to date."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.backends.docker.dockerfile import starting_pins
from harness.core.errors import SetupError
from harness.core.model import REPORTED, Cell, Skip, cell_label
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
    """The pins of one image, which any number of cells may share."""

    name: str
    resolved: Resolution
    # The pins that its image starts from.
    start: Pins
    # The requests that all came to these pins, by their digests.
    requests: dict[str, Request] = field(default_factory=dict)


@dataclass(frozen=True)
class ImageChanges:
    """The files under images/ that have to be written or removed.

    While there are `problems`, nothing is removed, since a file may belong to what could not be resolved.
    """

    images: Path
    environments: dict[Path, LockedEnvironment]
    write: dict[Path, str]
    remove: list[Path]
    problems: list[str]

    @property
    def stale(self) -> bool:
        return bool(self.write or self.remove or self.problems)

    def apply(self) -> None:
        """Write and remove the files, and remove the folders that this leaves empty."""
        for path, text in self.write.items():
            write_atomically(path, text)
        for path in self.remove:
            path.unlink()
            with contextlib.suppress(OSError):
                for folder in path.relative_to(self.images).parents[:-1]:
                    (self.images / folder).rmdir()


def lock_changes(project: Project, resolver: Resolver) -> ImageChanges:
    """Return the changes that bring the project's locks up to date."""
    environments, problems = _resolve_environments(project, resolver)
    images = project.lock_folders[0]
    generated = {lock.path for lock in written_locks(images)}
    folders = _assign_folders(environments, images, generated)
    wanted = {
        folder / LOCK_NAME: lock_text(environment.requests, environment.resolved.pins)
        for folder, environment in folders.items()
    }

    stacks_file = images / STACKS_NAME
    if stacks_file.exists():
        generated.add(stacks_file)
    # After a problem, the new text could lack what the file has.
    keeps_stacks_file = problems and stacks_file in generated
    if (resolver.ranges_used or resolver.stacks_used) and not keeps_stacks_file:
        wanted[stacks_file] = stacks_text(resolver.ranges_used, resolver.stacks_used)
    write = {path: text for path, text in wanted.items() if path not in generated or read_text(path) != text}
    remove = [] if problems else sorted(generated.difference(wanted))
    return ImageChanges(images, folders, write, remove, problems)


def _assign_folders(
    environments: list[LockedEnvironment], images: Path, generated: set[Path]
) -> dict[Path, LockedEnvironment]:
    """Give each environment a folder. A name that another one or a user's folder has too gets a digest."""
    name_counts = Counter(environment.name for environment in environments)
    name_counts.update(path.parent.name for path in images.glob(f"*/{LOCK_NAME}") if path not in generated)
    folders = {}
    for environment in environments:
        name = environment.name
        if name_counts[name] > 1:
            name += f"-{digest(sorted(environment.requests), environment.start)[:8]}"
        folders[images / name] = environment
    return folders


def _resolve_environments(project: Project, resolver: Resolver) -> tuple[list[LockedEnvironment], list[str]]:
    """Return the environments of the dated cells, and a message for each failure to resolve.

    Cells that came to the same image share one, named for a reported stack or else as briefly as can be.
    """
    stacks = resolver.stacks(group for group in project.groups if group.as_of)
    cells = [
        cell for cell in cells_of(project.cases, stacks, project.runners, Selection()) if cell.stack.as_of
    ]
    # Each message, with the first cell that had it.
    problems: dict[str, str] = {}

    def resolve(cell: Cell) -> LockedEnvironment | None:
        try:
            resolved = resolver.resolve(cell)
            if isinstance(resolved, Skip):
                return None
            start = starting_pins(resolved, resolver.shared_pins(cell))
        except SetupError as failure:
            problems.setdefault(str(failure), cell_label(cell.key))
            return None
        return LockedEnvironment(_environment_name(cell, project), resolved, start)

    distinct: dict[object, LockedEnvironment] = {}
    for environment in filter(None, in_parallel(resolve, cells, RESOLVING_THREADS)):
        request = environment.resolved.request
        pins = digest(environment.resolved.pins, environment.start)
        key = (request.python, request.as_of, request.runner, request.case_indexes, pins)
        shared = distinct.setdefault(key, environment)
        shared.name = min(shared.name, environment.name, key=lambda name: (REPORTED not in name, len(name)))
        shared.requests[request.digest()] = request
    messages = sorted(f"{label}: {problem}" for problem, label in problems.items())
    return list(distinct.values()), messages


def _environment_name(cell: Cell, project: Project) -> str:
    """Return a name made of the stack and what the cell adds to it. Cases that add the same share it."""
    if cell.stack.name == REPORTED:
        parts = [cell.case.name, REPORTED]
    else:
        parts = [cell.stack.name, *_additions(cell.bug, project)]
    if cell.variant.dependencies:
        parts.append(cell.variant.name)
    if cell.runner.name != "cpu":
        parts.append(cell.runner.name)
    return re.sub(r"[^a-z0-9_.-]", "_", "-".join(parts).lower())[:110]


def _additions(cell: Cell, project: Project) -> Iterable[str]:
    """Yield the packages and the extras that the cell needs and its stack lacks."""
    stack_needs = {need.name: need for need in cell.stack.packages}
    for need in cell_request(cell, project.facts, project.here).needs:
        if need.name not in stack_needs:
            yield need.name
            yield from need.extras
        else:
            yield from (extra for extra in need.extras if extra not in stack_needs[need.name].extras)

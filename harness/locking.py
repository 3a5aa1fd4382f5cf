"""What the files under images/ should be, and bringing them up to date."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import SetupError
from harness.inputs.document import read_text
from harness.inputs.pins import Pins
from harness.inputs.project import Project
from harness.model import REPORTED, Cell, label
from harness.plan import Selection, plan
from harness.resolve.locks import LOCK_NAME, STACKS_NAME, lock_text, stacks_text, written_locks
from harness.resolve.request import Request, cell_request
from harness.resolve.resolver import Resolved, Resolver, Skip
from harness.storage import write_atomically
from harness.threads import in_parallel

RESOLVING_THREADS = 4


@dataclass(frozen=True)
class LockChanges:
    """While there are `problems`, nothing is removed: it may be the lock of what could not be resolved."""

    write: dict[Path, str]
    remove: list[Path]
    problems: list[str]
    environments: int

    def apply(self) -> None:
        for path, text in self.write.items():
            write_atomically(path, text)
        for path in self.remove:
            path.unlink()
            with contextlib.suppress(OSError):
                path.parent.rmdir()


def lock_changes(project: Project, resolver: Resolver) -> LockChanges:
    stacks = resolver.stacks(group for group in project.groups if group.as_of)
    cells = [cell for cell in plan(project.cases, stacks, project.runners, Selection()) if cell.stack.as_of]
    problems: dict[str, str] = {}

    def resolve(cell: Cell) -> Resolved | Skip:
        try:
            return resolver.resolve(cell)
        except SetupError as failure:
            problems.setdefault(str(failure), label(cell.key))
            return Skip(str(failure))

    environments = _environments(
        project, zip(cells, in_parallel(resolve, cells, RESOLVING_THREADS), strict=True)
    )
    folder = project.lock_folders[0]
    ours = {lock.path for lock in written_locks(folder)}
    taken = Counter(environment.name for environment in environments)
    taken.update(path.parent.name for path in folder.glob(f"*/{LOCK_NAME}") if path not in ours)
    wanted = {}
    for environment in environments:
        suffix = "" if taken[environment.name] == 1 else f"-{min(environment.requests)[:8]}"
        wanted[folder / (environment.name + suffix) / LOCK_NAME] = lock_text(
            environment.requests, environment.pins
        )
    if (folder / STACKS_NAME).exists():
        ours.add(folder / STACKS_NAME)
    if resolver.ranges_used or resolver.holdings_used:
        wanted[folder / STACKS_NAME] = stacks_text(resolver.ranges_used, resolver.holdings_used)
    if problems and folder / STACKS_NAME in ours:
        wanted.pop(folder / STACKS_NAME, None)
    return LockChanges(
        write={path: text for path, text in wanted.items() if path not in ours or read_text(path) != text},
        remove=[] if problems else sorted(ours.difference(wanted)),
        problems=sorted(f"{where}: {problem}" for problem, where in problems.items()),
        environments=len(environments),
    )


@dataclass
class _Environment:
    name: str
    pins: Pins
    requests: dict[str, Request]


def _environments(project: Project, answers: Iterable[tuple[Cell, Resolved | Skip]]) -> list[_Environment]:
    """Requests that came to the same pins share one lock, named for a report or else as briefly as can be."""
    found: dict[object, _Environment] = {}
    for cell, answer in answers:
        if isinstance(answer, Resolved):
            request, name = answer.request, _name(cell)
            key = (request.python, request.as_of, request.runner, tuple(answer.pins.items()))
            environment = found.setdefault(key, _Environment(name, answer.pins, {}))
            environment.name = min(environment.name, name, key=lambda one: (REPORTED not in one, len(one)))
            environment.requests[request.digest(project.facts)] = request
    return list(found.values())


def _name(cell: Cell) -> str:
    """The stack, and what the cell adds to it. Cases that add the same share the name."""
    if cell.stack.name == REPORTED:
        parts = [cell.case.name, REPORTED]
    else:
        parts = [cell.stack.name, *_additions(cell.bug)]
    if cell.variant.dependencies:
        parts.append(cell.variant.name)
    if cell.runner.name != "cpu":
        parts.append(cell.runner.name)
    return re.sub(r"[^a-z0-9_.-]", "_", "-".join(parts).lower())[:110]


def _additions(cell: Cell) -> Iterable[str]:
    own = {need.name: need for need in cell.stack.packages}
    for need in cell_request(cell).needs:
        if need.name not in own:
            yield need.name
        yield from (
            extra for extra in need.extras if need.name not in own or extra not in own[need.name].extras
        )

"""What the Dockerfiles under images/ should be."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.errors import UsageError
from harness.images import DEFAULT_BASE, DOCKERFILE, MARKER, RECIPES, STACK_FILE, render_image
from harness.inputs.document import read_text
from harness.inputs.project import Project
from harness.locking import Changes, lock_changes
from harness.resolve.resolver import Resolver


def chosen_base(project: Project) -> str:
    """The base that the project was last rendered with."""
    texts = map(read_text, _rendered(project.lock_folders[0], DOCKERFILE))
    bases = Counter(
        found[1] for text in texts if (found := re.search(r"^ARG BASE=(\S+)", text, re.MULTILINE))
    )
    return bases.most_common(1)[0][0] if bases else DEFAULT_BASE


def render_changes(project: Project, resolver: Resolver, base: str | None) -> Changes:
    """Those to the locks too, which every Dockerfile copies."""
    locks, base, images = (
        lock_changes(project, resolver),
        base or chosen_base(project),
        project.lock_folders[0],
    )
    wanted = {
        folder / name: text
        for folder, environment in locks.environments.items()
        for name, text in render_image(environment.resolved, environment.start, project.facts, base).items()
    }
    ours = {*_rendered(images, DOCKERFILE), *_rendered(images, STACK_FILE)}
    for dockerfile in _rendered(images, DOCKERFILE):
        ours.update(filter(Path.is_file, (dockerfile.parent / RECIPES).rglob("*")))
    stale = {path: text for path, text in wanted.items() if not path.exists() or read_text(path) != text}
    for path in stale:
        if path.exists() and path not in ours:
            raise UsageError("was not written by `repro render`, which would replace it. Move it away.", path)
    unneeded = [] if locks.problems else sorted(ours.difference(wanted))
    return replace(locks, write=locks.write | stale, remove=[*locks.remove, *unneeded])


def _rendered(images: Path, name: str) -> Iterator[Path]:
    return (path for path in sorted(images.glob(f"*/{name}")) if read_text(path).startswith(MARKER))

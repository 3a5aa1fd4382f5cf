"""What the Dockerfiles under images/ should be."""

from dataclasses import replace
from pathlib import Path

from harness.backends.docker.dockerfile import (
    DOCKERFILE,
    RECIPES,
    STACK_FILE,
    chosen_base,
    render_image,
    rendered_files,
)
from harness.core.errors import UsageError
from harness.project.loading import Project
from harness.resolve.resolver import Resolver
from harness.system.files import read_text
from harness.workflows.lock import Changes, lock_changes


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
        # By its pins alone, an image would take the case's own packages from the usual index.
        if not environment.resolved.request.case_indexes
        for name, text in render_image(environment.resolved, environment.start, base).items()
    }
    ours = {*rendered_files(images, DOCKERFILE), *rendered_files(images, STACK_FILE)}
    for dockerfile in rendered_files(images, DOCKERFILE):
        ours.update(filter(Path.is_file, (dockerfile.parent / RECIPES).rglob("*")))
    stale = {path: text for path, text in wanted.items() if not path.exists() or read_text(path) != text}
    for path in stale:
        if path.exists() and path not in ours:
            raise UsageError("was not written by `repro render`, which would replace it. Move it away.", path)
    unneeded = [] if locks.problems else sorted(ours.difference(wanted))
    return replace(locks, write=locks.write | stale, remove=[*locks.remove, *unneeded])

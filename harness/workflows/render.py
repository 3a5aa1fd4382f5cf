"""The work of `repro render`: what the Dockerfiles under images/ should hold."""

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
from harness.workflows.lock import ImageChanges, lock_changes


def render_changes(project: Project, resolver: Resolver, base: str | None) -> ImageChanges:
    """Return the changes that bring the Dockerfiles up to date, and also the locks, which they copy."""
    locks = lock_changes(project, resolver)
    base = base or chosen_base(project)
    images = project.lock_folders[0]
    wanted = {}
    for folder, environment in locks.environments.items():
        # By its pins alone, an image would take the case's own packages from the usual index.
        if environment.resolved.request.case_indexes:
            continue
        for name, text in render_image(environment.resolved, environment.start, base).items():
            wanted[folder / name] = text
    generated = {*rendered_files(images, DOCKERFILE), *rendered_files(images, STACK_FILE)}
    for dockerfile in rendered_files(images, DOCKERFILE):
        generated.update(filter(Path.is_file, (dockerfile.parent / RECIPES).rglob("*")))
    stale = {path: text for path, text in wanted.items() if not path.exists() or read_text(path) != text}
    for path in stale:
        if path.exists() and path not in generated:
            raise UsageError("was not written by `repro render`, which would replace it. Move it away.", path)
    unneeded = [] if locks.problems else sorted(generated.difference(wanted))
    return replace(locks, write=locks.write | stale, remove=[*locks.remove, *unneeded])

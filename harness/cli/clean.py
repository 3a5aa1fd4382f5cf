"""The `repro clean` command."""

import os

import click

from harness.backends.docker.cleanup import remove_abandoned_containers, remove_images, remove_kernel_caches
from harness.backends.docker.engine import Engine, NoEngineError
from harness.core.errors import ExitCode
from harness.core.text import counted, format_size
from harness.reporters.terminal import make_console, say
from harness.system.cache import cache_root, empty_cache, using_cache


@click.command("clean", epilog="Locks, results, base images and uv's own cache stay.\n\nExample: repro clean")
def command() -> ExitCode:
    """Remove the environments, images and containers that the harness made."""
    console = make_console()
    engine = Engine()
    with using_cache(alone=True):
        say(console, f"Freed {format_size(empty_cache())} in {cache_root()}.")
        try:
            container_count = remove_abandoned_containers(engine)
        except NoEngineError:
            # Docker Desktop makes its context the current one, also for those who never start it.
            if os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT"):
                raise
            say(console, "No Docker engine answers, so no image was removed.")
            return ExitCode.OK
        remove_kernel_caches(engine)
        image_count, images_in_use, freed_bytes = remove_images(engine)
    removed = f"{counted(image_count, 'image')} and {counted(container_count, 'container')}"
    say(console, f"Freed {format_size(freed_bytes)} on the Docker engine: {removed}.")
    for name in images_in_use:
        say(console, f"Kept {name}: a container uses it.", "yellow")
    return ExitCode.OK

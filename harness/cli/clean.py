"""repro clean"""

import os

import click

from harness.backends.docker.cleanup import remove_abandoned_containers, remove_images, remove_kernel_caches
from harness.backends.docker.engine import Engine, NoEngine
from harness.core.errors import ExitCode
from harness.core.text import counted, gigabytes
from harness.reporters.terminal import make_console, say
from harness.system.cache import cache_root, empty_cache, using_cache


@click.command("clean", epilog="Locks, results, base images and uv's own cache stay.\n\nExample: repro clean")
def command() -> ExitCode:
    """Remove the environments, images and containers that the harness made."""
    console, engine = make_console(), Engine()
    with using_cache(alone=True):
        say(console, f"Freed {gigabytes(empty_cache())} in {cache_root()}.")
        try:
            containers = remove_abandoned_containers(engine)
        except NoEngine:
            # Docker Desktop makes its context the current one, also for those who never start it.
            if os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT"):
                raise
            say(console, "No Docker engine answers, so no image was removed.")
            return ExitCode.OK
        remove_kernel_caches(engine)
        removed, kept, freed = remove_images(engine)
    what = f"{counted(removed, 'image')} and {counted(containers, 'container')}"
    say(console, f"Freed {gigabytes(freed)} on the Docker engine: {what}.")
    for name in kept:
        say(console, f"Kept {name}: a container uses it.", "yellow")
    return ExitCode.OK

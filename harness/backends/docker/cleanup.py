"""Telling the harness's containers and images from all others, and removing them."""

import contextlib
import os
import re
import socket
import time
from pathlib import Path

import psutil

from harness.backends.docker.engine import Engine, Refused
from harness.core.errors import UsageError

OWNER_LABEL = "repro-matrix.owner"
KERNELS_LABEL = "repro-matrix.kernels"
# Another machine's stopped container is left this long for its own run to read.
GRACE_SECONDS = 24 * 3600
_TAG = re.compile(r"(partial-)?[0-9a-f]{20}")


def repository() -> str:
    name = os.environ.get("REPRO_IMAGE_REPOSITORY") or "repro-matrix"
    if not re.fullmatch(r"[a-z0-9]+([._/-][a-z0-9]+)*", name):
        raise UsageError(f"REPRO_IMAGE_REPOSITORY is {name!r}. Use lower-case letters, digits and . _ - /")
    return name


def owner() -> str:
    """This process, in words that no later one with its number shares."""
    return f"{_machine()} {os.getpid()} {_started(os.getpid())}"


def remove_abandoned_containers(engine: Engine) -> int:
    with engine.asked_to("list containers") as api:
        containers = api.containers(all=True, filters={"label": OWNER_LABEL})
    removed = 0
    for container in containers:
        machine, _, process = container["Labels"][OWNER_LABEL].partition(" ")
        if machine == _machine():
            number, _, started = process.partition(" ")
            abandoned = number.isdigit() and _started(int(number)) != started
        else:
            abandoned = container["State"] != "running" and time.time() - container["Created"] > GRACE_SECONDS
        if abandoned:
            # Another run may be removing it too.
            with contextlib.suppress(Refused), engine.asked_to("remove a container") as api:
                api.remove_container(container["Id"], v=True, force=True)
                removed += 1
    return removed


def remove_images(engine: Engine) -> tuple[int, list[str], int]:
    """How many went, which a container still uses, and the bytes freed. Only our own tags are taken off."""
    with engine.asked_to("list images") as api:
        tags = [tag for image in api.images(repository()) for tag in image["RepoTags"] or ()]
        ours = [
            tag for tag in tags if tag.startswith(repository() + ":") and _TAG.fullmatch(tag.split(":")[1])
        ]
        before = api.df()["LayersSize"] if ours else 0
    kept = []
    for tag in ours:
        try:
            with engine.asked_to(f"remove {tag}") as api:
                api.remove_image(tag)
        except Refused as refusal:
            if refusal.status != 409:
                raise
            kept.append(tag)
    with engine.asked_to("measure its disk") as api:
        return len(ours) - len(kept), kept, max(0, before - api.df()["LayersSize"]) if ours else 0


def remove_kernel_caches(engine: Engine) -> None:
    """Remove the volumes of compiled GPU kernels, but for those that a container uses."""
    with engine.asked_to("list volumes") as api:
        volumes = api.volumes(filters={"label": f"{KERNELS_LABEL}={repository()}"})["Volumes"] or []
    for volume in volumes:
        with contextlib.suppress(Refused), engine.asked_to("remove a volume") as api:
            api.remove_volume(volume["Name"])


def _machine() -> str:
    """Process numbers mean something only within one boot and one namespace."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text("utf-8").strip()
        return f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}/{os.getuid()}"
    except OSError:
        return socket.gethostname()


def _started(process: int) -> str | None:
    """In ticks since boot where there are any: psutil's time moves when the clock is set."""
    with contextlib.suppress(OSError):
        state, *fields = (
            Path(f"/proc/{process}/stat").read_text("utf-8", "replace").rpartition(")")[2].split()
        )
        return None if state == "Z" else fields[18]
    try:
        return str(psutil.Process(process).create_time())
    except psutil.Error:
        return None

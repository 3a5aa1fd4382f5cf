"""Telling the harness's containers and images from all others, and removing them."""

import contextlib
import os
import re
import socket
import time
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from harness.backends.docker.engine import Engine, EngineRefusal
from harness.core.errors import UsageError

OWNER_LABEL = "repro-matrix.owner"
KERNELS_LABEL = "repro-matrix.kernels"
# Another machine's stopped container is left this long for its own run to read.
GRACE_SECONDS = 24 * 3600
_TAG = re.compile(r"(partial-)?[0-9a-f]{20}")


def image_repository() -> str:
    """Return the repository in which the harness tags its images."""
    name = os.environ.get("REPRO_IMAGE_REPOSITORY") or "repro-matrix"
    if not re.fullmatch(r"[a-z0-9]+([._/-][a-z0-9]+)*", name):
        raise UsageError(f"REPRO_IMAGE_REPOSITORY is {name!r}. Use lower-case letters, digits and . _ - /")
    return name


def this_process() -> str:
    """Return a name for this process that no later one with its number shares."""
    return f"{_machine_id()} {os.getpid()} {_start_time(os.getpid())}"


def remove_abandoned_containers(engine: Engine) -> int:
    """Remove the containers whose runs have ended, and return how many were removed."""
    with engine.client_for("list containers") as api:
        containers = api.containers(all=True, filters={"label": OWNER_LABEL})
    removed = 0
    for container in containers:
        if _is_abandoned(container):
            # Another run may be removing it too.
            with contextlib.suppress(EngineRefusal), engine.client_for("remove a container") as api:
                api.remove_container(container["Id"], v=True, force=True)
                removed += 1
    return removed


def _is_abandoned(container: Mapping[str, Any]) -> bool:
    machine, _, process = container["Labels"][OWNER_LABEL].partition(" ")
    if machine == _machine_id():
        pid, _, start_time = process.partition(" ")
        return bool(pid.isdigit() and _start_time(int(pid)) != start_time)
    return bool(container["State"] != "running" and time.time() - container["Created"] > GRACE_SECONDS)


class RemovedImages(NamedTuple):
    """The outcome of a clean-up: the number of images removed, the tags still in use, and the bytes freed."""

    removed: int
    still_used: list[str]
    freed: int


def remove_images(engine: Engine) -> RemovedImages:
    """Take the harness's own tags off their images, unless a container still uses them."""
    with engine.client_for("list images") as api:
        tags = [tag for image in api.images(image_repository()) for tag in image["RepoTags"] or ()]
        own_tags = [tag for tag in tags if _is_own_tag(tag)]
        if not own_tags:
            return RemovedImages(0, [], 0)
        size_before = api.df()["LayersSize"]
    still_used = []
    for tag in own_tags:
        try:
            with engine.client_for(f"remove {tag}") as api:
                api.remove_image(tag)
        except EngineRefusal as refusal:
            if refusal.status != HTTPStatus.CONFLICT:
                raise
            still_used.append(tag)
    with engine.client_for("measure its disk") as api:
        freed = max(0, size_before - api.df()["LayersSize"])
    return RemovedImages(len(own_tags) - len(still_used), still_used, freed)


def _is_own_tag(tag: str) -> bool:
    repository, _, name = tag.partition(":")
    return repository == image_repository() and bool(_TAG.fullmatch(name))


def remove_kernel_caches(engine: Engine) -> None:
    """Remove the volumes of compiled GPU kernels, but for those that a container uses."""
    with engine.client_for("list volumes") as api:
        volumes = api.volumes(filters={"label": f"{KERNELS_LABEL}={image_repository()}"})["Volumes"] or []
    for volume in volumes:
        with contextlib.suppress(EngineRefusal), engine.client_for("remove a volume") as api:
            api.remove_volume(volume["Name"])


def _machine_id() -> str:
    """Return a name for this boot, namespace and user, within which process numbers mean something."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text("utf-8").strip()
        return f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}/{os.getuid()}"
    except OSError:
        return socket.gethostname()


def _start_time(pid: int) -> str | None:
    """Return when a process started, or None if it has ended.

    This is in ticks since boot where the system has them, since psutil's time moves when the clock is set.
    """
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{pid}/stat").read_text("utf-8", "replace")
        state, *fields = status.rpartition(")")[2].split()
        is_a_zombie = state == "Z"
        return None if is_a_zombie else fields[18]
    try:
        return str(psutil.Process(pid).create_time())
    except psutil.Error:
        return None

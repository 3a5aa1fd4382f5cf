"""Executing a job in a container that is gone afterwards. The engine may be remote."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from docker import APIClient
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit

from harness.backends.base import Job, job_variables, kernel_cache_name, kernel_cache_variables
from harness.backends.docker.attachment import Attachment
from harness.backends.docker.cleanup import KERNELS_LABEL, OWNER_LABEL, image_repository, this_process
from harness.backends.docker.dockerfile import PYTHON_IN_IMAGE, USER_ID
from harness.backends.docker.engine import Engine, EngineRefusal, lost_engine_error
from harness.backends.docker.transfer import KERNELS, pack_job, take_changes, unpack_files
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.text import digest, shortened
from harness.guest.container_supervisor import CHANGES_ARCHIVE
from harness.guest.in_view import VIEW_VARIABLE
from harness.system.gpus import Gpu, list_gpus
from harness.system.launch import Sink
from harness.system.threads import check_interrupted
from harness.system.view import IN_A_CONTAINER

# Where a container has the job's folders, and the files of this machine that the job's view links to.
CELL = "/cell"
DATA = "/data-of-the-host"
REPORT = f"{CELL}/ending.json"
# The time limit is the supervisor's to keep. Past it by this much, the engine has stopped answering.
PATIENCE_SECONDS = 60
# Room for the init process and the supervisor, which count against the container's limit.
MEMORY_OVERHEAD = 16 * 2**20


def execute(engine: Engine, image: str, job: Job, sink: Sink) -> Ending:
    """Run a job in a new container of the image, and bring back its outputs and its view's changes."""
    supervisor = [PYTHON_IN_IMAGE, "-I", "-S", f"{CELL}/supervisor.py", REPORT, str(job.timeout)]
    script = [PYTHON_IN_IMAGE, f"{CELL}/script/{job.name}.py", *job.args]
    with running_container(engine, image, job, [*supervisor, *script]) as (container, attachment):
        _copy_output(attachment, sink, job.timeout + PATIENCE_SECONDS)
        with engine.client_for("wait for a container") as api:
            code = api.wait(container, timeout=PATIENCE_SECONDS)["StatusCode"]
            if code == 0:
                return _collect_results(api, container, job)
            if api.inspect_container(container)["State"]["OOMKilled"]:
                return Ending(-9, "memory")
    cause = "it was stopped from outside, or the connection to the engine broke"
    raise SetupError(
        f"the container ended with status {code} before its script: {cause}. Go on with --failed."
    )


def _collect_results(api: APIClient, container: str, job: Job) -> Ending:
    def download(path: str) -> Iterable[bytes]:
        chunks: Iterable[bytes] = api.get_archive(container, path)[0]
        return chunks

    if job.outputs:
        for name, content in unpack_files(download(f"{CELL}/out")):
            (job.outputs / name).write_bytes(content)
    if job.view:
        take_changes(job.view, download(f"{CELL}/{CHANGES_ARCHIVE}"))
    report = dict(unpack_files(download(REPORT)))["ending.json"]
    return Ending(**json.loads(report))


@contextlib.contextmanager
def running_container(
    engine: Engine, image: str, job: Job, command: Sequence[str], *, terminal: bool = False
) -> Iterator[tuple[str, Attachment]]:
    """Start a command in a container with the job's files and limits. Give its id and its streams."""
    limit = int(job.memory_limit) + MEMORY_OVERHEAD
    host_options: dict[str, Any] = {"mem_limit": limit, "memswap_limit": limit, "shm_size": limit}
    variables: dict[str, str] = {}
    mounts = []
    if job.network:
        host_options["network_mode"] = os.environ.get("REPRO_BUILD_NETWORK") or "bridge"
    if job.gpus:
        host_options["device_requests"] = [
            DeviceRequest(device_ids=[gpu.uuid for gpu in job.gpus], capabilities=[["gpu"]])
        ]
        mounts.append(_kernel_volume(image, job))
        variables |= kernel_cache_variables(f"{CELL}/{KERNELS}")
    else:
        # Where NVIDIA's runtime is the default, it would hand out every GPU.
        variables["NVIDIA_VISIBLE_DEVICES"] = "void"
    variables |= job_variables(job, CELL, [str(index) for index in range(len(job.gpus))])
    work = f"{CELL}/work"
    if job.view and job.folder:
        variables[VIEW_VARIABLE] = IN_A_CONTAINER
        work = f"{IN_A_CONTAINER}/{job.view.stored_path(job.folder).relative_to(job.view.folder)}"
    options = {"environment": variables, "working_dir": work, "tty": terminal}
    with contextlib.ExitStack() as stack:
        data_mounts = _data_mounts(job) if engine.is_on_this_machine else []
        try:
            container, attachment = stack.enter_context(
                _new_container(
                    engine, image, command, host_options | {"mounts": [*mounts, *data_mounts]}, options
                )
            )
        except EngineRefusal:
            if not data_mounts:
                raise
            # Its socket is here and its files are not, as where this program is itself in a container.
            data_mounts = []
            container, attachment = stack.enter_context(
                _new_container(engine, image, command, host_options | {"mounts": mounts}, options)
            )
        with engine.client_for("start a container") as api:
            with pack_job(job, CELL, DATA if data_mounts else None) as archive:
                api.put_archive(container, "/", archive)
            api.start(container)
        yield container, attachment


def _kernel_volume(image: str, job: Job) -> Mount:
    """Return the mount of the volume that keeps the kernels compiled in this image for the job's cards."""
    name = f"repro-kernels-{digest(image)[:20]}-{kernel_cache_name(job.gpus)}"
    return Mount(f"{CELL}/{KERNELS}", name, "volume", labels={KERNELS_LABEL: image_repository()})


def _data_mounts(job: Job) -> list[Mount]:
    """Return read-only mounts for the files that the job's view only links to."""
    if not job.view or not job.view.linked:
        return []
    places = {*job.view.roots, *job.view.links, *(path.resolve() for path in job.view.linked)}
    outermost = [place for place in places if os.path.exists(place) and places.isdisjoint(place.parents)]
    return [Mount(f"{DATA}{place}", str(place), "bind", read_only=True) for place in outermost]


def engine_gpus(engine: Engine, image: str) -> list[Gpu]:
    """Return the engine's GPUs. NVIDIA's runtime puts nvidia-smi into any container that asks for them."""

    def run_nvidia_smi(arguments: Sequence[str]) -> str:
        host_options = {"device_requests": [DeviceRequest(count=-1, capabilities=[["gpu"]])]}
        output = bytearray()
        with _new_container(engine, image, ["nvidia-smi", *arguments], host_options, {}) as (
            container,
            attachment,
        ):
            try:
                with engine.client_for("hand out its GPUs") as api:
                    api.start(container)
            except EngineRefusal as refusal:
                if any(words in str(refusal) for words in ("select device driver", "no known GPU vendor")):
                    return ""
                raise
            _copy_output(attachment, output.extend, PATIENCE_SECONDS)
            with engine.client_for("list its GPUs") as api:
                code = api.wait(container, timeout=PATIENCE_SECONDS)["StatusCode"]
        if code:
            raise SetupError(f"cannot list the engine's GPUs: {shortened(output.decode(errors='replace'))}")
        return output.decode(errors="replace")

    return list_gpus(run_nvidia_smi)


@contextlib.contextmanager
def _new_container(
    engine: Engine, image: str, command: Sequence[str], host_options: dict[str, Any], options: dict[str, Any]
) -> Iterator[tuple[str, Attachment]]:
    """Create a container without privileges, attach to it, and remove it afterwards."""
    with engine.client_for("create a container") as api:
        host_config = api.create_host_config(
            init=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            ulimits=[Ulimit(name="core", soft=0, hard=0)],
            log_config=LogConfig(type="none"),
            **{"network_mode": "none", **host_options},
        )
        container = api.create_container(
            image,
            entrypoint=list(command),
            command=[],
            user=f"{USER_ID}:{USER_ID}",
            # Ray listens on whatever the host's name resolves to.
            hostname="localhost",
            stdin_open=True,
            labels={OWNER_LABEL: this_process()},
            host_config=host_config,
            use_config_proxy=False,
            **options,
        )["Id"]
    try:
        with engine.client_for("attach to a container") as api:
            attachment = Attachment(api, container, terminal=options.get("tty", False))
        with contextlib.closing(attachment):
            yield container, attachment
    finally:
        # With the engine gone, the next run removes it.
        with contextlib.suppress(SetupError), engine.client_for("remove a container") as api:
            api.remove_container(container, v=True, force=True)


def _copy_output(attachment: Attachment, sink: Sink, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not attachment.ended:
        check_interrupted()
        if time.monotonic() > deadline:
            raise lost_engine_error("in mid-run: it has stopped answering")
        for _, piece in attachment.read():
            sink(piece)

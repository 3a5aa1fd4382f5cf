"""What every backend offers."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packaging.specifiers import SpecifierSet

from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.facts import Cuda
from harness.core.model import Cell, Skip
from harness.core.text import digest
from harness.resolve.pins import Pins
from harness.resolve.resolution import Resolution
from harness.system.capacity import Capacity
from harness.system.gpus import Gpu
from harness.system.launch import Sink
from harness.system.view import View

FOLDERS = ("work", "home", "tmp", "script", "in", "out")
# An input that every Python of the job has on its path.
NOTING = "noting"
SHELL = ("/usr/bin/env", "PS1=(repro) \\W$ ", "bash", "--norc")


@dataclass(frozen=True)
class Job:
    """A Python script and its limits. It gets no variables beyond the allow-list.

    Beside its own folder, `script`, it finds copies of `inputs` in `in`. The files that it leaves in `out`
    are copied to `outputs`. It starts in `folder` as its `view` shows it, or else in an empty one. One that
    `installs` gets uv, with the user's indexes.
    """

    name: str
    script: bytes
    timeout: float
    memory_limit: float
    args: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    gpus: tuple[Gpu, ...] = ()
    inputs: Mapping[str, Path | bytes] = field(default_factory=dict)
    outputs: Path | None = None
    folder: Path | None = None
    view: View | None = None
    network: bool = False
    installs: bool = False
    # Even without a view, nothing that it writes outside its own folders may last.
    confined: bool = False
    # It reads nothing but its inputs and its environment, so its result may be kept.
    self_contained: bool = False


@dataclass(frozen=True)
class Installed:
    """What an environment really holds, with packages under the names of their families."""

    python: str
    packages: Mapping[str, str]


class Environment(Protocol):
    def identity(self) -> str:
        """Equal for environments that behave alike. Does not build anything."""

    def builds(self) -> Mapping[str, str]:
        """Return a digest for each package whose bytes its name and version do not settle."""

    def cuda(self) -> Cuda | None:
        """Which CUDA it uses on a GPU runner, where the facts know."""

    def packages(self) -> Mapping[str, str]:
        """What it is to hold, under the names of their families."""

    def ready(self) -> AbstractContextManager[Installed]:
        """Builds it if need be, or raises SetupError. It stays for as long as this is held."""

    def execute(self, job: Job, sink: Sink) -> Ending:
        """Only while `ready`."""

    def shell(self, job: Job) -> int:
        """Opens a shell where the job would start, on this process's own streams. Returns its exit code."""


class Backend(Protocol):
    name: str
    capacity: Capacity

    def gpus(self) -> Sequence[Gpu]:
        """Those of the machine that executes the jobs."""

    def environment(self, cell: Cell) -> Environment | Skip:
        """Resolves the cell, or raises SetupError."""


class Installer(Backend, Protocol):
    def holding(self, resolved: Resolution, shared: Pins) -> Environment:
        """`shared` are the pins that it has in common with other environments."""

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        """A new one, kept in `folder`. What is `left_out` need not be in it."""

    def isolates(self) -> bool:
        """Whether its jobs are kept from the network and from this machine's processes."""

    def discard_built(self, keep_shared: bool, besides: Collection[str] = ()) -> None:
        """Removes the environments that it has built itself, `besides` those with these identities.

        `keep_shared` spares what speeds up the next.
        """


def check_holds(pins: Pins, installed: Pins) -> None:
    wrong = [
        f"{name} is {installed.get(name, 'missing')} instead of {version}"
        for name, version in pins.items()
        if name not in installed or not SpecifierSet(f"=={version}").contains(installed[name], True)
    ]
    if wrong:
        raise SetupError(f"the environment does not hold what was resolved: {', '.join(wrong)}")


def kernel_cache_name(gpus: Sequence[Gpu]) -> str:
    """Return a name that is equal for cards which can run the same compiled kernels."""
    return digest(sorted({(gpu.name, gpu.driver) for gpu in gpus}))[:12]


def kernel_cache_variables(folder: str) -> dict[str, str]:
    """Return the variables with which NVIDIA's driver keeps the kernels that it compiles in this folder."""
    # This is the largest size that it takes. TensorFlow's kernels do not fit in the default.
    return {"CUDA_CACHE_PATH": folder, "CUDA_CACHE_MAXSIZE": str(4 * 2**30)}


def job_variables(job: Job, folder: str, devices: Sequence[str]) -> dict[str, str]:
    """The same on every backend. `folder` holds the job's FOLDERS."""
    variables = {
        **{name: os.environ[name] for name in ("LANG", "LC_ALL", "LC_CTYPE", "TZ") if name in os.environ},
        "HOME": f"{folder}/home",
        "TMPDIR": f"{folder}/tmp",
        "USER": "repro",
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8",
        "CUDA_VISIBLE_DEVICES": ",".join(devices),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        **job.variables,
    }
    if NOTING in job.inputs:
        folders = [f"{folder}/in/{NOTING}", variables.get("PYTHONPATH")]
        variables["PYTHONPATH"] = ":".join(filter(None, folders))
    return variables

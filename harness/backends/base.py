"""What every backend offers."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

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

# The folders that each job has to itself.
FOLDERS = ("work", "home", "tmp", "script", "in", "out")
# The name of an input that notes a job's imports. Every Python of the job has it on its path.
IMPORT_RECORDER = "noting"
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
    """The Python and the packages that an environment really holds, under their families' names."""

    python: str
    packages: Mapping[str, str]


class Environment(Protocol):
    """A Python with its packages, in which jobs execute."""

    def identity(self) -> str:
        """Return a text that is equal for environments which behave alike. Nothing is built for it."""

    def builds(self) -> Mapping[str, str]:
        """Return a digest for each package whose bytes its name and version do not settle."""

    def cuda(self) -> Cuda | None:
        """Return the CUDA that it uses on a GPU runner, if the package facts name one."""

    def packages(self) -> Mapping[str, str]:
        """Return the versions that it is to hold, under the names of their families."""

    def ready(self) -> AbstractContextManager[Installed]:
        """Build it if need be, or raise SetupError. It stays for as long as the context is held."""

    def execute(self, job: Job, sink: Sink) -> Ending:
        """Run a job, and send its output to `sink`. Call this only inside `ready`."""

    def shell(self, job: Job) -> int:
        """Open a shell where the job would start, on this process's streams. Return its exit code."""


@dataclass(frozen=True)
class Opening:
    """The imports with which a script opens, in its order: each module, with the names taken from it.

    They are the script's only if `find_spec` gives these `answers`.
    """

    imports: tuple[tuple[str, tuple[str, ...]], ...]
    answers: frozenset[tuple[str, bool]] = frozenset()

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(module for module, _ in self.imports))

    def statements(self) -> list[str]:
        """Return the Python statements that check the answers, and then make the imports."""
        statements = []
        for name, is_found in sorted(self.answers):
            test = f"bool(find_spec({name!r})) is not {is_found}"
            refusal = f"raise SystemExit('the packages do not show whether {name} can be imported')"
            statements.append(f"from importlib.util import find_spec\nif {test}: {refusal}")
        for module, names in self.imports:
            statements.append(f"from {module} import {', '.join(names)}" if names else f"import {module}")
        return statements


@dataclass(frozen=True)
class WarmInterpreter:
    """An interpreter that has made an opening's imports, and holds this `memory`. It forks to `execute`."""

    execute: Callable[[Job, Sink], Ending]
    memory: int


@runtime_checkable
class ForkingEnvironment(Environment, Protocol):
    """An environment that can run jobs in forks of a warm interpreter."""

    def can_fork(self) -> bool:
        """Return whether this machine can isolate a fork."""

    def warm(self, job: Job, opening: Opening) -> AbstractContextManager[WarmInterpreter]:
        """Start an interpreter for jobs with this one's variables and inputs, or raise SetupError."""


class Backend(Protocol):
    """A source of environments on one machine."""

    name: str
    capacity: Capacity

    def gpus(self) -> Sequence[Gpu]:
        """Return the GPUs of the machine that executes the jobs."""

    def environment(self, cell: Cell) -> Environment | Skip:
        """Resolve a cell, and return its environment or why it is skipped. It may raise SetupError."""


class Installer(Backend, Protocol):
    """A backend that can build an environment for any resolution, as the gate needs."""

    def environment_for(self, resolved: Resolution, shared: Pins) -> Environment:
        """Return a resolution's environment. `shared` are the pins that other environments have too."""

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        """Make a new view of the roots, kept in `folder`. What is `left_out` need not be in it."""

    def isolates(self) -> bool:
        """Return whether its jobs are kept from the network and from this machine's processes."""

    def discard_built(self, *, keep_shared: bool, besides: Collection[str] = ()) -> None:
        """Remove the environments that it has built itself, `besides` those with these identities.

        `keep_shared` spares what speeds up the next build.
        """


def check_holds(pins: Pins, installed: Pins) -> None:
    """Raise SetupError unless each pinned package is installed at its pinned version."""
    mismatches = []
    for name, version in pins.items():
        if name not in installed:
            mismatches.append(f"{name} is missing instead of {version}")
        elif not SpecifierSet(f"=={version}").contains(installed[name], prereleases=True):
            mismatches.append(f"{name} is {installed[name]} instead of {version}")
    if mismatches:
        raise SetupError(f"the environment does not hold what was resolved: {', '.join(mismatches)}")


def kernel_cache_name(gpus: Sequence[Gpu]) -> str:
    """Return a name that is equal for cards which can run the same compiled kernels."""
    return digest(sorted({(gpu.name, gpu.driver) for gpu in gpus}))[:12]


def kernel_cache_variables(folder: str) -> dict[str, str]:
    """Return the variables with which NVIDIA's driver keeps the kernels that it compiles in this folder."""
    # This is the largest size that it takes. TensorFlow's kernels do not fit in the default.
    return {"CUDA_CACHE_PATH": folder, "CUDA_CACHE_MAXSIZE": str(4 * 2**30)}


def job_variables(job: Job, folder: str, devices: Sequence[str]) -> dict[str, str]:
    """Return the variables that a job gets on every backend. `folder` holds the job's FOLDERS."""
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
    if IMPORT_RECORDER in job.inputs:
        folders = [f"{folder}/in/{IMPORT_RECORDER}", variables.get("PYTHONPATH")]
        variables["PYTHONPATH"] = ":".join(filter(None, folders))
    return variables

"""Results of jobs that read nothing of the team's, kept in the cache for later gates.

One also holds in another environment that differs only in packages that the job never asked for.
"""

import contextlib
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import BaseModel, ValidationError

from harness import guest
from harness.backends.base import NOTING, Environment, Job, job_variables
from harness.core.evidence import FULL_DISK, Ending
from harness.core.text import digest
from harness.core.verdict import COULD_NOT_TEST
from harness.system.cache import cache_folder
from harness.system.files import write_atomically
from harness.system.inspection import Distribution, Interpreter, parse_inspection
from harness.system.launch import Sink
from harness.system.secrecy import Secrets
from harness.system.threads import Once

ASKED_FOR = "asked-for"
LARGEST, LIFETIME = 2**22, 30 * 24 * 3600
INSPECTION_SECONDS, INSPECTION_MEMORY = 120, 2**30
# The next run may find the machine in another state.
_OF_THE_MACHINE = re.compile(
    rf"{FULL_DISK.pattern}|(Import|OS)Error: .*(shared object|GLIBC)|MemoryError"
    "|Permission denied|Too many open files"
)


class Kept(BaseModel, frozen=True, defer_build=True):
    """`packages` and their `builds` are those that it ran with. Its texts are bytes, read as Latin-1."""

    ending: Ending
    printed: str
    outputs: dict[str, str]
    packages: dict[str, Distribution]
    builds: dict[str, str]
    asked_for: frozenset[str]

    def stands_for(self, packages: Mapping[str, Distribution], builds: Mapping[str, str]) -> bool:
        differing = {*self.packages.values()} ^ {*packages.values()}
        differing |= {packages[name] for name in packages if builds.get(name) != self.builds.get(name)}
        asked_for = {*self.asked_for, *map(canonicalize_name, self.asked_for)}
        finds_plugins = bool(asked_for & {"*", "pkg_resources"})
        return not any(
            not self.asked_for
            or one.acts_unasked
            or (one.has_plugins and finds_plugins)
            or asked_for & {canonicalize_name(one.name), *one.modules}
            for one in differing
        )

    def replay(self, job: Job, sink: Sink) -> Ending:
        sink(self.printed.encode("latin-1"))
        for name, content in self.outputs.items():
            if job.outputs:
                (job.outputs / name).write_bytes(content.encode("latin-1"))
        return self.ending


@dataclass(frozen=True)
class CacheSlot:
    """Where one run of a job is kept. `first` is the file of the run that it repeats, or its own."""

    path: Path
    first: Path
    packages: Mapping[str, Distribution]
    builds: Mapping[str, str]
    secrets: Secrets
    found: Kept | None

    def fill(self, execute: Callable[[Job, Sink], Ending], job: Job, sink: Sink) -> Ending:
        printed = bytearray()

        def write(chunk: bytes) -> None:
            printed.extend(chunk[: LARGEST + 1 - len(printed)])
            sink(chunk)

        with _outputs_of(job) as folder:
            ending = execute(replace(job, inputs={**job.inputs, NOTING: guest.NOTING}, outputs=folder), write)
            outputs = {path.name: path.read_text("latin-1") for path in folder.iterdir()}
        asked_for = frozenset(outputs.pop(ASKED_FOR, "").split())
        kept = Kept(
            ending=ending,
            printed=printed.decode("latin-1"),
            outputs=outputs,
            packages=dict(self.packages),
            builds=dict(self.builds),
            asked_for=asked_for,
        )
        first = _read(self.first) if self.first != self.path else None
        with contextlib.suppress(OSError):
            if first and (first.ending.code, first.outputs) != (ending.code, outputs):
                # It is flaky.
                self.first.unlink()
            elif self._lasts(kept):
                write_atomically(self.path, kept.model_dump_json())
        return ending

    def _lasts(self, kept: Kept) -> bool:
        text = "\n".join([kept.printed, *kept.outputs.values()])
        if kept.ending.limit or kept.ending.code == COULD_NOT_TEST or len(text) > LARGEST:
            return False
        return not _OF_THE_MACHINE.search(text) and self.secrets.masked(text) == text


class KeptJobs:
    """`context` is what else sets results apart. If `fresh`, it only adds to what is kept."""

    def __init__(self, context: Sequence[object], secrets: Secrets, fresh: bool) -> None:
        self._context, self._secrets, self._fresh = [version("repro-matrix"), *context], secrets, fresh
        self._folder, self._interpreters = cache_folder("results"), Once[Interpreter]()
        self._runs, self._lock = dict[tuple[str, str], list[Path]](), threading.Lock()
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > LIFETIME:
                    path.unlink()

    def slot(self, environment: Environment, job: Job) -> CacheSlot | None:
        """A job that is run again has a slot for each time, since that is done to confirm it."""
        if not job.self_contained or "PYTHONPATH" in job.variables:
            return None
        python, identity = self.interpreter(environment), environment.identity()
        builds = environment.builds()
        inputs = {name: _content(source) for name, source in job.inputs.items()}
        limits = (job.name, job.args, job.timeout, job_variables(job, "", ()))
        what = digest(self._context, str(python.executable), python.version, job.script.hex(), inputs, limits)
        with self._lock:
            runs = self._runs.setdefault((what, identity), [])
            stem, found = f"{what}-{len(runs)}", None
            path = self._folder / f"{stem}-{identity}.json"
            for other in () if self._fresh else (path, *self._folder.glob(f"{stem}-*.json")):
                if (kept := _read(other)) and kept.stands_for(python.installed, builds):
                    path, found = other, kept
                    break
            runs.append(path)
        return CacheSlot(path, runs[0], python.installed, builds, self._secrets, found)

    def interpreter(self, environment: Environment) -> Interpreter:
        """With the modules of its packages. Raises SetupError."""
        return self._interpreters.get(environment.identity(), lambda: self._inspect(environment))

    def _inspect(self, environment: Environment) -> Interpreter:
        script, printed = guest.INSPECTION.read_bytes(), bytearray()
        path = self._folder / f"{digest(script.hex(), environment.identity())}.json"
        with contextlib.suppress(OSError, ValidationError):
            return Interpreter.model_validate_json(path.read_bytes())
        with environment.ready():
            job = Job("inspection", script, INSPECTION_SECONDS, INSPECTION_MEMORY, ("modules",))
            environment.execute(job, printed.extend)
        found = parse_inspection(printed.decode(errors="replace"), "an environment")
        with contextlib.suppress(OSError):
            write_atomically(path, found.model_dump_json())
        return found


@contextmanager
def _outputs_of(job: Job) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield job.outputs or Path(folder)


def _read(path: Path) -> Kept | None:
    with contextlib.suppress(OSError, ValidationError):
        return Kept.model_validate_json(path.read_bytes())
    return None


def _content(source: Path | bytes) -> str:
    if isinstance(source, bytes):
        return digest(source.hex())
    return digest([path.read_text("utf-8") for path in sorted(source.rglob("*.py"))])

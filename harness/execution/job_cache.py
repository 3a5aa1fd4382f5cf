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
from harness.backends.base import IMPORT_RECORDER, Environment, Job, job_variables
from harness.core.evidence import FULL_DISK, Ending
from harness.core.text import digest
from harness.core.verdict import COULD_NOT_TEST
from harness.system.cache import cache_folder
from harness.system.digests import file_digest
from harness.system.files import write_atomically
from harness.system.inspection import Distribution, Interpreter, parse_inspection
from harness.system.launch import Sink
from harness.system.secrecy import Secrets
from harness.system.threads import Once

# The output in which a job lists the modules and packages that it looked for.
ASKED_FOR = "asked-for"
KEPT_NOTE = "This is kept from an earlier gate. --fresh runs it again."
LARGEST_RESULT = 2**22
LIFETIME_SECONDS = 30 * 24 * 3600
INSPECTION_SECONDS = 120
INSPECTION_MEMORY = 2**30
# A result with such an error is not kept, since the next run may find the machine in another state.
_MACHINE_FAULT = re.compile(
    rf"{FULL_DISK.pattern}|(Import|OS)Error: .*(shared object|GLIBC)|MemoryError"
    "|Permission denied|Too many open files"
)


class CachedResult(BaseModel, frozen=True, defer_build=True):
    """A job's result, with the packages and builds that it ran with. Its texts are bytes, as Latin-1."""

    ending: Ending
    printed: str
    outputs: dict[str, str]
    packages: dict[str, Distribution]
    builds: dict[str, str]
    asked_for: frozenset[str]

    def holds_for(self, packages: Mapping[str, Distribution], builds: Mapping[str, str]) -> bool:
        """Return whether the job would give the same result with these packages."""
        differing = set(self.packages.values()) ^ set(packages.values())
        differing |= {packages[name] for name in packages if builds.get(name) != self.builds.get(name)}
        if not self.asked_for:
            # Nothing is known of what it used.
            return not differing
        asked_for = {*self.asked_for, *map(canonicalize_name, self.asked_for)}
        finds_plugins = not asked_for.isdisjoint({"*", "pkg_resources"})
        for package in differing:
            if package.acts_unasked or (package.has_plugins and finds_plugins):
                return False
            if not asked_for.isdisjoint({canonicalize_name(package.name), *package.modules}):
                return False
        return True

    def replay(self, job: Job, sink: Sink) -> Ending:
        """Print and write what the job did, as if it ran again."""
        sink(self.printed.encode("latin-1"))
        if job.outputs:
            for name, content in self.outputs.items():
                (job.outputs / name).write_bytes(content.encode("latin-1"))
        return self.ending


@dataclass(frozen=True)
class CacheSlot:
    """The place of one run of a job. `first` is the file of the run that it repeats, or its own."""

    path: Path
    first: Path
    packages: Mapping[str, Distribution]
    builds: Mapping[str, str]
    secrets: Secrets
    cached: CachedResult | None

    def fill(self, execute: Callable[[Job, Sink], Ending], job: Job, sink: Sink) -> Ending:
        """Execute the job, and keep its result if that may be reused."""
        printed = bytearray()

        def write(chunk: bytes) -> None:
            printed.extend(chunk[: LARGEST_RESULT + 1 - len(printed)])
            sink(chunk)

        with _outputs_folder(job) as folder:
            ending = execute(
                replace(job, inputs={**job.inputs, IMPORT_RECORDER: guest.NOTING}, outputs=folder), write
            )
            outputs = {path.name: path.read_text("latin-1") for path in folder.iterdir()}
        asked_for = frozenset(outputs.pop(ASKED_FOR, "").split())
        result = CachedResult(
            ending=ending,
            printed=printed.decode("latin-1"),
            outputs=outputs,
            packages=dict(self.packages),
            builds=dict(self.builds),
            asked_for=asked_for,
        )
        first = _read_result(self.first) if self.first != self.path else None
        with contextlib.suppress(OSError):
            if first and (first.ending.code, first.outputs) != (ending.code, outputs):
                # The job is flaky, so its first result must not be reused either.
                self.first.unlink()
            elif self._may_be_kept(result):
                write_atomically(self.path, result.model_dump_json())
        return ending

    def _may_be_kept(self, result: CachedResult) -> bool:
        text = "\n".join([result.printed, *result.outputs.values()])
        if result.ending.limit or result.ending.code == COULD_NOT_TEST or len(text) > LARGEST_RESULT:
            return False
        return not _MACHINE_FAULT.search(text) and self.secrets.masked(text) == text


class JobCache:
    """The cache of jobs' results. `context` is what else sets them apart. If `fresh`, none is reused."""

    def __init__(self, context: Sequence[object], secrets: Secrets, *, fresh: bool) -> None:
        self._context = [version("repro-matrix"), *context]
        self._secrets = secrets
        self._fresh = fresh
        self._folder = cache_folder("results")
        self._interpreters: Once[Interpreter] = Once()
        # The file of each run so far, by the job's key and the environment's identity.
        self._runs: dict[tuple[str, str], list[Path]] = {}
        self._lock = threading.Lock()
        self._remove_expired()

    def _remove_expired(self) -> None:
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > LIFETIME_SECONDS:
                    path.unlink()

    def slot(self, environment: Environment, job: Job) -> CacheSlot | None:
        """Return the slot for this run of a job, or None if its result cannot be kept.

        A job that is run again has a slot for each time, since that is done to confirm it.
        """
        if not job.self_contained or "PYTHONPATH" in job.variables:
            return None
        python = self.interpreter(environment)
        identity = environment.identity()
        builds = environment.builds()
        key = digest(self._context, str(python.executable), python.version, job_digest(job))
        with self._lock:
            runs = self._runs.setdefault((key, identity), [])
            stem = f"{key}-{len(runs)}"
            path = self._folder / f"{stem}-{identity}.json"
            cached = None
            if not self._fresh:
                # This environment's own result is tried before those of others.
                for candidate in (path, *self._folder.glob(f"{stem}-*.json")):
                    result = _read_result(candidate)
                    if result and result.holds_for(python.installed, builds):
                        path = candidate
                        cached = result
                        break
            runs.append(path)
        return CacheSlot(path, runs[0], python.installed, builds, self._secrets, cached)

    def interpreter(self, environment: Environment) -> Interpreter:
        """Return an environment's interpreter with its packages' modules, or raise SetupError."""
        return self._interpreters.get(environment.identity(), lambda: self._inspect(environment))

    def _inspect(self, environment: Environment) -> Interpreter:
        script = guest.INSPECTION.read_bytes()
        printed = bytearray()
        path = self._folder / f"{digest(script.hex(), environment.identity())}.json"
        with contextlib.suppress(OSError, ValidationError):
            return Interpreter.model_validate_json(path.read_bytes())
        with environment.ready():
            job = Job("inspection", script, INSPECTION_SECONDS, INSPECTION_MEMORY, ("modules",))
            environment.execute(job, printed.extend)
        interpreter = parse_inspection(printed.decode(errors="replace"), "an environment")
        with contextlib.suppress(OSError):
            write_atomically(path, interpreter.model_dump_json())
        return interpreter


def job_digest(job: Job) -> str:
    """Return a digest of what a job is given: its script, inputs, arguments, variables and time limit."""
    inputs = {name: _content_digest(source) for name, source in job.inputs.items()}
    return digest(job.script.hex(), inputs, job.name, job.args, job.timeout, job_variables(job, "", ()))


@contextmanager
def _outputs_folder(job: Job) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield job.outputs or Path(folder)


def _read_result(path: Path) -> CachedResult | None:
    with contextlib.suppress(OSError, ValidationError):
        return CachedResult.model_validate_json(path.read_bytes())
    return None


def _content_digest(source: Path | bytes) -> str:
    if isinstance(source, bytes):
        return digest(source.hex())
    if source.is_file():
        return file_digest(source)
    return digest([path.read_text("utf-8") for path in sorted(source.rglob("*.py"))])

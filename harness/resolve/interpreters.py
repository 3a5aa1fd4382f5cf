"""Finding a Python on this machine, or else getting one."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.core.activity import Activity
from harness.core.conditions import python_fits
from harness.core.errors import SetupError
from harness.core.model import Python
from harness.core.text import digest
from harness.resolve.uv import Uv
from harness.system.cache import cache_folder, locking_entry
from harness.system.inspection import Interpreter, inspect_interpreter
from harness.system.threads import Once
from harness.system.tools import run_tool

# A folder of the cache gets a file of this name once its Python is known to work.
READY = "ready"


class Interpreters:
    """The Pythons that a run uses, each found or fetched only once."""

    def __init__(self, uv: Uv, activity: Activity) -> None:
        self._uv = uv
        self._activity = activity
        self._provided: Once[Interpreter] = Once()

    def provide(self, python: Python) -> Interpreter:
        """Return a Python that fits, and fetch one if this machine has none."""
        return self._provided.get(python, lambda: self.find(python) or self._fetch(python))

    def find(self, python: Python) -> Interpreter | None:
        """Return the newest usable Python of the first place that has one."""
        for candidates in self._candidates_by_place(python):
            if interpreter := _newest_usable(candidates, python):
                return interpreter
        return None

    def _candidates_by_place(self, python: Python) -> Iterator[Iterable[Path]]:
        """Yield the candidates of each place, in the order in which the places are preferred."""
        name = f"python{python.minor}"
        for folder in map(Path, os.get_exec_path()):
            # A shim answers by the folder and variables that it is called with; its real Pythons come next.
            if folder.name != "shims":
                yield [self._uv.settings.here / folder / name]
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        yield (pyenv / "versions").glob(f"{python.minor}*/bin/{name}")
        yield [Path(sys.base_prefix) / "bin" / name]
        yield self._uv_folder.glob(f"cpython-{python.minor}.*/bin/{name}")
        for ready in sorted(cache_folder("pythons").glob(f"{python.minor}-*/{READY}")):
            yield _executables_in(ready.parent, python)

    @cached_property
    def _uv_folder(self) -> Path:
        return Path(self._uv.run("find uv's Pythons", "python", "dir").splitlines()[-1])

    def _fetch(self, python: Python) -> Interpreter:
        folder = cache_folder("pythons") / f"{python.minor}-{digest(python.specifier)[:8]}"
        sources: list[Callable[[Python, Path], None]] = [self._download_with_uv, self._install_with_conda]
        failures = []
        with locking_entry(folder), self._activity.doing("fetching", f"Python {python}"):
            if interpreter := self.find(python):
                return interpreter
            for source in sources:
                shutil.rmtree(folder, ignore_errors=True)
                try:
                    source(python, folder)
                except SetupError as failure:
                    failures.append(failure)
                    continue
                if interpreter := _newest_usable(_executables_in(folder, python), python):
                    (folder / READY).touch()
                    return interpreter
                failures.append(SetupError(f"the one that was put in {folder} does not work"))
        causes = "; ".join(map(str, failures))
        raise SetupError(
            f"no Python {python} on this machine, and none could be fetched. Put one on PATH. ({causes})",
            "\n".join(failure.transcript for failure in failures),
        )

    def _download_with_uv(self, python: Python, folder: Path) -> None:
        request = python.minor
        if python.specifier:
            request = f"=={python.minor}.*,{python.specifier}"
        arguments = ["python", "install", "--no-bin", "--install-dir", str(folder), request]
        self._uv.run("download it with uv", *arguments, variables={"UV_HTTP_RETRIES": "1"})

    def _install_with_conda(self, python: Python, folder: Path) -> None:
        install_from_conda_forge("it", folder, [python.conda_spec], self._uv.settings.here)


def install_from_conda_forge(what: str, folder: Path, specs: Sequence[str], here: Path) -> None:
    """Install these packages into a folder. `what` names them in the message of a failure.

    The installer runs in `here`, where a relative path in the user's variables starts.
    """
    arguments = [sys.executable, "-P", "-m", "harness.resolve.conda", str(folder), *specs]
    run_tool(f"install {what} from conda-forge", arguments, here, os.environ)


def _executables_in(folder: Path, python: Python) -> list[Path]:
    """Return the paths at which conda or uv puts a Python that it installs into this folder."""
    name = f"bin/python{python.minor}"
    return [folder / name, *folder.glob(f"cpython-{python.minor}.*/{name}")]


def _newest_usable(candidates: Iterable[Path], python: Python) -> Interpreter | None:
    """Ask each candidate what it is, since the name of its folder tells neither its build nor its age."""
    usable = filter(None, (_inspect_if_usable(path, python) for path in sorted(candidates)))
    return max(usable, key=lambda interpreter: Version(interpreter.version), default=None)


def _inspect_if_usable(path: Path, python: Python) -> Interpreter | None:
    if not os.access(path, os.X_OK):
        return None
    try:
        interpreter = inspect_interpreter(path)
        fits = python_fits(interpreter.version, f"=={python.minor},{python.specifier}")
    except (SetupError, InvalidVersion):
        # A build from a branch has no release's version, but one such as 3.13.1+.
        return None
    # A free-threaded build takes other wheels, and most releases have none for it.
    is_usual = interpreter.implementation == "CPython" and not interpreter.free_threaded
    if fits and is_usual and not interpreter.lacks:
        return interpreter
    return None

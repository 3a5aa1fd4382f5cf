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
from harness.system.cache import cache_folder, exclusively
from harness.system.inspection import Interpreter, inspect
from harness.system.threads import Once
from harness.system.tools import run_tool

READY = "ready"


class Interpreters:
    def __init__(self, uv: Uv, activity: Activity) -> None:
        self._uv, self._activity = uv, activity
        self._provided: Once[Interpreter] = Once()

    def provide(self, python: Python) -> Interpreter:
        return self._provided.get(python, lambda: self.find(python) or self._fetch(python))

    def find(self, python: Python) -> Interpreter | None:
        """Return the newest usable Python of the first place that has one."""
        for candidates in self._places(python):
            if found := _newest_usable(candidates, python):
                return found
        return None

    def _places(self, python: Python) -> Iterator[Iterable[Path]]:
        """Yield the candidates of each place, in the order in which the places are preferred."""
        name = f"python{python.minor}"
        for folder in map(Path, os.get_exec_path()):
            # A shim answers by the folder and variables that it is called with; its real Pythons come next.
            if folder.name != "shims":
                yield [folder.absolute() / name]
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        yield (pyenv / "versions").glob(f"{python.minor}*/bin/{name}")
        yield [Path(sys.base_prefix) / "bin" / name]
        yield self._uv_folder.glob(f"cpython-{python.minor}.*/bin/{name}")
        for ready in sorted(cache_folder("pythons").glob(f"{python.minor}-*/{READY}")):
            yield _fetched(ready.parent, python)

    @cached_property
    def _uv_folder(self) -> Path:
        return Path(self._uv.run("find uv's Pythons", "python", "dir").splitlines()[-1])

    def _fetch(self, python: Python) -> Interpreter:
        folder = cache_folder("pythons") / f"{python.minor}-{digest(python.specifier)[:8]}"
        sources: list[Callable[[Python, Path], None]] = [self._from_uv, _from_conda_forge]
        failures = []
        with exclusively(folder), self._activity.doing("fetching", f"Python {python}"):
            if found := self.find(python):
                return found
            for source in sources:
                shutil.rmtree(folder, ignore_errors=True)
                try:
                    source(python, folder)
                except SetupError as failure:
                    failures.append(failure)
                    continue
                if found := _newest_usable(_fetched(folder, python), python):
                    (folder / READY).touch()
                    return found
                failures.append(SetupError(f"the one that was put in {folder} does not work"))
        causes = "; ".join(map(str, failures))
        raise SetupError(
            f"no Python {python} on this machine, and none could be fetched. Put one on PATH. ({causes})",
            "\n".join(failure.transcript for failure in failures),
        )

    def _from_uv(self, python: Python, folder: Path) -> None:
        request = f"=={python.minor}.*,{python.specifier}" if python.specifier else python.minor
        arguments = ["python", "install", "--no-bin", "--install-dir", str(folder), request]
        self._uv.run("download it with uv", *arguments, variables={"UV_HTTP_RETRIES": "1"})


def install_from_conda_forge(what: str, folder: Path, specs: Sequence[str]) -> None:
    arguments = [sys.executable, "-P", "-m", "harness.resolve.conda", str(folder), *specs]
    run_tool(f"install {what} from conda-forge", arguments, Path.cwd(), os.environ)


def _from_conda_forge(python: Python, folder: Path) -> None:
    install_from_conda_forge("it", folder, [python.conda_spec])


def _fetched(folder: Path, python: Python) -> list[Path]:
    name = f"bin/python{python.minor}"
    return [folder / name, *folder.glob(f"cpython-{python.minor}.*/{name}")]


def _newest_usable(candidates: Iterable[Path], python: Python) -> Interpreter | None:
    """Ask each candidate what it is, since the name of its folder tells neither its build nor its age."""
    usable = filter(None, (_usable(path, python) for path in sorted(candidates)))
    return max(usable, key=lambda interpreter: Version(interpreter.version), default=None)


def _usable(path: Path, python: Python) -> Interpreter | None:
    if not os.access(path, os.X_OK):
        return None
    try:
        found = inspect(path)
        fits = python_fits(found.version, f"=={python.minor},{python.specifier}")
    except (SetupError, InvalidVersion):
        # A build from a branch has no release's version, but one such as 3.13.1+.
        return None
    # A free-threaded build takes other wheels, and most releases have none for it.
    is_usual = found.implementation == "CPython" and not found.free_threaded
    return found if fits and is_usual and not found.lacks else None

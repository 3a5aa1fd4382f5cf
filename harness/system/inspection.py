"""Asking an interpreter about itself."""

import os
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from pydantic import BaseModel

from harness import guest
from harness.core.errors import SetupError
from harness.guest.inspection import REPORT_MARK, distributions
from harness.system.tools import run_tool


class Distribution(BaseModel, frozen=True, defer_build=True):
    """An installed package, as guest/inspection.py describes it."""

    name: str
    version: str
    requires: tuple[str, ...]
    url: str | None = None
    modules: tuple[str, ...] = ()
    own_modules: tuple[str, ...] = ()
    # Whether it can take effect without being imported, and whether others may find it by an entry point.
    acts_unasked: bool = True
    has_plugins: bool = True


class Interpreter(BaseModel, frozen=True, defer_build=True):
    """A Python and its packages, as guest/inspection.py describes them."""

    executable: Path
    implementation: str
    version: str
    free_threaded: bool = False
    prefix: Path
    user_base: str | None
    lacks: tuple[str, ...]
    distributions: tuple[Distribution, ...]

    @property
    def installed(self) -> dict[str, Distribution]:
        """Return the packages by name. Of two with one name, the one that `import` finds is taken."""
        return {canonicalize_name(package.name): package for package in reversed(self.distributions)}

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.installed.items()}


def inspect_interpreter(
    python: Path, depth: Literal["interpreter", "packages", "modules"] = "interpreter"
) -> Interpreter:
    """Run a Python, and return what it says of itself. `depth` is how much it is asked."""
    # The host's PYTHONPATH does not reach a cell, so it must not count as installed.
    variables = {
        name: value
        for name, value in os.environ.items()
        if name == "PYTHONUSERBASE" or not name.startswith("PYTHON")
    }
    arguments: list[str | Path] = [python, "-B", guest.INSPECTION, depth]
    output = run_tool(f"inspect {python}", arguments, Path("/"), variables, timeout=120)
    return parse_inspection(output, str(python))


def versions_in(packages: Path) -> dict[str, str]:
    """Return the versions of the packages in a site-packages folder, without starting its Python."""
    installed = map(Distribution.model_validate, distributions([str(packages)]))
    return {canonicalize_name(package.name): package.version for package in installed}


def parse_inspection(output: str, subject: str) -> Interpreter:
    """Return the answer in the output of guest/inspection.py. Raise SetupError if it has none."""
    for line in output.splitlines():
        if line.startswith(REPORT_MARK):
            return Interpreter.model_validate_json(line.removeprefix(REPORT_MARK))
    raise SetupError(f"cannot inspect {subject}: it did not answer as Python does", output)

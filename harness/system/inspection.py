"""Asking an interpreter about itself."""

import os
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from pydantic import BaseModel

from harness import guest
from harness.core.errors import SetupError
from harness.guest.inspection import MARK, distributions
from harness.system.tools import run_tool


class Distribution(BaseModel, frozen=True, defer_build=True):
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
        """Of two with one name, the one that `import` finds."""
        return {canonicalize_name(one.name): one for one in reversed(self.distributions)}

    @property
    def versions(self) -> dict[str, str]:
        return {name: one.version for name, one in self.installed.items()}


def inspect(
    python: Path, depth: Literal["interpreter", "packages", "modules"] = "interpreter"
) -> Interpreter:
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
    """What a site-packages folder holds, without starting its Python."""
    found = map(Distribution.model_validate, distributions([str(packages)]))
    return {canonicalize_name(one.name): one.version for one in found}


def parse_inspection(output: str, subject: str) -> Interpreter:
    for line in output.splitlines():
        if line.startswith(MARK):
            return Interpreter.model_validate_json(line.removeprefix(MARK))
    raise SetupError(f"cannot inspect {subject}: it did not answer as Python does", output)

"""The `current` backend: the active interpreter, as it is."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from harness.backends.base import Environment, Installed, Job, Opening, WarmInterpreter
from harness.backends.host import Host, HostEnvironment
from harness.core.activity import Activity
from harness.core.conditions import PYTHON, RUNNER
from harness.core.evidence import Ending
from harness.core.facts import PLATFORM, Cuda, Facts
from harness.core.markers import needs_in_force
from harness.core.model import Cell, Need, Skip
from harness.core.text import digest
from harness.core.verdict import why_not_applicable, why_workaround_is_idle
from harness.project.fields import needs
from harness.resolve.request import first_unmet
from harness.system.cache import kernel_cache_folder
from harness.system.capacity import Capacity
from harness.system.gpus import Gpu
from harness.system.inspection import Interpreter, inspect_interpreter
from harness.system.launch import Sink
from harness.system.machine import usable_cpus, usable_memory
from harness.system.threads import Once


def active_python(here: Path) -> Path:
    """Return the Python of REPRO_CURRENT_PYTHON, of the activated environment, or of the harness."""
    if named := os.environ.get("REPRO_CURRENT_PYTHON"):
        return here / named
    activated = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return Path(activated) / "bin/python" if activated else Path(sys.executable)


class CurrentBackend:
    """The backend of the active interpreter. It has one environment, which is the backend itself."""

    name = "current"

    def __init__(self, python: Path, facts: Facts, activity: Activity, jobs: int | None) -> None:
        self.capacity = Capacity(usable_cpus(), usable_memory(), jobs)
        self._facts = facts
        self._activity = activity
        self._host = Host(activity)
        self._python = python
        self._inspected: Once[Interpreter] = Once()

    def environment(self, cell: Cell) -> Environment | Skip:
        present = {**self._versions, PYTHON: self._interpreter.version, RUNNER: cell.runner.name}
        case = cell.case.for_packages(present)
        wanted = [Need(need.name, "", need.extras, need.marker) for need in case.reported.packages]
        reason = why_not_applicable(case, present)
        if not reason and cell.is_workaround:
            reason = why_workaround_is_idle(cell, present)
        if not reason:
            reason = self._why_unmet([*wanted, *cell.variant.dependencies])
        return Skip(reason) if reason else self

    def identity(self) -> str:
        return digest(str(self._python), self._interpreter.version, PLATFORM, self._interpreter.versions)

    def builds(self) -> dict[str, str]:
        return {}

    def packages(self) -> dict[str, str]:
        return self._versions

    def ready(self) -> AbstractContextManager[Installed]:
        return nullcontext(Installed(self._interpreter.version, self._versions))

    def gpus(self) -> Sequence[Gpu]:
        return self._host.gpus()

    def cuda(self) -> Cuda | None:
        return self._facts.cuda_for(self._versions)

    def execute(self, job: Job, sink: Sink) -> Ending:
        return self._host.execute(self._on_the_host(), job, sink)

    def can_fork(self) -> bool:
        return self._host.isolates()

    def warm(self, job: Job, opening: Opening) -> AbstractContextManager[WarmInterpreter]:
        return self._host.warm(self._on_the_host(), job, opening)

    def shell(self, job: Job) -> int:
        return self._host.shell(self._on_the_host(), job)

    def _on_the_host(self) -> HostEnvironment:
        variables = {"PYTHONDONTWRITEBYTECODE": "1"}
        if self._interpreter.user_base:
            # The cell's own HOME would hide what `pip install --user` put there.
            variables["PYTHONUSERBASE"] = self._interpreter.user_base
        return HostEnvironment(
            self._python, variables, kernel_cache_folder(f"current-{self.identity()[:20]}")
        )

    @property
    def _interpreter(self) -> Interpreter:
        self._activity.notice(f"The current interpreter is {self._python}.")
        return self._inspected.get(None, lambda: inspect_interpreter(self._python, "packages"))

    @cached_property
    def _versions(self) -> dict[str, str]:
        return self._facts.by_family(self._interpreter.versions)

    def _why_unmet(self, wanted: Iterable[Need]) -> str | None:
        """Return why the environment does not meet these needs, or None if it does."""
        python = self._interpreter.version
        installed = self._interpreter.installed
        for need in needs_in_force(wanted, python):
            if first_unmet([need], self._versions):
                return f"needs {need}, which the current environment lacks"
            declared = installed[need.name].requires if need.name in installed else ()
            requirements = needs(_valid_requirements(declared), self._facts)
            for extra in need.extras:
                added = set(needs_in_force(requirements, python, extra)) - set(
                    needs_in_force(requirements, python)
                )
                absent = sorted(package.name for package in added if package.name not in self._versions)
                if absent:
                    return f"needs {need}, and the current environment lacks its {', '.join(absent)}"
        return None


def _valid_requirements(lines: Iterable[str]) -> list[Requirement]:
    requirements = []
    for line in lines:
        with suppress(InvalidRequirement):
            requirements.append(Requirement(line))
    return requirements

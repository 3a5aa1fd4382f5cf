"""What all sides of one gate, upgrade or bisection share."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.backends.base import Installer
from harness.comparison.secrets_read import SecretsRead
from harness.comparison.settings import Settings
from harness.comparison.workspace import Workspaces
from harness.comparison.written_copies import WrittenFiles
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Case, Runner
from harness.core.text import counted
from harness.execution.job_cache import JobCache
from harness.execution.jobs import JobRunner
from harness.system.gpus import Gpu
from harness.system.secrecy import Secrets


@dataclass(frozen=True)
class Session:
    """The settings, the backend and the folders of one command."""

    settings: Settings
    backend: Installer
    facts: Facts
    runner: Runner
    activity: Activity
    # The folder of --out, and one that lasts only as long as the session.
    folder: Path
    scratch: Path
    workspaces: Workspaces
    secrets: Secrets
    secrets_read: SecretsRead
    written: WrittenFiles
    kept: JobCache | None = None
    # The known bugs, and whether their results in --out may stand.
    cases: Sequence[Case] = ()
    reuses_cases: bool = False
    log_numbers: Iterator[int] = field(default_factory=itertools.count)

    @property
    def jobs(self) -> JobRunner:
        return JobRunner(self.backend.capacity, self.activity, self.kept)

    def may_run_both_sides_at_once(self) -> bool:
        """Return whether there is room for the team's code on two sides, and each has its own ports."""
        shares_something = self.settings.network or self.runner.gpus or not self.backend.isolates()
        return self.backend.capacity.jobs > 1 and not shares_something

    def gpus(self) -> Sequence[Gpu]:
        """Return the GPUs that jobs may get. Raises SetupError if the runner needs more."""
        needed = self.runner.gpus
        gpus = self.backend.gpus() if needed else []
        if len(gpus) < needed:
            raise SetupError(
                f"runner {self.runner.name} needs {counted(needed, 'GPU')}, and the machine has {len(gpus)}"
            )
        return gpus

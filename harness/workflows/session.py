"""Setting up what a gate or a bisection runs the team's code with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness.backends.choose import open_installer
from harness.backends.host import scratch_folder
from harness.comparison.layout import layout_of
from harness.comparison.prepared_side import Session
from harness.comparison.secrets_read import SecretsRead
from harness.comparison.settings import Settings
from harness.comparison.workspace import Workspaces
from harness.comparison.written_copies import WrittenFiles
from harness.core.activity import Activity
from harness.depfiles.reading import Declared
from harness.execution.job_cache import KeptJobs
from harness.project.loading import Project
from harness.reporters.gate_folder import hidden_from_the_team
from harness.resolve.resolver import Resolver


@contextmanager
def open_session(
    settings: Settings,
    project: Project,
    resolver: Resolver,
    sides: Sequence[Declared],
    folder: Path,
    activity: Activity,
    jobs: int | None = None,
    kept: KeptJobs | None = None,
) -> Iterator[Session]:
    layout, runner = layout_of(settings, sides), project.runner(settings.runner)
    backend = open_installer(settings.backend, project, resolver, activity, jobs)
    reports = partial(hidden_from_the_team, folder.resolve(), layout.roots)
    secrets = settings.secrets()
    with scratch_folder() as scratch:
        workspaces = Workspaces(backend, layout, reports, Path(scratch))
        yield Session(
            settings,
            backend,
            project.facts,
            runner,
            activity,
            folder,
            Path(scratch),
            workspaces,
            secrets,
            SecretsRead(secrets, layout.roots),
            WrittenFiles(folder, secrets),
            kept,
        )

"""Setting up what a gate, an upgrade or a bisection runs the team's code with."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness.backends.host import scratch_folder
from harness.backends.opening import open_installer
from harness.comparison.layout import Layout
from harness.comparison.secrets_read import SecretsRead
from harness.comparison.session import Session
from harness.comparison.settings import Settings
from harness.comparison.workspace import Workspaces
from harness.comparison.written_copies import WrittenFiles
from harness.core.activity import Activity
from harness.project.loading import Project
from harness.reporters.gate_folder import hidden_from_the_team
from harness.resolve.resolver import Resolver


@contextmanager
def open_session(
    settings: Settings,
    project: Project,
    resolver: Resolver,
    layout: Layout,
    folder: Path,
    activity: Activity,
    jobs: int | None = None,
) -> Iterator[Session]:
    """Yield a session that reports into `folder`, and remove its scratch folder afterwards."""
    runner = project.runner(settings.runner)
    backend = open_installer(settings.backend, project, resolver, activity, jobs)
    reports_in = partial(hidden_from_the_team, folder.resolve())
    secrets = settings.secrets()
    with scratch_folder() as scratch:
        yield Session(
            settings,
            backend,
            project.facts,
            runner,
            activity,
            folder,
            Path(scratch),
            Workspaces(backend, reports_in, Path(scratch)),
            secrets,
            SecretsRead(secrets, layout.roots),
            WrittenFiles(folder, secrets),
        )

"""Opens a backend by its name."""

from harness.backends.base import Backend, Installer
from harness.backends.current import CurrentBackend, active_python
from harness.backends.local.backend import LocalBackend
from harness.core.activity import Activity
from harness.project.loading import Project
from harness.resolve.resolver import Resolver


def open_backend(
    name: str, project: Project, resolver: Resolver, activity: Activity, jobs: int | None
) -> Backend:
    if name == "current":
        return CurrentBackend(active_python(project.here), project.facts, activity, jobs)
    return open_installer(name, project, resolver, activity, jobs)


def open_installer(
    name: str, project: Project, resolver: Resolver, activity: Activity, jobs: int | None
) -> Installer:
    if name == "docker":
        # The SDK is slow to import.
        from harness.backends.docker.backend import DockerBackend

        return DockerBackend(project, resolver, activity, jobs)
    return LocalBackend(resolver, activity, jobs)

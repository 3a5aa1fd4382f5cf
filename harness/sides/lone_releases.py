"""Installs one release of a package apart from an environment, with only what that lacks for it."""

from dataclasses import replace
from pathlib import Path

from harness.backends.local.installing import PackageInstaller
from harness.core.errors import SetupError
from harness.core.model import Need
from harness.resolve.pinning import Pinner
from harness.resolve.resolution import Resolution


def lone_release(
    pinner: Pinner, host: Resolution, name: str, version: str, date: str | None
) -> Resolution | None:
    """Return the release, and those of its requirements that the `host` does not meet, as of the date.

    Return None if they do not resolve, or if one of them would have to be compiled.
    """
    facts = host.request.facts
    extras = {extra for need in host.request.needs if need.name == name for extra in need.extras}
    request = replace(
        host.request,
        needs=(Need(name, f"=={version}", tuple(sorted(extras))),),
        as_of=date,
        held={},
        bounds={},
        forced={},
        prefer={**host.versions, **host.pins},
        # To resolve a source archive, uv may build it.
        wheels_only=frozenset([name, *facts.family(name).members]),
    )
    try:
        resolution = pinner.solve(request)
    except SetupError:
        return None
    pins = {package: pin for package, pin in resolution.pins.items() if host.pins.get(package) != pin}
    if not resolution.wheels.issuperset(pins):
        return None
    return replace(resolution, pins=pins, named=[name])


def install_apart(
    installer: PackageInstaller, pinner: Pinner, release: Resolution, folder: Path, *, copy: bool
) -> Path | None:
    """Install these pins below the folder, and return where Python finds them, or None if that fails.

    Unlike an environment it gets no bytecode, since only a small part of it will be imported, once.
    """
    request = release.request
    python = pinner.resolver.interpreters.provide(request.python).executable
    try:
        pinner.resolver.uv_for(request.indexes).create_environment(folder, python)
        installer.install(folder, release, release.requirements(), copy=copy)
    except SetupError:
        return None
    return folder / f"lib/python{request.python.minor}/site-packages"

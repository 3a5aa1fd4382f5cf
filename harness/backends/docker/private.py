"""What an image takes from places that need credentials, with none of them kept in a layer or its history."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import tomli_w

from harness.backends.docker.build_client import SECRETS_ARGUMENT
from harness.core.text import digest
from harness.resolve.client import with_login
from harness.resolve.package_files import loose_files
from harness.resolve.pins import hashed_line
from harness.resolve.resolution import Resolution
from harness.resolve.settings import IndexSettings, local_path
from harness.resolve.uv_files import split_by_source
from harness.system.secrecy import redacted, without_user

_RUN_WITH_SECRETS = f'RUN eval "${SECRETS_ARGUMENT}" && unset {SECRETS_ARGUMENT} && '
_FILES_IN_IMAGE = "/opt/files"


@dataclass(frozen=True)
class PrivatePackages:
    """The packages that come by URL or from an index of their own, installed after the rest.

    `steps` end the Dockerfile. They need the `variables`, and the `files` of this machine.
    """

    names: frozenset[str] = frozenset()
    steps: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)


def private_packages(resolved: Resolution, settings: IndexSettings) -> PrivatePackages:
    """Return the packages that the image cannot take from the usual index, with the steps for them."""
    request = resolved.request
    hashes = resolved.hashes()
    urls: dict[str, str] = {}
    if request.indexes:
        urls.update(loose_files(resolved.accepted_files(), request.indexes, request.python.minor))
    urls.update(resolved.urls)
    with_own_index = set(filter(settings.source_of, resolved.pins)) - urls.keys()
    if not with_own_index and not urls:
        return PrivatePackages()

    files = {}
    url_lines = []
    for name, url in urls.items():
        url_in_image = url
        address, mark, fragment = url.partition("#")
        if path := local_path(address, settings.here):
            files[f"files/{name}/{path.name}"] = path
            url_in_image = f"file://{_FILES_IN_IMAGE}/{name}/{quote(path.name)}{mark}{fragment}"
        url_lines.append(hashed_line(f"{name} @ {with_login(url_in_image, settings)}", hashes.get(name, ())))

    pinned = {name: f"{name}=={resolved.pins[name]}" for name in sorted(with_own_index)}
    variables = {
        "REPRO_URLS": "\n".join(url_lines),
        "REPRO_SOURCES": _project_file(list(pinned.values()), settings),
    }
    # A project's requirements cannot have hashes, but constraints on them can.
    constraints = [hashed_line(line, hashes[name]) for name, line in pinned.items() if name in hashes]
    if constraints:
        variables["REPRO_HASHES"] = "\n".join(constraints)

    steps = ["USER root"]
    if files:
        steps.append(f"COPY files {_FILES_IN_IMAGE}")
    if any(url.startswith("git+") for url in resolved.urls.values()):
        steps.append("RUN apt-get update && apt-get install -y --no-install-recommends git")
    steps += [_install_step(variables), "USER repro"]
    return PrivatePackages(frozenset([*with_own_index, *urls]), "\n".join(steps) + "\n", variables, files)


def _project_file(requirements: list[str], settings: IndexSettings) -> str:
    """Return a pyproject.toml that takes each requirement from its own index, or "" if there is none."""
    _, project = split_by_source(requirements, settings)
    if project:
        for index in project["tool"]["uv"]["index"]:
            index["url"] = with_login(index["url"], settings)
    return tomli_w.dumps(project)


def _install_step(variables: dict[str, str]) -> str:
    """Return the RUN instruction that installs the packages which these variables list."""
    commands = [
        # /dev/shm is no part of the layer. The digest tells the engine's cache what the variables hold.
        f": {digest(without_user(str(variables)))[:20]} && cd /dev/shm",
        'printf %s "$REPRO_URLS" > urls.txt && printf %s "$REPRO_SOURCES" > pyproject.toml',
    ]
    install = "uv pip install --no-deps -r urls.txt"
    if variables["REPRO_SOURCES"]:
        install += " -r pyproject.toml"
    if "REPRO_HASHES" in variables:
        commands.append('printf %s "$REPRO_HASHES" > hashes.txt')
        install += " -c hashes.txt"
    commands.append(install)
    if redacted(variables["REPRO_URLS"]) != variables["REPRO_URLS"]:
        commands.append("rm -f /opt/venv/lib/*/site-packages/*/direct_url.json")
    return _RUN_WITH_SECRETS + " && ".join(commands)


class ProtectedBuild(NamedTuple):
    """A build whose credentials travel only in SECRETS_ARGUMENT, which has to hold `secret_exports`."""

    dockerfile: str
    public_arguments: dict[str, str]
    secret_exports: str


def protect_secrets(
    dockerfile: str, arguments: Mapping[str, str], secret_variables: Mapping[str, str]
) -> ProtectedBuild:
    """Take the credentials out of a build's arguments, and have its steps set them while they run."""
    secret_arguments = {
        name: value
        for name, value in arguments.items()
        if redacted(value) != value or without_user(value) != value
    }
    # The steps before the first that needs a secret stay as they are, and so stay cached.
    start = min((dockerfile.find(f"\nARG {name}") for name in secret_arguments), default=len(dockerfile))
    later_steps = re.sub(r"(?m)^RUN (?!eval )", lambda _: _RUN_WITH_SECRETS, dockerfile[start:])
    public_arguments = {name: redacted(without_user(value)) for name, value in arguments.items()}
    secrets = {**secret_arguments, **secret_variables}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in secrets.items()]
    return ProtectedBuild(dockerfile[:start] + later_steps, public_arguments, "; ".join(exports))

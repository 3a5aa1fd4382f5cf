"""What an image takes from places that need credentials, with none of them kept in a layer or its history."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import tomli_w

from harness.backends.docker.build_client import CARRIER
from harness.core.text import digest
from harness.resolve.client import with_login
from harness.resolve.package_files import loose_files
from harness.resolve.pins import hashed_line
from harness.resolve.resolution import Resolution
from harness.resolve.settings import IndexSettings, local_path
from harness.resolve.uv import split_by_source
from harness.system.secrecy import redacted, without_user

_UNPACKING = f'RUN eval "${CARRIER}" && unset {CARRIER} && '
_FILES = "/opt/files"


@dataclass(frozen=True)
class Apart:
    """The packages that come by URL or from an index of their own, installed after the rest.

    `steps` end the Dockerfile. They need the `variables`, and the `files` of this machine.
    """

    names: frozenset[str] = frozenset()
    steps: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)


def apart_from_the_index(resolved: Resolution, settings: IndexSettings) -> Apart:
    request = resolved.request
    hashes = resolved.hashes()
    loose = (
        loose_files(resolved.accepted_files(), request.indexes, request.python.minor)
        if request.indexes
        else {}
    )
    urls = {**loose, **resolved.urls}
    sourced = set(filter(settings.source_of, resolved.pins)) - urls.keys()
    if not sourced and not urls:
        return Apart()
    files, lines = {}, []
    for name, url in urls.items():
        address, mark, fragment = url.partition("#")
        if path := local_path(address):
            files[f"files/{name}/{path.name}"] = path
            url = f"file://{_FILES}/{name}/{quote(path.name)}{mark}{fragment}"
        lines.append(hashed_line(f"{name} @ {with_login(url, settings)}", hashes.get(name, ())))
    _, project = split_by_source([f"{name}=={resolved.pins[name]}" for name in sorted(sourced)], settings)
    for index in project["tool"]["uv"]["index"] if project else ():
        index["url"] = with_login(index["url"], settings)
    variables = {"REPRO_URLS": "\n".join(lines), "REPRO_SOURCES": tomli_w.dumps(project)}
    if hashed := sorted(sourced & hashes.keys()):
        # A project's requirements cannot have hashes, but constraints on them can.
        constraints = [hashed_line(f"{name}=={resolved.pins[name]}", hashes[name]) for name in hashed]
        variables["REPRO_HASHES"] = "\n".join(constraints)

    steps = ["USER root", *[f"COPY files {_FILES}"] * bool(files)]
    if any(url.startswith("git+") for url in resolved.urls.values()):
        steps.append("RUN apt-get update && apt-get install -y --no-install-recommends git")
    command = [
        # /dev/shm is no part of the layer. The digest tells the engine's cache what the variables hold.
        f": {digest(without_user(str(variables)))[:20]} && cd /dev/shm",
        'printf %s "$REPRO_URLS" > urls.txt && printf %s "$REPRO_SOURCES" > pyproject.toml',
    ]
    install = "uv pip install --no-deps -r urls.txt"
    if project:
        install += " -r pyproject.toml"
    if hashed:
        command.append('printf %s "$REPRO_HASHES" > hashes.txt')
        install += " -c hashes.txt"
    command.append(install)
    if redacted(variables["REPRO_URLS"]) != variables["REPRO_URLS"]:
        command.append("rm -f /opt/venv/lib/*/site-packages/*/direct_url.json")
    steps += [_UNPACKING + " && ".join(command), "USER repro"]
    return Apart(frozenset([*sourced, *urls]), "\n".join(steps) + "\n", variables, files)


def with_secrets(
    dockerfile: str, arguments: Mapping[str, str], more: Mapping[str, str]
) -> tuple[str, dict[str, str], str]:
    """The Dockerfile, the arguments that may be kept, and what CARRIER has to hold."""
    secret = {
        name: value
        for name, value in arguments.items()
        if redacted(value) != value or without_user(value) != value
    }
    # The steps before the first that needs one stay as they are, and so stay cached.
    start = min((dockerfile.find(f"\nARG {name}") for name in secret), default=len(dockerfile))
    rest = re.sub(r"(?m)^RUN (?!eval )", lambda _: _UNPACKING, dockerfile[start:])
    kept = {name: redacted(without_user(value)) for name, value in arguments.items()}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in {**secret, **more}.items()]
    return dockerfile[:start] + rest, kept, "; ".join(exports)

"""The sides as files: their pins, and the constraints with which a fresh install gives the new one."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from harness.core.errors import shown
from harness.core.paths import path_from
from harness.depfiles.interface import command_in
from harness.depfiles.listing import InstallChoice
from harness.depfiles.requirements_reader import CREDENTIALS_COMMENT, STRATEGY_COMMENT
from harness.formats.gate import CONSTRAINTS_NAME, PINS_NAMES, marked
from harness.resolve.index import own_indexes
from harness.resolve.package_files import best_file
from harness.resolve.settings import BEST_OF_ALL, IndexSettings
from harness.sides.applying import ApplyInstructions
from harness.sides.pair import Pair
from harness.sides.side import Side, is_a_lock, side_words
from harness.system.secrecy import MASK, redacted


def pins_text(pair: Pair, side: Side, out: Path) -> bytes:
    """Return a side's pins as a requirements file for the folder `out`, with its credentials masked.

    Its first line is like pip-compile's, so that the file tells its Python when it is used as a side.
    """
    settings = pair.resolver.uv_for(side.resolution.request.indexes).settings
    own = own_indexes(settings)
    text = redacted("\n".join([*_index_options(own), *_pin_lines(side, own), ""]))
    heading = [f"# The {side_words(side.name)} side, with Python {side.python}."]
    if MASK in text:
        heading += [
            CREDENTIALS_COMMENT + os.path.relpath(file, out) for file in _files_with_credentials(pair)
        ]
    return "\n".join([*heading, text]).encode("utf-8", "surrogateescape")


def _index_options(own: IndexSettings) -> list[str]:
    """Return the lines that tell pip of the side's own indexes."""
    values_by_option = {
        "index-url": [own.default],
        "extra-index-url": own.indexes,
        "find-links": own.files_links,
        "trusted-host": own.insecure_hosts,
    }
    options = []
    for option, values in values_by_option.items():
        options += [f"--{option} {value}" for value in values if value]
    if own.no_index:
        options.append("--no-index")
    if _searches_unlike_pip(own):
        options.append(STRATEGY_COMMENT + own.strategy)
    return options


def _pin_lines(side: Side, own: IndexSettings) -> list[str]:
    lines = side.resolution.requirements()
    preferred_hosts = set()
    if _searches_unlike_pip(own):
        preferred_hosts = {urlsplit(url).hostname for url in own.indexes}
    for name, offered in side.resolution.accepted_files().items():
        best = best_file(offered, side.python)
        if not best or name in side.resolution.urls:
            continue
        # By its name, pip would look for it in the public index too.
        if source := own.source_of(name):
            lines[name] = f"{name} @ {_with_user_of(source, best.url)}  # {lines[name]} from {source}"
        elif urlsplit(best.url).hostname in preferred_hosts:
            lines[name] = f"{name} @ {best.url}  # {lines[name]}"
    return list(lines.values())


def _files_with_credentials(pair: Pair) -> list[Path]:
    """Return the team's files in which a masked credential may be found again."""
    files = []
    for side in (pair.old, pair.new):
        path = side.declared.path
        files += [
            path,
            *side.declared.listing.files,
            path.with_name("pyproject.toml"),
            path.with_name("uv.toml"),
        ]
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _with_user_of(index: str, url: str) -> str:
    """Return a file's URL with its index's credentials, if those are variables and the host is the same.

    pip is not told of a package's source, so the URL has to carry them.
    """
    user, separator, host = urlsplit(index).netloc.rpartition("@")
    with_user = url.replace("://", f"://{user}{separator}", 1)
    if urlsplit(url).netloc == host and MASK not in redacted(with_user):
        return with_user
    return url


def _searches_unlike_pip(own: IndexSettings) -> bool:
    """Return whether the side prefers some indexes, where pip takes the best release of them all."""
    return bool(own.indexes) and own.strategy != BEST_OF_ALL


def fresh_install(pair: Pair, choice: InstallChoice, pinned: Collection[str], out: Path) -> ApplyInstructions:
    """Return constraints, and a note on using them, with which a fresh install gives just the new side.

    There are none if the file leaves nothing open. `pinned` are the packages that making the upgrade adds
    to the file's own pins.
    """
    new = pair.new
    left_open = new.versions.keys() - new.required.pins.keys() - new.resolution.urls.keys() - set(pinned)
    if not left_open or is_a_lock(new):
        return ApplyInstructions()
    note = (
        f"{shown(new.declared.path)} leaves {len(left_open)} of the {len(new.versions)} packages open, "
        "so a fresh install may differ from what was tested. "
        f"Once the upgrade is made, on Python {new.python}, "
        f"this installs just that: {_install_command(pair, choice, out)}"
    )
    lines = [
        f"{name}=={version}\n"
        for name, version in sorted(new.resolution.pins.items())
        if name not in new.resolution.urls
    ]
    return ApplyInstructions(files={CONSTRAINTS_NAME: marked("".join(lines))}, notes=[note])


def _install_command(pair: Pair, choice: InstallChoice, out: Path) -> str:
    """Return the shell command that installs just the new side."""
    file = pair.new.declared.path
    listing = pair.new.declared.listing
    here = pair.new.declared.here
    # pip takes a requirement's path from where it is run.
    folder = here
    if listing.kind == "requirements" and file.parent in listing.projects:
        folder = file.parent

    constraints = ["-c", os.path.relpath(out / CONSTRAINTS_NAME, folder)]
    if _needs_uvs_settings(pair):
        arguments = ["-r", os.path.relpath(out / PINS_NAMES["to"], folder), "--no-deps"]
    elif listing.kind == "requirements":
        arguments = ["-r", os.path.relpath(file, folder), *constraints]
    elif listing.kind == "pyproject" and not choice.package:
        arguments = [*_project_arguments(file, choice, here), *constraints]
    else:
        arguments = ["-r", path_from(here, out / PINS_NAMES["to"])]

    return command_in(folder, ["pip", "install", *arguments], here)


def _needs_uvs_settings(pair: Pair) -> bool:
    """Return whether the new side depends on settings of uv, which pip does not read."""
    own = own_indexes(pair.resolver.uv_for(pair.new.resolution.request.indexes).settings)
    if own.sources:
        return True
    if not own.project:
        return False
    return not json.loads(own.project).keys().isdisjoint({"index", "index-url", "override-dependencies"})


def _project_arguments(file: Path, choice: InstallChoice, here: Path) -> list[str]:
    """Return pip's arguments for the project of this file, with the chosen extras and groups."""
    project = os.path.join(".", path_from(here, file.parent)).removesuffix("/.")
    if choice.extras:
        project += f"[{','.join(choice.extras)}]"
    groups = [f"--group={path_from(here, file)}:{group}" for group in choice.groups]
    return ["-e", project, *groups]

"""The sides as files: their pins, and the constraints with which a fresh install gives the new one."""

import json
import os
import shlex
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from harness.core.errors import shown
from harness.depfiles.listing import Choice
from harness.depfiles.pip_lines import CREDENTIALS, STRATEGY
from harness.depfiles.reading import format_of
from harness.formats.gate import CONSTRAINTS_NAME, PINS_NAMES, marked
from harness.resolve.index import own_indexes
from harness.resolve.package_files import best_file
from harness.resolve.settings import BEST_OF_ALL, IndexSettings
from harness.sides.applying import Application
from harness.sides.pair import Pair
from harness.sides.side import Side, side_words
from harness.system.secrecy import MASK, redacted


def pins_text(pair: Pair, side: Side, out: Path) -> bytes:
    """Its first line is as pip-compile's, so that as a side the file tells its Python."""
    settings = pair.resolver.uv_for(side.resolution.request.indexes).settings
    own = own_indexes(settings)
    named = {
        "index-url": [own.default],
        "extra-index-url": own.indexes,
        "find-links": own.files_links,
        "trusted-host": own.insecure_hosts,
    }
    options = [f"--{option} {value}" for option, values in named.items() for value in values if value]
    options += ["--no-index"] * own.no_index + [STRATEGY + own.strategy] * _is_unlike_pip(own)
    pins = side.resolution.requirements()
    hosts = {urlsplit(url).hostname for url in own.indexes if _is_unlike_pip(own)}
    for name, offered in side.resolution.accepted_files().items():
        best, source = best_file(offered, side.python), own.source_of(name)
        # By its name, pip would look for it in the public index too.
        if best and name not in side.resolution.urls and (source or urlsplit(best.url).hostname in hosts):
            pins[name] = f"{name} @ {_with_user_of(source, best.url)}  # {pins[name]}" + (
                f" from {source}" if source else ""
            )
    text = redacted("\n".join([*options, *pins.values(), ""]))
    heading = [f"# The {side_words(side.name)} side, with Python {side.python}."]
    if MASK in text:
        files = [
            file
            for one in (pair.old, pair.new)
            for file in (
                one.declared.path,
                *one.declared.listing.files,
                *map(one.declared.path.with_name, ("pyproject.toml", "uv.toml")),
            )
        ]
        heading += [
            CREDENTIALS + os.path.relpath(file, out) for file in dict.fromkeys(files) if file.is_file()
        ]
    return "\n".join([*heading, text]).encode("utf-8", "surrogateescape")


def _with_user_of(index: str | None, url: str) -> str:
    """pip is not told of a source, so the file's URL needs the variables of its credentials."""
    user, at, host = urlsplit(index or "").netloc.rpartition("@")
    whole = url.replace("://", f"://{user}{at}", 1)
    return whole if urlsplit(url).netloc == host and MASK not in redacted(whole) else url


def _is_unlike_pip(own: IndexSettings) -> bool:
    return bool(own.indexes) and own.strategy != BEST_OF_ALL


def fresh_install(pair: Pair, choice: Choice, pinned: Collection[str], out: Path) -> Application:
    """`pinned` are the packages that making the upgrade adds to the file's own pins."""
    new, listing = pair.new, pair.new.declared.listing
    left_open = new.versions.keys() - new.required.pins.keys() - new.resolution.urls.keys() - {*pinned}
    if not left_open or format_of(listing).complete or listing.exported_by_uv:
        return Application()
    file = new.declared.path
    # pip takes a requirement's path from where it is run.
    start = file.parent if file.parent in listing.projects and listing.kind == "requirements" else Path.cwd()
    constraints = ["-c", os.path.relpath(out / CONSTRAINTS_NAME, start)]
    own = own_indexes(pair.resolver.uv_for(new.resolution.request.indexes).settings)
    # pip does not read uv's settings.
    by_uv = own.sources or (
        own.project and json.loads(own.project).keys() & {"index", "index-url", "override-dependencies"}
    )
    if by_uv:
        words = ["-r", os.path.relpath(out / PINS_NAMES["to"], start), "--no-deps"]
    elif listing.kind == "requirements":
        words = ["-r", os.path.relpath(file, start), *constraints]
    elif listing.kind == "pyproject" and not choice.package:
        extras = f"[{','.join(choice.extras)}]" if choice.extras else ""
        groups = [f"--group={shown(file)}:{group}" for group in choice.groups]
        words = [
            "-e",
            os.path.join(".", shown(file.parent)).removesuffix("/.") + extras,
            *groups,
            *constraints,
        ]
    else:
        words = ["-r", shown(out / PINS_NAMES["to"])]
    command = shlex.join(["pip", "install", *words])
    command = command if start == Path.cwd() else f"(cd {shlex.quote(shown(start))} && {command})"
    note = (
        f"{shown(file)} leaves {len(left_open)} of the {len(new.versions)} packages open, so a fresh "
        f"install may differ from what was tested. On Python {new.python}, this installs just that: {command}"
    )
    lines = [
        f"{name}=={version}\n"
        for name, version in sorted(new.resolution.pins.items())
        if name not in new.resolution.urls
    ]
    return Application(files={CONSTRAINTS_NAME: marked("".join(lines))}, notes=[note])

"""The sides as files: their pins, and the constraints with which a fresh install gives the new one."""

import os
import shlex
from collections.abc import Collection
from pathlib import Path

from harness.errors import shown
from harness.gate.applying import Application
from harness.gate.folder import CONSTRAINTS_NAME, PINS_NAMES, marked
from harness.inputs.dependencies.listing import Choice
from harness.inputs.dependencies.requirements import CREDENTIALS
from harness.secrecy import MASK, redacted
from harness.sides.pair import Pair
from harness.sides.side import Side, side_words


def pins_text(pair: Pair, side: Side, out: Path) -> bytes:
    """Its first line is as pip-compile's, so that as a side the file tells its Python."""
    pins = side.solution.resolved(pair.pinner.runner).requirements().values()
    text = redacted("\n".join([*pair.index_options, *pins, ""]))
    heading = [f"# The {side_words(side.name)} side, with Python {side.python}."]
    if MASK in text:
        files = [
            file for one in (pair.old, pair.new) for file in (one.declared.path, *one.declared.listing.files)
        ]
        heading += [
            CREDENTIALS + os.path.relpath(file, out) for file in dict.fromkeys(files) if file.is_file()
        ]
    return "\n".join([*heading, text]).encode("utf-8", "surrogateescape")


def fresh_install(pair: Pair, choice: Choice, pinned: Collection[str], out: Path) -> Application:
    """`pinned` are the packages that making the upgrade adds to the file's own pins."""
    new, listing = pair.new, pair.new.declared.listing
    left_open = new.versions.keys() - new.wanted.pins.keys() - new.solution.urls.keys() - {*pinned}
    if (
        not left_open
        or listing.kind not in ("requirements", "pyproject", "poetry", "conda")
        or listing.exported_by_uv
    ):
        return Application()
    file = new.declared.path
    # pip takes a requirement's path from where it is run.
    start = file.parent if file.parent in listing.projects and listing.kind == "requirements" else Path.cwd()
    constraints = ["-c", os.path.relpath(out / CONSTRAINTS_NAME, start)]
    if listing.kind == "requirements":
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
        for name, version in sorted(new.solution.pins.items())
        if name not in new.solution.urls
    ]
    return Application(files={CONSTRAINTS_NAME: marked("".join(lines))}, notes=[note])

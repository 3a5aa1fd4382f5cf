"""pixi's manifest and its lock read together, and the commands with which pixi makes an upgrade."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.core.errors import UsageError, shown
from harness.core.text import shortened
from harness.depfiles.interface import DependencyFile, Format, Upgrade, command_in
from harness.depfiles.listing import Listing
from harness.depfiles.pixi_lock import LOCK_NAME, PixiEnvironment, add_lock, locked_environment, parse_lock
from harness.depfiles.pixi_manifest import features_by_environment, pixi_keys, read_manifest
from harness.depfiles.pixi_staleness import ManifestDemands, StaleLock, reasons_to_relock
from harness.depfiles.projects import surprises_as_usage_errors
from harness.project.document import Document
from harness.project.toml_document import parse_toml


def _is_a_lock(file: DependencyFile) -> bool:
    return file.path.name == LOCK_NAME or bool(re.search(r"(?ms)^version: \d+$.*^environments:", file.text))


def _is_a_manifest(file: DependencyFile) -> bool:
    return file.toml is not None and pixi_keys(file.toml) is not None


def _read(file: DependencyFile) -> Listing:
    """Read the manifest and the lock, whichever of them is named. Either may be missing."""
    origin = file.projects.origin
    manifest = _manifest(file)
    lock_path = file.path
    if manifest and manifest is file.toml:
        lock_path = file.path.with_name(LOCK_NAME)
    if not origin.has_file(lock_path):
        assert manifest
        listing, _ = read_manifest(manifest, file)
        return listing

    lock = parse_lock(origin.text(lock_path), lock_path)
    listing = Listing("pixi")
    demands = None
    environments = {}
    if manifest:
        listing, demands = read_manifest(manifest, file)
        environments = features_by_environment(manifest)
    with surprises_as_usage_errors(lock_path):
        locked = locked_environment(lock, _environment_name(file, environments), lock_path)
        if demands:
            _refuse_if_stale(demands, locked, lock_path, file)
        add_lock(listing, locked, lock_path, file.facts)
    listing.files.append(lock_path)
    return listing


def _manifest(file: DependencyFile) -> Document | None:
    """Return the file itself if it is a manifest, or else the manifest beside pixi.lock."""
    if not _is_a_lock(file):
        return file.toml
    if file.path.name != LOCK_NAME:
        return None
    for name in ("pixi.toml", "pyproject.toml"):
        path = file.path.with_name(name)
        if file.projects.origin.has_file(path):
            document = file.projects.document(path)
            if pixi_keys(document) is not None:
                return document
    return None


def _environment_name(file: DependencyFile, environments: Mapping[str, list[str]]) -> str:
    """Return the environment that the user chose, by its name or by naming just the features that it has."""
    chosen = set(map(canonicalize_name, (*file.choice.groups, *file.choice.extras)))
    if len(chosen) == 1 and (not environments or chosen <= set(map(canonicalize_name, environments))):
        return chosen.pop()
    environments = {"default": [], **environments}
    chosen.update(map(canonicalize_name, environments["default"]))
    for name, features in environments.items():
        if chosen == set(map(canonicalize_name, features)):
            return name
    names = ", ".join(environments)
    raise UsageError(
        f"has no environment with just those features. Name one with --group: {names}.", file.path
    )


def _refuse_if_stale(
    demands: ManifestDemands, locked: PixiEnvironment, path: Path, file: DependencyFile
) -> None:
    """Refuse a lock that pixi would write anew, since only its solver can tell what it would choose."""
    reasons = reasons_to_relock(demands, locked, file.facts)
    if not reasons:
        return
    if commit := file.projects.origin.commit:
        lock = f"{shown(path)} in the commit {commit[:12]}"
        remedy = "Name a commit whose lock is up to date."
    else:
        lock = shown(path)
        remedy = "Run `pixi lock`, and try again."
    summary = shortened("; ".join(reasons), 400)
    raise StaleLock(f"{lock} does not fit its manifest, so pixi would lock again: {summary}. {remedy}")


def _commands(upgrade: Upgrade) -> list[str]:
    """Return a `pixi add` for each table that has a requirement to change."""
    needs_by_options: dict[tuple[str, ...], list[str]] = {}
    for entry, need in upgrade.edits.items():
        if entry.role == "direct" and entry.path and entry.line:
            conda_name, table_options = _conda_name_and_options(entry.path, entry.line, upgrade)
            # conda has names of its own, such as pytorch, and no extras.
            written = replace(need, name=conda_name, extras=()) if conda_name else need
            needs_by_options.setdefault(tuple(table_options), []).append(str(written))
    for need in upgrade.added:
        if conda_name := upgrade.listing.conda_names.get(need.name):
            needs_by_options.setdefault((), []).append(conda_name + need.specifier)
        else:
            needs_by_options.setdefault(("--pypi",), []).append(str(need))
    folder = upgrade.file.parent
    return [
        command_in(folder, ["pixi", "add", *options, *needs], upgrade.here)
        for options, needs in needs_by_options.items()
    ]


def _conda_name_and_options(manifest: Path, line: int, upgrade: Upgrade) -> tuple[str | None, list[str]]:
    """Return the name of this line's package if it is conda's, and the options that name its table."""
    document = parse_toml(upgrade.origin.text(manifest), manifest)
    keys_on_the_line = [list(map(str, keys)) for keys, number in document.lines.items() if number == line]
    keys = max(keys_on_the_line, key=len, default=[])
    options = []
    for parent, name in itertools.pairwise(keys):
        if parent in ("feature", "optional-dependencies", "dependency-groups"):
            options += ["--feature", name]
        elif parent == "target":
            options += ["--platform", name]
        elif parent == "dependencies" and keys[0] != "project":
            return name, options
    return None, ["--pypi", *options]


FORMATS = (
    Format(
        LOCK_NAME,
        recognises=_is_a_lock,
        read=_read,
        commands=_commands,
        usual_files=(LOCK_NAME,),
        relock="pixi lock",
        is_complete=True,
        for_uv=False,
    ),
    Format(
        "pixi",
        recognises=_is_a_manifest,
        read=_read,
        commands=_commands,
        usual_files=("pixi.toml",),
        for_uv=False,
    ),
)

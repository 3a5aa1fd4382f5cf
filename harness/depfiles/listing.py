"""What every kind of dependency file is read into."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError, suggestion
from harness.core.markers import EVERY_PYTHON, Pythons, pythons_where
from harness.core.model import Need
from harness.depfiles.setting import Setting, Unapplied
from harness.resolve.pip_options import is_on, project_environment
from harness.resolve.resolution import File

# What the team asked for, what a lock holds because of it, or a bound on a package if it is needed.
Role = Literal["direct", "locked", "constraint"]
# Stands for this machine's usual index.
PUBLIC_INDEX = "public:"


@dataclass(frozen=True)
class Entry:
    """`name` is the distribution's own. It holds on the minor versions in `pythons`, on this system.

    `unnamed` marks a URL whose name is only a guess. It comes from `index` if it has one. Its file
    has one of `hashes`. Where its tool chooses among the lock's files and not the index's, `files` has those.
    """

    name: str
    specifier: str = ""
    extras: tuple[str, ...] = ()
    pythons: Pythons = EVERY_PYTHON
    role: Role = "direct"
    url: str | None = None
    unnamed: bool = False
    path: Path | None = None
    line: int | None = None
    index: str | None = None
    files: tuple[File, ...] = ()
    hashes: tuple[str, ...] = ()

    @property
    def pin(self) -> str | None:
        return Need(self.name, self.specifier).pin

    def renamed(self, name: str) -> "Entry":
        return replace(self, name=name)


@dataclass(frozen=True)
class Limit:
    """A bound on a package from outside the side's own requirements. `source` says in words what sets it."""

    entry: Entry
    source: str
    setting: Setting | None = None


def bounds_of_unused(kind: str, name: str, entries: Iterable[Entry]) -> list[Limit]:
    """Return the limits that these requirements of an unused extra or group set."""
    source = f"the {kind} {name}, which is not installed,"
    return [Limit(entry, source) for entry in entries if entry.specifier]


@dataclass(frozen=True)
class Fork:
    """An installed extra or group that uv locks apart from an unused one, and the `packages` that they share.

    `table` are the options that name it to `uv add` in the `project`.
    """

    project: Path
    table: tuple[str, str]
    packages: frozenset[str]


@dataclass(frozen=True)
class Choice:
    """Which part of a workspace, and which of its optional dependencies."""

    package: str | None = None
    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()


@dataclass
class Listing:
    """`kind` names its format. `projects` are the team's own folders, and `files` those that were read.

    `python` is a specifier.
    """

    kind: str
    entries: list[Entry] = field(default_factory=list)
    python: str = ""
    free_threaded: bool = False
    projects: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    default_index: str | None = None
    indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    insecure_hosts: list[str] = field(default_factory=list)
    no_index: bool = False
    hashed: bool = False
    exported_by_uv: bool = False
    # How its tool chooses among indexes, where that is not as pip does.
    strategy: str | None = None
    # Globs of packages, each with the index that they come from.
    patterns: list[tuple[str, str]] = field(default_factory=list)
    # Indexes that are asked only for a file that a lock's hashes name.
    other_indexes: list[str] = field(default_factory=list)
    # The extras and groups that are installed, also those that others bring along.
    active: set[str] = field(default_factory=set)
    # The extras and groups, each as ("extra", name) or ("group", name), that are installed and that are not.
    # An extra and a group may share a name.
    installed_parts: set[tuple[str, str]] = field(default_factory=set)
    unused_parts: set[tuple[str, str]] = field(default_factory=set)
    # What the unused ones ask for, where they are locked or installed together with the rest.
    locked_with: list[Limit] = field(default_factory=list)
    fork: Fork | None = None
    # The constraints that a setting of the installer names.
    imposed: list[Limit] = field(default_factory=list)
    unapplied: list[Unapplied] = field(default_factory=list)
    # It is a project that uv installs, so pip's settings are none of its business.
    by_uv: bool = False
    # The environment whose pip.conf counts.
    environment: Path = field(default_factory=lambda: project_environment(Path.cwd()))
    # conda's own names of the packages that a lock takes from conda.
    conda_names: dict[str, str] = field(default_factory=dict)
    # uv's settings for it.
    uv: dict[str, Any] = field(default_factory=dict)
    # conda's packages that are none of the Python index, with their versions.
    left_out: dict[str, str] = field(default_factory=dict)

    def installs(self, kind: str, name: str) -> bool:
        """Return whether the side has this extra or group."""
        return (kind, canonicalize_name(name)) in self.installed_parts

    def unused_names(self) -> set[str]:
        """Return the names that only extras and groups have which are not installed."""
        return {name for _, name in self.unused_parts} - {name for _, name in self.installed_parts}

    def search(self, indexes: Sequence[str], strategy: str = "first-index") -> None:
        """These, in this order, and no others."""
        if indexes:
            *self.indexes, self.default_index = indexes
            self.strategy = strategy


def entry_of(
    requirement: Requirement,
    path: Path | None,
    line: int | None,
    role: Role = "direct",
    extras: Iterable[str] = (),
) -> Entry:
    """`extras` are those of whoever requires it."""
    return Entry(
        name=canonicalize_name(requirement.name),
        specifier=str(requirement.specifier).replace("===", "=="),
        extras=tuple(sorted(map(canonicalize_name, requirement.extras))),
        pythons=pythons_where(str(requirement.marker or ""), frozenset(extras)),
        role=role,
        url=requirement.url,
        path=path,
        line=line,
    )


def chosen(kind: str, wanted: Iterable[str], known: Iterable[str], path: Path) -> list[str]:
    """The file's own spelling of each name that is wanted."""
    spelled = {canonicalize_name(name): name for name in known}
    for name in wanted:
        if canonicalize_name(name) not in spelled:
            raise UsageError(f"has no {kind} {name!r}. {suggestion(name, spelled)}", path)
    return [spelled[canonicalize_name(name)] for name in wanted]


def default_groups(named: Iterable[str], usual: Any) -> list[str]:
    """`usual` is as uv's `default-groups`: a list, or "all"."""
    return [
        name for name in named if usual == "all" or canonicalize_name(name) in map(canonicalize_name, usual)
    ]


def uv_default_groups(named: Iterable[str], uv: Mapping[str, Any]) -> list[str]:
    """Return the groups that `uv sync` installs unasked, by this [tool.uv] and by uv's variables."""
    if is_on(os.environ.get("UV_NO_DEFAULT_GROUPS")):
        return []
    refused = set(map(canonicalize_name, os.environ.get("UV_NO_GROUP", "").split()))
    if is_on(os.environ.get("UV_NO_DEV")):
        refused.add(canonicalize_name("dev"))
    usual = uv.get("default-groups", ["dev"])
    if is_on(os.environ.get("UV_DEV")) and usual != "all":
        usual = [*usual, "dev"]
    return [name for name in default_groups(named, usual) if canonicalize_name(name) not in refused]


def parts_of(kind: str, names: Iterable[str]) -> set[tuple[str, str]]:
    """Return these extras or groups as a listing notes them."""
    return {(kind, canonicalize_name(name)) for name in names}


def table_at(data: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        data = data.get(key, {})
    return data


def lenient_requirement(text: str) -> Requirement:
    """Also `>=1.2.*`, which pip took until 2024, and `name=1.2`."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        text = re.sub(r"([<>~]=?\s*[\d.]+)\.\*", r"\1", text)
        return Requirement(re.sub(r"^([\w.\[\],-]+)\s*=\s*(?=\d)", r"\1==", text))

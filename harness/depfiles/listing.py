"""The listing: the common form into which every kind of dependency file is read."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError, suggestion
from harness.core.markers import EVERY_PYTHON, Pythons, pythons_where
from harness.core.model import Need
from harness.depfiles.setting import Setting, UnappliedSetting
from harness.resolve.pip_options import is_on
from harness.resolve.resolution import PackageFile

# What the team asked for, what a lock holds because of it, or a bound on a package if it is needed.
Role = Literal["direct", "locked", "constraint"]
# Stands for this machine's usual index.
PUBLIC_INDEX = "public:"
# Stands for the folder of a member of a uv workspace, until that folder is looked up.
WORKSPACE_URL = "workspace:"


@dataclass(frozen=True)
class Entry:
    """One requirement, pin or constraint of a dependency file."""

    # The distribution's own name, and not its family's.
    name: str
    specifier: str = ""
    extras: tuple[str, ...] = ()
    # The minor versions on which it holds, on this system.
    pythons: Pythons = EVERY_PYTHON
    role: Role = "direct"
    url: str | None = None
    # Whether the name is only a guess from the URL.
    unnamed: bool = False
    path: Path | None = None
    line: int | None = None
    # The index that the package has to come from.
    index: str | None = None
    # The lock's files, where its tool chooses among those and not among the index's.
    files: tuple[PackageFile, ...] = ()
    # The file that is installed has one of these hashes.
    hashes: tuple[str, ...] = ()

    @property
    def pin(self) -> str | None:
        return Need(self.name, self.specifier).pin

    def renamed(self, name: str) -> "Entry":
        return replace(self, name=name)


class OptionalPart(NamedTuple):
    """An extra or a dependency group. The two kinds may share a name."""

    # Either "extra" or "group".
    kind: str
    name: str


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
class UvFork:
    """An installed extra or group that uv locks apart from an unused one, and the `packages` that they share.

    `table_options` are the options that name it to `uv add` in the `project`.
    """

    project: Path
    table_options: tuple[str, str]
    packages: frozenset[str]


@dataclass(frozen=True)
class InstallChoice:
    """The member of a workspace, the groups and the extras that the user chose to install."""

    package: str | None = None
    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()


@dataclass
class Listing:
    """Everything that a dependency file, with its installer's settings, says about a side."""

    # The name of its format.
    kind: str
    entries: list[Entry] = field(default_factory=list)
    # A specifier, such as ">=3.10".
    python: str = ""
    free_threaded: bool = False
    # The folders of the team's own projects.
    projects: list[Path] = field(default_factory=list)
    # The files that were read.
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
    index_patterns: list[tuple[str, str]] = field(default_factory=list)
    # Indexes that are asked only for a file that a lock's hashes name.
    other_indexes: list[str] = field(default_factory=list)
    # The extras and groups that are installed, also those that others bring along.
    active_names: set[str] = field(default_factory=set)
    # The extras and groups that are installed, and those that are not.
    installed_parts: set[OptionalPart] = field(default_factory=set)
    unused_parts: set[OptionalPart] = field(default_factory=set)
    # What the unused ones ask for, where they are locked or installed together with the rest.
    unused_part_limits: list[Limit] = field(default_factory=list)
    fork: UvFork | None = None
    # The constraints that a setting of the installer names.
    imposed_limits: list[Limit] = field(default_factory=list)
    unapplied: list[UnappliedSetting] = field(default_factory=list)
    # Whether it is a project that uv installs, to which pip's settings do not apply.
    by_uv: bool = False
    # The environment whose pip.conf counts. It is the harness's own until the team's is known.
    environment: Path = Path(sys.prefix)
    # conda's own names of the packages that a lock takes from conda.
    conda_names: dict[str, str] = field(default_factory=dict)
    # uv's settings for it.
    uv_settings: dict[str, Any] = field(default_factory=dict)
    # conda's packages that are none of the Python index, with their versions.
    left_out: dict[str, str] = field(default_factory=dict)

    def installs(self, kind: str, name: str) -> bool:
        """Return whether the side has this extra or group."""
        return (kind, canonicalize_name(name)) in self.installed_parts

    def unused_names(self) -> set[str]:
        """Return the names of the unused extras and groups, unless an installed one has the same name."""
        return {part.name for part in self.unused_parts} - {part.name for part in self.installed_parts}

    def search_only(self, indexes: Sequence[str], strategy: str = "first-index") -> None:
        """Search only these indexes, in this order. An empty list changes nothing."""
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
    """Return the entry for a requirement, whose marker is judged with the `extras` of whoever requires it."""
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


def own_spellings(kind: str, wanted: Iterable[str], known: Iterable[str], path: Path) -> list[str]:
    """Return the file's own spelling of each wanted name, or raise UsageError if the file lacks one."""
    spellings = {canonicalize_name(name): name for name in known}
    for name in wanted:
        if canonicalize_name(name) not in spellings:
            raise UsageError(f"has no {kind} {name!r}. {suggestion(name, spellings)}", path)
    return [spellings[canonicalize_name(name)] for name in wanted]


def uv_default_groups(groups: Iterable[str], uv_table: Mapping[str, Any]) -> list[str]:
    """Return those of the groups that `uv sync` installs unasked, by this [tool.uv] and uv's variables."""
    if is_on(os.environ.get("UV_NO_DEFAULT_GROUPS")):
        return []
    refused = set(map(canonicalize_name, os.environ.get("UV_NO_GROUP", "").split()))
    if is_on(os.environ.get("UV_NO_DEV")):
        refused.add(canonicalize_name("dev"))
    allowed = [name for name in groups if canonicalize_name(name) not in refused]
    defaults = uv_table.get("default-groups", ["dev"])
    if defaults == "all":
        return allowed
    if is_on(os.environ.get("UV_DEV")):
        defaults = [*defaults, "dev"]
    return [name for name in allowed if canonicalize_name(name) in map(canonicalize_name, defaults)]


def parts_of(kind: str, names: Iterable[str]) -> set[OptionalPart]:
    """Return these extras or groups as a listing notes them."""
    return {OptionalPart(kind, canonicalize_name(name)) for name in names}


def minor_of(version: str) -> str:
    """Return the minor version of a Python, such as 3.11 for 3.11.4."""
    return ".".join(version.split(".")[:2])


def without_patch_release(python_specifier: str) -> str:
    """Return ==3.11 for ==3.11.4 or ==3.11.*, and any other specifier as it is."""
    return re.sub(r"^(==3\.\d+)\..*", r"\1", python_specifier)


def table_at(data: Mapping[str, Any], *keys: str) -> Any:
    """Return the value under these nested keys, or an empty table if one of them is missing."""
    for key in keys:
        data = data.get(key, {})
    return data


def as_table(requirement: str | Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a requirement of Poetry, pixi or Pipenv as a table, also where it is just a version."""
    if isinstance(requirement, str):
        return {"version": requirement}
    return requirement


def as_list(value: Any) -> list[Any]:
    """Return a list for a setting that takes either one value or a list of them."""
    if isinstance(value, list):
        return value
    return [value]


def lenient_requirement(text: str) -> Requirement:
    """Parse a requirement, and also accept `name=1.2` and `>=1.2.*`, which pip took until 2024."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        text = re.sub(r"([<>~]=?\s*[\d.]+)\.\*", r"\1", text)
        return Requirement(re.sub(r"^([\w.\[\],-]+)\s*=\s*(?=\d)", r"\1==", text))

"""pixi.lock, in its versions 4 to 7: the Python packages that one environment has on this system."""

import platform
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.depfiles.conda import TAKEN_FROM_THE_INDEX, is_native, left_out_note
from harness.depfiles.listing import Entry, Listing, minor_of, own_spellings
from harness.resolve.package_files import git_url

LOCK_NAME = "pixi.lock"
_VERSIONS = ("4", "5", "6", "7")
_ARCHIVE = re.compile(r"(?P<name>.+)-(?P<version>[^-]+)-(?P<build>[^-]+)\.(?:conda|tar\.bz2)")

# A mapping of the lock's YAML.
Table = Mapping[str, Any]


def conda_platform() -> str:
    """Return conda's name for this system."""
    system = "osx" if sys.platform == "darwin" else "linux"
    architecture = "64" if platform.machine() == "x86_64" else platform.machine()
    return f"{system}-{architecture}"


@dataclass(frozen=True)
class CondaPackage:
    """A package that the lock takes from a conda channel."""

    name: str
    version: str
    build: str
    needs: frozenset[str]
    # The name that pixi knows it to have on the Python index. pixi does not always look that up.
    index_name: str | None

    @property
    def has_python_code(self) -> bool:
        return bool(self.index_name or re.match(r"(.*_)?py(\d|h|_)", self.build))

    @property
    def is_for_python(self) -> bool:
        return self.has_python_code or "python" in self.needs

    def requirement(self, facts: Facts) -> Requirement:
        """Return the requirement for it on the Python index, where no name starts with an underscore."""
        return Requirement(facts.conda_names.get(self.name) or self.index_name or self.name.strip("_.-"))


@dataclass(frozen=True)
class PixiEnvironment:
    """One locked environment on this system."""

    conda: list[CondaPackage]
    pypi: list[Table]
    # The packages that pixi builds from source, with what each needs.
    sources: dict[str, frozenset[str]]
    indexes: list[str]
    channels: list[str]


def parse_lock(text: str, path: Path) -> Table:
    """Return the lock with every value as text, so that the version 3.10 is not read as 3.1."""
    try:
        lock = yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as failure:
        mark = getattr(failure, "problem_mark", None)
        line = mark.line + 1 if mark else None
        raise UsageError("is not valid YAML. Write it again with `pixi lock`.", path, line) from None
    if not isinstance(lock, dict) or "environments" not in lock or lock.get("version") not in _VERSIONS:
        versions = f"{_VERSIONS[0]} to {_VERSIONS[-1]}"
        raise UsageError(
            f"is not a lock of pixi's in one of the versions {versions}, which can be read", path
        )
    return lock


def locked_environment(lock: Table, environment: str, path: Path) -> PixiEnvironment:
    """Return what the lock has for the named environment on this system."""
    (name,) = own_spellings("environment", [environment], lock["environments"], path)
    table = lock["environments"][name]
    channels = [channel["url"] for channel in table.get("channels", [])]
    locked = PixiEnvironment(
        conda=[], pypi=[], sources={}, indexes=table.get("indexes", []), channels=channels
    )
    for kind, record in _records_for_this_system(lock, table, path):
        if kind == "conda":
            locked.conda.append(_conda_package(record))
        elif kind == "pypi":
            locked.pypi.append(record)
        elif kind == "conda_source":
            locked.sources[_name_in(record[kind])] = _needs(record)
    return locked


def add_lock(listing: Listing, locked: PixiEnvironment, path: Path, facts: Facts) -> None:
    """Add an environment's pins to what its manifest asks for. Without a manifest, the listing is empty."""
    has_a_manifest = bool(listing.files)
    listing.kind = LOCK_NAME
    pypi_entries = [_pypi_entry(record, path) for record in locked.pypi]
    # The lock knows the commit of a branch.
    pypi_names = {entry.name for entry in pypi_entries}
    listing.entries = [entry for entry in listing.entries if not (entry.url and entry.name in pypi_names)]
    listing.entries += pypi_entries
    if has_a_manifest:
        _add_conda_packages(listing, locked.conda, (), path, facts)
    else:
        listing.notes.append(
            "There is no manifest beside it, so what no other package needs counts as asked for."
        )
        listing.search_only(locked.indexes)
        _add_conda_packages(listing, locked.conda, _conda_roots(locked), path, facts)
        required = _required_from_the_index(locked)
        listing.entries += [
            Entry(entry.name) for entry in pypi_entries if entry.name not in required and entry.pin
        ]
    listing.notes += [f"Left out, as pixi builds it from source: {name}" for name in locked.sources]


def _conda_roots(locked: PixiEnvironment) -> set[str]:
    """Return the names of conda's packages that no other one needs."""
    roots = {package.name for package in locked.conda}
    for package in locked.conda:
        roots -= package.needs
    return roots


def _required_from_the_index(locked: PixiEnvironment) -> set[str]:
    """Return the names that the locked packages of the Python index require."""
    required: set[str] = set()
    for record in locked.pypi:
        required.update(canonicalize_name(_name_in(line)) for line in record.get("requires_dist", []))
    return required


def _records_for_this_system(lock: Table, environment: Table, path: Path) -> Iterator[tuple[str, Table]]:
    """Yield the kind and the record of each package that the environment has on this system."""
    conda_platforms = {
        entry["name"]: entry.get("subdir", entry["name"]) for entry in lock.get("platforms", [])
    }
    platforms = environment.get("packages") or {}
    matching_platforms = [name for name in platforms if conda_platforms.get(name, name) == conda_platform()]
    if not matching_platforms:
        raise UsageError(
            f"has no packages for {conda_platform()}, so pixi would not install it here. "
            f"Add that with `pixi workspace platform add {conda_platform()}`.",
            path,
        )
    records = {}
    for record in lock.get("packages", []):
        # Before version 6, a record has its kind and its location under keys of their own.
        kind = record.get("kind") or next(iter(record))
        location = record.get(kind) or record.get("url") or record["path"]
        records[kind, location] = {**record, kind: location}
    for reference in platforms[matching_platforms[0]]:
        kind, location = next(iter(reference.items()))
        if kind == "conda" and not _ARCHIVE.fullmatch(_file_name(location)):
            record = records[kind, location]
            yield "conda_source", {**record, "conda_source": record.get("name", location)}
        else:
            yield kind, records[kind, location]


def _name_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _needs(record: Table) -> frozenset[str]:
    """Return the names of the conda packages that a record needs, with those of its extras."""
    specs = list(record.get("depends", []))
    for specs_of_an_extra in record.get("extra_depends", {}).values():
        specs += specs_of_an_extra
    return frozenset(map(_name_in, specs))


def _file_name(location: str) -> str:
    return unquote(urlsplit(location).path.rpartition("/")[2])


def _conda_package(record: Table) -> CondaPackage:
    """Read a record. From version 6 on, it leaves out what the file's name says."""
    match = _ARCHIVE.fullmatch(_file_name(record["conda"]))
    assert match
    fields = {**match.groupdict(), **record}
    return CondaPackage(
        fields["name"], fields["version"], fields["build"], _needs(record), _index_name(record)
    )


def _index_name(record: Table) -> str | None:
    for package_url in record.get("purls", []):
        if package_url.startswith("pkg:pypi/"):
            return re.split(r"[@?]", package_url)[0].removeprefix("pkg:pypi/")
    return None


def _add_conda_packages(
    listing: Listing, packages: list[CondaPackage], roots: Collection[str], path: Path, facts: Facts
) -> None:
    """Add conda's packages as pins of the Python index. The `roots` also count as asked for."""
    direct_names = {entry.name for entry in listing.entries if entry.role == "direct"}
    # pixi installs a package of the index over conda's of that name.
    locked_names = {entry.name for entry in listing.entries if entry.role == "locked"}
    for package in packages:
        if package.name == "python":
            listing.python = f"=={minor_of(package.version)}"
            continue
        requirement = package.requirement(facts)
        name = canonicalize_name(requirement.name)
        is_a_python_package = _is_a_python_package(package, facts)
        if not is_a_python_package or not _is_a_version(package.version):
            # The wheels bring their own builds of the libraries that conda's packages only need.
            is_asked_for = package.name in listing.left_out or package.name in roots or name in direct_names
            if is_asked_for or package.has_python_code or is_a_python_package:
                listing.left_out[package.name] = package.version
                listing.notes.append(left_out_note(package.name))
                if name not in locked_names:
                    listing.entries = [entry for entry in listing.entries if entry.name != name]
            continue
        conda_name = canonicalize_name(package.name)
        if conda_name in direct_names and name not in direct_names:
            _rename_entries(listing, conda_name, name)
        if package.name in roots:
            listing.entries.append(Entry(name, extras=tuple(requirement.extras)))
        if name not in locked_names:
            locked_names.add(name)
            listing.entries.append(Entry(name, f"=={package.version}", role="locked", path=path))
            listing.conda_names[name] = package.name
            listing.notes.append(TAKEN_FROM_THE_INDEX)


def _is_a_python_package(package: CondaPackage, facts: Facts) -> bool:
    # What pixi knows of a package counts for more than a pattern, such as llvm* for llvmlite.
    if not package.index_name and is_native(package.name, facts):
        return False
    return package.is_for_python or package.name in facts.conda_names


def _rename_entries(listing: Listing, old_name: str, new_name: str) -> None:
    for position, entry in enumerate(listing.entries):
        if entry.name == old_name:
            listing.entries[position] = entry.renamed(new_name)


def _is_a_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def _pypi_entry(record: Table, path: Path) -> Entry:
    name = canonicalize_name(record["name"])
    location = record["pypi"]
    hashes = (f"sha256:{record['sha256']}",) if "sha256" in record else ()
    parts = urlsplit(location)
    if location.startswith("git+"):
        source = {"git": parts._replace(query="", fragment="").geturl(), "rev": parts.fragment}
        source["subdirectory"] = parse_qs(parts.query).get("subdirectory", [""])[0]
        return Entry(name, role="locked", url=git_url(source), path=path)
    if location.startswith("direct+") or parts.scheme not in ("http", "https"):
        return Entry(name, role="locked", url=location.removeprefix("direct+"), path=path)
    return Entry(
        name, f"=={record['version']}", role="locked", path=path, index=record.get("index"), hashes=hashes
    )

"""pixi.lock, in its versions 4 to 7: the Python packages that one environment has on this system."""

import platform
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.depfiles.listing import Entry, Listing, chosen
from harness.resolve.package_files import git_url

LOCK_NAME = "pixi.lock"
_VERSIONS = ("4", "5", "6", "7")
_ARCHIVE = re.compile(r"(?P<name>.+)-(?P<version>[^-]+)-(?P<build>[^-]+)\.(?:conda|tar\.bz2)")
Table = Mapping[str, Any]


def conda_platform() -> str:
    """Return conda's name for this system."""
    system = "osx" if sys.platform == "darwin" else "linux"
    return f"{system}-{'64' if platform.machine() == 'x86_64' else platform.machine()}"


@dataclass(frozen=True)
class CondaPackage:
    """`on_the_index` is the name that pixi knows it to have there. pixi does not always look that up."""

    name: str
    version: str
    build: str
    needs: frozenset[str]
    on_the_index: str | None

    @property
    def has_python_code(self) -> bool:
        return bool(self.on_the_index or re.match(r"(.*_)?py(\d|h|_)", self.build))

    @property
    def is_for_python(self) -> bool:
        return self.has_python_code or "python" in self.needs

    def requirement(self, facts: Facts) -> Requirement:
        """Return what it is on the index. conda's own name may start with an underscore."""
        return Requirement(facts.conda_names.get(self.name) or self.on_the_index or self.name.strip("_.-"))


@dataclass(frozen=True)
class PixiEnvironment:
    """One environment on this system. `sources` are the packages that pixi builds, with what each needs."""

    conda: list[CondaPackage]
    pypi: list[Table]
    sources: dict[str, frozenset[str]]
    indexes: list[str]
    channels: list[str]


def parse_lock(text: str, path: Path) -> Table:
    """Return the lock with every value as text, so that the version 3.10 is not read as 3.1."""
    try:
        lock = yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as failure:
        mark = getattr(failure, "problem_mark", None)
        raise UsageError(
            "is not valid YAML. Write it again with `pixi lock`.", path, mark and mark.line + 1
        ) from None
    if not isinstance(lock, dict) or "environments" not in lock or lock.get("version") not in _VERSIONS:
        versions = f"{_VERSIONS[0]} to {_VERSIONS[-1]}"
        raise UsageError(
            f"is not a lock of pixi's in one of the versions {versions}, which can be read", path
        )
    return lock


def locked_environment(lock: Table, environment: str, path: Path) -> PixiEnvironment:
    (name,) = chosen("environment", [environment], lock["environments"], path)
    table = lock["environments"][name]
    channels = [channel["url"] for channel in table.get("channels", [])]
    locked = PixiEnvironment([], [], {}, table.get("indexes", []), channels)
    for kind, record in _packages_here(lock, table, path):
        if kind == "conda":
            locked.conda.append(_conda_package(record))
        elif kind == "pypi":
            locked.pypi.append(record)
        elif kind == "conda_source":
            locked.sources[_name_in(record[kind])] = _needs(record)
    return locked


def add_lock(listing: Listing, locked: PixiEnvironment, path: Path, facts: Facts) -> None:
    """Add an environment's pins to what its manifest asks for. Without a manifest, the listing is empty."""
    conda = locked.conda
    has_a_manifest = bool(listing.files)
    if not has_a_manifest:
        listing.notes.append(
            "There is no manifest beside it, so what no other package needs counts as asked for."
        )
        listing.search(locked.indexes)
    listing.kind = LOCK_NAME
    pypi = [_pypi_entry(record, path) for record in locked.pypi]
    # The lock knows the commit of a branch.
    names = {entry.name for entry in pypi}
    listing.entries = [entry for entry in listing.entries if not (entry.url and entry.name in names)]
    listing.entries += pypi
    needed = {name for package in conda for name in package.needs}
    asked = {package.name for package in conda} - needed
    _add_conda_packages(listing, conda, () if has_a_manifest else asked, path, facts)
    if not has_a_manifest:
        lines = [line for record in locked.pypi for line in record.get("requires_dist", [])]
        required = {canonicalize_name(_name_in(line)) for line in lines}
        listing.entries += [Entry(entry.name) for entry in pypi if entry.name not in required and entry.pin]
    listing.notes += [f"Left out, as pixi builds it from source: {name}" for name in locked.sources]


def _packages_here(lock: Table, environment: Table, path: Path) -> Iterator[tuple[str, Table]]:
    """Yield the kind and the record of each package that the environment has on this system."""
    subdirs = {entry["name"]: entry.get("subdir", entry["name"]) for entry in lock.get("platforms", [])}
    platforms = environment.get("packages") or {}
    fitting = [name for name in platforms if subdirs.get(name, name) == conda_platform()]
    if not fitting:
        raise UsageError(
            f"has no packages for {conda_platform()}, so pixi would not install it here. "
            f"Add that with `pixi workspace platform add {conda_platform()}`.",
            path,
        )
    records = {}
    for record in lock.get("packages", []):
        # Before version 6, a record has its kind and its place under keys of their own.
        kind = record.get("kind") or next(iter(record))
        place = record.get(kind) or record.get("url") or record["path"]
        records[kind, place] = {**record, kind: place}
    for reference in platforms[fitting[0]]:
        kind, place = next(iter(reference.items()))
        if kind == "conda" and not _ARCHIVE.fullmatch(_file_name(place)):
            record = records[kind, place]
            yield "conda_source", {**record, "conda_source": record.get("name", place)}
        else:
            yield kind, records[kind, place]


def _name_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _needs(record: Table) -> frozenset[str]:
    """Return the names of the conda packages that a record needs, with those of its extras."""
    optional = [spec for specs in record.get("extra_depends", {}).values() for spec in specs]
    return frozenset(map(_name_in, [*record.get("depends", []), *optional]))


def _file_name(place: str) -> str:
    return unquote(urlsplit(place).path.rpartition("/")[2])


def _conda_package(record: Table) -> CondaPackage:
    """Read a record. From version 6 on, it leaves out what the file's name says."""
    named = _ARCHIVE.fullmatch(_file_name(record["conda"]))
    assert named
    fields = {**named.groupdict(), **record}
    known = [re.split(r"[@?]", url)[0] for url in record.get("purls", []) if url.startswith("pkg:pypi/")]
    return CondaPackage(
        name=fields["name"],
        version=fields["version"],
        build=fields["build"],
        needs=_needs(record),
        on_the_index=known[0].removeprefix("pkg:pypi/") if known else None,
    )


def _add_conda_packages(
    listing: Listing, packages: list[CondaPackage], asked: Collection[str], path: Path, facts: Facts
) -> None:
    direct = {entry.name for entry in listing.entries if entry.role == "direct"}
    # pixi installs a package of the index over conda's of that name.
    taken = {entry.name for entry in listing.entries if entry.role == "locked"}
    for package in packages:
        if package.name == "python":
            listing.python = "==" + ".".join(package.version.split(".")[:2])
            continue
        requirement = package.requirement(facts)
        name = canonicalize_name(requirement.name)
        # What pixi knows of a package counts for more than a pattern, such as llvm* for llvmlite.
        is_native = not package.on_the_index and any(
            fnmatchcase(package.name, pattern) for pattern in facts.conda_native
        )
        is_known = package.is_for_python or package.name in facts.conda_names
        if is_native or not is_known or not _is_a_version(package.version):
            # The wheels bring their own builds of the libraries that conda's packages only need.
            is_named = package.name in listing.left_out or package.name in asked or name in direct
            if is_named or package.has_python_code or (is_known and not is_native):
                listing.left_out[package.name] = package.version
                listing.entries = [entry for entry in listing.entries if entry.name != name or name in taken]
                listing.notes.append(f"Left out, as no package of the Python index: {package.name}")
            continue
        if name != (own := canonicalize_name(package.name)) and own in direct and name not in direct:
            listing.entries = [
                entry.renamed(name) if entry.name == own else entry for entry in listing.entries
            ]
        if package.name in asked:
            listing.entries.append(Entry(name, extras=tuple(requirement.extras)))
        if name not in taken:
            taken.add(name)
            listing.entries.append(Entry(name, f"=={package.version}", role="locked", path=path))
            listing.conda_names[name] = package.name
            listing.notes.append("conda's packages are taken from the Python index, whose builds may differ.")


def _is_a_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def _pypi_entry(record: Table, path: Path) -> Entry:
    name, place = canonicalize_name(record["name"]), record["pypi"]
    hashes = (f"sha256:{record['sha256']}",) if "sha256" in record else ()
    parts = urlsplit(place)
    if place.startswith("git+"):
        source = {"git": parts._replace(query="", fragment="").geturl(), "rev": parts.fragment}
        source["subdirectory"] = parse_qs(parts.query).get("subdirectory", [""])[0]
        return Entry(name, role="locked", url=git_url(source), path=path)
    if place.startswith("direct+") or parts.scheme not in ("http", "https"):
        return Entry(name, role="locked", url=place.removeprefix("direct+"), path=path)
    return Entry(
        name, f"=={record['version']}", role="locked", path=path, index=record.get("index"), hashes=hashes
    )

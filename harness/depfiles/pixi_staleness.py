"""Whether pixi would install its lock as it is, or lock again because the manifest has changed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.depfiles.listing import Entry, entry_of, lenient_requirement, minor_of
from harness.depfiles.pixi_lock import CondaPackage, PixiEnvironment, Table


class StaleLock(SetupError):
    """Raised when a lock no longer fits its manifest."""


@dataclass(frozen=True)
class ManifestDemands:
    """Everything that a manifest asks of one environment."""

    # The name and the table of each conda package that it asks for.
    conda: Sequence[tuple[str, Table]]
    # The same for the conda packages that it only limits.
    constraints: Sequence[tuple[str, Table]]
    pypi: Sequence[Entry]
    # The specifiers that replace whatever is asked of a package of the index.
    overrides: Mapping[str, str]
    # Whether it also asks for conda packages that it does not name.
    has_unnamed_packages: bool
    # Returns what the project at a path requires now, or None if its files do not spell that out.
    local_requirements: Callable[[str], list[str] | None]
    channels: Sequence[str]
    indexes: Sequence[str]


class _PypiDemand(NamedTuple):
    """A requirement on the Python index, and who makes it."""

    entry: Entry
    # Only what the team wrote can have changed. The lock's own packages just show what is still needed.
    is_the_teams: bool
    # Whether it comes with an extra that the team asked for.
    is_of_an_extra: bool


def reasons_to_relock(demands: ManifestDemands, locked: PixiEnvironment, facts: Facts) -> list[str]:
    """Return, in words, each difference that would make pixi lock again."""
    reasons, required = _pypi_differences(demands, locked, facts)
    reasons += _conda_differences(demands, locked)
    if not demands.has_unnamed_packages:
        # One of conda's packages stays if it meets a requirement on the index.
        serving_the_index = [
            package.name for package in locked.conda if _index_names(package, facts) & required
        ]
        reasons += _unneeded_conda_packages(demands, locked, serving_the_index)
    reasons += _source_differences(demands, locked)
    return list(dict.fromkeys(reasons))


def _source_differences(demands: ManifestDemands, locked: PixiEnvironment) -> Iterator[str]:
    """Compare channels by name and indexes by host and path, so that no password is read or shown."""
    if differing := _channel_names(demands.channels) ^ _channel_names(locked.channels):
        yield f"the channels differ in {', '.join(sorted(differing))}"
    searched = set(map(_host_and_path, locked.indexes))
    if locked.pypi and searched and not searched.issuperset(map(_host_and_path, demands.indexes)):
        yield "the manifest names an index that the lock was not made with"


def _channel_names(channels: Sequence[str]) -> set[str]:
    return {channel.rstrip("/").rpartition("/")[2] for channel in channels}


def _host_and_path(url: str) -> tuple[str | None, str]:
    parts = urlsplit(url)
    return parts.hostname, _plain_path(parts.path)


def _index_names(package: CondaPackage, facts: Facts) -> set[str]:
    """Return the names under which a package of conda's may be required from the Python index."""
    return {canonicalize_name(package.name), canonicalize_name(package.requirement(facts).name)}


def _conda_differences(demands: ManifestDemands, locked: PixiEnvironment) -> Iterator[str]:
    packages = {package.name: package for package in locked.conda}
    # Only conda's solver can tell whether a requirement's `when` holds.
    unconditional = [(name, spec) for name, spec in demands.conda if "when" not in spec]
    for name, _ in unconditional:
        is_virtual = name.startswith("__")
        if name not in packages and name not in locked.sources and not is_virtual:
            yield f"{name} is not locked"
    for name, spec in (*unconditional, *demands.constraints):
        if name in packages and not _fits(packages[name], spec):
            requirement = " ".join(filter(None, [name, spec.get("version"), spec.get("build")]))
            yield f"{name} is locked at {packages[name].version}, which does not fit {requirement}"


def _unneeded_conda_packages(
    demands: ManifestDemands, locked: PixiEnvironment, serving_the_index: Sequence[str]
) -> Iterator[str]:
    needs = {package.name: package.needs for package in locked.conda} | dict(locked.sources)
    # pixi takes Python from requires-python too, which is in no table of conda's packages.
    waiting = ["python", *serving_the_index, *(name for name, _ in demands.conda)]
    needed = set()
    while waiting:
        name = waiting.pop()
        if name not in needed:
            needed.add(name)
            waiting += needs.get(name, ())
    for package in locked.conda:
        if package.is_for_python and package.name not in needed:
            yield f"nothing needs {package.name} any more"


def _fits(package: CondaPackage, spec: Table) -> bool:
    # rattler is slow to import.
    from rattler import Version, VersionSpec

    has_the_build = fnmatchcase(package.build, spec.get("build", "*"))
    return has_the_build and VersionSpec(spec.get("version", "*")).matches(Version(package.version))


def _pypi_differences(
    demands: ManifestDemands, locked: PixiEnvironment, facts: Facts
) -> tuple[list[str], set[str]]:
    """Return the differences among the index's packages, and the names of all that are required."""
    records: dict[str, Table] = {canonicalize_name(record["name"]): record for record in locked.pypi}
    conda_versions = {}
    for package in locked.conda:
        for name in _index_names(package, facts):
            conda_versions[name] = package.version
    python = next((package.version for package in locked.conda if package.name == "python"), "3")

    differences = []
    required = set()
    for demand in _all_pypi_demands(demands, records, python):
        name = demand.entry.name
        required.add(name)
        if difference := _why_unmet(demand, records.get(name), conda_versions.get(name), demands.overrides):
            differences.append(difference)
    differences += [f"nothing needs {name} any more" for name in records if name not in required]
    return differences, required


def _all_pypi_demands(
    demands: ManifestDemands, records: Mapping[str, Table], python: str
) -> Iterator[_PypiDemand]:
    """Yield the manifest's requirements on the index, and then those that their packages make in turn."""
    # The list grows while it is read.
    queue = [
        _PypiDemand(entry, is_the_teams=True, is_of_an_extra=False)
        for entry in demands.pypi
        if minor_of(python) in entry.pythons
    ]
    followed: set[tuple[str, str]] = set()
    for demand in queue:
        yield demand
        name = demand.entry.name
        if name not in records:
            continue
        for extra in ("", *demand.entry.extras):
            if (name, extra) in followed:
                continue
            followed.add((name, extra))
            lines = demands.local_requirements(records[name]["pypi"])
            is_the_teams = lines is not None
            if lines is None:
                lines = records[name].get("requires_dist", [])
            for requirement in map(lenient_requirement, lines):
                if _applies(requirement, python, extra):
                    is_of_an_extra = demand.is_the_teams and not _applies(requirement, python, "")
                    queue.append(_PypiDemand(entry_of(requirement, None, None), is_the_teams, is_of_an_extra))


def _why_unmet(
    demand: _PypiDemand, record: Table | None, conda_version: str | None, overrides: Mapping[str, str]
) -> str | None:
    """Say why neither the lock's record nor conda's package meets the requirement, or return None."""
    entry = demand.entry
    own_specifier = entry.specifier if demand.is_the_teams else ""
    specifier = overrides.get(entry.name, own_specifier)
    version = record.get("version") if record else conda_version
    if not record and not version and (demand.is_the_teams or demand.is_of_an_extra):
        return f"{entry.name} is not locked"
    if specifier and version and not SpecifierSet(specifier).contains(version, prereleases=True):
        return f"{entry.name} is locked at {version}, which does not fit {entry.name}{specifier}"
    if demand.is_the_teams and record and entry.url and not _is_from(record["pypi"], entry.url):
        return f"{entry.name} is locked from another source"
    return None


def _applies(requirement: Requirement, python: str, extra: str) -> bool:
    environment = {"python_version": minor_of(python), "python_full_version": python, "extra": extra}
    return not requirement.marker or requirement.marker.evaluate(environment)


def _is_from(location: str, url: str) -> bool:
    """Return whether a location in the lock is what a requirement's URL asks for."""
    locked = urlsplit(location.removeprefix("direct+"))
    required = urlsplit(url)
    if not required.hostname:
        # The lock may spell a local path in another way.
        return not locked.hostname
    path = required.path
    revision = ""
    if required.scheme.startswith("git+"):
        path, _, revision = path.partition("@")
    if (locked.hostname, _plain_path(locked.path)) != (required.hostname, _plain_path(path)):
        return False
    query = parse_qs(locked.query)
    locked_revisions = [query[key][0] for key in ("branch", "tag", "rev") if key in query]
    if revision:
        return revision in locked_revisions or locked.fragment.startswith(revision)
    return not locked_revisions


def _plain_path(path: str) -> str:
    return re.sub(r"(\.git)?/*$", "", path).lower()

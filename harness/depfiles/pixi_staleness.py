"""Whether pixi would install its lock as it is, or lock again because the manifest has changed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import parse_qs, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.depfiles.listing import Entry, entry_of, lenient_requirement
from harness.depfiles.pixi_lock import CondaPackage, PixiEnvironment, Table


class StaleLock(SetupError):
    """Raised when a lock no longer fits its manifest."""


@dataclass(frozen=True)
class Wanted:
    """What a manifest asks of one environment.

    `conda` has each package's name and table, and `constraints` the same for those that it only limits.
    `overrides` replace what is asked of a package of the index. `brings_more` says that it also asks for
    conda packages that it does not name. `local_requirements` returns what the project at a path requires
    now, or None if its files do not spell that out.
    """

    conda: Sequence[tuple[str, Table]]
    constraints: Sequence[tuple[str, Table]]
    pypi: Sequence[Entry]
    overrides: Mapping[str, str]
    brings_more: bool
    local_requirements: Callable[[str], list[str] | None]
    channels: Sequence[str]
    indexes: Sequence[str]


def differences(wanted: Wanted, locked: PixiEnvironment, facts: Facts) -> list[str]:
    """Return, in words, each thing that would make pixi lock again."""
    found, required = _pypi_differences(wanted, locked, facts)
    # One of conda's packages stays if it meets a requirement on the index.
    serving = [package.name for package in locked.conda if _index_names(package, facts) & required]
    found += _conda_differences(wanted, locked, serving)
    found += _source_differences(wanted, locked)
    return list(dict.fromkeys(found))


def _source_differences(wanted: Wanted, locked: PixiEnvironment) -> Iterator[str]:
    """Compare channels by name and indexes by host and path, so that no password is read or shown."""
    asked, used = (
        {channel.rstrip("/").rpartition("/")[2] for channel in channels}
        for channels in (wanted.channels, locked.channels)
    )
    if asked != used:
        yield f"the channels differ in {', '.join(sorted(asked ^ used))}"
    searched = set(map(_host_and_path, locked.indexes))
    if locked.pypi and searched and not searched.issuperset(map(_host_and_path, wanted.indexes)):
        yield "the manifest names an index that the lock was not made with"


def _host_and_path(url: str) -> tuple[str | None, str]:
    parts = urlsplit(url)
    return parts.hostname, _plain_path(parts.path)


def _index_names(package: CondaPackage, facts: Facts) -> set[str]:
    return {canonicalize_name(package.name), canonicalize_name(package.requirement(facts).name)}


def _conda_differences(wanted: Wanted, locked: PixiEnvironment, serving: Sequence[str]) -> Iterator[str]:
    packages = {package.name: package for package in locked.conda}
    # Only conda's solver can tell whether a requirement's `when` holds.
    unconditional = [(name, spec) for name, spec in wanted.conda if "when" not in spec]
    for name, _ in unconditional:
        if name not in packages and name not in locked.sources and not name.startswith("__"):
            yield f"{name} is not locked"
    for name, spec in (*unconditional, *wanted.constraints):
        if name in packages and not _fits(packages[name], spec):
            asked = " ".join(filter(None, [name, spec.get("version"), spec.get("build")]))
            yield f"{name} is locked at {packages[name].version}, which does not fit {asked}"
    if wanted.brings_more:
        return

    needs = {package.name: package.needs for package in locked.conda} | dict(locked.sources)
    # pixi takes Python from requires-python too, which is in no table of conda's packages.
    waiting = ["python", *serving, *(name for name, _ in wanted.conda)]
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
    # Slow to import.
    from rattler import Version, VersionSpec

    has_the_build = fnmatchcase(package.build, spec.get("build", "*"))
    return has_the_build and VersionSpec(spec.get("version", "*")).matches(Version(package.version))


def _pypi_differences(wanted: Wanted, locked: PixiEnvironment, facts: Facts) -> tuple[list[str], set[str]]:
    """Return the differences among the index's packages, and the names of all that are required."""
    found = []
    required = set()
    records: dict[str, Table] = {canonicalize_name(record["name"]): record for record in locked.pypi}
    from_conda: dict[str, str] = {
        name: package.version for package in locked.conda for name in _index_names(package, facts)
    }
    python = next((package.version for package in locked.conda if package.name == "python"), "3")
    minor = ".".join(python.split(".")[:2])

    # Only what the team wrote can have changed. The lock's own packages just show what is still needed.
    waiting = [(entry, True, False) for entry in wanted.pypi if minor in entry.pythons]
    followed: set[tuple[str, str]] = set()
    while waiting:
        entry, is_the_teams, is_of_an_extra = waiting.pop(0)
        required.add(entry.name)
        record = records.get(entry.name)
        specifier = wanted.overrides.get(entry.name, entry.specifier if is_the_teams else "")
        version = record.get("version") if record else from_conda.get(entry.name)
        if not record and not version and (is_the_teams or is_of_an_extra):
            found.append(f"{entry.name} is not locked")
        elif specifier and version and not SpecifierSet(specifier).contains(version, prereleases=True):
            found.append(f"{entry.name} is locked at {version}, which does not fit {entry.name}{specifier}")
        elif is_the_teams and record and entry.url and not _is_from(record["pypi"], entry.url):
            found.append(f"{entry.name} is locked from another source")
        for extra in ("", *entry.extras):
            if record and (entry.name, extra) not in followed:
                followed.add((entry.name, extra))
                local = wanted.local_requirements(record["pypi"])
                lines = record.get("requires_dist", []) if local is None else local
                for requirement in map(lenient_requirement, lines):
                    if _applies(requirement, python, extra):
                        is_asked_for = is_the_teams and not _applies(requirement, python, "")
                        waiting.append((entry_of(requirement, None, None), local is not None, is_asked_for))
    found += [f"nothing needs {name} any more" for name in records if name not in required]
    return found, required


def _applies(requirement: Requirement, python: str, extra: str) -> bool:
    minor = ".".join(python.split(".")[:2])
    environment = {"python_version": minor, "python_full_version": python, "extra": extra}
    return not requirement.marker or requirement.marker.evaluate(environment)


def _is_from(place: str, url: str) -> bool:
    """Return whether a place in the lock is what a requirement's URL asks for."""
    locked, asked = urlsplit(place.removeprefix("direct+")), urlsplit(url)
    if not asked.hostname:
        # The lock may spell a local path in another way.
        return not locked.hostname
    path, reference = asked.path, ""
    if asked.scheme.startswith("git+"):
        path, _, reference = path.partition("@")
    if (locked.hostname, _plain_path(locked.path)) != (asked.hostname, _plain_path(path)):
        return False
    named = [values[0] for key, values in parse_qs(locked.query).items() if key in ("branch", "tag", "rev")]
    if reference:
        return reference in named or locked.fragment.startswith(reference)
    return not named


def _plain_path(path: str) -> str:
    return re.sub(r"(\.git)?/*$", "", path).lower()

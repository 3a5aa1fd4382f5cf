"""Which of the packages in poetry.lock are installed on which Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.core.markers import Pythons, pythons_where
from harness.depfiles.listing import PUBLIC_INDEX, Entry, InstallChoice, as_list, as_table
from harness.depfiles.poetry import poetry_specifier, source_address
from harness.resolve.settings import Toml


@dataclass(frozen=True)
class PoetryDependency:
    """A requirement that the project or a locked package makes on these `pythons`."""

    name: str
    specifier: str
    extras: tuple[str, ...]
    pythons: Pythons


class _LockNode(NamedTuple):
    """A package by its position in the lock, with the extras that are asked of it."""

    position: int
    extras: tuple[str, ...]


class PoetryGraph:
    """The packages of a lock, and what each requires.

    A package may be locked at several versions, which its markers or what requires it tell apart.
    """

    def __init__(
        self, packages: Sequence[Toml], choice: InstallChoice, project_entries: Sequence[Entry]
    ) -> None:
        self._packages = packages
        self._choice = choice
        self._project_entries = project_entries
        self._dependencies: dict[_LockNode, list[PoetryDependency]] = {}
        # For each name, its positions in the lock, with the newest version first.
        self._positions: dict[str, list[int]] = {}
        versions = [Version(package["version"]) for package in packages]
        for position in sorted(range(len(packages)), key=lambda position: versions[position], reverse=True):
            name = canonicalize_name(packages[position]["name"])
            self._positions.setdefault(name, []).append(position)

    def installed(self, roots: Sequence[PoetryDependency], minor: str) -> set[int]:
        """Return the positions in the lock of the packages that the roots bring along on this Python."""
        # A bound that one walk meets late may change a version that it chose early, so it is repeated.
        bounds: set[tuple[str, str]] = set()
        while True:
            count_before = len(bounds)
            reached = self._walk(roots, minor, bounds)
            if len(bounds) == count_before:
                return {node.position for node in reached}

    def _walk(
        self, roots: Sequence[PoetryDependency], minor: str, bounds: set[tuple[str, str]]
    ) -> set[_LockNode]:
        """Return all that the roots lead to. Add to `bounds` those on packages with several versions."""
        reached = set()
        # The list grows while it is read.
        queue = list(roots)
        for dependency in queue:
            positions = self._positions.get(dependency.name)
            if minor not in dependency.pythons or not positions:
                continue
            position = positions[0]
            if len(positions) > 1:
                bounds.add((dependency.name, dependency.specifier))
                position = self._best_position(dependency.name, bounds, minor)
            node = _LockNode(position, dependency.extras)
            if node not in reached:
                reached.add(node)
                queue += self._dependencies_of(node)
        return reached

    def _dependencies_of(self, node: _LockNode) -> list[PoetryDependency]:
        if node not in self._dependencies:
            self._dependencies[node] = _read_dependencies(self._packages[node.position], node.extras)
        return self._dependencies[node]

    def _best_position(self, name: str, bounds: set[tuple[str, str]], minor: str) -> int:
        """Return the position of the newest version among those that fit best."""
        specifiers = [SpecifierSet(specifier) for bounded_name, specifier in bounds if bounded_name == name]
        entries = [entry for entry in self._project_entries if entry.name == name and minor in entry.pythons]

        def fitness(position: int) -> tuple[bool, int, bool]:
            package = self._packages[position]
            is_for_this_python = minor in pythons_of(package, self._choice)
            bounds_met = [
                bound for bound in specifiers if bound.contains(package["version"], prereleases=True)
            ]
            is_from_its_source = all(_is_same_index(entry.index, index_of(package)) for entry in entries)
            return is_for_this_python, len(bounds_met), is_from_its_source

        return max(self._positions[name], key=fitness)


def index_of(package: Toml) -> str | None:
    """Return the index that a locked package comes from, or None if it comes from a URL or a path."""
    source = package.get("source")
    if not source:
        return PUBLIC_INDEX
    if source.get("type") == "legacy":
        return source_address({"name": source.get("reference", ""), "url": source["url"]})
    return None


def pythons_of(package: Toml, choice: InstallChoice) -> Pythons:
    """Return the Pythons on which a locked package's own markers hold."""
    written = package.get("markers", "")
    if isinstance(written, str):
        return pythons_where(written, frozenset(choice.extras))
    pythons: Pythons = frozenset()
    for group in package["groups"]:
        # A group that is not in the table has no marker.
        pythons |= pythons_where(written.get(group, ""), frozenset(choice.extras))
    return pythons


def _is_same_index(first: str | None, second: str | None) -> bool:
    return (first or PUBLIC_INDEX).rstrip("/") == (second or PUBLIC_INDEX).rstrip("/")


def _read_dependencies(package: Toml, extras: tuple[str, ...]) -> list[PoetryDependency]:
    offered_extras = {canonicalize_name(extra): lines for extra, lines in package.get("extras", {}).items()}
    packages_of_extras = set()
    for extra in extras:
        # Such a line reads `name[extra] (>=1)`.
        for line in offered_extras.get(canonicalize_name(extra), []):
            packages_of_extras.add(canonicalize_name(line.split()[0].split("[")[0]))
    dependencies = []
    for written_name, value in package.get("dependencies", {}).items():
        name = canonicalize_name(written_name)
        for table in map(as_table, as_list(value)):
            if not table.get("optional") or name in packages_of_extras:
                specifier = poetry_specifier(table.get("version", "*"))
                pythons = pythons_where(table.get("markers", ""), frozenset(extras))
                dependencies.append(
                    PoetryDependency(name, specifier, tuple(table.get("extras", ())), pythons)
                )
    return dependencies

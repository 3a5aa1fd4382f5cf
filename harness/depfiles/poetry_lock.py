"""poetry.lock, and the commands with which Poetry makes an upgrade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.core.markers import EVERY_PYTHON, Pythons, pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import (
    PUBLIC_INDEX,
    Choice,
    Entry,
    Listing,
    chosen,
    lenient_requirement,
    table_at,
)
from harness.depfiles.poetry import poetry_specifier, source_address
from harness.depfiles.pyproject import read_pyproject, standard_requirements
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import Toml


@dataclass(frozen=True)
class _Edge:
    name: str
    specifier: str
    extras: tuple[str, ...]
    pythons: Pythons


def _read_lock(data: Toml, path: Path, choice: Choice, project: Listing | None) -> Listing:
    """`project` is the pyproject.toml beside it. Without one, every group counts."""
    packages: list[Toml] = data.get("package", [])
    listing = project or Listing("poetry.lock")
    listing.kind, listing.python = (
        "poetry.lock",
        poetry_specifier(data["metadata"].get("python-versions", "*")),
    )
    if project:
        asked = [entry for entry in project.entries if entry.role == "direct"]
        roots = [_Edge(entry.name, entry.specifier, entry.extras, entry.pythons) for entry in asked]
    else:
        listing.notes.append("There is no pyproject.toml beside it, so all of its groups are taken.")
        roots = _roots(data, choice, path)

    graph = _Graph(packages, choice, listing.entries)
    installed: dict[int, set[str]] = {}
    for minor in sorted(EVERY_PYTHON):
        for position in graph.installed(roots, minor):
            installed.setdefault(position, set()).add(minor)
    # The lock knows the commit of a branch.
    listing.entries = [entry for entry in listing.entries if not entry.url]
    for position, pythons in sorted(installed.items()):
        package = packages[position]
        url, index = _origin(package)
        specifier, name = "" if url else f"=={package['version']}", canonicalize_name(package["name"])
        entry = Entry(name, specifier, (), frozenset(pythons), "locked", url, path=path, index=index)
        listing.entries.append(replace(entry, hashes=_hashes(data, package)))
    return listing


def _hashes(data: Toml, package: Toml) -> tuple[str, ...]:
    """Return the hashes of a package's files. An older lock has them in one table at its end."""
    older = table_at(data, "metadata", "files").get(package["name"], [])
    return tuple(file["hash"] for file in package.get("files", older) if file.get("hash"))


def _origin(package: Toml) -> tuple[str | None, str | None]:
    """Its URL, or else its index."""
    source = package.get("source", {})
    if source.get("type") == "legacy":
        return None, source_address({"name": source.get("reference", ""), "url": source["url"]})
    if source.get("type") == "git":
        revision = source.get("resolved_reference") or source["reference"]
        return git_url({**source, "git": source["url"], "rev": revision}), None
    return in_subdirectory(source.get("url"), source.get("subdirectory")), None if source else PUBLIC_INDEX


class _Graph:
    """A package may be locked at several versions, which its markers or what requires it tell apart."""

    def __init__(self, packages: Sequence[Toml], choice: Choice, asked: Sequence[Entry]) -> None:
        self._packages, self._choice, self._asked = packages, choice, asked
        self._edges: dict[tuple[int, tuple[str, ...]], list[_Edge]] = {}
        self._versions: dict[str, list[int]] = {}
        for position in sorted(
            range(len(packages)), key=lambda at: Version(packages[at]["version"]), reverse=True
        ):
            self._versions.setdefault(canonicalize_name(packages[position]["name"]), []).append(position)

    def installed(self, roots: Sequence[_Edge], minor: str) -> set[int]:
        bounds: set[tuple[str, str]] = set()
        while True:
            waiting, reached, known = list(roots), set[tuple[int, tuple[str, ...]]](), len(bounds)
            for edge in waiting:
                if minor in edge.pythons and edge.name in self._versions:
                    bounds |= {(edge.name, edge.specifier)} if self._versions[edge.name][1:] else set()
                    if (node := (self._chosen(edge.name, bounds, minor), edge.extras)) not in reached:
                        reached.add(node)
                        waiting += self._edges.get(node) or self._edges.setdefault(
                            node, _edges(self._packages[node[0]], node[1])
                        )
            if len(bounds) == known:
                return {position for position, _ in reached}

    def _chosen(self, name: str, bounds: set[tuple[str, str]], minor: str) -> int:
        """The newest of those that fit best."""

        def fit(position: int) -> tuple[bool, int, bool]:
            package = self._packages[position]
            asked = [entry.index for entry in self._asked if entry.name == name and minor in entry.pythons]
            index = _origin(package)[1]
            from_its_source = all(
                (one or PUBLIC_INDEX).rstrip("/") == (index or PUBLIC_INDEX).rstrip("/") for one in asked
            )
            within = sum(
                SpecifierSet(one).contains(package["version"], True) for other, one in bounds if other == name
            )
            return minor in _pythons(package, self._choice), within, from_its_source

        return max(self._versions[name], key=fit) if self._versions[name][1:] else self._versions[name][0]


def _roots(data: Toml, choice: Choice, path: Path) -> list[_Edge]:
    """Newer locks have each package's markers. In older ones, a root is what nothing else requires."""
    packages, offered = data.get("package", []), data.get("extras", {})
    extras = chosen("extra", choice.extras, offered, path)
    optional = {canonicalize_name(name) for extra in extras for name in offered[extra]}
    required = {canonicalize_name(name) for package in packages for name in package.get("dependencies", {})}
    return [
        _Edge(name, f"=={package['version']}", (), _pythons(package, choice))
        for package in packages
        if "groups" in package or canonicalize_name(package["name"]) not in required
        for name in [canonicalize_name(package["name"])]
        if "markers" in package or not package.get("optional") or name in optional
    ]


def _pythons(package: Toml, choice: Choice) -> Pythons:
    markers = package.get("markers", "")
    # A group that is not in the table has no marker.
    each = [markers] if isinstance(markers, str) else [markers.get(group, "") for group in package["groups"]]
    return frozenset[str]().union(*(pythons_where(marker, frozenset(choice.extras)) for marker in each))


def _edges(package: Toml, extras: tuple[str, ...]) -> list[_Edge]:
    offered = {canonicalize_name(extra): names for extra, names in package.get("extras", {}).items()}
    activated = {
        canonicalize_name(name.split()[0].split("[")[0])
        for extra in extras
        for name in offered.get(canonicalize_name(extra), [])
    }
    edges = []
    for name, value in package.get("dependencies", {}).items():
        for one in value if isinstance(value, list) else [value]:
            table = {"version": one} if isinstance(one, str) else one
            if not table.get("optional") or canonicalize_name(name) in activated:
                specifier = poetry_specifier(table.get("version", "*"))
                pythons = pythons_where(table.get("markers", ""), frozenset(extras))
                edges.append(
                    _Edge(canonicalize_name(name), specifier, tuple(table.get("extras", ())), pythons)
                )
    return edges


def poetry_commands(upgrade: Upgrade) -> list[str]:
    data = upgrade.pyproject(upgrade.file.parent)
    poetry = table_at(data, "tool", "poetry")
    tables: dict[str, list[str]] = {
        canonicalize_name(lenient_requirement(text).name): table
        for text, table in standard_requirements(data, upgrade.listing)
    }
    groups = {"dev": poetry.get("dev-dependencies", {})} | {
        name: one.get("dependencies", {}) for name, one in poetry.get("group", {}).items()
    }
    groups = {name: listed for name, listed in groups.items() if upgrade.listing.installs("group", name)}
    tables |= {
        canonicalize_name(name): ["--group", group] for group, names in groups.items() for name in names
    }
    # Without it, Poetry forgets the package's source and looks for it in the public index.
    for declared in (poetry.get("dependencies", {}), *groups.values()):
        for name, value in declared.items():
            each = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
            for source in [one["source"] for one in each if "source" in one][:1]:
                tables[canonicalize_name(name)] = [
                    *tables.get(canonicalize_name(name), ()),
                    "--source",
                    source,
                ]
    return upgrade.added_with(["poetry", "add", *["--lock"] * upgrade.locks_only], tables)


def _read(file: DependencyFile) -> Listing:
    project = file.project_beside() if file.path.name == "poetry.lock" else None
    listing = _read_lock(
        file.data, file.path, file.choice, read_pyproject(project, file.choice) if project else None
    )
    listing.projects.append(file.path.parent)
    return listing


FORMAT = Format(
    "poetry.lock",
    lambda file: "content-hash" in file.data.get("metadata", {}),
    _read,
    poetry_commands,
    ("poetry.lock",),
    relock="poetry lock",
    complete=True,
    for_uv=False,
)

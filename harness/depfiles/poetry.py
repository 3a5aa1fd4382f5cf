"""Poetry's tables in pyproject.toml, and poetry.lock."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.depfiles.listing import (
    EVERY_PYTHON,
    PUBLIC_INDEX,
    Choice,
    Entry,
    Listing,
    Pythons,
    chosen,
    pythons_where,
    table_at,
)
from harness.project.document import Document
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import BEST_OF_ALL, variable_part
from harness.system.secrecy import with_credentials

Table = Mapping[str, Any]


def poetry_specifier(constraint: str) -> str:
    """Of alternatives, the span of all, less what lies between them where PEP 440 can say that."""
    from poetry.core.constraints.version import parse_constraint

    if re.search(r"!=.*\*", constraint) and "|" not in constraint:
        return ",".join(
            part.strip() if "!=" in part else poetry_specifier(part) for part in constraint.split(",")
        )
    parsed = parse_constraint(constraint)
    text = str(parsed)
    if "||" in text:
        first, last = parsed.flatten()[0], parsed.flatten()[-1]
        low = [f"{'>=' if first.include_min else '>'}{first.min}"] if first.min else []
        return ",".join(low + ([f"{'<=' if last.include_max else '<'}{last.max}"] if last.max else []))
    return "" if text == "*" else f"=={text}" if text[0].isdigit() else text


def with_included(poetry: Table, groups: Sequence[str]) -> list[str]:
    found = list(groups)
    for group in found:
        found += [
            one for one in table_at(poetry, "group", group).get("include-groups", []) if one not in found
        ]
    return found


def add_poetry(document: Document, listing: Listing, extras: Sequence[str], groups: Sequence[str]) -> None:
    poetry = document.data["tool"]["poetry"]
    sources = _add_sources(poetry.get("source", []), listing)
    activated = {
        canonicalize_name(name) for extra in extras for name in poetry.get("extras", {}).get(extra, [])
    }
    tables = [("dependencies",), *(("group", group, "dependencies") for group in groups)]
    for keys in [*dict.fromkeys(tables), *[("dev-dependencies",)] * ("dev" in groups)]:
        for name, value in table_at(poetry, *keys).items():
            line = document.line(("tool", "poetry", *keys, name))
            if name.lower() == "python":
                listing.python = ",".join(filter(None, [listing.python, poetry_specifier(value)]))
                continue
            for one in value if isinstance(value, list) else [value]:
                table = {"version": one} if isinstance(one, str) else one
                entry = _entry(name, table, sources, document.path, line)
                # Beside the standard's table, an entry of this one only says more of what that has.
                says_more = keys == ("dependencies",) and "dependencies" in document.data.get("project", {})
                if says_more and not entry.url:
                    listing.entries.append(replace(entry, role="constraint"))
                elif not table.get("optional") or entry.name in activated:
                    listing.entries.append(entry)


def _add_sources(sources: Sequence[Table], listing: Listing) -> dict[str, str]:
    """Poetry takes the best release of its primary sources, and asks a supplemental one only if none fits."""
    urls = {source["name"].lower(): _address(source) for source in sources}
    by_priority: dict[str, list[str]] = {"primary": [], "supplemental": [], "explicit": []}
    for source in sources:
        priority: str = source.get("priority", "secondary" if source.get("secondary") else "primary")
        priority = {"default": "primary", "secondary": "supplemental"}.get(priority, priority)
        by_priority[priority].append(urls[source["name"].lower()])
    order = [*by_priority["primary"], *[PUBLIC_INDEX] * ("pypi" not in urls and not by_priority["primary"])]
    if sources:
        listing.search(
            [*order, *by_priority["supplemental"]],
            "unsafe-first-match" if by_priority["supplemental"] else BEST_OF_ALL,
        )
    return {"pypi": PUBLIC_INDEX} | urls


def _address(source: Table) -> str:
    if "url" not in source:
        return PUBLIC_INDEX
    return with_credentials(source["url"], f"POETRY_HTTP_BASIC_{variable_part(source['name'])}")


def _entry(name: str, table: Table, sources: Mapping[str, str], path: Path, line: int) -> Entry:
    from poetry.core.factory import Factory

    conditions = {key: table[key] for key in ("python", "platform", "markers") if key in table}
    marker = str(Factory.create_dependency(name, {"version": "*", **conditions}).marker)
    url = git_url(table) or in_subdirectory(table.get("path") or table.get("url"), table.get("subdirectory"))
    return Entry(
        name=canonicalize_name(name),
        specifier="" if url else poetry_specifier(table.get("version", "*")),
        extras=tuple(sorted(map(canonicalize_name, table.get("extras", [])))),
        pythons=pythons_where(marker) if marker != "<empty>" else frozenset(),
        url=url,
        path=path,
        line=line,
        index=sources[table["source"].lower()] if "source" in table else None,
    )


@dataclass(frozen=True)
class _Edge:
    name: str
    specifier: str
    extras: tuple[str, ...]
    pythons: Pythons


def read_poetry_lock(data: Table, path: Path, choice: Choice, project: Listing | None) -> Listing:
    """`project` is the pyproject.toml beside it. Without one, every group counts."""
    packages: list[Table] = data.get("package", [])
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
        listing.entries.append(
            Entry(name, specifier, (), frozenset(pythons), "locked", url, path=path, index=index)
        )
    return listing


def _origin(package: Table) -> tuple[str | None, str | None]:
    """Its URL, or else its index."""
    source = package.get("source", {})
    if source.get("type") == "legacy":
        return None, _address({"name": source.get("reference", ""), "url": source["url"]})
    if source.get("type") == "git":
        revision = source.get("resolved_reference") or source["reference"]
        return git_url({**source, "git": source["url"], "rev": revision}), None
    return in_subdirectory(source.get("url"), source.get("subdirectory")), None if source else PUBLIC_INDEX


class _Graph:
    """A package may be locked at several versions, which its markers or what requires it tell apart."""

    def __init__(self, packages: Sequence[Table], choice: Choice, asked: Sequence[Entry]) -> None:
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


def _roots(data: Table, choice: Choice, path: Path) -> list[_Edge]:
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


def _pythons(package: Table, choice: Choice) -> Pythons:
    markers = package.get("markers", "")
    # A group that is not in the table has no marker.
    each = [markers] if isinstance(markers, str) else [markers.get(group, "") for group in package["groups"]]
    return frozenset[str]().union(*(pythons_where(marker, frozenset(choice.extras)) for marker in each))


def _edges(package: Table, extras: tuple[str, ...]) -> list[_Edge]:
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

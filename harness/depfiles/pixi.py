"""pixi's tables, in pixi.toml or pyproject.toml."""

import platform
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.conda import add_conda_package
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import PUBLIC_INDEX, Choice, Entry, Listing, chosen, table_at
from harness.depfiles.pyproject import read_pyproject
from harness.project.document import Document
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import FIRST_INDEX

_TARGETS = ("unix", "linux", "linux-64" if platform.machine() == "x86_64" else f"linux-{platform.machine()}")


def _keys(document: Document) -> tuple[str, ...] | None:
    """Where its tables are, if it has any."""
    if "pixi" in table_at(document.data, "tool"):
        return ("tool", "pixi")
    return (
        ()
        if document.path.name == "pixi.toml" or "channels" in table_at(document.data, "workspace")
        else None
    )


def _read(file: DependencyFile) -> Listing:
    """The default environment, and the environments or features that are named as groups."""
    assert file.toml
    document, keys, choice, facts = file.toml, _keys(file.toml) or (), file.choice, file.facts
    pixi, path = table_at(document.data, *keys), document.path
    environments = {
        name: one if isinstance(one, list) else one.get("features", [])
        for name, one in pixi.get("environments", {}).items()
    }
    standard = table_at(document.data, "dependency-groups")
    named = chosen("group", choice.groups, [*environments, *pixi.get("feature", {}), *standard], path)
    features = [
        *environments.get("default", []),
        *(one for name in named for one in environments.get(name, [name])),
    ]

    listing = Listing("pixi")
    if keys:
        optional = table_at(document.data, "project", "optional-dependencies")
        extras = (*choice.extras, *(name for name in features if name in optional))
        listing = read_pyproject(
            document, Choice(None, tuple(name for name in features if name in standard), extras), False
        )
        listing.kind = "pixi"
        listing.projects.append(path.parent)
    bases = [keys, *((*keys, "feature", name) for name in features)]
    for place, name, value in _requirements(document, bases, "dependencies"):
        spec = {"version": value} if isinstance(value, str) else value
        add_conda_package(
            f"{name} {spec.get('version', '*')} {spec.get('build', '')}",
            path,
            document.line(place),
            listing,
            facts,
        )
    for place, name, value in _requirements(document, bases, "pypi-dependencies"):
        spec = {"version": value} if isinstance(value, str) else value
        url = git_url(spec) or in_subdirectory(spec.get("path") or spec.get("url"), spec.get("subdirectory"))
        entry = Entry(
            name=canonicalize_name(name),
            specifier=str(SpecifierSet(spec.get("version", "").removeprefix("*"))),
            extras=tuple(spec.get("extras", ())),
            pythons=pythons_where(spec.get("env-markers", "")),
            url=url,
            path=path,
            line=document.line(place),
            index=spec.get("index"),
        )
        listing.entries.append(entry)
    if options := pixi.get("pypi-options"):
        order = [*options.get("extra-index-urls", []), options.get("index-url", PUBLIC_INDEX)]
        listing.search(order, options.get("index-strategy", FIRST_INDEX))
    return listing


def _requirements(
    document: Document, bases: list[tuple[str, ...]], kind: str
) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    """A target's entry replaces the general one."""
    for base in bases:
        tables = [(*base, kind), *((*base, "target", target, kind) for target in _TARGETS)]
        found: Mapping[str, Any] = {
            name: ((*table, name), name, value)
            for table in tables
            for name, value in table_at(document.data, *table).items()
        }
        yield from found.values()


def _commands(upgrade: Upgrade) -> list[str]:
    """A line of one of its `dependencies` tables is conda's package."""
    lines, tables = upgrade.origin.text(upgrade.file).split("\n"), {}
    edits = {}
    for entry, need in upgrade.edits.items():
        heading = next((line for line in reversed(lines[: entry.line]) if line.startswith("[")), "")
        feature = [word for name in re.findall(r"feature\.([\w-]+)", heading) for word in ("--feature", name)]
        from_conda = re.search(r"[\[.]dependencies\]", heading)
        # conda has names of its own, such as pytorch.
        own = from_conda and re.match(r'\s*"?([\w.-]+)', lines[(entry.line or 1) - 1])
        edits[entry] = replace(need, name=own[1]) if own else need
        tables[edits[entry].name] = [*["--pypi"] * (not from_conda), *feature]
    tables |= {need.name: ["--pypi"] for need in upgrade.added}
    return replace(upgrade, edits=edits).added_with(["pixi", "add"], tables)


FORMAT = Format(
    "pixi",
    lambda file: bool(file.toml and _keys(file.toml) is not None),
    _read,
    _commands,
    ("pixi.toml",),
    for_uv=False,
)

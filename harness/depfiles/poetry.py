"""Poetry's tables in pyproject.toml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.listing import PUBLIC_INDEX, Entry, Listing, as_list, as_table, table_at
from harness.project.document import Document
from harness.resolve.package_files import source_url
from harness.resolve.settings import BEST_OF_ALL, Toml, variable_part
from harness.system.secrecy import with_credentials


def poetry_specifier(constraint: str) -> str:
    """Translate a constraint of Poetry's, such as `^1.2`, into a specifier.

    Alternatives become the span of them all, less what lies between them where PEP 440 can say that.
    """
    from poetry.core.constraints.version import parse_constraint

    excludes_a_wildcard = re.search(r"!=.*\*", constraint)
    if excludes_a_wildcard and "|" not in constraint:
        parts = constraint.split(",")
        return ",".join(part.strip() if "!=" in part else poetry_specifier(part) for part in parts)
    parsed = parse_constraint(constraint)
    text = str(parsed)
    if "||" in text:
        alternatives = parsed.flatten()
        return _span(alternatives[0], alternatives[-1])
    if text == "*":
        return ""
    if text[0].isdigit():
        return f"=={text}"
    return text


def _span(lowest: Any, highest: Any) -> str:
    """Return the specifier from the start of one of Poetry's version ranges to the end of another."""
    bounds = []
    if lowest.min:
        operator = ">=" if lowest.include_min else ">"
        bounds.append(f"{operator}{lowest.min}")
    if highest.max:
        operator = "<=" if highest.include_max else "<"
        bounds.append(f"{operator}{highest.max}")
    return ",".join(bounds)


def with_included_groups(poetry: Toml, groups: Sequence[str]) -> list[str]:
    """Return the groups, followed by those that they include."""
    # The list grows while it is read.
    all_groups = list(groups)
    for group in all_groups:
        included = table_at(poetry, "group", group).get("include-groups", [])
        all_groups += [name for name in included if name not in all_groups]
    return all_groups


def add_poetry(document: Document, listing: Listing, extras: Sequence[str], groups: Sequence[str]) -> None:
    """Add the sources and requirements of [tool.poetry] to the listing, with these extras and groups."""
    poetry = document.data["tool"]["poetry"]
    sources = _add_sources(poetry.get("source", []), listing)
    packages_of_extras: set[str] = set()
    for extra in extras:
        packages_of_extras.update(map(canonicalize_name, poetry.get("extras", {}).get(extra, [])))
    has_standard_table = "dependencies" in document.data.get("project", {})
    for keys in _dependency_tables(groups):
        # Beside the standard's table, an entry of this one only says more of what that has.
        only_adds_details = keys == ("dependencies",) and has_standard_table
        for name, value in table_at(poetry, *keys).items():
            if name.lower() == "python":
                listing.python = ",".join(filter(None, [listing.python, poetry_specifier(value)]))
                continue
            line = document.line(("tool", "poetry", *keys, name))
            for table in map(as_table, as_list(value)):
                entry = _entry(name, table, sources, document.path, line)
                if only_adds_details and not entry.url:
                    listing.entries.append(replace(entry, role="constraint"))
                elif not table.get("optional") or entry.name in packages_of_extras:
                    listing.entries.append(entry)


def _dependency_tables(groups: Sequence[str]) -> list[tuple[str, ...]]:
    """Return the keys, below [tool.poetry], of each table that is installed with these groups."""
    tables: list[tuple[str, ...]] = [("dependencies",)]
    tables += [("group", group, "dependencies") for group in dict.fromkeys(groups)]
    if "dev" in groups:
        tables.append(("dev-dependencies",))
    return tables


def _add_sources(sources: Sequence[Toml], listing: Listing) -> dict[str, str]:
    """Add the order in which Poetry searches these sources to the listing, and return their URLs by name.

    Poetry takes the best release of its primary sources, and asks a supplemental one only if none fits.
    """
    urls = {source["name"].lower(): source_address(source) for source in sources}
    by_priority: dict[str, list[str]] = {"primary": [], "supplemental": [], "explicit": []}
    for source in sources:
        by_priority[_priority(source)].append(urls[source["name"].lower()])
    primary = by_priority["primary"]
    supplemental = by_priority["supplemental"]
    if not primary and "pypi" not in urls:
        primary = [PUBLIC_INDEX]
    if sources:
        strategy = "unsafe-first-match" if supplemental else BEST_OF_ALL
        listing.search_only([*primary, *supplemental], strategy)
    return {"pypi": PUBLIC_INDEX} | urls


def _priority(source: Toml) -> str:
    """Return a source's priority in today's words, also where it is written for an older Poetry."""
    if "priority" not in source:
        return "supplemental" if source.get("secondary") else "primary"
    priority: str = source["priority"]
    return {"default": "primary", "secondary": "supplemental"}.get(priority, priority)


def source_address(source: Toml) -> str:
    """Return a source's URL, with the credentials that Poetry's variables give its name."""
    if "url" not in source:
        return PUBLIC_INDEX
    return with_credentials(source["url"], f"POETRY_HTTP_BASIC_{variable_part(source['name'])}")


def _entry(name: str, table: Toml, sources: Mapping[str, str], path: Path, line: int) -> Entry:
    from poetry.core.factory import Factory

    conditions = {key: table[key] for key in ("python", "platform", "markers") if key in table}
    marker = str(Factory.create_dependency(name, {"version": "*", **conditions}).marker)
    url = source_url(table)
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

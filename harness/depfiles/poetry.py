"""Poetry's tables in pyproject.toml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.listing import PUBLIC_INDEX, Entry, Listing, table_at
from harness.project.document import Document
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import BEST_OF_ALL, Toml, variable_part
from harness.system.secrecy import with_credentials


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


def with_included(poetry: Toml, groups: Sequence[str]) -> list[str]:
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


def _add_sources(sources: Sequence[Toml], listing: Listing) -> dict[str, str]:
    """Poetry takes the best release of its primary sources, and asks a supplemental one only if none fits."""
    urls = {source["name"].lower(): source_address(source) for source in sources}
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


def source_address(source: Toml) -> str:
    if "url" not in source:
        return PUBLIC_INDEX
    return with_credentials(source["url"], f"POETRY_HTTP_BASIC_{variable_part(source['name'])}")


def _entry(name: str, table: Toml, sources: Mapping[str, str], path: Path, line: int) -> Entry:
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

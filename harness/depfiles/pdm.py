"""PDM's tables in pyproject.toml."""

import os
from collections.abc import Sequence
from urllib.parse import quote

from harness.depfiles.listing import PUBLIC_INDEX, Listing, table_at
from harness.resolve.settings import BEST_OF_ALL, Toml
from harness.system.secrecy import expand_variables


def add_pdm(pdm: Toml, listing: Listing) -> None:
    """Add the sources and the overrides of a [tool.pdm] table to the listing."""
    _add_sources(pdm.get("source", []), table_at(pdm, "resolution"), listing)
    if overrides := table_at(pdm, "resolution", "overrides"):
        listing.uv_settings["override-dependencies"] = [
            _as_requirement(name, value) for name, value in overrides.items()
        ]


def _add_sources(sources: Sequence[Toml], resolution: Toml, listing: Listing) -> None:
    search_order = []
    # The public index comes first, unless a source has its name.
    if all(source.get("name") != "pypi" for source in sources):
        search_order.append(PUBLIC_INDEX)
    indexes = []
    for source in sources:
        if source.get("type") == "find_links":
            listing.find_links.append(source_address(source))
        else:
            indexes.append(source)
    for index in indexes:
        if "*" not in index.get("exclude_packages", []):
            search_order.append(source_address(index))
        for pattern in index.get("include_packages", []):
            listing.index_patterns.append((pattern, source_address(index)))
    strategy = "unsafe-first-match" if resolution.get("respect-source-order") else BEST_OF_ALL
    if indexes:
        listing.search_only(search_order, strategy)


def _as_requirement(name: str, override: str) -> str:
    """Return the requirement for an override, which is a bare version, a specifier or a URL."""
    if override[:1].isdigit():
        override = f"=={override}"
    if "://" in override:
        return f"{name} @ {override}"
    return name + override


def source_address(source: Toml) -> str:
    """Return a source's URL, with its login written into it and its variables filled in."""
    url = source["url"]
    login = ":".join(quote(source[key], safe="${}") for key in ("username", "password") if key in source)
    if login:
        url = url.replace("://", f"://{login}@", 1)
    return expand_variables(url, os.environ)

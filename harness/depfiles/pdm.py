"""PDM's tables in pyproject.toml."""

import os
from urllib.parse import quote

from harness.depfiles.listing import PUBLIC_INDEX, Listing, table_at
from harness.resolve.settings import BEST_OF_ALL, Toml
from harness.system.secrecy import expanded


def add_pdm(pdm: Toml, listing: Listing) -> None:
    """The public index comes first, unless a source has its name."""
    sources = pdm.get("source", [])
    listing.find_links += [source_address(one) for one in sources if one.get("type") == "find_links"]
    indexes = [one for one in sources if one.get("type") != "find_links"]
    public = [PUBLIC_INDEX] * all(one.get("name") != "pypi" for one in sources)
    in_order = table_at(pdm, "resolution").get("respect-source-order")
    general = [source_address(one) for one in indexes if "*" not in one.get("exclude_packages", [])]
    if indexes:
        listing.search([*public, *general], "unsafe-first-match" if in_order else BEST_OF_ALL)
    listing.patterns += [
        (pattern, source_address(one)) for one in indexes for pattern in one.get("include_packages", [])
    ]
    if overrides := table_at(pdm, "resolution", "overrides"):
        exact = {name: "==" * one[:1].isdigit() + one for name, one in overrides.items()}
        listing.uv["override-dependencies"] = [
            f"{name} @ {one}" if "://" in one else name + one for name, one in exact.items()
        ]


def source_address(source: Toml) -> str:
    user = ":".join(quote(source[key], safe="${}") for key in ("username", "password") if key in source)
    return expanded(source["url"].replace("://", f"://{user}@" if user else "://", 1), os.environ)

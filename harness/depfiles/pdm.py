"""PDM's tables in pyproject.toml, and pdm.lock."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from harness.depfiles.listing import PUBLIC_INDEX, Entry, Listing, pythons_where, table_at
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import BEST_OF_ALL
from harness.system.secrecy import expanded

Table = Mapping[str, Any]


def add_pdm(pdm: Table, listing: Listing) -> None:
    """The public index comes first, unless a source has its name."""
    sources = pdm.get("source", [])
    listing.find_links += [_address(one) for one in sources if one.get("type") == "find_links"]
    indexes = [one for one in sources if one.get("type") != "find_links"]
    public = [PUBLIC_INDEX] * all(one.get("name") != "pypi" for one in sources)
    in_order = table_at(pdm, "resolution").get("respect-source-order")
    general = [_address(one) for one in indexes if "*" not in one.get("exclude_packages", [])]
    if indexes:
        listing.search([*public, *general], "unsafe-first-match" if in_order else BEST_OF_ALL)
    listing.patterns += [
        (pattern, _address(one)) for one in indexes for pattern in one.get("include_packages", [])
    ]
    if overrides := table_at(pdm, "resolution", "overrides"):
        exact = {name: "==" * one[:1].isdigit() + one for name, one in overrides.items()}
        listing.uv["override-dependencies"] = [
            f"{name} @ {one}" if "://" in one else name + one for name, one in exact.items()
        ]


def read_pdm_lock(data: Table, path: Path, project: Listing, groups: Sequence[str] | None) -> Listing:
    """`project` is the pyproject.toml beside it, read with the `groups` that are installed. None are all."""
    project.kind = "pdm.lock"
    # The lock knows the commit of a branch.
    project.entries = [entry for entry in project.entries if not entry.url]
    for package in data.get("package", []):
        if groups is not None and "groups" in package and {"default", *groups}.isdisjoint(package["groups"]):
            continue
        url = git_url({**package, "rev": package.get("revision")}) or in_subdirectory(
            package.get("path") or package.get("url"), package.get("subdirectory")
        )
        entry = Entry(
            name=canonicalize_name(package["name"]),
            specifier="" if url else f"=={package['version']}",
            pythons=pythons_where(package.get("marker", "")),
            role="locked",
            url=url and url.replace("file:///${PROJECT_ROOT}/", ""),
            path=path,
            hashes=tuple(one["hash"] for one in package.get("files", [])) if project.indexes else (),
        )
        # An older lock does not say who needs a package, so it holds for those that the project does.
        project.entries.append(
            entry if "groups" in package or url or groups is None else replace(entry, role="constraint")
        )
    return project


def _address(source: Table) -> str:
    user = ":".join(quote(source[key], safe="${}") for key in ("username", "password") if key in source)
    return expanded(source["url"].replace("://", f"://{user}@" if user else "://", 1), os.environ)

"""The settings in pixi's manifest that bear on what a side holds, beside its requirements."""

from collections.abc import Sequence

from harness.depfiles.listing import PUBLIC_INDEX, Listing, table_at
from harness.depfiles.origin import absolute
from harness.depfiles.setting import Reach, Setting, UnappliedSetting
from harness.project.document import Document
from harness.resolve.settings import FIRST_INDEX, Toml

# The first two would also reach conda's packages, which the gate takes from the index.
_UNAPPLIED_OPTIONS = {
    "no-binary": Reach.ALL,
    "no-build": Reach.OPEN_AND_BUILT,
    "no-build-isolation": Reach.BUILT,
    "dependency-overrides": Reach.OPEN,
}


def add_pixi_settings(listing: Listing, manifest: Document, pixi: Toml, features: Sequence[Toml]) -> None:
    """Apply what pixi would for an environment with these features, or note it as unapplied."""
    workspace = pixi.get("workspace") or pixi.get("project", {})
    options: dict[str, object] = {}
    for table in (workspace, *features):
        options |= table.get("pypi-options", {})
        for key in ("constraints", "solve-strategy"):
            if table.get(key) and table[key] != "highest":
                listing.unapplied.append(
                    UnappliedSetting(Setting(key, table[key], manifest.path), Reach.OPEN)
                )
    for key, reach in _UNAPPLIED_OPTIONS.items():
        if options.get(key):
            listing.unapplied.append(UnappliedSetting(Setting(key, options[key], manifest.path), reach))
    _apply_pypi_options(listing, options, manifest)
    if cutoff := workspace.get("exclude-newer"):
        listing.uv_settings["exclude-newer"] = cutoff
    if package_cutoffs := table_at(pixi, "exclude-newer") | table_at(pixi, "pypi-exclude-newer"):
        listing.uv_settings["exclude-newer-package"] = package_cutoffs


def _apply_pypi_options(listing: Listing, options: Toml, manifest: Document) -> None:
    if options.keys() & {"index-url", "extra-index-urls"}:
        search_order = [*options.get("extra-index-urls", []), options.get("index-url", PUBLIC_INDEX)]
        listing.search_only(search_order, options.get("index-strategy", FIRST_INDEX))
    for link in options.get("find-links", []):
        url = link.get("url") or absolute(link["path"], manifest.path.parent).as_uri()
        listing.find_links.append(url)
    if "prerelease-mode" in options:
        listing.uv_settings["prerelease"] = options["prerelease-mode"]

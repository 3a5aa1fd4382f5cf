"""pdm.lock, and the commands with which PDM makes an upgrade."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Choice, Entry, Listing, table_at
from harness.depfiles.pyproject import groups_of, read_pyproject, standard_requirements
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import Toml
from harness.resolve.uv import name_in


def _read_lock(data: Toml, path: Path, project: Listing, groups: Sequence[str] | None) -> Listing:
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
            hashes=_hashes(data, package),
        )
        # An older lock does not say who needs a package, so it holds for those that the project does.
        project.entries.append(
            entry if "groups" in package or url or groups is None else replace(entry, role="constraint")
        )
    return project


def _hashes(data: Toml, package: Toml) -> tuple[str, ...]:
    """Return the hashes of a package's files. An older lock has them in one table at its end."""
    older = table_at(data, "metadata", "files").get(f"{package['name']} {package.get('version')}", [])
    return tuple(file["hash"] for file in package.get("files", older) if file.get("hash"))


def pdm_commands(upgrade: Upgrade) -> list[str]:
    data = upgrade.pyproject(upgrade.file.parent)
    lists = [
        (["--dev", "--group", name], one)
        for name, one in table_at(data, "tool", "pdm", "dev-dependencies").items()
        if upgrade.listing.installs("group", name)
    ]
    texts = [(text, table) for table, one in lists for text in one if not text.startswith("-e")]
    for text, table in standard_requirements(data, upgrade.listing):
        texts.append((text, [*["--dev"] * (table[:1] == ["--group"]), "--group", table[-1]] if table else []))
    return upgrade.added_with(
        ["pdm", "add", *["--no-sync"] * upgrade.locks_only], {name_in(text): table for text, table in texts}
    )


def _read(file: DependencyFile) -> Listing:
    """`pdm sync` installs every group that the lock has, and so its extras too."""
    locked, project, choice = file.data["metadata"].get("groups"), file.project_beside(), file.choice
    if project is None:
        return _read_lock(file.data, file.path, Listing("pdm.lock"), None)
    optional = table_at(project.data, "project", "optional-dependencies")
    groups = [one for one in groups_of(project, choice, True, "pdm") if locked is None or one in locked]
    extras = (*choice.extras, *(one for one in locked or () if one in optional))
    listing = read_pyproject(project, Choice(None, tuple(groups), extras), with_defaults=False)
    listing.projects.append(file.path.parent)
    return _read_lock(file.data, file.path, listing, [*groups, *extras])


FORMAT = Format(
    "pdm.lock",
    lambda file: "content_hash" in file.data.get("metadata", {}),
    _read,
    pdm_commands,
    ("pdm.lock",),
    relock="pdm lock --update-reuse",
    complete=True,
    for_uv=False,
)

"""pdm.lock, and the commands with which PDM makes an upgrade."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Entry, InstallChoice, Listing, table_at
from harness.depfiles.pyproject import groups_of, read_pyproject, standard_requirements
from harness.resolve.package_files import source_url
from harness.resolve.settings import Toml
from harness.resolve.uv_files import requirement_name


def _add_locked_packages(listing: Listing, lock: Toml, path: Path, groups: Sequence[str] | None) -> None:
    """Add the packages that the lock has for these groups, or for all groups if that is None."""
    listing.kind = "pdm.lock"
    # The lock knows the commit of a branch.
    listing.entries = [entry for entry in listing.entries if not entry.url]
    for package in lock.get("package", []):
        if groups is not None and "groups" in package and {"default", *groups}.isdisjoint(package["groups"]):
            continue
        entry = _locked_entry(lock, package, path)
        # An older lock does not say who needs a package, so it holds for those that the project does.
        if groups is not None and "groups" not in package and entry.url is None:
            entry = replace(entry, role="constraint")
        listing.entries.append(entry)


def _locked_entry(lock: Toml, package: Toml, path: Path) -> Entry:
    url = source_url({**package, "rev": package.get("revision")})
    entry = Entry(
        name=canonicalize_name(package["name"]),
        pythons=pythons_where(package.get("marker", "")),
        role="locked",
        path=path,
        hashes=_hashes(lock, package),
    )
    if url:
        return replace(entry, url=url.replace("file:///${PROJECT_ROOT}/", ""))
    return replace(entry, specifier=f"=={package['version']}")


def _hashes(lock: Toml, package: Toml) -> tuple[str, ...]:
    """Return the hashes of a package's files. An older lock has them in one table at its end."""
    files_at_the_end = table_at(lock, "metadata", "files").get(
        f"{package['name']} {package.get('version')}", []
    )
    return tuple(file["hash"] for file in package.get("files", files_at_the_end) if file.get("hash"))


def pdm_commands(upgrade: Upgrade) -> list[str]:
    """Return the `pdm add` commands that make the upgrade, with each requirement in its own table."""
    pyproject = upgrade.pyproject(upgrade.file.parent)
    options_by_package = {}
    for group, requirements in table_at(pyproject, "tool", "pdm", "dev-dependencies").items():
        if not upgrade.listing.installs("group", group):
            continue
        for requirement in requirements:
            if not requirement.startswith("-e"):
                options_by_package[requirement_name(requirement)] = ["--dev", "--group", group]
    for requirement, uv_options in standard_requirements(pyproject, upgrade.listing):
        options_by_package[requirement_name(requirement)] = _as_pdm_options(uv_options)
    command = ["pdm", "add"]
    if upgrade.locks_only:
        command.append("--no-sync")
    return upgrade.add_commands(command, options_by_package)


def _as_pdm_options(uv_options: Sequence[str]) -> list[str]:
    """Translate the options that name a table to `uv add`. To PDM, an extra is a group without `--dev`."""
    if not uv_options:
        return []
    if uv_options[0] == "--group":
        return ["--dev", "--group", uv_options[-1]]
    return ["--group", uv_options[-1]]


def _recognises(file: DependencyFile) -> bool:
    return "content_hash" in file.data.get("metadata", {})


def _read(file: DependencyFile) -> Listing:
    """Read what `pdm sync` installs: every group that the lock has, and so its extras too."""
    locked_groups = file.data["metadata"].get("groups")
    project = file.project_beside()
    if project is None:
        listing = Listing("pdm.lock")
        _add_locked_packages(listing, file.data, file.path, groups=None)
        return listing
    groups = groups_of(project, file.choice, "pdm", with_defaults=True)
    extras = list(file.choice.extras)
    if locked_groups is not None:
        offered_extras = table_at(project.data, "project", "optional-dependencies")
        groups = [group for group in groups if group in locked_groups]
        extras += [group for group in locked_groups if group in offered_extras]
    listing = read_pyproject(
        project, InstallChoice(groups=tuple(groups), extras=tuple(extras)), with_defaults=False
    )
    listing.projects.append(file.path.parent)
    _add_locked_packages(listing, file.data, file.path, [*groups, *extras])
    return listing


FORMAT = Format(
    "pdm.lock",
    recognises=_recognises,
    read=_read,
    commands=pdm_commands,
    usual_files=("pdm.lock",),
    relock="pdm lock --update-reuse",
    is_complete=True,
    for_uv=False,
)

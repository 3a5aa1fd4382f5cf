"""poetry.lock, and the commands with which Poetry makes an upgrade."""

from pathlib import Path

from packaging.utils import canonicalize_name

from harness.core.markers import EVERY_PYTHON, Pythons
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import (
    Entry,
    InstallChoice,
    Listing,
    as_list,
    lenient_requirement,
    own_spellings,
    table_at,
)
from harness.depfiles.poetry import poetry_specifier
from harness.depfiles.poetry_graph import PoetryDependency, PoetryGraph, index_of, pythons_of
from harness.depfiles.pyproject import read_pyproject, standard_requirements
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import Toml


def _recognises(file: DependencyFile) -> bool:
    return "content-hash" in file.data.get("metadata", {})


def _read(file: DependencyFile) -> Listing:
    """Read the lock for what the pyproject.toml beside it asks for. Without that file, every group counts."""
    lock = file.data
    project = file.project_beside() if file.path.name == "poetry.lock" else None
    if project:
        listing = read_pyproject(project, file.choice)
        roots = [
            PoetryDependency(entry.name, entry.specifier, entry.extras, entry.pythons)
            for entry in listing.entries
            if entry.role == "direct"
        ]
    else:
        listing = Listing("poetry.lock")
        listing.notes.append("There is no pyproject.toml beside it, so all of its groups are taken.")
        roots = _roots_without_a_project(lock, file.choice, file.path)
    listing.kind = "poetry.lock"
    listing.python = poetry_specifier(lock["metadata"].get("python-versions", "*"))
    listing.projects.append(file.path.parent)

    packages = lock.get("package", [])
    graph = PoetryGraph(packages, file.choice, listing.entries)
    pythons_by_position: dict[int, set[str]] = {}
    for minor in sorted(EVERY_PYTHON):
        for position in graph.installed(roots, minor):
            pythons_by_position.setdefault(position, set()).add(minor)
    # The lock knows the commit of a branch.
    listing.entries = [entry for entry in listing.entries if not entry.url]
    for position, pythons in sorted(pythons_by_position.items()):
        listing.entries.append(_locked_entry(lock, packages[position], frozenset(pythons), file.path))
    return listing


def _roots_without_a_project(lock: Toml, choice: InstallChoice, path: Path) -> list[PoetryDependency]:
    """Return the packages that count as asked for.

    A newer lock has each package's groups and markers. In an older one, a root is what nothing else requires.
    """
    packages = lock.get("package", [])
    offered_extras = lock.get("extras", {})
    packages_of_extras: set[str] = set()
    for extra in own_spellings("extra", choice.extras, offered_extras, path):
        packages_of_extras.update(map(canonicalize_name, offered_extras[extra]))
    required: set[str] = set()
    for package in packages:
        required.update(map(canonicalize_name, package.get("dependencies", {})))
    roots = []
    for package in packages:
        name = canonicalize_name(package["name"])
        is_a_root = "groups" in package or name not in required
        is_chosen = "markers" in package or not package.get("optional") or name in packages_of_extras
        if is_a_root and is_chosen:
            roots.append(PoetryDependency(name, f"=={package['version']}", (), pythons_of(package, choice)))
    return roots


def _locked_entry(lock: Toml, package: Toml, pythons: Pythons, path: Path) -> Entry:
    url = _url(package)
    return Entry(
        name=canonicalize_name(package["name"]),
        specifier="" if url else f"=={package['version']}",
        pythons=pythons,
        role="locked",
        url=url,
        path=path,
        index=index_of(package),
        hashes=_hashes(lock, package),
    )


def _url(package: Toml) -> str | None:
    """Return the URL or the path that a package comes from, or None if it comes from an index."""
    source = package.get("source", {})
    if source.get("type") == "legacy":
        return None
    if source.get("type") == "git":
        revision = source.get("resolved_reference") or source["reference"]
        return git_url({**source, "git": source["url"], "rev": revision})
    return in_subdirectory(source.get("url"), source.get("subdirectory"))


def _hashes(lock: Toml, package: Toml) -> tuple[str, ...]:
    """Return the hashes of a package's files. An older lock has them in one table at its end."""
    files_at_the_end = table_at(lock, "metadata", "files").get(package["name"], [])
    return tuple(file["hash"] for file in package.get("files", files_at_the_end) if file.get("hash"))


def poetry_commands(upgrade: Upgrade) -> list[str]:
    """Return the `poetry add` commands that make the upgrade, with each requirement in its own table."""
    pyproject = upgrade.pyproject(upgrade.file.parent)
    poetry = table_at(pyproject, "tool", "poetry")
    options_by_package = {}
    for requirement, table_options in standard_requirements(pyproject, upgrade.listing):
        options_by_package[canonicalize_name(lenient_requirement(requirement).name)] = table_options
    groups = _installed_groups(poetry, upgrade.listing)
    for group, dependencies in groups.items():
        for name in map(canonicalize_name, dependencies):
            options_by_package[name] = ["--group", group]
    # Without `--source`, Poetry forgets the package's source and looks for it in the public index.
    for dependencies in (poetry.get("dependencies", {}), *groups.values()):
        for written_name, source in _source_names(dependencies).items():
            package = canonicalize_name(written_name)
            options_by_package[package] = [*options_by_package.get(package, ()), "--source", source]
    command = ["poetry", "add"]
    if upgrade.locks_only:
        command.append("--lock")
    return upgrade.add_commands(command, options_by_package)


def _installed_groups(poetry: Toml, listing: Listing) -> dict[str, Toml]:
    """Return the table of dependencies of each of Poetry's groups that the side installs."""
    groups = {"dev": poetry.get("dev-dependencies", {})}
    for name, group in poetry.get("group", {}).items():
        groups[name] = group.get("dependencies", {})
    return {name: dependencies for name, dependencies in groups.items() if listing.installs("group", name)}


def _source_names(dependencies: Toml) -> dict[str, str]:
    """Return the first source that is named for each package that has one."""
    sources: dict[str, str] = {}
    for name, value in dependencies.items():
        for alternative in as_list(value):
            if isinstance(alternative, dict) and "source" in alternative:
                sources.setdefault(name, alternative["source"])
    return sources


FORMAT = Format(
    "poetry.lock",
    recognises=_recognises,
    read=_read,
    commands=poetry_commands,
    usual_files=("poetry.lock",),
    relock="poetry lock",
    is_complete=True,
    for_uv=False,
)

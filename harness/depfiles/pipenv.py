"""Pipfile.lock, and the commands with which Pipenv makes an upgrade."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError
from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade, command_in
from harness.depfiles.listing import Entry, Limit, Listing, as_table, minor_of, own_spellings, parts_of
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import Toml
from harness.system.secrecy import expand_variables


def _recognises(file: DependencyFile) -> bool:
    return file.path.name == "Pipfile" or (file.text.lstrip().startswith("{") and not file.is_yaml)


def _read(file: DependencyFile) -> Listing:
    """Read the section `default`, as `pipenv sync` does. `--group dev` adds the section `develop`."""
    path = file.path
    if path.name == "Pipfile":
        raise UsageError("has no versions that were installed. Give the Pipfile.lock beside it.", path)
    lock = json.loads(file.text)
    meta = lock["_meta"]
    offered_groups = [_group_of(section) for section in lock if section != "_meta"]
    groups = own_spellings("group", list(map(_group_of, file.choice.groups)), offered_groups, path)
    listing = Listing("pipenv", python=_python_specifier(meta.get("requires", {})))
    listing.installed_parts = parts_of("group", groups)
    indexes = _add_sources(meta.get("sources", []), listing)
    for section in ["default", *map(_section_of, groups)]:
        for name, package in lock[section].items():
            listing.entries.append(_locked_entry(name, package, indexes, path))
    if "dev" not in groups:
        listing.unused_part_limits = _dev_bounds(file)
    return listing


def _group_of(section: str) -> str:
    return "dev" if section == "develop" else section


def _section_of(group: str) -> str:
    return "develop" if group == "dev" else group


def _python_specifier(requires: Toml) -> str:
    version = requires.get("python_version") or requires.get("python_full_version", "")
    if "." not in version:
        return ""
    return f"=={minor_of(version)}"


def _add_sources(sources: Sequence[Toml], listing: Listing) -> dict[str | None, str]:
    """Add the lock's indexes to the listing, and return their URLs by name."""
    urls_by_name = {source.get("name"): _with_variables(source["url"]) for source in sources}
    urls = list(urls_by_name.values())
    # A package without an index of its own comes from the first.
    listing.search_only(urls[:1])
    listing.other_indexes = urls[1:]
    for source in sources:
        if not source.get("verify_ssl", True):
            login_and_host = _with_variables(source["url"]).split("/")[2]
            listing.insecure_hosts.append(login_and_host.rpartition("@")[2])
    return urls_by_name


def _locked_entry(name: str, package: Toml, indexes: Mapping[str | None, str], path: Path) -> Entry:
    entry = Entry(
        name=canonicalize_name(name),
        extras=tuple(map(canonicalize_name, package.get("extras", ()))),
        pythons=pythons_where(package.get("markers", "")),
        role="locked",
        path=path,
    )
    if "index" in package:
        entry = replace(entry, index=indexes.get(package["index"]))
    archive = package.get("file") or package.get("path")
    if url := git_url(package) or in_subdirectory(archive, package.get("subdirectory")):
        # Pipenv locks the hash of a file that is given by its path, and does not check it.
        return replace(entry, url=_with_variables(url))
    version = package.get("version", "")
    specifier = "" if version == "*" else str(SpecifierSet(version))
    return replace(entry, specifier=specifier, hashes=tuple(package.get("hashes", ())))


def _dev_bounds(file: DependencyFile) -> list[Limit]:
    """Return the bounds of the Pipfile's dev-packages, which Pipenv locks together with the rest."""
    pipfile = file.path.with_name("Pipfile")
    if not file.projects.origin.has_file(pipfile):
        return []
    limits = []
    for name, value in file.projects.document(pipfile).data.get("dev-packages", {}).items():
        specifier = as_table(value).get("version", "*")
        # A value may also be `*` or an address.
        if specifier.startswith(tuple("=<>!~")):
            entry = Entry(canonicalize_name(name), str(SpecifierSet(specifier.partition(";")[0])))
            limits.append(Limit(entry, "the group dev, which is not installed,"))
    return limits


def _with_variables(url: str) -> str:
    """Return the URL with its variables filled in. Pipenv takes `$NAME` as well as `${NAME}`."""
    return expand_variables(re.sub(r"\$(\w+)", r"${\1}", url), os.environ)


def _commands(upgrade: Upgrade) -> list[str]:
    lock = json.loads(upgrade.origin.text(upgrade.file))
    options_by_package = {}
    if upgrade.listing.installs("group", "dev"):
        for name, package in lock.get("develop", {}).items():
            options_by_package[canonicalize_name(name)] = ["--dev", *_index_option(package)]
    for name, package in lock.get("default", {}).items():
        options_by_package[canonicalize_name(name)] = _index_option(package)
    if upgrade.locks_only:
        return upgrade.add_commands(["pipenv", "upgrade", *upgrade.python_option()], options_by_package)
    install = ["pipenv", "install", *upgrade.python_option()]
    if commands := upgrade.add_commands(install, options_by_package):
        return commands
    return [command_in(upgrade.file.parent, install, upgrade.here)]


def _index_option(package: Toml) -> list[str]:
    if "index" in package:
        return ["--index", package["index"]]
    return []


FORMAT = Format(
    "pipenv",
    recognises=_recognises,
    read=_read,
    commands=_commands,
    usual_files=("Pipfile.lock",),
    is_complete=True,
    for_uv=False,
    is_seeded=True,
)

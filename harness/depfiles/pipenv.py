"""Pipfile.lock."""

import json
import os
import re

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError
from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade, command_in
from harness.depfiles.listing import Entry, Limit, Listing, chosen, parts_of
from harness.resolve.package_files import git_url, in_subdirectory
from harness.system.secrecy import expanded


def _recognises(file: DependencyFile) -> bool:
    return file.path.name == "Pipfile" or (file.text.lstrip().startswith("{") and not file.is_yaml)


def _read(file: DependencyFile) -> Listing:
    """`pipenv sync` takes the section `default`; `--group dev` adds `develop`."""
    path, choice = file.path, file.choice
    if path.name == "Pipfile":
        raise UsageError("has no versions that were installed. Give the Pipfile.lock beside it.", path)
    data = json.loads(file.text)
    meta = data["_meta"]
    sections = ["dev" if name == "develop" else name for name in data if name != "_meta"]
    wanted = chosen("group", ["dev" if name == "develop" else name for name in choice.groups], sections, path)
    requires = meta.get("requires", {})
    python = requires.get("python_version") or requires.get("python_full_version", "")
    listing = Listing("pipenv", python=f"=={'.'.join(python.split('.')[:2])}" if "." in python else "")
    listing.installed_parts = parts_of("group", wanted)
    sources = {one.get("name"): _filled_in(one["url"]) for one in meta.get("sources", [])}
    # A package without an index of its own comes from the first.
    listing.search(list(sources.values())[:1])
    listing.other_indexes = list(sources.values())[1:]
    listing.insecure_hosts += [
        _filled_in(one["url"]).split("/")[2].rpartition("@")[2]
        for one in meta.get("sources", [])
        if not one.get("verify_ssl", True)
    ]
    for section in ["default", *("develop" if name == "dev" else name for name in wanted)]:
        for name, one in data[section].items():
            url = git_url(one) or in_subdirectory(one.get("file") or one.get("path"), one.get("subdirectory"))
            listing.entries.append(
                Entry(
                    name=canonicalize_name(name),
                    specifier=""
                    if url or one.get("version") == "*"
                    else str(SpecifierSet(one.get("version", ""))),
                    extras=tuple(map(canonicalize_name, one.get("extras", ()))),
                    pythons=pythons_where(one.get("markers", "")),
                    role="locked",
                    url=url and _filled_in(url),
                    path=path,
                    index=sources.get(one["index"]) if "index" in one else None,
                    # Pipenv locks the hash of a file that is given by its path, and does not check it.
                    hashes=() if url else tuple(one.get("hashes", ())),
                )
            )
    if "dev" not in wanted:
        listing.locked_with = _dev_bounds(file)
    return listing


def _dev_bounds(file: DependencyFile) -> list[Limit]:
    """Return the bounds of the Pipfile's dev-packages, which Pipenv locks together with the rest."""
    pipfile = file.path.with_name("Pipfile")
    if not file.projects.origin.has(pipfile):
        return []
    limits = []
    for name, value in file.projects.document(pipfile).data.get("dev-packages", {}).items():
        specifier = value if isinstance(value, str) else value.get("version", "*")
        # A value may also be `*` or an address.
        if specifier.startswith(tuple("=<>!~")):
            entry = Entry(canonicalize_name(name), str(SpecifierSet(specifier.partition(";")[0])))
            limits.append(Limit(entry, "the group dev, which is not installed,"))
    return limits


def _filled_in(url: str) -> str:
    """Pipenv also takes `$NAME`."""
    return expanded(re.sub(r"\$(\w+)", r"${\1}", url), os.environ)


def _commands(upgrade: Upgrade) -> list[str]:
    lock = json.loads(upgrade.origin.text(upgrade.file))
    tables = {
        canonicalize_name(name): [
            *["--dev"] * (section == "develop"),
            *(["--index", one["index"]] if "index" in one else []),
        ]
        for section in ("develop", "default")
        for name, one in lock.get(section, {}).items()
        if section == "default" or upgrade.listing.installs("group", "dev")
    }
    command = ["pipenv", "upgrade" if upgrade.locks_only else "install", *upgrade.python_option()]
    plain = [] if upgrade.locks_only else [command_in(upgrade.file.parent, command)]
    return upgrade.added_with(command, tables) or plain


FORMAT = Format(
    "pipenv", _recognises, _read, _commands, ("Pipfile.lock",), complete=True, for_uv=False, seeded=True
)

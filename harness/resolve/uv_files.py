"""The files in which uv is given requirements, and the index that each has to come from."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from packaging.utils import canonicalize_name

from harness.resolve.settings import IndexSettings, local_path
from harness.system.secrecy import without_user


def requirement_name(requirement: str) -> str:
    """Return the canonical name of the package that a requirement starts with."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])


def split_by_source(requirements: Iterable[str], settings: IndexSettings) -> tuple[list[str], dict[str, Any]]:
    """Return the requirements without a source, and the content of a pyproject.toml with the others.

    Only in a project does uv tie a package to an index. Without such a package, the content is empty.
    """
    plain = []
    sourced = []
    sources = {}
    for requirement in requirements:
        source = settings.source_of(requirement_name(requirement))
        if source and " @ " not in requirement:
            sourced.append(requirement)
            sources[requirement_name(requirement)] = source
        else:
            plain.append(requirement)
    if not sourced:
        return plain, {}
    index_names = {url: f"source-{number}" for number, url in enumerate(dict.fromkeys(sources.values()))}
    uv_table = {
        "index": [_explicit_index(name, url, settings) for url, name in index_names.items()],
        "sources": {package: {"index": index_names[url]} for package, url in sources.items()},
    }
    project = {"name": "repro-side", "version": "0", "dependencies": sourced}
    return plain, {"project": project, "tool": {"uv": uv_table}}


def _explicit_index(name: str, url: str, settings: IndexSettings) -> dict[str, Any]:
    """Return the table of an index that serves only its own packages, with the team's settings for it."""
    teams_indexes = json.loads(settings.project or "{}").get("index", [])
    table = {without_user(index["url"]): index for index in teams_indexes}.get(without_user(url), {})
    if not table and is_flat(url, settings.here):
        table = {"format": "flat"}
    return {**table, "name": name, "url": url, "explicit": True, "default": False}


def is_flat(index: str, folder: Path) -> bool:
    """Return whether an index is one list of files, and has no page for each package.

    A relative path starts in `folder`.
    """
    path = local_path(index, folder)
    return index.endswith(".html") or bool(path and not any(path.glob("*/index.html")))


def write_settings(new_folder: Path, uv_table: Mapping[str, Any]) -> None:
    new_folder.mkdir()
    write_pyproject(new_folder, {"tool": {"uv": uv_table}})


def write_inputs(folder: Path, wanted: Sequence[str], settings: IndexSettings) -> list[str]:
    """Write the requirements into the files that `uv pip compile` is to read, and return their paths."""
    plain, project_of_sourced = split_by_source(wanted, settings)
    paths = []
    if plain:
        plain_file = folder / "asked.in"
        plain_file.write_text("\n".join(plain), encoding="utf-8")
        paths.append(str(plain_file))
    if project_of_sourced:
        paths.append(str(write_pyproject(folder, project_of_sourced)))
    return paths


def write_option_files(folder: Path, lines_by_option: Mapping[str, Sequence[str]]) -> list[str]:
    """Write a file for each option that has any lines, and return the arguments that name those files."""
    arguments = []
    for option, lines in lines_by_option.items():
        if text := "\n".join(lines):
            file = folder / f"{option.strip('-')}.in"
            file.write_text(text, encoding="utf-8")
            # uv reads such an option's value as a list that spaces divide.
            arguments += [option, file.as_uri()]
    return arguments


def write_pyproject(folder: Path, data: Mapping[str, Any]) -> Path:
    (folder / "pyproject.toml").write_text(tomli_w.dumps(data), encoding="utf-8")
    return folder / "pyproject.toml"

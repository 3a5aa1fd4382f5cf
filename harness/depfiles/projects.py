"""The team's own projects around a dependency file: their pyproject.toml, workspaces and requirements."""

import contextlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.core.errors import UsageError
from harness.depfiles.listing import (
    Entry,
    InstallChoice,
    Listing,
    bounds_of_unused,
    entry_of,
    lenient_requirement,
    own_spellings,
    parts_of,
    table_at,
)
from harness.depfiles.origin import Origin
from harness.depfiles.project_builds import BuildPolicy, ProjectMetadata, built_metadata
from harness.depfiles.pyproject import read_pyproject, states_dependencies
from harness.depfiles.unbuilt_projects import stated_metadata
from harness.project.document import Document
from harness.project.toml_document import parse_toml
from harness.resolve.pip_options import project_environment
from harness.resolve.settings import (
    machine_settings_with,
    project_settings,
    project_settings_file,
    without_versions,
)
from harness.resolve.uv import Uv
from harness.system.source_files import repository_of

PYPROJECT = "pyproject.toml"
SETUP_FILES = ("setup.py", "setup.cfg")


class Projects:
    """The team's projects around the dependency file at `path`, and the settings that hold there."""

    def __init__(self, origin: Origin, path: Path, here: Path, builds: BuildPolicy) -> None:
        self.origin = origin
        # The folder in which the command was typed.
        self.here = here
        self._builds = builds
        # The folder in which the file is installed. A file from elsewhere is installed in `here`.
        is_at_home = path.is_relative_to(repository_of(here)) or origin.has_file(path.with_name(PYPROJECT))
        self.home = path.parent if is_at_home else here
        root = self.workspace_root(self.home) or self.home
        self.uv_settings = uv_settings_in(origin, root)
        self.uv_settings_file = project_settings_file(root, partial(_text_of, origin))
        self.environment = project_environment(self.home)
        self.uv = Uv(here, machine_settings_with(without_versions(self.uv_settings), here, self.environment))

    def document(self, path: Path) -> Document:
        return parse_toml(self.origin.text(path), path)

    def pyproject_in(self, folder: Path) -> Document | None:
        """Return the folder's pyproject.toml, if it has one."""
        if self.origin.has_file(folder / PYPROJECT):
            return self.document(folder / PYPROJECT)
        return None

    def uv_table(self, folder: Path) -> Any:
        """Return the folder's [tool.uv], or an empty table if it has no pyproject.toml that can be read."""
        with contextlib.suppress(UsageError):
            return table_at(self.document(folder / PYPROJECT).data, "tool", "uv")
        return {}

    def workspace_root(self, folder: Path) -> Path | None:
        """Return the root of the nearest uv workspace above the folder that has it as a member."""
        for parent in folder.parents:
            if "workspace" in self.uv_table(parent) and folder in self.members(parent).values():
                return parent
        return None

    def members(self, root: Path) -> dict[str, Path]:
        """Return the folder of each project in the workspace by its name, with the root's own project."""
        folders = [root]
        for pattern in self._pyproject_table(root, "tool", "uv", "workspace").get("members", []):
            folders += sorted(root.glob(pattern))
        members: dict[str, Path] = {}
        for folder in dict.fromkeys(folders):
            if name := self._pyproject_table(folder, "project").get("name"):
                members[canonicalize_name(name)] = folder
        return members

    def member_folder(self, entry: Entry) -> Path:
        """Return the folder of the workspace's member that this entry names."""
        assert entry.path
        for folder in entry.path.parents:
            if member := self.members(folder).get(entry.name):
                return member
        raise UsageError(f"no member of the workspace is named {entry.name}", entry.path, entry.line)

    def read_project(
        self, folder: Path, choice: InstallChoice, document: Document | None = None, *, with_defaults: bool
    ) -> Listing:
        """Return what the project in this folder requires, and build it if only a build can tell.

        `document` stands for its pyproject.toml. `with_defaults` adds its tool's default groups.
        """
        document = document or self.pyproject_in(folder)
        with surprises_as_usage_errors(document.path if document else folder):
            if document and not self._needs_its_backend(folder, document):
                listing = read_pyproject(document, choice, with_defaults=with_defaults)
            else:
                listing = _listing_of_metadata(self._metadata(folder, document), folder, choice)
        listing.projects.append(folder)
        return listing

    def _pyproject_table(self, folder: Path, *keys: str) -> Any:
        document = self.pyproject_in(folder)
        return table_at(document.data, *keys) if document else {}

    def _needs_its_backend(self, folder: Path, document: Document) -> bool:
        if states_dependencies(document.data):
            return False
        return "project" in document.data or any(self.origin.has_file(folder / name) for name in SETUP_FILES)

    def _metadata(self, folder: Path, document: Document | None) -> ProjectMetadata:
        if self._builds.are_allowed:
            return built_metadata(self.origin, folder, self.here, self.uv, self._builds)
        return stated_metadata(self.origin, folder, document.data if document else {})


def _listing_of_metadata(metadata: ProjectMetadata, folder: Path, choice: InstallChoice) -> Listing:
    """Return the listing of a project whose pyproject.toml does not state its requirements."""
    extras = own_spellings("extra", choice.extras, metadata.extras, folder)
    path = folder / "setup.py"
    listing = Listing("pyproject", python=metadata.python, active_names=set(extras))
    listing.installed_parts = parts_of("extra", extras)
    listing.unused_parts = parts_of("extra", metadata.extras) - listing.installed_parts
    always_required = set()
    not_installed = []
    for requirement in map(lenient_requirement, metadata.requirements):
        entry = entry_of(requirement, path, None, extras=extras)
        if entry.pythons:
            listing.entries.append(entry)
        else:
            not_installed.append(requirement)
        if entry_of(requirement, path, None).pythons:
            always_required.add(entry.name)
    # Two extras need not be installed together.
    only_in_extras = {entry.name for entry in listing.entries} - always_required
    for part in sorted(listing.unused_parts):
        entries = [entry_of(requirement, path, None, extras=[part.name]) for requirement in not_installed]
        entries = [entry for entry in entries if entry.pythons and entry.name not in only_in_extras]
        listing.unused_part_limits += bounds_of_unused(part.kind, part.name, entries)
    return listing


def uv_settings_in(origin: Origin, folder: Path) -> dict[str, Any]:
    """Return the settings that uv would find for a project in this folder."""
    return project_settings(folder, partial(_text_of, origin)) or {}


def _text_of(origin: Origin, file: Path) -> str | None:
    return origin.text(file) if origin.has_file(file) else None


@contextlib.contextmanager
def surprises_as_usage_errors(path: Path) -> Iterator[None]:
    """Blame this file for an error while it is read. Other tools own its format, so that is bad input."""
    try:
        yield
    except json.JSONDecodeError as failure:
        raise UsageError(f"not valid JSON: {failure.msg}", path, failure.lineno) from None
    except (KeyError, ValueError, TypeError, AttributeError, IndexError, RecursionError) as failure:
        cause = f"it lacks {failure}" if isinstance(failure, KeyError) else str(failure).split("\n")[0]
        raise UsageError(f"is not as its tool writes it: {cause}. Have that tool check it.", path) from None

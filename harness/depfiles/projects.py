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
    Choice,
    Entry,
    Listing,
    bounds_of_unused,
    chosen,
    entry_of,
    lenient_requirement,
    parts_of,
    table_at,
)
from harness.depfiles.origin import Origin
from harness.depfiles.project_builds import Builds, built_metadata
from harness.depfiles.pyproject import read_pyproject, states_dependencies
from harness.depfiles.unbuilt_projects import stated_metadata
from harness.project.document import Document
from harness.project.toml_document import parse_toml
from harness.resolve.pip_options import project_environment
from harness.resolve.settings import project_settings, project_settings_file, settings_with, without_versions
from harness.resolve.uv import Uv
from harness.system.source_files import repository_of

PYPROJECT = "pyproject.toml"


class Projects:
    """`home` is the folder in which the file at `path` is installed, and `uv_settings` are those there."""

    def __init__(self, origin: Origin, path: Path, builds: Builds) -> None:
        self.origin = origin
        self._builds = builds
        # A file from elsewhere is installed here, with this folder's settings.
        inside = path.is_relative_to(repository_of(Path.cwd())) or origin.has(path.with_name(PYPROJECT))
        self.home = path.parent if inside else Path.cwd()
        root = (self.workspace(self.home) or [self.home])[0]
        self.uv_settings = uv_settings_in(origin, root)
        self.uv_settings_file = project_settings_file(root, partial(_text_of, origin))
        self.environment = project_environment(self.home)
        self.uv = Uv(Path.cwd(), settings_with(without_versions(self.uv_settings), self.environment))

    def document(self, path: Path) -> Document:
        return parse_toml(self.origin.text(path), path)

    def uv_table(self, folder: Path) -> Any:
        with contextlib.suppress(UsageError):
            return table_at(self.document(folder / PYPROJECT).data, "tool", "uv")
        return {}

    def workspace(self, folder: Path) -> list[Path]:
        """Its root, if this is a member of one."""
        above = (one for one in folder.parents if "workspace" in self.uv_table(one))
        return [one for one in above if folder in self.members(one).values()][:1]

    def members(self, root: Path) -> dict[str, Path]:
        def data(folder: Path) -> Any:
            return self.document(folder / PYPROJECT).data if self.origin.has(folder / PYPROJECT) else {}

        patterns = table_at(data(root), "tool", "uv", "workspace").get("members", [])
        folders = [root, *(folder for pattern in patterns for folder in sorted(root.glob(pattern)))]
        names = {folder: table_at(data(folder), "project").get("name") for folder in folders}
        return {canonicalize_name(name): folder for folder, name in names.items() if name}

    def member(self, entry: Entry) -> Path:
        assert entry.path
        for folder in entry.path.parents:
            if member := self.members(folder).get(entry.name):
                return member
        raise UsageError(f"no member of the workspace is named {entry.name}", entry.path, entry.line)

    def project(
        self, folder: Path, choice: Choice, is_side: bool, document: Document | None = None
    ) -> Listing:
        if document is None and self.origin.has(folder / PYPROJECT):
            document = self.document(folder / PYPROJECT)
        built = any(self.origin.has(folder / name) for name in ("setup.py", "setup.cfg"))
        with understood(document.path if document else folder):
            if document and (states_dependencies(document.data) or not (built or "project" in document.data)):
                listing = read_pyproject(document, choice, with_defaults=is_side)
            else:
                listing = self._dynamic(folder, choice, document)
        listing.projects.append(folder)
        return listing

    def _dynamic(self, folder: Path, choice: Choice, document: Document | None) -> Listing:
        """Return the listing of a project whose pyproject.toml does not state its requirements."""
        if self._builds.are_allowed:
            metadata = built_metadata(self.origin, folder, self.uv, self._builds)
        else:
            metadata = stated_metadata(self.origin, folder, document.data if document else {})
        extras = chosen("extra", choice.extras, metadata.extras, folder)
        required = list(map(lenient_requirement, metadata.requirements))
        entries = [entry_of(one, folder / "setup.py", None, extras=extras) for one in required]
        entries = [entry for entry in entries if entry.pythons]
        listing = Listing("pyproject", entries, metadata.python, active={*extras})
        listing.installed_parts = parts_of("extra", extras)
        listing.unused_parts = parts_of("extra", metadata.extras) - listing.installed_parts
        always = {entry.name for line in required if (entry := entry_of(line, None, None)).pythons}
        # Two extras need not be installed together.
        only_in_extras = {entry.name for entry in entries} - always
        not_installed = [line for line in required if not entry_of(line, None, None, extras=extras).pythons]
        for kind, name in sorted(listing.unused_parts):
            own = [entry_of(line, folder / "setup.py", None, extras=[name]) for line in not_installed]
            own = [entry for entry in own if entry.pythons and entry.name not in only_in_extras]
            listing.locked_with += bounds_of_unused(kind, name, own)
        return listing


def uv_settings_in(origin: Origin, folder: Path) -> dict[str, Any]:
    return project_settings(folder, partial(_text_of, origin)) or {}


def _text_of(origin: Origin, file: Path) -> str | None:
    return origin.text(file) if origin.has(file) else None


@contextlib.contextmanager
def understood(path: Path) -> Iterator[None]:
    """Other tools own these formats, so a surprise in one is bad input and no fault of the harness."""
    try:
        yield
    except json.JSONDecodeError as failure:
        raise UsageError(f"not valid JSON: {failure.msg}", path, failure.lineno) from None
    except (KeyError, ValueError, TypeError, AttributeError, IndexError, RecursionError) as failure:
        cause = f"it lacks {failure}" if isinstance(failure, KeyError) else str(failure).split("\n")[0]
        raise UsageError(f"is not as its tool writes it: {cause}. Have that tool check it.", path) from None

"""A side as it is typed (a file, git:REV:FILE or env:PATH) to its listing."""

import contextlib
import email
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError, shown
from harness.core.facts import Facts
from harness.depfiles import conda
from harness.depfiles.installed import read_installed
from harness.depfiles.listing import Choice, Entry, Listing, chosen, entry_of, table_at
from harness.depfiles.origin import Origin, absolute, at_revision
from harness.depfiles.pdm import read_pdm_lock
from harness.depfiles.pipenv import read_pipfile_lock
from harness.depfiles.pixi import pixi_keys, read_pixi
from harness.depfiles.poetry import read_poetry_lock
from harness.depfiles.pylock import read_pylock
from harness.depfiles.pyproject import groups_of, index_sources, read_pyproject, states_dependencies
from harness.depfiles.python_hints import hinted_pythons, pinned_python
from harness.depfiles.requirements import PINS_HEADING, RequirementsReader, lenient_requirement
from harness.depfiles.uv_lock import read_uv_lock
from harness.project.document import Document
from harness.project.toml_document import parse_toml
from harness.project.yaml_document import parse_yaml
from harness.resolve.settings import project_settings, settings_with, without_versions
from harness.resolve.uv import Uv, name_in
from harness.system.source_files import repository_of

PYPROJECT = "pyproject.toml"


@dataclass(frozen=True)
class Declared:
    """`committed` is the time of the file's last commit, and `local_python` what .python-version says.

    `hinted_pythons` are what the repository's other files say, under their names.
    """

    typed: str
    path: Path
    origin: Origin
    listing: Listing
    committed: str | None = None
    local_python: str | None = None
    hinted_pythons: Sequence[tuple[str, list[str]]] = ()


def read_side(typed: str, choice: Choice, facts: Facts) -> Declared:
    if typed.startswith("env:"):
        path = absolute(typed.removeprefix("env:"), Path.cwd())
        listing = read_installed(path, facts)
        listing.uv = _uv_settings(Origin(), Path.cwd())
        return Declared(typed, path, Origin(), listing)
    if typed.startswith("git:"):
        revision, _, name = typed.removeprefix("git:").partition(":")
        if not revision or not name:
            raise UsageError(f"{typed!r} is not of the form git:REV:FILE, such as git:main:requirements.txt")
        origin, path = at_revision(revision, name)
    else:
        origin, path = Origin(), absolute(typed, Path.cwd())
        if path.is_dir():
            raise UsageError(f"is a folder. Name a dependency file, or env:{typed} for an environment.", path)
    listing = _Reader(origin, facts, path).read(path, choice)
    if all(entry.role == "constraint" for entry in listing.entries):
        raise UsageError(
            "names no Python package, so there would be nothing to test. Name the file that does.", path
        )
    pythons = pinned_python(origin, path), hinted_pythons(origin, path)
    return Declared(typed, path, origin, listing, origin.last_commit(path), *pythons)


def _uv_settings(origin: Origin, folder: Path) -> dict[str, Any]:
    return project_settings(folder, lambda file: origin.text(file) if origin.has(file) else None) or {}


class _Reader:
    def __init__(self, origin: Origin, facts: Facts, path: Path) -> None:
        self._origin, self._facts = origin, facts
        # A file from elsewhere is installed here, with this folder's settings.
        inside = path.is_relative_to(repository_of(Path.cwd())) or origin.has(path.with_name(PYPROJECT))
        self._home = path.parent if inside else Path.cwd()
        self._settings = _uv_settings(origin, (self._workspace(self._home) or [self._home])[0])
        self._uv = Uv(Path.cwd(), settings_with(without_versions(self._settings)))

    def read(self, path: Path, choice: Choice) -> Listing:
        folders: list[tuple[Path, tuple[str, ...]]] = []
        with _understood(path):
            listing = self._by_kind(path, choice, folders)
            # Locks hold what their local projects require, and the other kinds have to ask.
            locked = any(entry.role == "locked" for entry in listing.entries)
            followed = set()
            while folders := [*folders, *self._take_locations(listing)]:
                folder, extras = folders.pop()
                listing.projects.append(folder)
                if not locked and (folder, extras) not in followed:
                    followed.add((folder, extras))
                    project = self._project(folder, Choice(extras=extras), False)
                    listing.entries += project.entries
                    listing.active |= project.active
            for entry in [entry for entry in listing.entries if entry.name == "python"]:
                listing.entries.remove(entry)
                listing.python = listing.python or re.sub(r"^(==3\.\d+)\..*", r"\1", entry.specifier)
            SpecifierSet(listing.python)
            if listing.kind not in ("poetry", "poetry.lock", "pipenv", "pdm", "pdm.lock", "pixi"):
                self._add_uv_settings(listing, path)
            if listing.kind not in ("poetry.lock", "pipenv", "pdm.lock"):
                self._add_uv_sources(listing)
        return listing

    def _add_uv_settings(self, listing: Listing, path: Path) -> None:
        # The pins that a gate saved are the result of the settings on versions.
        saved = PINS_HEADING.match(self._origin.text(path))
        settings = without_versions(self._settings) if saved else dict(self._settings)
        # The file's own constraints are entries, which an upgrade can lift.
        own = {one.name for one in listing.entries if one.role == "constraint" and one.path == path}
        if bounds := settings.get("constraint-dependencies"):
            settings["constraint-dependencies"] = [one for one in bounds if name_in(one) not in own]
        listing.uv = settings | listing.uv | {"pip": settings.get("pip", {}) | listing.uv.get("pip", {})}

    def _add_uv_sources(self, listing: Listing) -> None:
        active = None if listing.kind in ("requirements", "conda", "pylock") else listing.active
        sources: list[Entry] = []
        nearest = [one for one in (self._home, *self._home.parents) if self._origin.has(one / PYPROJECT)][:1]
        for folder in dict.fromkeys([*reversed(listing.projects), *nearest]):
            if self._origin.has(folder / PYPROJECT):
                document = self._document(folder / PYPROJECT)
                tables = [self._uv_table(one) for one in (*self._workspace(folder), folder)]
                sources += index_sources(tables, active, document.path)
        listing.entries[:0] = sources

    def _workspace(self, folder: Path) -> list[Path]:
        """Its root, if this is a member of one."""
        above = (one for one in folder.parents if "workspace" in self._uv_table(one))
        return [one for one in above if folder in self._members(one).values()][:1]

    def _uv_table(self, folder: Path) -> Any:
        with contextlib.suppress(UsageError):
            return table_at(self._document(folder / PYPROJECT).data, "tool", "uv")
        return {}

    def _by_kind(self, path: Path, choice: Choice, folders: list[tuple[Path, tuple[str, ...]]]) -> Listing:
        text = self._origin.text(path)
        if not text.strip():
            raise UsageError("is empty, as a failed export leaves it. Write it again.", path)
        if path.name in ("setup.py", "setup.cfg"):
            return self._project(path.parent, choice, True)
        if path.name == "Pipfile":
            raise UsageError("has no versions that were installed. Give the Pipfile.lock beside it.", path)
        if text.lstrip().startswith("{") and path.suffix.lower() not in (".yml", ".yaml"):
            return read_pipfile_lock(json.loads(text), path, choice)
        if (
            path.suffix.lower() == ".toml"
            or path.name in ("uv.lock", "poetry.lock", "pdm.lock")
            or re.search(r"^\[\[packages?\]\]", text, re.MULTILINE)
        ):
            return self._toml(parse_toml(text, path), choice)

        if choice != Choice():
            raise UsageError("has no packages, groups or extras to choose from", path)
        listing = Listing("requirements")
        reader = RequirementsReader(self._origin, listing)
        if path.suffix.lower() in (".yml", ".yaml"):
            listing.kind = "conda"
            conda.read_environment(parse_yaml(text, path), listing, reader, self._facts)
        elif conda.is_conda_export(text):
            listing.kind = "conda"
            conda.read_conda_export(text, path, listing, self._facts)
        else:
            reader.read_file(path)
        folders += reader.folders
        return listing

    def _toml(self, document: Document, choice: Choice) -> Listing:
        data, path = document.data, document.path
        beside = path.with_name(PYPROJECT)
        if "lock-version" in data:
            return read_pylock(data, path, choice)
        if "content-hash" in data.get("metadata", {}):
            project = (
                self._document(beside) if self._origin.has(beside) and path.name == "poetry.lock" else None
            )
            listing = read_poetry_lock(
                data, path, choice, read_pyproject(project, choice) if project else None
            )
            listing.projects.append(path.parent)
            return listing
        if "content_hash" in data.get("metadata", {}):
            return self._pdm_lock(document, choice)
        if (keys := pixi_keys(document)) is not None:
            listing = read_pixi(document, keys, choice, self._facts)
            listing.projects += [path.parent] * bool(keys)
            return listing
        if "version" in data:
            return read_uv_lock(self._origin, path, choice, self._uv_table, self._uv)
        if choice.package:
            members = self._members(path.parent)
            (name,) = chosen("package", [choice.package], members, path)
            return self._project(members[name], choice, True)
        listing = self._project(path.parent, choice, True, document)
        for lock in ("uv.lock", "poetry.lock", "pdm.lock"):
            if self._origin.has(path.with_name(lock)):
                listing.notes.append(
                    f"The {lock} beside it is not read. Name that for the versions that you have."
                )
        return listing

    def _pdm_lock(self, lock: Document, choice: Choice) -> Listing:
        """`pdm sync` installs every group that the lock has, and so its extras too."""
        locked, beside = lock.data["metadata"].get("groups"), lock.path.with_name(PYPROJECT)
        if not self._origin.has(beside):
            return read_pdm_lock(lock.data, lock.path, Listing("pdm.lock"), None)
        project = self._document(beside)
        optional = table_at(project.data, "project", "optional-dependencies")
        groups = [one for one in groups_of(project, choice, True, "pdm") if locked is None or one in locked]
        extras = (*choice.extras, *(one for one in locked or () if one in optional))
        listing = read_pyproject(project, Choice(None, tuple(groups), extras), with_defaults=False)
        listing.projects.append(lock.path.parent)
        return read_pdm_lock(lock.data, lock.path, listing, [*groups, *extras])

    def _project(
        self, folder: Path, choice: Choice, is_side: bool, document: Document | None = None
    ) -> Listing:
        if document is None and self._origin.has(folder / PYPROJECT):
            document = self._document(folder / PYPROJECT)
        built = any(self._origin.has(folder / name) for name in ("setup.py", "setup.cfg"))
        with _understood(document.path if document else folder):
            if document and (states_dependencies(document.data) or not (built or "project" in document.data)):
                listing = read_pyproject(document, choice, with_defaults=is_side)
            else:
                listing = self._built(folder, choice)
        listing.projects.append(folder)
        return listing

    def _built(self, folder: Path, choice: Choice) -> Listing:
        """In a copy, since a build leaves files behind."""
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
            copy, out = Path(scratch, "project"), Path(scratch, "out")
            self._origin.copy(folder, copy)
            # The copy has no history for setuptools-scm to read.
            version = {"SETUPTOOLS_SCM_PRETEND_VERSION": "0"}
            purpose = f"ask the project in {shown(folder)} for its requirements"
            self._uv.run(purpose, "build", "--wheel", "--out-dir", out, copy, variables=version)
            with zipfile.ZipFile(next(out.glob("*.whl"))) as wheel:
                name = next(
                    name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)
                )
                metadata = email.message_from_string(wheel.read(name).decode(errors="replace"))
        extras = chosen("extra", choice.extras, metadata.get_all("Provides-Extra", []), folder)
        required = map(lenient_requirement, metadata.get_all("Requires-Dist", []))
        entries = [entry_of(one, folder / "setup.py", None, extras=extras) for one in required]
        python = metadata.get("Requires-Python", "")
        return Listing("pyproject", [entry for entry in entries if entry.pythons], python, active={*extras})

    def _take_locations(self, listing: Listing) -> list[tuple[Path, tuple[str, ...]]]:
        """Makes every path in an entry a file's URL, or else takes the entry out as a local project."""
        reader = RequirementsReader(self._origin, listing)
        entries, listing.entries = listing.entries, []
        for entry in entries:
            if entry.url == "workspace:":
                entry = replace(entry, url=str(self._member(entry)))
            if entry.url and not entry.unnamed:
                reader.located(entry)
            else:
                listing.entries.append(entry)
        return reader.folders

    def _member(self, entry: Entry) -> Path:
        assert entry.path
        for folder in entry.path.parents:
            if member := self._members(folder).get(entry.name):
                return member
        raise UsageError(f"no member of the workspace is named {entry.name}", entry.path, entry.line)

    def _members(self, root: Path) -> dict[str, Path]:
        def data(folder: Path) -> Any:
            return self._document(folder / PYPROJECT).data if self._origin.has(folder / PYPROJECT) else {}

        patterns = table_at(data(root), "tool", "uv", "workspace").get("members", [])
        folders = [root, *(folder for pattern in patterns for folder in sorted(root.glob(pattern)))]
        names = {folder: table_at(data(folder), "project").get("name") for folder in folders}
        return {canonicalize_name(name): folder for folder, name in names.items() if name}

    def _document(self, path: Path) -> Document:
        return parse_toml(self._origin.text(path), path)


@contextlib.contextmanager
def _understood(path: Path) -> Iterator[None]:
    """Other tools own these formats, so a surprise in one is bad input and no fault of the harness."""
    try:
        yield
    except json.JSONDecodeError as failure:
        raise UsageError(f"not valid JSON: {failure.msg}", path, failure.lineno) from None
    except (KeyError, ValueError, TypeError, AttributeError, IndexError, RecursionError) as failure:
        cause = f"it lacks {failure}" if isinstance(failure, KeyError) else str(failure).split("\n")[0]
        raise UsageError(f"is not as its tool writes it: {cause}. Have that tool check it.", path) from None

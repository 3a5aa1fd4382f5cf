"""What a format of dependency file offers: how it is known, how it is read, and how its tool upgrades it."""

import re
import shlex
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.model import Need
from harness.core.paths import path_from
from harness.depfiles.listing import Entry, InstallChoice, Listing
from harness.depfiles.origin import Origin
from harness.depfiles.projects import PYPROJECT, Projects
from harness.depfiles.requirements_reader import LocalProject, RequirementsReader
from harness.project.document import Document
from harness.project.toml_document import parse_toml
from harness.resolve.resolution import Resolution
from harness.resolve.settings import Toml

_LOCKS_IN_TOML = ("uv.lock", "poetry.lock", "pdm.lock")
_TABLE_OF_PACKAGES = re.compile(r"(?m)^\[\[packages?\]\]")


@dataclass
class DependencyFile:
    """A file that is being read, with everything that the reader of a format needs."""

    path: Path
    text: str
    choice: InstallChoice
    facts: Facts
    projects: Projects
    # A reader adds to this list the team's own projects that it meets.
    local_projects: list[LocalProject] = field(default_factory=list)

    @property
    def is_yaml(self) -> bool:
        return self.path.suffix.lower() in (".yml", ".yaml")

    @cached_property
    def toml(self) -> Document | None:
        """The file parsed as TOML, or None if it has another syntax."""
        is_named_as_toml = self.path.suffix.lower() == ".toml" or self.path.name in _LOCKS_IN_TOML
        if is_named_as_toml or _TABLE_OF_PACKAGES.search(self.text):
            return parse_toml(self.text, self.path)
        return None

    @property
    def data(self) -> Toml:
        return self.toml.data if self.toml else {}

    def project_beside(self) -> Document | None:
        """Return the pyproject.toml in the same folder, if there is one."""
        return self.projects.pyproject_in(self.path.parent)

    def as_pip_reads(self, kind: str) -> tuple[Listing, RequirementsReader]:
        """Return an empty listing and the reader that fills it, for a file without groups or extras."""
        if self.choice != InstallChoice():
            raise UsageError("has no packages, groups or extras to choose from", self.path)
        listing = Listing(kind)
        return listing, RequirementsReader(
            self.projects.origin, self.projects.here, listing, self.local_projects
        )


@dataclass(frozen=True)
class Upgrade:
    """The changes that the team has to make in its dependency file to get the new side."""

    # The folder in which its commands are typed.
    here: Path
    file: Path
    origin: Origin
    listing: Listing
    choice: InstallChoice
    # What each outdated entry becomes.
    edits: Mapping[Entry, Need]
    # The packages that the user named and the file did not list.
    added: Sequence[Need]
    old: Resolution
    new: Resolution
    # The file that has the new side's pins.
    pins_file: str
    # Whether the tool is only to write its lock, and to install nothing.
    locks_only: bool = False

    @property
    def python(self) -> str:
        return self.new.request.python.minor

    def python_option(self) -> list[str]:
        """Return the option that names the new side's Python, or nothing if both sides have the same."""
        if self.python == self.old.request.python.minor:
            return []
        return ["--python", self.python]

    def pyproject(self, folder: Path) -> Toml:
        """Return the content of the folder's pyproject.toml, or an empty table if it has none."""
        path = folder / PYPROJECT
        return tomllib.loads(self.origin.text(path)) if self.origin.has_file(path) else {}

    def add_commands(self, command: Sequence[str], options: Mapping[Any, Sequence[str]]) -> list[str]:
        """Return the calls of a command such as `poetry add` that write the changed requirements.

        `options` has the options of each package under its name. Packages with the same options share a call.
        """
        edited = [need for entry, need in self.edits.items() if entry.role == "direct"]
        needs_by_options: dict[tuple[str, ...], list[str]] = {}
        for need in (*edited, *self.added):
            own_options = tuple(options.get(need.name, ()))
            needs_by_options.setdefault(own_options, []).append(str(need))
        return [
            command_in(self.file.parent, [*command, *shared_options, *needs], self.here)
            for shared_options, needs in needs_by_options.items()
        ]


@dataclass(frozen=True)
class Format:
    """A format of dependency file: how it is recognised, read and upgraded."""

    # The `kind` of the listings that it is for. Another format's reader may give those.
    name: str
    recognises: Callable[[DependencyFile], bool] = lambda _: False
    read: Callable[[DependencyFile], Listing] | None = None
    # What the team types to make an upgrade. With None, its file is patched.
    commands: Callable[[Upgrade], list[str] | None] = lambda _: None
    # The files that a gate looks for when it is not told its file.
    usual_files: tuple[str, ...] = ()
    # The command that writes the lock anew for its project's file, and keeps the versions that it has.
    relock: str | None = None
    # It lists every package, so one that it does not name is absent.
    is_complete: bool = False
    # uv's settings apply to it, as they do to no file of another installer.
    for_uv: bool = True
    # Its reader knows which extras and groups are installed, which a source of uv's may depend on.
    knows_groups: bool = True
    # Its environments come from `python -m venv`, which up to Python 3.11 adds setuptools.
    is_seeded: bool = False


def command_in(folder: Path, words: Sequence[str], here: Path) -> str:
    """Return a shell command, to be typed in `here`, that runs these words in the folder."""
    command = shlex.join(words)
    if folder == here:
        return command
    return f"(cd {shlex.quote(path_from(here, folder))} && {command})"

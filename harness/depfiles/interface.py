"""What a format of dependency file offers: how it is known, how it is read, and how its tool upgrades it."""

import re
import shlex
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError, shown
from harness.core.facts import Facts
from harness.core.model import Need
from harness.depfiles.listing import Choice, Entry, Listing
from harness.depfiles.origin import Origin
from harness.depfiles.pip_lines import RequirementsReader
from harness.depfiles.projects import PYPROJECT, Projects
from harness.project.document import Document
from harness.project.toml_document import parse_toml
from harness.resolve.resolution import Resolution
from harness.resolve.settings import Toml


@dataclass
class DependencyFile:
    """A reader adds the team's projects that it meets to `folders`, each with its extras."""

    path: Path
    text: str
    choice: Choice
    facts: Facts
    projects: Projects
    folders: list[tuple[Path, tuple[str, ...]]] = field(default_factory=list)

    @property
    def is_yaml(self) -> bool:
        return self.path.suffix.lower() in (".yml", ".yaml")

    @cached_property
    def toml(self) -> Document | None:
        """None for a file that is of another syntax."""
        named = self.path.suffix.lower() == ".toml" or self.path.name in (
            "uv.lock",
            "poetry.lock",
            "pdm.lock",
        )
        return (
            parse_toml(self.text, self.path)
            if named or re.search(r"(?m)^\[\[packages?\]\]", self.text)
            else None
        )

    @property
    def data(self) -> Toml:
        return self.toml.data if self.toml else {}

    def project_beside(self) -> Document | None:
        beside = self.path.with_name(PYPROJECT)
        return self.projects.document(beside) if self.projects.origin.has(beside) else None

    def as_pip_reads(self, kind: str) -> tuple[Listing, RequirementsReader]:
        """For a plain list, which has nothing to choose from."""
        if self.choice != Choice():
            raise UsageError("has no packages, groups or extras to choose from", self.path)
        listing = Listing(kind)
        return listing, RequirementsReader(self.projects.origin, listing, self.folders)


@dataclass(frozen=True)
class Upgrade:
    """What the team has to change in `file`. `edits` has what each outdated entry becomes.

    `added` are named packages that it did not list. `pins_file` has the new side's pins. If it `locks_only`,
    the tool is to install nothing.
    """

    file: Path
    origin: Origin
    listing: Listing
    choice: Choice
    edits: Mapping[Entry, Need]
    added: Sequence[Need]
    old: Resolution
    new: Resolution
    pins_file: str
    locks_only: bool = False

    @property
    def python(self) -> str:
        return self.new.request.python.minor

    def python_option(self) -> list[str]:
        return ["--python", self.python] if self.python != self.old.request.python.minor else []

    def pyproject(self, folder: Path) -> Toml:
        path = folder / PYPROJECT
        return tomllib.loads(self.origin.text(path)) if self.origin.has(path) else {}

    def added_with(self, command: Sequence[str], options: Mapping[Any, Sequence[str]]) -> list[str]:
        """One command for the packages that take the same `options`."""
        together: dict[tuple[str, ...], list[str]] = {}
        for need in (*(need for entry, need in self.edits.items() if entry.role == "direct"), *self.added):
            together.setdefault(tuple(options.get(need.name, ())), []).append(str(need))
        return [
            command_in(self.file.parent, [*command, *shared, *needs]) for shared, needs in together.items()
        ]


@dataclass(frozen=True)
class Format:
    """`name` is the `kind` of the listings that it is for. Another format's reader may give those.

    A gate that is not told its file looks for the `usual_files`.
    """

    name: str
    recognises: Callable[[DependencyFile], bool] = lambda _: False
    read: Callable[[DependencyFile], Listing] | None = None
    # What the team types to make an upgrade. With None, its file is patched.
    commands: Callable[[Upgrade], list[str] | None] = lambda _: None
    usual_files: tuple[str, ...] = ()
    # Writes the lock anew for its project's file, and keeps the versions that it has.
    relock: str | None = None
    # It lists every package, so one that it does not name is absent.
    complete: bool = False
    # uv's settings apply to it, as they do to no file of another installer.
    for_uv: bool = True
    # Its reader knows which extras and groups are installed, which a source of uv's may depend on.
    knows_groups: bool = True
    # Its environments come from `python -m venv`, which up to Python 3.11 adds setuptools.
    seeded: bool = False


def command_in(folder: Path, words: Sequence[str]) -> str:
    command = shlex.join(words)
    return command if folder == Path.cwd() else f"(cd {shlex.quote(shown(folder))} && {command})"

"""Keeping copies of the files that the new side wrote, in `written/` of --out."""

import contextlib
import shutil
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import format_paths, shown
from harness.core.text import format_size
from harness.formats.gate import WRITTEN_FOLDER, WRITTEN_MARKER, is_written_folder, marked
from harness.system.archives import ARCHIVE_ERRORS, MAX_ARCHIVE_DEPTH, members_of
from harness.system.files import write_atomically
from harness.system.secrecy import Secrets

MOST_BYTES = 256 * 2**20
_FOLDERS_OF_TOOLS = {
    *(".git", ".hg", ".tox", ".nox"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
}


class WrittenFiles:
    """The copies in one --out folder. `names` are their paths in the repository."""

    def __init__(self, out: Path, secrets: Secrets) -> None:
        self._folder = out / WRITTEN_FOLDER
        self._secrets = secrets
        self._room = MOST_BYTES
        self._refusals: dict[Path, str] = {}
        self.names: list[Path] = []

    def keep(self, files: Mapping[Path, Path]) -> None:
        """Copy these files, given as their names and where their content is. The smallest go first."""
        sizes = {}
        for name, source in files.items():
            status = source.lstat()
            if stat.S_ISREG(status.st_mode) and _FOLDERS_OF_TOOLS.isdisjoint(name.parts):
                sizes[name] = status.st_size
        for name in sorted(sizes, key=sizes.__getitem__):
            if name in self.names:
                continue
            if refusal := self._copy(name, files[name], sizes[name]):
                self._refusals[name] = refusal
            else:
                self.names.append(name)
                self._room -= sizes[name]

    def notes(self) -> list[str]:
        """Return a sentence for each reason why some files have no copy."""
        names_by_reason: dict[str, list[Path]] = {}
        for name, reason in self._refusals.items():
            if name not in self.names:
                names_by_reason.setdefault(reason, []).append(name)
        return [
            self._secrets.masked(
                f"Written on the new side and not kept, since {reason}: {format_paths(names)}"
            )
            for reason, names in names_by_reason.items()
        ]

    def _copy(self, name: Path, source: Path, size: int) -> str | None:
        """Copy one file, or return why it is not copied."""
        marker = self._folder / WRITTEN_MARKER
        target = self._folder / name
        if self._folder.exists() and not is_written_folder(self._folder):
            return f"{shown(self._folder)} is a folder of yours"
        if target == marker:
            return "the gate has a file of that name"
        if size > self._room:
            return f"the limit is {format_size(MOST_BYTES)} in all"
        try:
            # Reports are uploaded and passed around.
            if self._secrets.masked(str(name)) != str(name) or self._holds_a_secret(source):
                return "a secret is in it"
            if not marker.exists():
                write_atomically(marker, marked("*\n"))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        except OSError as failure:
            if target.is_file():
                target.unlink()
            return f"it could not be copied ({failure.strerror})"
        return None

    def _holds_a_secret(self, source: Path, archives: int = 0) -> bool:
        """Return whether a secret is in the file, or in one that is packed into it."""
        if self._secrets.occur_in(source):
            return True
        if self._secrets.has_any() and archives < MAX_ARCHIVE_DEPTH:
            with contextlib.suppress(*ARCHIVE_ERRORS):
                for _, content in members_of(source):
                    with tempfile.NamedTemporaryFile(prefix="repro-") as unpacked:
                        shutil.copyfileobj(content, unpacked)
                        unpacked.flush()
                        if self._holds_a_secret(Path(unpacked.name), archives + 1):
                            return True
        return False

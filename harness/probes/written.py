"""What the new side wrote: bringing it into the team's folder, and knowing it again in a later gate.

The record lies in that folder, so that it lasts exactly as long as the files do.
"""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from harness.core.errors import UsageError
from harness.formats.stored import StoredFile, read_stored
from harness.system.files import write_atomically
from harness.system.source_files import WRITTEN, tracked_below

_NEVER_KEPT = {
    *(".git", ".hg", ".tox", ".nox", WRITTEN),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
}


class Record(StoredFile):
    """`files` have their digests, and `folders` are those that were made for them. All are from the root."""

    files: dict[str, str] = {}
    folders: list[str] = []


class Written:
    """Of one root. A file is the team's own again once it is changed or committed."""

    def __init__(self, root: Path) -> None:
        self.root, self._path = root, root / WRITTEN / "record.json"
        record = Record(format=1)
        if self._path.exists():
            record = read_stored(self._path, Record, f"Delete {WRITTEN}, and what the last gate wrote.")
        committed = tracked_below(root) - tracked_below(root, "--modified") if record.files else set()
        paths = {self._inside(name): digest for name, digest in record.files.items()}
        self._files = {
            path: digest
            for path, digest in paths.items()
            if path not in committed and path.parent.resolve() == path.parent and _digest(path) == digest
        }
        self._folders = {
            path for path in map(self._inside, record.folders) if path.is_dir() and path.resolve() == path
        }

    def originals(self) -> dict[Path, Path | None]:
        """Each file that is not the team's own, to the one that it replaced, if any."""
        return {path: kept if os.path.lexists(kept := self.original(path)) else None for path in self._files}

    def original(self, path: Path) -> Path:
        return self.root / WRITTEN / "replaced" / path.relative_to(self.root)

    def not_the_teams(self) -> list[Path]:
        """The files that replaced none, and the folders that hold nothing else."""
        added = {path for path, original in self.originals().items() if original is None}
        for folder in sorted(self._folders, reverse=True):
            added |= {folder} if added.issuperset(folder.iterdir()) else set()
        return [*sorted(path for path in added if path.parent not in added), self.root / WRITTEN]

    def deliver(self, files: Iterable[tuple[Path, Path]], reserved: Collection[Path]) -> dict[Path, str]:
        """Each is a path and where its content is. Returns those that were written, or why they were not."""
        told = {}
        try:
            for path, source in files:
                wanted = path.is_relative_to(self.root) and _NEVER_KEPT.isdisjoint(
                    path.relative_to(self.root).parts
                )
                if wanted and ((digest := _digest(source)) != _digest(path) or path in self._files):
                    try:
                        if path in reserved:
                            raise OSError(0, "the gate's own report has this name")
                        self._deliver(path, source, digest)
                        told[path] = ""
                    except OSError as failure:
                        told[path] = failure.strerror or str(failure)
        finally:
            if "" in told.values():
                self._save()
        return told

    def _deliver(self, path: Path, source: Path, digest: str) -> None:
        # A link in the way could lead out of the folder.
        if path.parent.resolve() != path.parent or (path.is_dir() and not path.is_symlink()):
            raise OSError(0, "a folder or link of yours is in its place")
        if path not in self._files:
            if os.path.lexists(earlier := self.original(path)):
                names = (earlier.with_name(f"{earlier.name}.~{number}~") for number in itertools.count(1))
                earlier.rename(next(name for name in names if not os.path.lexists(name)))
            if os.path.lexists(path):
                self.original(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, self.original(path))
        self._folders |= {folder for folder in path.parents if not folder.exists()}
        self._files[path] = digest
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        shutil.move(source, path)

    def _save(self) -> None:
        files = {self._name(path): digest for path, digest in self._files.items()}
        record = Record(format=1, files=files, folders=sorted(map(self._name, self._folders)))
        write_atomically(self._path.with_name(".gitignore"), "*\n")
        write_atomically(self._path, record.model_dump_json(indent=1) + "\n")

    def _name(self, path: Path) -> str:
        """Quoted, as JSON cannot hold every file's name."""
        return quote(os.fsencode(path.relative_to(self.root)))

    def _inside(self, name: str) -> Path:
        path = self.root / os.fsdecode(unquote_to_bytes(name))
        if ".." in path.parts or self.root not in path.parents:
            raise UsageError(f"names {name}, which is outside its folder. Delete it.", self._path)
        return path


def _digest(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_symlink():
            return hashlib.sha256(b"link " + os.fsencode(os.readlink(path))).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""

"""Where a side's files are: on disk, or in a commit."""

import io
import os
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.dates import parse_timestamp
from harness.core.errors import UsageError
from harness.project.default_out import is_out_folder
from harness.system.commit_files import changes_since, top_of_repository
from harness.system.files import CODE_PAGE_FALLBACK, decode, read_bytes, real_path
from harness.system.git import checked_out_commit, commit_named, git, is_in_a_repository, is_shallow

MAX_SIZE = 64 * 2**20
_MAX_COPIED_SIZE = 4 * 2**20
_NOT_SOURCE = shutil.ignore_patterns(".*", "venv", "node_modules", "__pycache__", "build", "*.egg-info")


@dataclass(frozen=True)
class Origin:
    """The place that a side's files are read from: the disk, or a commit.

    Paths are absolute, and are those of the working tree also where a `commit` is read.

    A file on disk is read once, so that all that is worked out from it fits together even if it is edited
    meanwhile. `contents` has those files by their real paths. Given beforehand, they stand in for the disk's.
    """

    commit: str | None = None
    contents: dict[Path, bytes] = field(default_factory=dict, compare=False, repr=False)
    # The top folder of the repository that has the commit.
    repository: Path = field(default=Path("/"), compare=False)

    def content(self, path: Path) -> bytes:
        if self.commit is None:
            real = real_path(path)
            if real not in self.contents:
                self.contents[real] = read_bytes(path, MAX_SIZE)
            return self.contents[real]
        blob = self._committed_files(path.parent).get(path.name)
        if blob is None:
            raise UsageError(f"is not in commit {self.commit[:12]}. Check its path from this folder.", path)
        return git(self.repository, "cat-file", "blob", blob)

    def text(self, path: Path) -> str:
        return decode(self.content(path), path, CODE_PAGE_FALLBACK)

    def file_names(self, folder: Path) -> list[str]:
        """Return the names of the files in this folder."""
        if self.commit is None:
            return sorted(path.name for path in folder.glob("*") if os.path.isfile(path))
        return list(self._committed_files(folder))

    def has_file(self, path: Path) -> bool:
        if self.commit is None:
            return path.is_file() or real_path(path) in self.contents
        return path.name in self._committed_files(path.parent)

    def differs_from_disk(self, path: Path) -> bool:
        """Return whether the commit has this file with another content than the working tree."""
        if self.commit is None or not self.has_file(path):
            return False
        changes = changes_since(self.repository, self.commit, [real_path(path.parent) / path.name])
        return bool(changes) and os.path.lexists(path)

    def last_commit_time(self, path: Path) -> str | None:
        """Return the time of the last commit that changed this file.

        Return None if there is no such commit, or if a shallow clone's history ends before it can tell.
        """
        folder, name = _split_at_existing_folder(path)
        commit = self.commit or checked_out_commit(folder)
        if commit is None:
            return None
        log_line = git(folder, "--literal-pathspecs", "log", "-1", "--format=%cI %P", commit, "--", name)
        if not log_line:
            return None
        time, *parents = log_line.decode().split()
        if is_shallow(folder) and not parents:
            return None
        return parse_timestamp(time)

    def copy(self, folder: Path, target: Path) -> None:
        """Copy a project's folder to `target`, so that it can be built there."""
        if self.commit is None:
            shutil.copytree(
                folder, target, symlinks=True, ignore=_names_not_to_copy, copy_function=_copy_unless_large
            )
            self._put_contents_into(target, real_path(folder))
            return
        if not self._committed_files(folder):
            raise UsageError(f"is not in commit {self.commit[:12]}", folder)
        packed = git(self.repository, "archive", f"{self.commit}:./{self._name_in_git(folder)}")
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(target, filter="data")

    def _put_contents_into(self, copy: Path, original: Path) -> None:
        """Give the copied files the content that they had when they were first read."""
        for path, content in self.contents.items():
            if not path.is_relative_to(original):
                continue
            copied_file = copy / path.relative_to(original)
            if copied_file.is_file():
                copied_file.unlink()
                copied_file.write_bytes(content)

    def _committed_files(self, folder: Path) -> dict[str, str]:
        """Return the name and the object's ID of each file that the commit has in this folder."""
        if self.commit is None or not self._is_in_the_repository(folder):
            return {}
        # A listing needs no content, so in a partial clone a file that git cannot fetch is still there.
        arguments = ["ls-tree", "-z", self.commit, "--", f"{self._name_in_git(folder)}/"]
        files = {}
        for entry in filter(None, git(self.repository, "--literal-pathspecs", *arguments).split(b"\0")):
            details, _, name = os.fsdecode(entry).partition("\t")
            _, kind, object_id = details.split()
            if kind == "blob":
                files[os.path.basename(name)] = object_id
        return files

    def _is_in_the_repository(self, folder: Path) -> bool:
        return real_path(folder).is_relative_to(self.repository)

    def _name_in_git(self, folder: Path) -> str:
        """Return the folder's path from the top of the repository."""
        return os.path.relpath(real_path(folder), self.repository)


def origin_at_revision(revision: str, name: str, here: Path) -> tuple[Origin, Path]:
    """Return the origin for a git revision, and the path of the named file.

    `name` is taken from the folder `here`, and else from the top of the repository as git itself takes it.
    """
    commit = commit_of_revision(revision, here)
    top = top_of_repository(here)
    origin = Origin(commit, repository=top)
    paths = [absolute(name, folder) for folder in (here, top)]
    return origin, next(filter(origin.has_file, paths), paths[0])


def commit_of_revision(revision: str, here: Path) -> str:
    """Return the commit that a revision names in the folder's repository. Raises UsageError."""
    if not is_in_a_repository(here):
        raise UsageError(f"git knows no commit {revision!r} here, since this folder is in no repository.")
    commit = commit_named(here, revision)
    if commit is None:
        remedy = "The clone is shallow, so fetch it." if is_shallow(here) else "Check its name, or fetch it."
        raise UsageError(f"git knows no commit {revision!r} here. {remedy}")
    return commit


def absolute(name: str, folder: Path) -> Path:
    """Return the absolute path of a name that was typed in this folder, without following links."""
    return Path(os.path.normpath(folder / os.path.expanduser(name)))


def as_url(location: str, folder: Path) -> str:
    """Return a URL as it is, and a path that was typed in this folder as a `file:` URL."""
    if "://" in location:
        return location
    return absolute(location, folder).as_uri()


def _split_at_existing_folder(path: Path) -> tuple[Path, str]:
    """Return the nearest folder above the path that exists, and the rest. A commit's folder may be gone."""
    folder = next(parent for parent in path.parents if parent.is_dir())
    return folder, str(path.relative_to(folder))


def _names_not_to_copy(folder: str, names: list[str]) -> set[str]:
    """Return the names that a build does not need. setuptools would take the reports for a package."""
    return _NOT_SOURCE(folder, names) | {name for name in names if is_out_folder(Path(folder, name))}


def _copy_unless_large(source: str, target: str) -> None:
    """Copy a file if it is small. Data and models are not needed to ask a project for its requirements."""
    if os.path.isfile(source) and os.path.getsize(source) < _MAX_COPIED_SIZE:
        shutil.copy2(source, target)

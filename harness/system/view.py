"""The files that one side's jobs see: as they are on disk, with that side's own writes on top."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.system.launch import Mount

# A file's size and modification time. A file whose stamp has changed counts as written.
Stamp = tuple[int, int]
# Where a container has the view's folder.
IN_A_CONTAINER = "/cell/view"


@dataclass(frozen=True)
class View:
    """A private layer over the team's files. All that its jobs write is in `folder`.

    In a view with `mounts`, jobs find every file at its own path, and `files` in the folder has only what
    they wrote. Otherwise `files` has a copy of the `roots` and of what their links lead to. In that copy,
    the `linked` paths lead to real files that cannot be written, and the `withheld` ones are missing.

    `links` maps each place outside the roots to the symbolic link in a root that leads there.
    """

    folder: Path
    roots: Sequence[Path]
    links: Mapping[Path, Path] = field(default_factory=dict)
    mounts: Sequence[Mount] = ()
    linked: Collection[Path] = ()
    withheld: Sequence[Path] = ()

    @property
    def overlaid(self) -> bool:
        return bool(self.mounts)

    def stored_path(self, path: Path) -> Path:
        """Return where the view keeps its own version of a file."""
        return self.folder / "files" / path.relative_to("/")

    def job_path(self, path: Path) -> Path:
        """Return the path at which a job finds a file of the team's."""
        return path if self.overlaid else self.stored_path(path)

    def original_path(self, job_path: Path) -> Path:
        """Return the path on this machine that a job's path stands for."""
        for files in (self.folder.resolve() / "files", self.folder / "files", Path(IN_A_CONTAINER, "files")):
            if job_path.is_relative_to(files):
                return "/" / job_path.relative_to(files)
        return job_path

    def path_below_roots(self, path: Path) -> Path | None:
        """Return the path below a root that leads to this file, or None if none does."""
        if any(path.is_relative_to(root) for root in self.roots):
            return path
        for place in (path, *path.parents):
            if place in self.links:
                return self.path_below_roots(self.links[place] / path.relative_to(place))
        return None

    def link_to_environment(self, path: Path) -> None:
        """Make a path in a root another name of the view's virtual environment."""
        link = self.stored_path(path)
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.is_dir() and not link.is_symlink():
            return
        link.unlink(missing_ok=True)
        environment = self.folder / "venv"
        if self.overlaid:
            link.symlink_to(environment)
        else:
            # A container has the copy at another path.
            link.symlink_to(os.path.relpath(environment, link.parent))

    def stamps(self) -> dict[Path, Stamp]:
        """Return the size and time of each file and link that it stores, by the path that it stands for."""
        files = self.folder / "files"
        return {
            "/" / path.relative_to(files): stamp_of(status)
            for path, status in entries_below(files)
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        }


def entries_below(
    root: Path, left_out: Collection[Path] = (), not_entered: Collection[str] = ()
) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield all that is below a folder, without following links. A folder comes before what is in it.

    A folder whose name is in `not_entered` is yielded without its content.
    """
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if Path(parent, name) not in left_out]
        for name in (*folders, *files):
            path = Path(parent, name)
            if path not in left_out and os.path.lexists(path):
                yield path, path.lstat()
        folders[:] = [name for name in folders if name not in not_entered]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns

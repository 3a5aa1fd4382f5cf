"""A team's folders as one side's jobs see them: as they are on disk, with that side's own writes on top."""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import SetupError
from harness.system.threads import check_interrupted

# What a copy holds beyond the team's code. The rest, which is data, is linked.
COPIED_BYTES = 200 * 2**20
_ALWAYS_COPIED = (".py", ".ipynb", ".toml", ".cfg", ".ini")
_NOT_COPIED, _LINKED_WHOLE = (".tox", ".nox"), ("node_modules",)

Stamp = tuple[int, int]


@dataclass(frozen=True)
class View:
    """All that its jobs write is in `folder`: below `files`, in `home`, and in their environment, `venv`.

    Where it is `overlaid`, jobs find the `roots` at their own paths, and `files` has only what they wrote. So
    it is with `user_home`. Otherwise `files` has a copy, in which the `linked` paths lead to the real ones.
    """

    folder: Path
    roots: Sequence[Path]
    overlaid: bool
    user_home: Path | None = None
    linked: Collection[tuple[Path, Stamp | None]] = ()

    def stored(self, path: Path) -> Path:
        return self.folder / "files" / path.relative_to("/")

    def seen(self, path: Path) -> Path:
        return path if self.overlaid else self.stored(path)

    def layers(self) -> list[tuple[Path, Path, Path]]:
        """Each folder, where writes to it go, and where the two appear together."""
        home = (
            [(self.user_home, self.folder / "home-written", self.folder / "home")] if self.user_home else []
        )
        return [*((root, self.stored(root), root) for root in self.roots if self.overlaid), *home]

    def lead_to_environment(self, path: Path) -> None:
        """Makes a path in a root another name of the view's virtual environment."""
        link, target = self.stored(path), self.folder / "venv"
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_dir() or link.is_symlink():
            link.unlink(missing_ok=True)
            link.symlink_to(target if self.overlaid else os.path.relpath(target, link.parent))

    def stamps(self) -> dict[Path, Stamp]:
        """Of each file and link that it stores, under the path that it stands for."""
        found = {}
        for root in self.roots:
            for path, status in _below(self.stored(root), ()):
                if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    found[root / path.relative_to(self.stored(root))] = _stamp(status)
        return found

    def check_originals(self) -> None:
        for path, stamp in self.linked:
            if stamp and os.path.exists(path) and _stamp(path.stat()) != stamp:
                raise SetupError(f"it wrote to {path}, which is too large for each side to have a copy of it")


def empty_view(folder: Path, roots: Sequence[Path], user_home: Path | None) -> View:
    """For overlays."""
    view = View(folder, roots, True, user_home)
    (folder / "home").mkdir(parents=True, exist_ok=True)
    for lower, upper, _ in view.layers():
        upper.mkdir(parents=True, exist_ok=True)
        shutil.copymode(lower, upper)
    return view


def copied_view(folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
    """Code first, then the smallest folders, so that what stays a link is a data set."""
    view, files, weights = View(folder, roots, False), list[tuple[Path, os.stat_result]](), Counter[Path]()
    linked = list[tuple[Path, Stamp | None]]()
    (folder / "home").mkdir(parents=True, exist_ok=True)
    for root in roots:
        view.stored(root).mkdir(parents=True, exist_ok=True)
        for path, status in _below(root, {*left_out, folder.parent}, (*_NOT_COPIED, *_LINKED_WHOLE)):
            if stat.S_ISLNK(status.st_mode):
                target = os.path.normpath(path.parent / os.readlink(path))
                if any(Path(target).is_relative_to(one) for one in roots):
                    view.stored(path).symlink_to(os.path.relpath(target, path.parent))
                else:
                    linked.append((path, None))
            elif path.name in _LINKED_WHOLE:
                linked.append((path, None))
            elif stat.S_ISDIR(status.st_mode) and path.name not in _NOT_COPIED:
                view.stored(path).mkdir(exist_ok=True)
            elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                files.append((path, status))
                weights[path.parent] += status.st_size
    room = COPIED_BYTES
    for path, status in sorted(files, key=lambda file: (weights[file[0].parent], file[1].st_size)):
        check_interrupted()
        if status.st_size <= room or path.suffix in _ALWAYS_COPIED:
            shutil.copy2(path, view.stored(path))
            room -= status.st_size * (path.suffix not in _ALWAYS_COPIED)
        else:
            linked.append((path, _stamp(status)))
    for path, _ in linked:
        view.stored(path).symlink_to(path)
    return View(folder, roots, False, None, linked)


def _below(
    root: Path, left_out: Collection[Path], not_entered: Collection[str] = ()
) -> Iterator[tuple[Path, os.stat_result]]:
    """A folder comes before what is in it."""
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if Path(parent, name) not in left_out]
        for name in (*folders, *files):
            if (path := Path(parent, name)) not in left_out and os.path.lexists(path):
                yield path, path.lstat()
        folders[:] = [name for name in folders if name not in not_entered]


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns

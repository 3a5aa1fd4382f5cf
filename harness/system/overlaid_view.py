"""A view made of overlays, in which a write to any folder of this machine lands in the view.

The kernel refuses an overlay on `/`, and on a folder with another mount below it. So each top folder gets
one, and a folder with mounts below it is divided among its subfolders. What gets none is read-only.
"""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from harness.system.launch import Mount
from harness.system.source_files import is_foreign_folder
from harness.system.view import View

_OF_THE_KERNEL = (Path("/proc"), Path("/sys"), Path("/dev"))
# Of one divided folder's subfolders, beyond those that the team's code is known to need.
MOST_OVERLAYS = 40
# The search for links looks at this many entries, those nearest to the top.
MOST_ENTRIES = 50_000


def overlaid_view(folder: Path, roots: Sequence[Path]) -> View | None:
    """Make a view with nothing written yet. Return None if a root can get no overlay."""
    mount_points = {Path(disk.mountpoint) for disk in psutil.disk_partitions(all=True)}
    divided = {parent for point in mount_points for parent in point.parents} | {Path("/")}
    if not divided.isdisjoint(roots) or any(map(_is_shared_with_others, roots)):
        return None
    view = View(folder, roots, _links_to_the_outside(roots))
    home = Path.home().resolve()
    usual = [home, *(Path(name).resolve() for name in ("/tmp", "/var/tmp", tempfile.gettempdir()))]
    targets = [target if os.path.isdir(target) else target.parent for target in view.links]
    needed = [path for path in (*roots, *usual, *targets) if os.path.isdir(path)]
    mounts = list(_Planner(view, mount_points, divided, needed, usual).mounts_below(Path("/")))

    writable = {mount.target for mount in mounts if mount.layer}
    if any(writable.isdisjoint((root, *root.parents)) for root in roots):
        return None
    for path in (*writable, *needed):
        if not writable.isdisjoint((path, *path.parents)):
            _make_in_the_layer(view, path)
    if writable.isdisjoint((home, *home.parents)) or home not in needed:
        (folder / "home").mkdir()
    else:
        (folder / "home").symlink_to(home)
    return replace(view, mounts=mounts)


class _Planner:
    """Decides the mounts. The `usual` folders have to take new files even if they are divided."""

    def __init__(
        self,
        view: View,
        mount_points: Collection[Path],
        divided: Collection[Path],
        needed: Sequence[Path],
        usual: Collection[Path],
    ) -> None:
        self._view = view
        self._mount_points = mount_points
        self._divided = divided
        self._usual = usual
        self._on_the_way = {folder for path in needed for folder in (path, *path.parents)}
        self._local_disks = {Path(disk.mountpoint) for disk in psutil.disk_partitions()}

    def mounts_below(self, folder: Path) -> Iterator[Mount]:
        """Yield the mounts of a divided folder, each before those that lie on it."""
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            return
        is_rebuilt = folder in self._usual and folder != Path("/")
        if is_rebuilt:
            yield Mount(folder, self._view.stored(folder), shows_original=False)
        overlays = 0
        for entry in entries:
            if entry in _OF_THE_KERNEL:
                continue
            if is_rebuilt:
                yield Mount(entry, None)
            if not self._may_be_written(entry):
                continue
            if entry in self._divided:
                yield from self.mounts_below(entry)
            elif entry in self._on_the_way or (overlays := overlays + 1) <= MOST_OVERLAYS:
                yield Mount(entry, self._view.stored(entry), is_required=self._holds_a_root(entry))

    def _may_be_written(self, entry: Path) -> bool:
        if entry in self._on_the_way:
            return True
        # Even a look at a network disk may hang.
        if entry in self._mount_points and entry not in self._local_disks:
            return False
        if os.path.islink(entry) or not os.path.isdir(entry):
            return False
        # The user's own folders may lie below a top folder that belongs to root.
        return entry.parent == Path("/") or os.access(entry, os.W_OK)

    def _holds_a_root(self, folder: Path) -> bool:
        return any(root.is_relative_to(folder) for root in self._view.roots)


def _is_shared_with_others(root: Path) -> bool:
    """Return whether the user may write files at its top that belong to another user or group.

    An ordinary user's overlay cannot copy such a file, and so would refuse each write to it.
    """
    own = (os.geteuid(), os.getegid())
    if own[0] == 0:
        return False
    writable = (entry.stat() for entry in (root, *root.iterdir()) if os.access(entry, os.W_OK))
    return any((status.st_uid, status.st_gid) != own for status in writable)


def _make_in_the_layer(view: View, folder: Path) -> None:
    """Make a folder ahead, since an overlay cannot copy one that belongs to another user."""
    view.stored(folder).mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        shutil.copymode(folder, view.stored(folder))


def _links_to_the_outside(roots: Sequence[Path]) -> dict[Path, Path]:
    """Return the places outside the roots that their symbolic links lead to, each with one such link."""
    links: dict[Path, Path] = {}
    waiting = deque(roots)
    seen = 0
    while waiting and seen < MOST_ENTRIES:
        try:
            entries = list(os.scandir(waiting.popleft()))
        except OSError:
            continue
        seen += len(entries)
        for entry in entries:
            if entry.is_symlink():
                target = Path(os.path.realpath(entry))
                if not any(target.is_relative_to(root) for root in roots):
                    links.setdefault(target, Path(entry))
            elif entry.is_dir() and not is_foreign_folder(Path(entry)):
                waiting.append(Path(entry))
    return links

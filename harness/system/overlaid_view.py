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

_KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
# This many subfolders of a divided folder get an overlay, beyond those that the code is known to need.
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
    temporary_folders = [Path(name).resolve() for name in ("/tmp", "/var/tmp", tempfile.gettempdir())]
    usual = [home, *temporary_folders]
    linked_folders = [target if os.path.isdir(target) else target.parent for target in view.links]
    needed = [path for path in (*roots, *usual, *linked_folders) if os.path.isdir(path)]
    planner = _MountPlanner(view, mount_points, divided, needed, usual)
    mounts = list(planner.mounts_below(Path("/")))

    writable = {mount.target for mount in mounts if mount.layer}
    if not all(_lies_in(root, writable) for root in roots):
        return None
    for path in (*writable, *needed):
        if _lies_in(path, writable):
            _make_in_the_layer(view, path)
    if home in needed and _lies_in(home, writable):
        (folder / "home").symlink_to(home)
    else:
        (folder / "home").mkdir()
    return replace(view, mounts=mounts)


def _lies_in(path: Path, folders: set[Path]) -> bool:
    """Return whether the path is one of the folders, or is below one."""
    return not folders.isdisjoint((path, *path.parents))


class _MountPlanner:
    """Decides the mounts of a view.

    The `needed` folders get an overlay past any limit. The `usual` ones, which are the user's home and the
    temporary folders, have to take new files even if they are divided.
    """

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
        self._needed_and_parents = {folder for path in needed for folder in (path, *path.parents)}
        self._local_disks = {Path(disk.mountpoint) for disk in psutil.disk_partitions()}

    def mounts_below(self, folder: Path) -> Iterator[Mount]:
        """Yield the mounts of a divided folder, each before those that lie on it."""
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            return
        # A rebuilt folder is replaced by its layer, on which each of its entries is mounted again.
        is_rebuilt = folder in self._usual and folder != Path("/")
        if is_rebuilt:
            yield Mount(folder, self._view.stored_path(folder), shows_original=False)
        optional_overlays = 0
        for entry in entries:
            if entry in _KERNEL_FOLDERS:
                continue
            if is_rebuilt:
                yield Mount(entry, None)
            if not self._may_be_written(entry):
                continue
            if entry in self._divided:
                yield from self.mounts_below(entry)
            elif entry in self._needed_and_parents:
                yield self._overlay_on(entry)
            elif optional_overlays < MOST_OVERLAYS:
                optional_overlays += 1
                yield self._overlay_on(entry)

    def _may_be_written(self, entry: Path) -> bool:
        if entry in self._needed_and_parents:
            return True
        # Even a look at a network disk may hang.
        if entry in self._mount_points and entry not in self._local_disks:
            return False
        if os.path.islink(entry) or not os.path.isdir(entry):
            return False
        # The user's own folders may lie below a top folder that belongs to root.
        return entry.parent == Path("/") or os.access(entry, os.W_OK)

    def _overlay_on(self, folder: Path) -> Mount:
        holds_a_root = any(root.is_relative_to(folder) for root in self._view.roots)
        return Mount(folder, self._view.stored_path(folder), is_required=holds_a_root)


def _is_shared_with_others(root: Path) -> bool:
    """Return whether the user may write files at its top that belong to another user or group.

    An ordinary user's overlay cannot copy such a file, and so would refuse each write to it.
    """
    user = os.geteuid()
    group = os.getegid()
    if user == 0:
        return False
    for entry in (root, *root.iterdir()):
        if os.access(entry, os.W_OK):
            status = entry.stat()
            if status.st_uid != user or status.st_gid != group:
                return True
    return False


def _make_in_the_layer(view: View, folder: Path) -> None:
    """Make a folder ahead, since an overlay cannot copy one that belongs to another user."""
    view.stored_path(folder).mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        shutil.copymode(folder, view.stored_path(folder))


def _links_to_the_outside(roots: Sequence[Path]) -> dict[Path, Path]:
    """Return the places outside the roots that their symbolic links lead to, each with one such link."""
    links: dict[Path, Path] = {}
    waiting = deque(roots)
    entry_count = 0
    while waiting and entry_count < MOST_ENTRIES:
        try:
            entries = list(os.scandir(waiting.popleft()))
        except OSError:
            continue
        entry_count += len(entries)
        for entry in entries:
            if entry.is_symlink():
                target = Path(os.path.realpath(entry))
                if not any(target.is_relative_to(root) for root in roots):
                    links.setdefault(target, Path(entry))
            elif entry.is_dir() and not is_foreign_folder(Path(entry)):
                waiting.append(Path(entry))
    return links

"""Which mounts an overlaid view plans. Nothing is mounted here, and the machine's mount table is made up."""

import os
import stat
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from harness.system import overlaid_view as overlaying
from harness.system.launch import Mount
from harness.system.overlaid_view import overlaid_view


@pytest.fixture
def root(tmp_path):
    return make_folder(tmp_path / "machine/team")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return make_folder(tmp_path / "home")


@pytest.fixture
def plan(tmp_path, root, home, monkeypatch):
    """Give a function that plans a view on a machine with these mount points."""

    def plan_view(*, disks=(), network_disks=(), roots=(root,)):
        def disk_partitions(all=False):
            mount_points = [*disks, *network_disks] if all else disks
            return [SimpleNamespace(mountpoint=str(path)) for path in mount_points]

        monkeypatch.setattr(psutil, "disk_partitions", disk_partitions)
        return overlaid_view(make_folder(tmp_path / "view"), roots)

    return plan_view


def make_folder(path):
    path.mkdir(parents=True)
    return path


def overlays_of(view):
    return {mount.target: mount for mount in view.mounts if mount.layer and mount.shows_original}


def test_top_folders_get_overlays_and_only_that_of_a_root_is_required(root, plan):
    view = plan()

    overlays = overlays_of(view)
    assert view.overlaid
    assert {target.parent for target in overlays} == {Path("/")}
    assert [target for target, mount in overlays.items() if mount.is_required] == [root.parents[-2]]
    assert all(mount.layer == view.stored_path(target) for target, mount in overlays.items())


def test_the_kernels_folders_get_no_mount(plan):
    targets = {str(mount.target) for mount in plan().mounts}

    assert targets.isdisjoint({"/", "/proc", "/sys", "/dev"})


def test_nothing_is_copied_and_a_root_is_made_ahead_with_its_mode(root, plan):
    (root / "app.py").write_text("import lib")
    root.chmod(0o750)

    view = plan()

    assert view.stamps() == {}
    assert stat.S_IMODE(view.stored_path(root).stat().st_mode) == 0o750


def test_a_folder_with_a_mount_below_it_is_divided_among_its_subfolders(root, plan):
    machine = root.parent
    disk = make_folder(machine / "disk")
    neighbour = make_folder(machine / "neighbour")
    network_disk = make_folder(machine / "network")
    (machine / "file.txt").touch()
    (machine / "link").symlink_to(neighbour)

    overlays = overlays_of(plan(disks=[disk], network_disks=[network_disk]))

    assert overlays.keys().isdisjoint(root.parents)
    assert {target for target in overlays if target.parent == machine} == {root, disk, neighbour}


def test_folders_past_the_limit_get_no_overlay_unless_the_code_needs_them(root, plan, monkeypatch):
    monkeypatch.setattr(overlaying, "MOST_OVERLAYS", 2)
    machine = root.parent
    for name in ("a", "b", "c", "network"):
        make_folder(machine / name)
    (root / "data").symlink_to(machine / "network")

    overlays = overlays_of(plan(network_disks=[machine / "network"]))

    assert {target.name for target in overlays if target.parent == machine} == {"a", "b", "network", "team"}


def test_a_divided_home_is_rebuilt_so_that_it_takes_new_files(home, plan):
    disk = make_folder(home / "disk")
    (home / "settings").touch()

    view = plan(disks=[disk])

    assert [mount for mount in view.mounts if mount.target.is_relative_to(home)] == [
        Mount(home, view.stored_path(home), shows_original=False),
        Mount(disk, None),
        Mount(disk, view.stored_path(disk)),
        Mount(home / "settings", None),
    ]


def test_jobs_get_the_users_own_home(home, plan):
    assert (plan().folder / "home").readlink() == home


def test_jobs_get_an_empty_home_if_the_user_has_none(home, plan):
    home.rmdir()

    jobs_home = plan().folder / "home"

    assert not jobs_home.is_symlink()
    assert os.listdir(jobs_home) == []


def test_there_is_no_view_of_a_root_with_a_mount_in_it(root, plan):
    assert plan(disks=[make_folder(root / "data/disk")]) is None


@pytest.mark.parametrize("folder", ["/", "/dev"])
def test_there_is_no_view_of_a_root_that_can_get_no_overlay(plan, folder):
    assert plan(roots=[Path(folder)]) is None


def test_links_that_leave_the_roots_are_noted_but_not_those_of_tools(root, tmp_path, plan):
    disk = make_folder(tmp_path / "disk")
    (make_folder(root / "deep/down") / "data").symlink_to(disk)
    (root / "inside").symlink_to(root / "deep")
    (make_folder(root / "node_modules") / "tool").symlink_to(tmp_path / "tool")

    view = plan()

    assert view.links == {disk: root / "deep/down/data"}
    assert view.stored_path(disk).is_dir()


def test_the_search_for_links_stops_after_the_entries_nearest_to_the_top(root, tmp_path, plan, monkeypatch):
    monkeypatch.setattr(overlaying, "MOST_ENTRIES", 2)
    (root / "near").symlink_to(tmp_path / "near")
    (make_folder(root / "deep") / "far").symlink_to(tmp_path / "far")

    assert plan().links == {tmp_path / "near": root / "near"}

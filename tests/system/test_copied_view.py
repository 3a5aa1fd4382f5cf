"""What a copied view copies, links, withholds and leaves out."""

import os

import pytest

from harness.system import copied_view as copying
from harness.system.copied_view import copied_view
from tests.support.projects import snapshot

with_and_without_protection = pytest.mark.parametrize("protected", [True, False])


@pytest.fixture
def root(tmp_path):
    (tmp_path / "team").mkdir()
    return tmp_path / "team"


@pytest.fixture
def make_view(tmp_path, root):
    def make(*, protected=True, left_out=()):
        return copied_view(tmp_path / "views/new", [root], left_out, protected=protected)

    return make


@pytest.fixture
def room_for_ten_bytes(monkeypatch):
    monkeypatch.setattr(copying, "COPIED_BYTES", 10)
    monkeypatch.setattr(copying, "COPIED_BYTES_UNPROTECTED", 10)


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def is_copied(view, path):
    return view.stored_path(path).is_file() and not view.stored_path(path).samefile(path)


@with_and_without_protection
def test_a_copy_has_the_files_folders_modes_and_times(root, make_view, protected):
    script = write(root / "bin/run.sh", "#!/bin/sh")
    script.chmod(0o750)
    os.utime(script, (1, 1))
    write(root / ".env", "KEY=1")
    (root / "empty").mkdir()

    view = make_view(protected=protected)

    assert snapshot(view.stored_path(root)) == snapshot(root)
    assert view.stored_path(script).stat().st_mtime == 1
    assert not view.overlaid
    assert os.listdir(view.folder / "home") == []


@with_and_without_protection
def test_no_change_to_the_copy_reaches_the_teams_files(root, tmp_path, make_view, protected):
    outside = write(tmp_path / "disk/model.bin", "production")
    write(root / "settings.txt", "mine")
    write(root / "doomed.txt")
    (root / "absolute").symlink_to(root / "settings.txt")
    (root / "data").symlink_to(outside.parent)
    (root / "model").symlink_to(outside)
    (root / "dangling").symlink_to(tmp_path / "disk/not-yet")
    root_before = snapshot(root)
    disk_before = snapshot(outside.parent)
    copy = make_view(protected=protected).stored_path(root)

    for name in ("settings.txt", "absolute", "data/model.bin", "data/new", "model", "dangling", "new"):
        (copy / name).write_text("changed")
    (copy / "doomed.txt").unlink()

    assert snapshot(root) == root_before
    assert snapshot(outside.parent) == disk_before


def test_code_is_always_copied_and_then_the_smallest_folders(root, make_view, room_for_ten_bytes):
    code = write(root / "src/train.py", "#" * 100)
    settings = write(root / "settings/a.json", "8 bytes.")
    samples = [write(root / f"data/{number}.csv", "1,2") for number in range(5)]

    view = make_view()

    assert is_copied(view, code)
    assert is_copied(view, settings)
    assert sorted(view.linked) == samples


def test_what_does_not_fit_is_linked_if_the_original_is_protected(root, make_view, room_for_ten_bytes):
    large = write(root / "large.bin", "x" * 11)

    view = make_view(protected=True)

    assert view.stored_path(large).readlink() == large
    assert view.linked == [large]
    assert not view.withheld


def test_what_does_not_fit_is_withheld_if_nothing_protects_it(root, make_view, room_for_ten_bytes):
    large = write(root / "large.bin", "x" * 11)

    view = make_view(protected=False)

    assert not os.path.lexists(view.stored_path(large))
    assert view.withheld == [large]
    assert not view.linked


def test_more_is_copied_if_nothing_protects_the_originals(root, make_view, monkeypatch):
    monkeypatch.setattr(copying, "COPIED_BYTES", 0)
    data = write(root / "data.bin", "x")

    assert is_copied(make_view(protected=False), data)


@with_and_without_protection
def test_left_out_paths_tools_environments_and_pipes_are_absent(root, make_view, protected):
    for name in ("app.py", "reports/gate.json", "notes.txt", ".tox/py/lib.py", ".nox/py/lib.py"):
        write(root / name)
    os.mkfifo(root / "pipe")

    view = make_view(protected=protected, left_out=[root / "reports", root / "notes.txt"])

    assert os.listdir(view.stored_path(root)) == ["app.py"]
    assert not view.linked
    assert not view.withheld


def test_views_that_lie_in_a_root_are_not_copied_into_each_other(root):
    write(root / "app.py")
    write(root / "views/old/files/app.py")

    view = copied_view(root / "views/new", [root], (), protected=True)

    assert os.listdir(view.stored_path(root)) == ["app.py"]


@with_and_without_protection
def test_node_modules_is_linked_whole_only_if_it_is_protected(root, make_view, protected):
    library = write(root / "node_modules/lib/index.js")

    view = make_view(protected=protected)

    assert view.stored_path(root / "node_modules").is_symlink() == protected
    assert is_copied(view, library) != protected


def test_a_link_inside_a_root_leads_to_the_copy_by_a_relative_path(root, make_view):
    target = write(root / "settings/base.json")
    (root / "current.json").symlink_to(target)

    view = make_view()

    assert os.readlink(view.stored_path(root / "current.json")) == "settings/base.json"
    assert not view.links


def test_what_a_link_leads_to_outside_is_copied_with_its_own_links(root, tmp_path, make_view):
    archived = write(tmp_path / "archive/a.csv", "1,2")
    disk = tmp_path / "disk"
    disk.mkdir()
    (disk / "old").symlink_to(archived.parent)
    (disk / "back").symlink_to(root)
    (root / "data").symlink_to(disk)

    view = make_view()

    assert is_copied(view, root / "data/old/a.csv")
    assert view.stored_path(root / "data/back").resolve() == view.stored_path(root)
    assert view.links == {disk: root / "data", archived.parent: disk / "old"}


@with_and_without_protection
def test_a_link_to_a_crowded_folder_or_a_device_is_not_followed(
    root, tmp_path, make_view, monkeypatch, protected
):
    monkeypatch.setattr(copying, "MOST_ENTRIES_OUTSIDE", 2)
    for number in range(3):
        write(tmp_path / f"crowded/{number}.png")
    (root / "images").symlink_to(tmp_path / "crowded")
    (root / "null").symlink_to(os.devnull)

    view = make_view(protected=protected)

    not_copied = view.linked if protected else view.withheld
    assert sorted(not_copied) == [root / "images", root / "null"]
    assert view.stored_path(root / "images").exists() == protected
    assert not view.stored_path(tmp_path / "crowded").exists()


@with_and_without_protection
def test_a_linked_program_stays_in_its_place_only_if_it_is_protected(root, tmp_path, make_view, protected):
    program = write(tmp_path / "tools/python", "#!/bin/sh")
    program.chmod(0o755)
    (root / "python").symlink_to(program)

    view = make_view(protected=protected)

    assert view.stored_path(root / "python").samefile(program) == protected

"""How a view maps paths between this machine and its jobs, and what it counts as written."""

import os
from pathlib import Path

import pytest

from harness.system.launch import Mount
from harness.system.view import IN_A_CONTAINER, View, entries_below

ROOT = Path("/team/project")
MODEL = ROOT / "data/model.bin"


@pytest.fixture
def copy(tmp_path):
    return View(tmp_path / "view", [ROOT])


@pytest.fixture
def overlay(tmp_path):
    folder = tmp_path / "view"
    return View(folder, [ROOT], mounts=[Mount(Path("/team"), folder / "files/team")])


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_job_finds_a_file_at_its_own_path_only_under_overlays(copy, overlay):
    stored = copy.folder / "files/team/project/data/model.bin"

    assert copy.stored_path(MODEL) == overlay.stored_path(MODEL) == stored
    assert copy.job_path(MODEL) == stored
    assert overlay.job_path(MODEL) == MODEL


def test_a_jobs_path_is_traced_back_to_the_teams_file(copy):
    assert copy.original_path(copy.job_path(MODEL)) == MODEL
    assert copy.original_path(Path(f"{IN_A_CONTAINER}/files{MODEL}")) == MODEL
    assert copy.original_path(Path("/usr/lib/other.py")) == Path("/usr/lib/other.py")


def test_a_jobs_path_is_traced_back_when_the_views_folder_is_behind_a_link(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    view = View(tmp_path / "link/view", [ROOT])

    assert view.original_path(view.stored_path(MODEL)) == MODEL
    assert view.original_path(view.stored_path(MODEL).resolve()) == MODEL


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/team/project/app.py", ROOT / "app.py"),
        ("/disk/model.bin", MODEL),
        ("/archive/2020/a.csv", ROOT / "data/old/2020/a.csv"),
        ("/disk-2/model.bin", None),
        ("/team/other/app.py", None),
    ],
)
def test_a_file_outside_the_roots_is_named_by_the_links_that_lead_to_it(tmp_path, path, expected):
    view = View(tmp_path, [ROOT], links={Path("/disk"): ROOT / "data", Path("/archive"): Path("/disk/old")})

    assert view.path_below_roots(Path(path)) == expected


def test_files_and_links_have_stamps_and_nothing_else_has(copy):
    write(copy.stored_path(MODEL), "weights")
    copy.stored_path(ROOT / "latest").symlink_to("data")
    copy.stored_path(ROOT / "empty").mkdir()
    os.mkfifo(copy.stored_path(ROOT / "pipe"))
    write(copy.folder / "venv/pyvenv.cfg")

    assert copy.stamps().keys() == {MODEL, ROOT / "latest"}


def test_another_size_or_time_counts_as_a_write_and_reading_does_not(copy):
    stored = copy.stored_path(MODEL)
    write(stored, "weights")
    os.utime(stored, (1, 1))
    before = copy.stamps()

    stored.read_text()
    assert copy.stamps() == before

    stored.write_text("WEIGHTS")
    assert copy.stamps() != before

    stored.write_text("more weights")
    os.utime(stored, (1, 1))
    assert copy.stamps() != before


def test_a_copys_link_to_its_environment_still_holds_when_the_view_is_moved(copy, tmp_path):
    write(copy.stored_path(ROOT / ".venv"), "a file in the way")

    copy.link_to_environment(ROOT / ".venv")

    moved = View(copy.folder.rename(tmp_path / "moved"), [ROOT])
    assert moved.stored_path(ROOT / ".venv").resolve() == moved.folder / "venv"


def test_an_overlays_link_to_its_environment_is_absolute(overlay):
    overlay.link_to_environment(ROOT / ".venv")

    assert overlay.stored_path(ROOT / ".venv").readlink() == overlay.folder / "venv"


def test_a_folder_is_not_replaced_by_a_link_to_the_environment(copy):
    notes = copy.stored_path(ROOT / "venv/notes.txt")
    write(notes, "mine")

    copy.link_to_environment(ROOT / "venv")

    assert notes.read_text() == "mine"


def test_a_walk_follows_no_link_and_skips_what_it_is_told_to(tmp_path):
    for name in ("src/app.py", "src/secret.txt", "reports/gate.json", "node_modules/lib.js"):
        write(tmp_path / name)
    (tmp_path / "link").symlink_to("src")
    left_out = {tmp_path / "reports", tmp_path / "src/secret.txt"}

    entries = entries_below(tmp_path, left_out, not_entered=["node_modules"])

    names = [str(path.relative_to(tmp_path)) for path, _ in entries]
    assert sorted(names) == ["link", "node_modules", "src", "src/app.py"]
    assert names.index("src") < names.index("src/app.py")

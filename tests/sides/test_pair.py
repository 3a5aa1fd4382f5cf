"""The two sides of a gate, resolved by real uv against an index of the test's own."""

import subprocess
import sysconfig

import pytest

from harness.core.dates import parse_timestamp
from harness.core.errors import SetupError
from harness.core.model import Need, Python
from harness.depfiles.listing import InstallChoice
from harness.sides.applying import plan_application
from harness.sides.side import with_added
from tests.support.projects import PYTHON, commit

PLATFORM_TAG = sysconfig.get_platform().replace("-", "_")


def use_as_pips_index(index, monkeypatch):
    """Name the index in pip's variable instead of uv's, so that pip's other settings count too."""
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", index.url)


def add_folder_as_pips_extra_index(folder, monkeypatch, wheel_name, content):
    """Make an index in this folder with one wheel of the package `other`."""
    (folder / "other").mkdir(parents=True)
    (folder / "other" / wheel_name).write_bytes(content)
    (folder / "other/index.html").write_text(f'<a href="{wheel_name}">{wheel_name}</a>')
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", folder.as_uri())


def test_what_is_open_is_filled_in_as_of_the_newest_pin_the_last_commit_or_a_date(project, resolve_sides):
    text = "frame==1\nother\n"
    by_pin = resolve_sides(text).old
    commit(project.root, "2021-07-01")

    assert by_pin.versions == {"frame": "1", "base": "1", "other": "1"}
    assert "Not pinned, and filled in as of 2021-02-01: 2 packages, among them other 1." in by_pin.notes
    assert resolve_sides().old.versions == {"frame": "1", "base": "1.5", "other": "1.5"}
    by_late_date = resolve_sides(from_date=parse_timestamp("2024-01-01")).old
    assert by_late_date.versions == {"frame": "1", "base": "1.5", "other": "2.5"}
    # A pin holds though it is younger than the date.
    by_early_date = resolve_sides(from_date=parse_timestamp("2021-01-15")).old
    assert by_early_date.versions == {"frame": "1", "base": "1", "other": "1"}


def test_pins_hold_against_each_other_and_what_is_open_still_fits_them(resolve_sides, index):
    index.wheel("plots", "1", "2021-01-01", requires=["base<3"])
    index.wheel("plots", "2", "2021-02-01", requires=["base>=2.5"])

    pair = resolve_sides("frame==1\nbase==2\nplots\nother==1\n", "other==2")

    assert pair.old.versions == {"frame": "1", "base": "2", "plots": "1", "other": "1"}
    assert any("requirements conflict" in note and "base<2" in note for note in pair.old.notes)
    assert pair.new.versions == pair.old.versions | {"other": "2"}


def test_a_contradiction_does_not_bring_in_another_systems_flavour(resolve_sides, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.wheel(name, "2.12.0", requires=["base<2", "tensorflow-intel==2.12.0; sys_platform == 'win32'"])

    assert resolve_sides("tensorflow-macos==2.12.0\nbase==2\n").old.versions == {
        "tensorflow": "2.12.0",
        "base": "2",
    }


def test_an_upgrade_keeps_what_can_stay_and_takes_the_newest_of_what_must_move(resolve_sides):
    text = "frame==1\nbase==1\nother==1\n"

    to_a_pin = resolve_sides(text, "frame==2").new
    to_a_date = resolve_sides(text, "frame", to_date=parse_timestamp("2022-06-01")).new
    with_a_hold = resolve_sides(text, "base", hold=("frame",)).new

    assert to_a_pin.versions == {"frame": "2", "base": "2.5", "other": "1"}
    assert to_a_date.versions == {"frame": "2", "base": "2", "other": "1"}
    assert with_a_hold.versions == {"frame": "1", "base": "1.5", "other": "1"}


def test_a_pin_stays_though_a_folder_of_pips_has_an_undated_copy_of_it(
    resolve_sides, index, tmp_path, monkeypatch
):
    name = "other-1.5-py3-none-any.whl"
    use_as_pips_index(index, monkeypatch)
    add_folder_as_pips_extra_index(tmp_path / "simple", monkeypatch, name, index.files[name])

    pair = resolve_sides("frame==1\nother==1.5\n", "frame==2", to_date=parse_timestamp("2022-06-01"))

    assert pair.new.versions == {"frame": "2", "base": "2", "other": "1.5"}


def test_an_upgrade_that_does_not_resolve_names_the_clash_or_the_python(resolve_sides, index):
    index.wheel("frame", "3", tag=f"cp39-cp39-{PLATFORM_TAG}")

    with pytest.raises(
        SetupError, match=r"(?s)frame==2 depends on base>=2.*--hold base is part of the conflict"
    ):
        resolve_sides("frame==1\n", "frame==2", hold=("base",))
    with pytest.raises(SetupError, match="Your file asks for base<2"):
        resolve_sides("frame==1\nbase<2\n", "frame==2")
    with pytest.raises(SetupError, match=r"It is there for Python 3\.9\. Add --to-python 3\.9"):
        resolve_sides("frame==1\n", "frame==3")


def test_python_is_the_newest_with_wheels_and_a_new_python_moves_the_pins_that_lack_one(
    project, resolve_sides, index
):
    for version, minor in [("1", "38"), ("1", "39"), ("2", PYTHON.replace(".", ""))]:
        index.wheel("native", version, tag=f"cp{minor}-cp{minor}-{PLATFORM_TAG}")
    index.source("native", "1", "raise SystemExit('does not compile')")

    pair = resolve_sides("native==1\nother==1\n", python=None, to_python=Python(PYTHON))

    assert (pair.old.python, pair.new.python) == ("3.9", PYTHON)
    assert pair.new.versions == {"native": "2", "other": "1"}
    project.write(".python-version", PYTHON)
    assert resolve_sides("other==1", python=None).old.python == PYTHON


def test_all_that_cannot_be_installed_is_listed_at_once(resolve_sides, index):
    index.wheel("windows", "1", tag="py3-none-win_amd64")
    index.source("needs-headers", "1", "raise SystemExit('no pg_config')")
    text = "other==1\nwindows==1\nabsent\nbase==9\nneeds-headers==1\n"

    with pytest.raises(SetupError) as failure:
        resolve_sides(text)

    assert "--without windows --without absent --without base --without needs-headers" in str(failure.value)
    assert "base==9 (r.txt:4)" in str(failure.value)
    assert resolve_sides(text, without=("windows", "absent", "base", "needs-*")).old.versions == {
        "other": "1"
    }


def test_what_is_added_moves_no_pin_and_is_the_same_on_both_sides_where_it_can_be(resolve_sides, index):
    index.wheel("bound", "1", "2021-01-01", requires=["base<2"])
    index.wheel("bound", "2", "2022-01-01", requires=["base>=2"])
    index.wheel("late", "1", "2021-03-01")
    index.wheel("late", "2", "2024-01-01")
    pair = resolve_sides("frame==1\n", "frame==2")
    wanted = [Need("other"), Need("bound"), Need("late")]

    old = with_added(pair.pinner, pair.old.resolution, wanted).versions
    new = with_added(pair.pinner, pair.new.resolution, wanted, old).versions

    assert old == {"frame": "1", "base": "1", "other": "1", "bound": "1", "late": "1"}
    assert new == {"frame": "2", "base": "2.5", "other": "1", "bound": "2", "late": "1"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_commands_apply_the_upgrade_and_keep_the_rest_of_each_file(project, resolve_sides, encoding):
    file = project.root / "r.txt"
    before = 'Frame == 1 ; python_version > "3"  # ours\r\n-r base file.txt\r\nother==1'.encode(encoding)
    file.write_bytes(before)
    included = project.write("base file.txt", "base==1\n")
    out = project.root / "reports"
    (out / "upgraded").mkdir(parents=True)

    applied = plan_application(resolve_sides(None, "frame==2"), [Need("frame", "==2")], InstallChoice(), out)

    assert file.read_bytes() == before
    for name, content in applied.files.items():
        (out / name).write_bytes(content)
    subprocess.run(" && ".join(applied.commands), shell=True, check=True)
    after = 'Frame==2 ; python_version > "3"  # ours\r\n-r base file.txt\r\nother==1'.encode(encoding)
    assert file.read_bytes() == after
    assert included.read_text() == "base==2.5\n"
    assert resolve_sides(None).old.versions == {"frame": "2", "base": "2.5", "other": "1"}


@pytest.mark.slow
def test_uvs_commands_bring_its_lock_to_the_pins_that_were_gated(project, resolve_sides):
    project.write(
        "pyproject.toml",
        f'[project]\nname = "own"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
        'dependencies = ["frame<2", "other"]',
    )
    path = f"{sysconfig.get_path('scripts')}:{project.variables['PATH']}"
    options = {"shell": True, "check": True, "env": project.variables | {"PATH": path}}
    subprocess.run("uv lock --resolution lowest && sed -i '/^\\[options\\]/,+1d' uv.lock", **options)
    pair = resolve_sides(None, "frame==2", old="uv.lock")

    applied = plan_application(pair, [Need("frame", "==2")], InstallChoice(), project.root)
    subprocess.run(" && ".join(applied.commands), **options)

    relocked = resolve_sides(None, old="uv.lock").old
    assert relocked.versions == pair.new.versions == {"frame": "2", "base": "2.5", "other": "1"}


def test_a_pin_stays_though_another_index_has_it_only_for_another_system(
    resolve_sides, index, tmp_path, monkeypatch
):
    name = "other-1.5-py3-none-win_amd64.whl"
    content = index.files["other-1.5-py3-none-any.whl"]
    use_as_pips_index(index, monkeypatch)
    add_folder_as_pips_extra_index(tmp_path / "simple", monkeypatch, name, content)

    pair = resolve_sides("frame==1\nother==1.5\n", "frame==2")

    assert pair.new.versions == {"frame": "2", "base": "2.5", "other": "1.5"}


def test_beside_another_index_no_pin_is_put_back_at_the_cost_of_one_that_can_stay(
    resolve_sides, index, tmp_path, monkeypatch
):
    index.wheel("contour", "1", requires=["base<2"])
    index.wheel("contour", "2")
    index.wheel("plot", "1")
    index.wheel("plot", "2", requires=["contour"])
    use_as_pips_index(index, monkeypatch)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    pair = resolve_sides("plot==2\ncontour==1\nbase==1\n", "base==2")

    assert pair.new.versions == {"plot": "2", "contour": "2", "base": "2"}


def test_a_commits_side_is_refused_if_its_wheel_was_rebuilt_since(project, resolve_sides, index):
    name = "own-1-py3-none-any.whl"
    project.write("r.txt", f"./{name}\nbase==1")
    index.wheel("own", "1")
    (project.root / name).write_bytes(index.files[name])
    commit(project.root, "2021-03-01")
    assert resolve_sides(None, "base==2", old="git:HEAD:r.txt").old.versions["own"] == "1"

    index.wheel("own", "1", code="rebuilt = True")
    (project.root / name).write_bytes(index.files[name])

    with pytest.raises(SetupError, match=f"{name} was rebuilt since the commit"):
        resolve_sides(None, "base==2", old="git:HEAD:r.txt")
